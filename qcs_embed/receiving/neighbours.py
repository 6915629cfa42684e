"""The look-ahead: places waiting packets by one that has just been placed, on the decoder's own evidence."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from qcs_embed.model.header import CODE_BITS, UNDER_WAY, Form, row_of_code
from qcs_embed.receiving.packets import Fate, Packet
from qcs_embed.reference.sender import FULL_EVERY
from qcs_embed.reference.spans import Place, Spans
from qcs_embed.reference.track import HEAD_START, PROOF, WARY_PROOF, evidence_of, has_rival

NEAR = 6  # packets that arrive so close together are very likely of one boot and stream
CLOSE_PACKETS = 6  # a hole of so many, among packets that arrived around one, is hardly hit by chance
REACH = 4 * max(FULL_EVERY.values())  # packets from a full header, since the next few may have been lost


class Edge(NamedTuple):
    """Of a packet that has its place."""

    number: int
    boot: int
    first: int
    end: int


class _Claim(NamedTuple):
    first: int
    end: int
    number: int
    packet: Packet
    form: Form
    boot: int


def place_around(
    anchor: Edge, placed: Sequence[Edge], waiting: Sequence[Packet], spans: Spans, hop: int
) -> list[Packet]:
    """Gives those that it has placed, in the anchor's stream or in another that came beside it.

    Where streams take turns, one's narrow code may fit a lost packet of the other. So it is believed only once each
    packet that came near it fits some stream.
    """
    edges = [anchor, *reversed(placed)]
    streams = {(edge.boot, edge.first % hop): edge for edge in reversed(edges)}
    proven, strangers = list[_Claim](), {one.number for one in waiting if one.fate is Fate.WHOLE}
    for edge in sorted(streams.values(), key=edges.index):
        claims = sorted(_claims(edge, waiting, spans, hop))
        strangers -= {claim.number for claim in claims}
        proven += _proven(claims, edge, [other for other in edges if other.boot == edge.boot], hop)
        if not proven:
            return []
    proven.sort(key=lambda claim: (claim.boot, claim.first))
    contested, counts = _overlapping(proven), Counter(claim.packet for claim in proven)
    found = []
    for claim in proven:
        near = range(claim.number - NEAR, claim.number + NEAR + 1)
        is_doubted = claim.form == Form.NARROW and not strangers.isdisjoint(near)
        packet = claim.packet
        assert packet.header
        packet.fits_twice |= counts[packet] > 1 or has_rival(spans, packet.header, claim.boot, claim.first, hop)
        if not (is_doubted or packet.fits_twice or claim in contested):
            packet.boot, packet.first = claim.boot, claim.first
            found.append(packet)
    return found


def _claims(edge: Edge, waiting: Sequence[Packet], spans: Spans, hop: int) -> Iterable[_Claim]:
    """Where each would lie if it were of this boot and stream."""
    for packet in waiting:
        assert packet.header
        form, reach = packet.header.form, -(-REACH * max(packet.rows, edge.end - edge.first) // hop) * hop
        ends = max(edge.first - reach, edge.first % hop), edge.first, edge.first + reach
        for nearby in {row // hop >> CODE_BITS[form]: row for row in ends}.values():
            row = row_of_code(form, packet.header.code, hop, edge.boot, nearby)
            if abs(row - edge.first) <= reach and not spans.holder(Place(edge.boot, row, UNDER_WAY), row + packet.rows):
                yield _Claim(row, row + packet.rows, packet.number, packet, form, edge.boot)
                break


def _overlapping(ordered: Sequence[_Claim]) -> set[_Claim]:
    pairs = (pair for pair in pairwise(ordered) if pair[0].boot == pair[1].boot and pair[1].first < pair[0].end)
    return {claim for pair in pairs for claim in pair}


def _proven(claims: Sequence[_Claim], start: Edge, edges: list[Edge], hop: int) -> Iterable[_Claim]:
    """Chains of claims, from the nearest on. Each that is proven adds to the boot's edges."""
    chains, contested = list[list[_Claim]](), _overlapping(claims)
    for claim in (claim for claim in claims if claim not in contested):
        if chains and chains[-1][-1].end == claim.first and abs(chains[-1][-1].number - claim.number) <= NEAR:
            chains[-1].append(claim)
        else:
            chains.append([claim])
    for chain in sorted(chains, key=lambda chain: abs(chain[0].first - start.first)):
        is_free = all(edge.end <= chain[0].first or chain[-1].end <= edge.first for edge in edges)
        if is_free and _is_proven(chain, edges, hop):
            yield from chain
            edges += [Edge(one.number, one.boot, one.first, one.end) for one in chain]


def _is_proven(chain: Sequence[_Claim], edges: Sequence[Edge], hop: int) -> bool:
    low, high = chain[0], chain[-1]
    if len(chain) == 1 and low.packet.fate is Fate.DUPLICATE:
        return False
    links = sum(CODE_BITS[claim.form] for claim in chain[1:])
    before, after = list[int](), list[int]()
    for edge in edges:
        claim, distance = (low, low.first - edge.end) if edge.end <= low.first else (high, edge.first - high.end)
        is_near = abs(claim.number - edge.number) <= NEAR
        # Beside a backlog, every edge has strangers near it, and could be followed by one. Few have a hole before them.
        head_start = HEAD_START if is_near and (claim.form == Form.WIDE or edge.first >= high.end) else 0
        proof = WARY_PROOF if claim.form == Form.WIDE and not links else PROOF
        if evidence_of(claim.form, distance // hop) + max(links, head_start) >= proof:
            return True
        if is_near and (edge.end <= low.first) == (edge.number < low.number):
            (before if edge.end <= low.first else after).append(distance)
    return bool(before and after) and min(before) + min(after) <= CLOSE_PACKETS * (low.end - low.first)
