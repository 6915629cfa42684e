"""The rule by which a short header is believed. Twin of qcs_track.h.

Read with the right boot and phase, a code gives its row; with any other, a random one. So a row that lies where a
packet was to be expected is evidence, counted in bits: the odds that it lies there by chance.
"""

from collections import deque
from itertools import chain
from typing import NamedTuple

from qcs_embed.model.header import CODE_BITS, UNDER_WAY, Form, Header, place_code, row_of_code
from qcs_embed.reference.spans import MOST_MISSES, Place, Span, Spans

PROOF = 26  # bits. On a bad link one packet in 30 is of a boot or phase not yet known, so one in 2^30 is then misplaced
HEAD_START = 10  # bits, for a span that is under way: only the first packets after a lost start can be mistaken for its
LIKELY = 8  # bits, from which a packet is taken to follow a loss, and not to be from somewhere else
WARY_PROOF = 32  # for a wide code soon after a packet that fitted nowhere, since more such may come
RIVAL_WINDOWS = 64  # from a span's end, as after a few lost packets, or for a late one
MOST_GUESSES = 4
STRANGER_LIFE = 8  # packets, for which one that fitted nowhere is kept in mind. Alone, it may just be late
MOST_DOUBT = 3 * STRANGER_LIFE  # outlasts a stranger or two that are lost, or that fit by chance
GUESS_LIFE = 64  # packets; a live one may come this seldom within a backlog


class Guess(NamedTuple):
    boot: int
    row: int
    evidence: int


def evidence_of(form: Form, windows: int) -> int:
    """For a code that gives a row so far from where one was expected."""
    return max(0, CODE_BITS[form] - windows.bit_length())


def _is_under_way(spans: Spans, span: Span) -> bool:
    return span.age > 0 and spans.count - span.used < GUESS_LIFE


def has_rival(spans: Spans, header: Header, boot: int, row: int, hop: int) -> bool:
    """Whether the code also fits another stream that is under way, as a backlog is beside the live one.

    One that the sensor seems to have left counts only if the code goes straight on from it.
    """
    for span in spans.all:
        if _is_under_way(spans, span):
            other = row_of_code(header.form, header.code, hop, span.boot, span.end)
            reach = RIVAL_WINDOWS * hop if span.misses < MOST_MISSES else 1
            if abs(other - span.end) < reach and (span.boot, other) != (boot, row):
                return True
    return False


class Track:
    def __init__(self, spans: Spans, hop: int) -> None:
        self._spans, self._hop = spans, hop
        # Where the newest unplaced packets would have ended, each with the count of the spans at the time.
        self._guesses = deque[tuple[Guess, int]](maxlen=MOST_GUESSES)
        self._doubt = 0  # over STRANGER_LIFE while a stream that nobody knows comes between the others

    def best_guess(self, header: Header, is_seen: bool) -> Guess | None:
        """Changes nothing, since the packet may yet prove malformed. `is_seen`: these bytes have come before."""
        if header.form == Form.FULL:
            return Guess(header.boot, header.row, PROOF)
        newest = self._spans.newest
        if newest is None:
            return None
        best = fallback = self._ahead_of(newest, header)
        for guess in chain((self._ahead_of(span, header) for span in self._spans.all), self._followed(header)):
            if self._is_enough(header.form, best.evidence):
                break
            if guess.evidence > best.evidence:
                best = guess
        if best.evidence >= PROOF and has_rival(self._spans, header, best.boot, best.row, self._hop):
            return None
        if not (is_seen or self._is_enough(header.form, best.evidence)):
            best = best._replace(evidence=min(best.evidence, PROOF - 1))
        if is_seen:  # most likely an old duplicate; but a steady sensor's packets may be equal by chance
            return best._replace(evidence=PROOF - 1) if best.evidence >= PROOF else None
        return best if best.evidence >= LIKELY else fallback

    def _is_enough(self, form: Form, evidence: int) -> bool:
        if form == Form.NARROW:
            return evidence >= PROOF and self._doubt <= STRANGER_LIFE
        return evidence >= (WARY_PROOF if self._doubt else PROOF)

    def _ahead_of(self, span: Span, header: Header) -> Guess:
        hop, form = self._hop, header.form
        row = row_of_code(form, header.code, hop, span.boot, span.end)
        if row < span.end:
            row = row_of_code(form, header.code, hop, span.boot, span.end + (hop << CODE_BITS[form]))
        evidence = evidence_of(form, (row - span.end) // hop)
        if _is_under_way(self._spans, span) and span.misses < MOST_MISSES and evidence + HEAD_START >= PROOF:
            evidence += HEAD_START
        return Guess(span.boot, row, evidence)

    def _followed(self, header: Header) -> list[Guess]:
        return [
            guess._replace(evidence=guess.evidence + CODE_BITS[header.form])
            for guess, count in self._guesses
            if self._spans.count - count < GUESS_LIFE
            and place_code(header.form, self._hop, guess.boot, guess.row) == header.code
            and not self._spans.holder(Place(guess.boot, guess.row, UNDER_WAY), guess.row + 1)
        ]

    def note(self, guess: Guess, rows: int) -> None:
        """For a packet that is well formed."""
        self._doubt = (
            min(self._doubt + STRANGER_LIFE, MOST_DOUBT) if guess.evidence < LIKELY else max(self._doubt - 1, 0)
        )
        if guess.evidence < PROOF:
            self._guesses.append((guess._replace(row=guess.row + rows), self._spans.count))
        if guess.evidence < LIKELY:
            for span in self._spans.all:
                span.misses = min(span.misses + 1, MOST_MISSES)
