"""Places short headers that came in no order at all, by the holes that the placed packets leave in a whole file.

Each is read with every boot and phase that borders on a hole. The only danger is a stranger: a packet of another boot
or phase, which then claims a random place. Packets that fit nowhere show how many of those there are.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from qcs_embed.model.header import CODE_BITS, Form, row_of_code
from qcs_embed.receiving.neighbours import REACH
from qcs_embed.receiving.packets import Packet

MOST_RISK = 2**-10  # that any packet of the file is misplaced here
MOST_TRIALS = 1 << 26  # codes read; a file that needs more has so many strangers that nothing could be believed
_NO_END = 1 << 62


class _Hole(NamedTuple):
    run: tuple[int, int]  # as Packet has it: the boot, and its run
    first: int
    end: int


class _Claim(NamedTuple):
    run: tuple[int, int]
    first: int
    end: int
    packet: int


def place_all(placed: Sequence[Packet], unplaced: Sequence[Packet], hop: int) -> None:
    """`placed` is in the order of runs and rows."""
    holes = []
    for run, packets in groupby(placed, lambda packet: (packet.boot, packet.run)):
        edges = [(0, 0), *((packet.first - packet.skipped, packet.end) for packet in packets), (_NO_END, _NO_END)]
        holes += [_Hole(run, first, end) for (_, first), (end, _) in pairwise(edges) if first < end]
    by_form = {
        form: [n for n, one in enumerate(unplaced) if one.header and one.header.form == form] for form in CODE_BITS
    }
    claims, shares = list[_Claim](), dict[Form, float]()
    for form, numbers in by_form.items():
        if numbers:
            found, shares[form] = _claims(holes, unplaced, numbers, form, hop)
            claims += found
    chained = _narrowed(holes, claims)
    loose_ends = 2 * len(holes) - len(_closed_ends(holes, chained))
    believed = []
    for form, share in shares.items():
        of_form = set(by_form[form])
        anywhere, in_chains = ([claim for claim in some if claim.packet in of_form] for some in (claims, chained))
        # Where chance gives most packets some claim, only the lack of a chain shows a stranger.
        fitted = {claim.packet for claim in (anywhere if share < 0.5 else in_chains)}
        strangers = 2 * (len(of_form) - len(fitted)) + 1
        if strangers * share <= MOST_RISK:
            believed += anywhere
        elif strangers * loose_ends <= MOST_RISK * 2 ** CODE_BITS[form]:
            believed += in_chains
    counts = Counter(claim.packet for claim in believed)
    for claim in believed:
        if counts[claim.packet] == 1 and not (packet := unplaced[claim.packet]).fits_twice:
            (packet.boot, packet.run), packet.first = claim.run, claim.first


def _claims(
    holes: Sequence[_Hole], unplaced: Sequence[Packet], numbers: list[int], form: Form, hop: int
) -> tuple[list[_Claim], float]:
    """Every place in a hole that one of these packets may have, and how many a random code would have."""
    codes: Any = np.array([head.code for n in numbers if (head := unplaced[n].header)], np.uint64)
    rows = np.array([unplaced[n].rows for n in numbers])
    reach, by_key = REACH * -(-int(rows.max()) // hop) * hop, defaultdict(set)
    for run, first, end in holes:
        sides = [(first, first, min(end, first + reach))]
        if end < _NO_END:
            sides.append((end, max(first, end - reach), end))
        for side, low, high in sides:
            for lap in range(low // hop >> CODE_BITS[form], (high // hop >> CODE_BITS[form]) + 1):
                by_key[run, (lap << CODE_BITS[form]) * hop + side % hop].add((low, high))
    if len(by_key) * len(numbers) > MOST_TRIALS:
        return [], 1.0
    claims, windows = [], 0
    for (run, nearby), ranges in by_key.items():
        lows, highs = np.array(sorted(ranges)).T
        highs, windows = np.maximum.accumulate(highs), windows + int((highs - lows).sum()) // hop
        found = np.asarray(row_of_code(form, codes, hop, run[0], nearby), np.int64)
        at = np.searchsorted(lows, found, "right") - 1
        fits = np.flatnonzero((at >= 0) & (found + rows <= highs[at]))
        claims += [_Claim(run, int(found[n]), int(found[n] + rows[n]), numbers[n]) for n in fits]
    return claims, windows / 2 ** CODE_BITS[form]


def _reached(holes: Sequence[_Hole], claims: Sequence[_Claim]) -> tuple[set[_Claim], set[_Claim]]:
    """Those on a chain from a hole's start, and those on one to a hole's end."""
    ends, starts = {(hole.run, hole.first) for hole in holes}, {(hole.run, hole.end) for hole in holes}
    forward, backward, ordered = set[_Claim](), set[_Claim](), sorted(claims)
    for claim in ordered:
        if (claim.run, claim.first) in ends:
            ends.add((claim.run, claim.end))
            forward.add(claim)
    for claim in reversed(ordered):
        if (claim.run, claim.end) in starts:
            starts.add((claim.run, claim.first))
            backward.add(claim)
    return forward, backward


def _closed_ends(holes: Sequence[_Hole], claims: Sequence[_Claim]) -> set[tuple[tuple[int, int], int]]:
    whole = set.intersection(*_reached(holes, claims))
    met = {(claim.run, row) for claim in whole for row in (claim.first, claim.end)}
    return {(hole.run, row) for hole in holes for row in (hole.first, hole.end)} & met


def _narrowed(holes: Sequence[_Hole], claims: Sequence[_Claim]) -> list[_Claim]:
    """The claims on chains. One that helps to fill a hole outweighs loose ones, and a packet's only one its rivals."""
    while True:
        forward, backward = _reached(holes, claims)
        whole = forward & backward
        sure = {claim.packet for claim in whole}
        kept = _clear_of(whole, {claim for claim in forward ^ backward if claim.packet not in sure})
        counts = Counter(claim.packet for claim in kept)
        only = {claim for claim in kept if counts[claim.packet] == 1}
        kept = _clear_of(only, kept - only)
        if len(kept) == len(claims):
            return list(kept)
        claims = list(kept)


def _clear_of(strong: set[_Claim], weak: set[_Claim]) -> set[_Claim]:
    """The strong claims, and the weak ones that overlap none of them."""
    ordered, beaten = sorted(strong | weak), set[_Claim]()
    for n, claim in enumerate(ordered):
        while (n := n + 1) < len(ordered) and ordered[n].run == claim.run and ordered[n].first < claim.end:
            if (claim in strong) != (ordered[n] in strong):
                beaten.add(ordered[n] if claim in strong else claim)
    return strong | (weak - beaten)
