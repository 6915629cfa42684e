"""What the gateway already knows of how large a level will be. Twin of the features in qcs_levels.h."""

from typing import Any, NamedTuple

import numpy as np

from qcs_embed.codec.transform.fixed_point import compand, expand
from qcs_embed.codec.transform.quantizers import GROUP, bands, groups

SIZE_FRACTION = 6  # features are in Q6 of a level
LARGEST_SIZE = 2**15  # larger levels count as this
OLDEST = 15  # frames of context beyond this count as this

GROUP_FEATURES = (
    "before",
    "earlier",
    "guide",
    "guide_before",
    "other",
    "other_guide",
    "usual",
    "usual_before",
    "age",
    "place",
)
LEVEL_FEATURES = ("last", "second_last", "last_eight", "guide", "guide_beside", "other", "other_beside", "usual")
FEATURES = len(GROUP_FEATURES) + len(LEVEL_FEATURES)


class Surroundings(NamedTuple):
    """Sizes in Q6, each (..., hop), around the levels of some channels."""

    own: np.ndarray
    guide: np.ndarray  # the past of the same bin, or a wavelet's parent
    guide_beside: np.ndarray
    other: np.ndarray  # the channel before
    other_guide: np.ndarray
    usual: np.ndarray
    age: np.ndarray  # (..., 1): frames since the context went cold
    lapped: bool


def sizes_of(levels: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(levels.astype(np.int64)), LARGEST_SIZE).astype(np.int32) << SIZE_FRACTION


def delayed(values: np.ndarray, count: int, axis: int = -1) -> np.ndarray:
    """Moved `count` places on along an axis, with zeros in front."""
    result = np.roll(values, count, axis)
    np.moveaxis(result, axis, 0)[:count] = 0
    return result


def usual_of_groups(usual: np.ndarray) -> np.ndarray:
    """Companded means."""
    return compand(groups(expand(usual)).sum(-1) // GROUP)


def beside_parent(place: Any) -> Any:
    """The parent's nearer neighbour, unless that lies in the level's own group."""
    return np.minimum(place // 2 + 2 * (place % 2) - 1, place // GROUP * GROUP - 1)


def surroundings(own: np.ndarray, past: np.ndarray | None, usual: np.ndarray, age: np.ndarray) -> Surroundings:
    """For whole frames, (..., channels, hop). `past` and `usual` are companded; a wavelet has no past."""
    if past is None:
        places = np.arange(own.shape[-1])
        guide, beside = own[..., places // 2], own[..., beside_parent(places)]
        guide[..., :GROUP] = beside[..., :GROUP] = 0
    else:
        guide = expand(past)
        padded = np.concatenate([guide[..., :1], guide, guide[..., -1:]], -1)
        beside = padded[..., :-2] + padded[..., 2:]
    other_guide = np.zeros_like(own) if past is None else delayed(guide, 1, -2)
    usual = np.broadcast_to(usual, own.shape)
    return Surroundings(
        own, guide, beside, delayed(own, 1, -2), other_guide, usual, age[..., None, None], past is not None
    )


def group_features(around: Surroundings) -> np.ndarray:
    """(..., groups, GROUP_FEATURES)."""
    own, guide, other, other_guide = (
        groups(sizes).sum(-1, dtype=np.int32) for sizes in (around.own, around.guide, around.other, around.other_guide)
    )
    usual, age = expand(usual_of_groups(around.usual)), np.minimum(around.age, OLDEST) << SIZE_FRACTION
    places = np.arange(own.shape[-1])
    if not around.lapped:  # A wavelet's band is alike throughout.
        places = 1 << bands(len(places)) >> 1
    usual_before = np.where(places, usual[..., places - 1 if around.lapped else places // 2], 0)
    columns = (
        delayed(own, 1),
        delayed(own, 2),
        guide,
        delayed(guide, 1),
        other,
        other_guide,
        usual[..., places],
        usual_before,
    )
    return np.stack(np.broadcast_arrays(*columns, age, places << SIZE_FRACTION), -1, dtype=np.int32)


def level_features(around: Surroundings) -> np.ndarray:
    """(..., hop, LEVEL_FEATURES)."""
    own, partners = around.own, np.arange(around.own.shape[-1]) ^ 1
    sums = own.cumsum(-1, dtype=np.int32)
    causal = delayed(own, 1), delayed(own, 2), delayed(sums, 1) - delayed(sums, GROUP + 1)
    known = around.guide, around.guide_beside, around.other, around.other[..., partners], expand(around.usual)
    return np.stack([*causal, *known], -1)


def remembered(past: np.ndarray, sizes: np.ndarray, age: int, memory: int) -> np.ndarray:
    """The companded past after one more frame: a running mean, quick at first, then over 2^memory frames."""
    old = expand(past)
    mean = old + (sizes - old >> min(memory, (age + 1).bit_length()))
    return np.minimum(compand(mean + (mean >> 5)), 255)  # companding rounds down, by this much on average


def weight_sets(hop: int, age: np.ndarray) -> np.ndarray:
    """For each group: twice its octave among the groups, plus one if the context is warm."""
    return 2 * bands(hop // GROUP) + (age > 0)


def features_at(chosen: np.ndarray, around: Surroundings, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All FEATURES of the chosen levels, and their sets of weights. `shared` are the group features."""
    *channel, places = np.nonzero(chosen)
    in_group = (*channel, places // GROUP)
    sets = np.broadcast_to(weight_sets(chosen.shape[-1], around.age), shared.shape[:-1])
    return np.concatenate([shared[in_group], level_features(around)[chosen]], -1), sets[in_group]
