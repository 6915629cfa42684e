"""From the torch codec to its integer twin."""

from collections.abc import Sequence

import numpy as np
import torch

from qcs_embed.codec.arithmetic import Network
from qcs_embed.codec.network import NetworkCodec, Networks
from qcs_embed.training import tuning
from qcs_embed.training.lowering.guard import open_guard
from qcs_embed.training.lowering.layers import Scaling, lower
from qcs_embed.training.lowering.scoring import edge_padded
from qcs_embed.training.nn.loop import array, tensor
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.variable_rate.network import FilterBank


@torch.no_grad()
def lowered(problem: Problem, network: FilterBank, x: torch.Tensor, narrow: Sequence[bool] = ()) -> NetworkCodec:
    """With an open guard. `x` holds training runs, and `narrow` picks the layers for int8."""
    shape, indices = network.shape, network.indices(x)
    room = 32767 / tuning.LATENT_HEADROOM / (indices.abs().max().item() + 1)
    shift = int(np.clip(np.log2(room), *tuning.SHIFT_RANGE))
    codes = Scaling(2**shift / array(network.step), np.zeros(shape.latents))
    # The quantizer rounds down. A dead zone would only cost bits, since a predicted mean is seldom zero.
    halfway = Scaling(codes.scale, np.full(shape.latents, (2**shift - 1) / 2))
    spans, histories = array(network.spans(x).flatten(0, 1)), array(network.histories(indices).flatten(0, 1))
    encoder = lower(network.encoder.layers(halfway), spans, problem.scaling(shape.span * shape.hop), narrow[:1])
    decoder = lower(network.decoder.layers(problem.scaling(shape.hop)), histories, codes.tile(shape.span), narrow[1:])
    return NetworkCodec(
        hop=shape.hop,
        span=shape.span,
        channels_in=shape.channels,
        channels_out=shape.channels,
        transform=Networks(Network(spans.shape[1], encoder), Network(histories.shape[1], decoder)),
        guard=open_guard(shape.channels),
        coder=network.prior.lower(indices, network.log_step.exp(), shift),
    )


@torch.no_grad()
def float_nmse_db(problem: Problem, network: FilterBank) -> float:
    """What the integer networks are held against."""
    decoded, shape = [], network.shape
    for x in problem.validation:
        padded = edge_padded(problem.normalised(x), shape.hop, shape.span)
        indices = network.indices(tensor(padded.reshape(1, -1), network))
        decoded.append(problem.scaling(shape.hop).apply(array(network.decoder(network.histories(indices))[0])))
    return problem.error_db(decoded)
