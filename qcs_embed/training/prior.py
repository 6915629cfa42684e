"""The entropy model in torch. qcs_embed/reference/prior.py is what it is lowered to."""

import math

import numpy as np
import torch
from torch import nn

from qcs_embed import tables
from qcs_embed.model import MIXTURE_PARAMETERS, Entropy
from qcs_embed.reference.prior import COLD_MARK
from qcs_embed.training.loop import array
from qcs_embed.training.lowering import Dense, Scaling, lower

ACTIVITY_GAIN = 0.5  # per octave
LOG_SCALE_RANGE = (-3.4, 5.3)  # what the sharpness table spans


class Prior(nn.Module):
    """Predicts each latent from the packet's past and the latents before it.

    A trunk runs once a frame. Before each latent a small group of units is added, which sees the latents so far. In
    memory these grow leftward and the latents rightward, so each layer reads one stretch. Masks give the same here.
    Only the first `direct` latents are predicted from all of that. The others see the trunk alone, which is cheaper.
    """

    def __init__(self, spread: np.ndarray, past: int, trunk: int, group: int, direct: int) -> None:
        super().__init__()
        latents = len(spread)
        self.past, self.group, self.direct, known = past, group, direct, (past + 1) * latents + 2
        self.spread = nn.Buffer(torch.tensor(np.maximum(spread, 0.5), dtype=torch.float32))
        self.trunk, self.trunk_bias = _parameters(trunk, known, known**-0.5)
        self.groups, self.groups_bias = _parameters(group * latents, trunk + known + latents, known**-0.5)
        self.head, self.head_bias = _parameters(
            MIXTURE_PARAMETERS * latents, group * latents + trunk + known + latents, 0
        )
        # Equal means would never part, and two logistics side by side fit a Gaussian better than one.
        self.head_bias.data[:latents], self.head_bias.data[latents : 2 * latents] = -0.3, 0.3
        log_scale = torch.tensor(np.log(np.maximum(0.5 * spread, 0.1)))
        self.head_bias.data[2 * latents : 4 * latents] = torch.cat([log_scale - 0.4, log_scale])
        earlier = torch.hstack([torch.ones(latents, trunk + known), torch.ones(latents, latents).tril(-1)])
        own_groups = torch.ones(latents, latents).tril().flip(1).repeat_interleave(group, 1)
        self.groups_mask = nn.Buffer(earlier.flip(0).repeat_interleave(group, 0))
        earlier[direct:, trunk:] = 0
        self.head_mask = nn.Buffer(torch.hstack([own_groups, earlier]).repeat(MIXTURE_PARAMETERS, 1))

    def context(self, indices: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
        """(packets, frames, latents) to each frame's context, which ends with its own latents."""
        time = torch.arange(indices.shape[1], device=indices.device)
        lag = time[:, None] - time - 1
        decay = torch.where(lag >= 0, 0.75**lag * torch.where(time == 0, 1, 0.25), 0)
        activity = decay @ (1 + indices.detach().abs()).log2() * ACTIVITY_GAIN
        values = indices * (step / self.spread)
        past = [values[:, (time - age).clamp(min=0)] * (time > 0)[:, None] for age in range(self.past, 0, -1)]
        marks = torch.stack([time == 0, time == 1], 1).float().expand(len(indices), -1, -1)
        return torch.cat([activity, *past, marks, values], 2)

    def forward(self, indices: torch.Tensor, step: torch.Tensor, coded: torch.Tensor) -> torch.Tensor:
        """Bits for each of `coded`: the indices, or their noisy stand-ins. `step` is relative to the initial one."""
        features = self.context(indices, step)
        trunk = nn.functional.linear(features[..., : -len(step)], self.trunk, self.trunk_bias)
        features = torch.cat([trunk.relu(), features], 2)
        groups = nn.functional.linear(features, self.groups * self.groups_mask, self.groups_bias)
        mixture = nn.functional.linear(
            torch.cat([groups.relu(), features], 2), self.head * self.head_mask, self.head_bias
        )
        means, log_scales, logit = mixture.unflatten(2, (MIXTURE_PARAMETERS, -1)).split([2, 2, 1], 2)
        distance = (coded[:, :, None] - means * (self.spread / step)).abs()
        sharpness = (step.log() - log_scales).clamp(-LOG_SCALE_RANGE[1], -LOG_SCALE_RANGE[0]).exp()
        mass = ((0.5 - distance) * sharpness).sigmoid() - ((-0.5 - distance) * sharpness).sigmoid()
        return -(torch.lerp(mass[:, :, 1], mass[:, :, 0], logit[:, :, 0].sigmoid()) + 1e-7).log2()

    def lower(self, indices: torch.Tensor, step: torch.Tensor, shift: int, rounding: int) -> Entropy:
        latents, trunk, group = len(step), len(self.trunk), self.group
        context, per_value = group * latents + trunk, array(self.spread / step) * 2**shift
        inputs = array(self.context(indices, step)).reshape(-1, self.trunk.shape[1] + latents)
        scale = np.concatenate(
            [np.full(latents, 256 / ACTIVITY_GAIN), np.tile(per_value, self.past), [COLD_MARK] * 2, per_value]
        )
        end = context + len(scale)
        layers = [Dense(array(self.trunk), array(self.trunk_bias), context, context - trunk)] if trunk else []
        per_nat = tables.PLACES_PER_OCTAVE / math.log(2)
        for n in range(latents):
            start, stop = group * (latents - 1 - n), end - latents + n if n < self.direct else context
            if group:
                weights = array(self.groups[start : start + group])
                layers.append(
                    Dense(
                        weights[:, : stop - group * latents],
                        array(self.groups_bias[start : start + group]),
                        group * latents,
                        start,
                    )
                )
            middle = -tables.PLACES_PER_OCTAVE * tables.MIDDLE_SCALE_LOG2 - per_nat * math.log(step[n].item())
            places = Scaling(
                np.array([per_value[n]] * 2 + [per_nat] * 2 + [tables.PLACES_PER_LOGIT]),
                np.array([0, 0, middle, middle, 0]),
            )
            layers.append(
                Dense(array(self.head[n::latents, start:stop]), array(self.head_bias[n::latents]), start, end, places)
            )
        lowered = lower(layers, inputs, Scaling(scale, np.zeros(len(scale))), start=context)
        return Entropy(
            shift, rounding, self.past, context, int(trunk > 0), lowered, tables.sigmoid(), tables.sharpness()
        )


def _parameters(outputs: int, inputs: int, size: float) -> tuple[nn.Parameter, nn.Parameter]:
    return nn.Parameter(size * (2 * torch.rand(outputs, inputs) - 1)), nn.Parameter(
        size * (2 * torch.rand(outputs) - 1)
    )
