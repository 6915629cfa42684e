"""The error of a network codec on the validation data, with no guard and no packets."""

from collections.abc import Callable

import numpy as np

from qcs_embed.codec.arithmetic import Network, apply, overlapping, with_history
from qcs_embed.codec.network import NetworkCodec
from qcs_embed.training.problem import Problem


def edge_padded(rows: np.ndarray, hop: int, span: int) -> np.ndarray:
    """One whole stream, with its first and last rows repeated as the encoder does."""
    lead = (span - 1) * hop
    return np.pad(rows, [(lead, -len(rows) % hop + lead), (0, 0)], "edge")


def float_nmse_db(problem: Problem, network: Callable[[np.ndarray], np.ndarray]) -> float:
    """Of a fixed-rate codec that maps normalised windows of its input to normalised windows of x."""
    assert problem.window
    inputs, decoded = problem.input_scaling, []
    for rows in problem.validation_inputs:
        windows = inputs.undo(edge_padded(rows, problem.hop, 1).reshape(-1, len(inputs.scale)))
        parts = np.array_split(windows, -(-len(windows) // 1024))
        decoded.append(problem.scaling(problem.window).apply(np.vstack(list(map(network, parts)))))
    return problem.error_db(decoded)


def through(codec: NetworkCodec, network: Network, rows: np.ndarray) -> np.ndarray:
    spans = overlapping(edge_padded(rows, codec.hop, codec.span).reshape(-1, codec.frame_in), codec.span)
    codes = with_history(None, codec.code_words(codec.indices_of(spans)), codec.delay)
    return apply(network, overlapping(codes, codec.span))[codec.delay :]


def integer_nmse_db(problem: Problem, codec: NetworkCodec) -> float:
    return problem.error_db([through(codec, codec.decoder, rows) for rows in problem.validation_inputs])
