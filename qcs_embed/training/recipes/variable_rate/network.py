"""The codec in torch: EncNet, a uniform quantizer with a step for each latent, the entropy model and DecNet."""

import numpy as np
import torch
from torch import nn

from qcs_embed.training import tuning
from qcs_embed.training.nn.networks import Refined
from qcs_embed.training.nn.prior import Prior
from qcs_embed.training.recipes.variable_rate.shapes import Shape


class FilterBank(nn.Module):
    def __init__(self, shape: Shape, error: float) -> None:
        super().__init__()
        self.shape = shape
        start, span, frame = shape.start, shape.span, shape.frame
        # The transform covers the middle of the span. Training grows the overlap on both sides.
        lead = (span - 1) * start.hop // 2 * shape.channels
        filters = np.zeros((shape.latents, span * frame))
        filters[:, lead : lead + frame] = start.axes
        inverse = np.hstack([part.T for part in np.split(filters, span, 1)[::-1]])
        self.encoder = Refined(filters, ())
        self.decoder = Refined(inverse, shape.decoder, tuning.REFINEMENT_GAIN * error**0.5)
        self.prior = Prior(start.spread, shape.prior)
        self.log_step = nn.Parameter(torch.zeros(shape.latents))
        self.follow_baseline()

    @torch.no_grad()
    def follow_baseline(self) -> None:
        """Hides most of each channel's offset from the hidden layers, or learning to ignore it would use them up."""
        shape, spread = self.shape, self.prior.spread * self.shape.start.step
        moves = self.encoder.linear.view(shape.latents, -1, shape.channels).sum(1) / spread[:, None]
        baseline = (1 - tuning.BASELINE_SEEN) * moves @ torch.linalg.pinv(moves, rtol=tuning.WEAKEST_OFFSET)
        self.prior.baseline.copy_(baseline)
        if shape.width:
            whole = torch.eye(shape.span * shape.latents, device=spread.device)
            centring = whole - baseline.tile(shape.span, shape.span) / shape.span
            self.decoder.view.copy_(centring / spread.tile(shape.span))

    @property
    def step(self) -> torch.Tensor:
        return self.log_step.exp() * self.shape.start.step

    def spans(self, x: torch.Tensor) -> torch.Tensor:
        """(runs, samples) to what EncNet reads for each frame."""
        return x.unfold(1, self.shape.span * self.shape.frame, self.shape.frame)

    def latents(self, x: torch.Tensor) -> torch.Tensor:
        """(runs, samples) to (runs, frames, latents), in steps."""
        return self.encoder(self.spans(x)) / self.step

    def indices(self, x: torch.Tensor) -> torch.Tensor:
        return self.latents(x).detach().round()

    def histories(self, indices: torch.Tensor) -> torch.Tensor:
        """What DecNet reads for each frame that gives rows."""
        return (indices * self.step).unfold(1, self.shape.span, 1).transpose(2, 3).flatten(2)

    def forward(self, x: torch.Tensor, hard: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """Bits for each sample, and errors as (runs, frames, samples). A run is a packet: its context starts cold."""
        z = self.latents(x)
        indices = coded = z.detach().round()
        if not hard:  # Noise stands in for rounding in the rate; the error takes the gradient straight through.
            coded = z + torch.rand_like(z) - 0.5
            indices = z + (indices - z).detach()
        decoded = self.decoder(self.histories(indices))
        wanted = x.view(len(x), -1, self.shape.frame)[:, self.shape.span - 1 : z.shape[1]]
        bits = self.prior(indices, self.log_step.exp(), coded).sum(2).mean() / self.shape.frame
        return bits, decoded - wanted
