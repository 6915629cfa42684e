"""All that a report may say, gathered once, so that the text, the JSON and the page cannot disagree."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from qcs_embed import radio
from qcs_embed.evaluation.scoring import Comparison, Evaluation, window_rows
from qcs_embed.model import Figures, Model
from qcs_embed.model.packet import HEADER_BYTES, max_frames

if TYPE_CHECKING:
    from qcs_embed.verification.compare import Verified
    from qcs_embed.verification.emulator.encoder import Cost

USUAL_CORE = "cortex-m4"


@dataclass(frozen=True)
class Facts:
    model: Model
    targets: "dict[str, Cost]"
    verified: "Verified | None" = None
    evaluation: Evaluation | None = None
    link: radio.Link | None = None

    @property
    def score(self) -> Evaluation | Figures | None:
        """Where the NMSE and the rate come from."""
        return self.evaluation or self.model.figures

    @property
    def sparse(self) -> bool:
        return bool(self.model.signal.sparsity)

    @property
    def measured_on(self) -> str | None:
        if self.evaluation:
            return "fresh draws" if self.evaluation.drawn else "the test recording"
        return "training's validation data" if self.model.figures else None

    @property
    def packet(self) -> int:
        """The packet size that the rate holds for."""
        return (self.score or self.model).packet

    @property
    def comparison(self) -> Comparison | None:
        if self.evaluation:
            return self.evaluation.comparison
        figures = self.model.figures
        if figures is None or not figures.baselines:
            return None
        return Comparison(figures.nmse_db, figures.bits_per_sample, figures.baselines)

    @property
    def sample_rate(self) -> float | None:
        measured = self.evaluation.sample_rate if self.evaluation else self.model.signal.sample_rate
        return measured or (self.link.sample_rate if self.link else None)

    @property
    def core(self) -> str | None:
        """Whose cycles go into the radio budget."""
        return USUAL_CORE if USUAL_CORE in self.targets else next(iter(self.targets), None)

    @property
    def rows_per_packet(self) -> float | None:
        """Counted if there is an evaluation; else what a full packet holds at the stored rate."""
        if self.evaluation:
            return self.evaluation.rows / self.evaluation.trip.packets
        if self.score is None:
            return None
        codec = self.model.codec
        whole = 0 if codec.entropy else 8 * (self.packet - HEADER_BYTES) // codec.window_bits
        frames = whole or 8 * self.packet / (self.score.bits_per_sample * codec.frame_out)
        return min(frames, max_frames(codec)) * window_rows(self.model)

    @property
    def delay(self) -> float | None:
        """Seconds to fill a packet, on average."""
        return self.rows_per_packet / self.sample_rate if self.rows_per_packet and self.sample_rate else None

    @cached_property
    def budget(self) -> radio.Budget | None:
        if not (self.link and self.score and self.sample_rate and self.delay and self.core):
            return None
        codec, windows = self.model.codec, self.sample_rate / window_rows(self.model)
        size = self.score.bits_per_sample / 8 * codec.frame_out * windows * self.delay
        cycles = self.targets[self.core].cycles * windows
        return radio.budget(self.link, 1 / self.delay, size, cycles, codec.frame_in * windows)
