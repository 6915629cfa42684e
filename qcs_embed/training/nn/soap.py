"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each matrix's gradient statistics.

Neighbouring samples and latents are almost collinear, which stalls plain Adam. Torch does not ship this optimizer.
"""

from collections.abc import Iterable
from typing import Any

import torch

MOMENTUM, MEMORY = 0.95, 0.99  # Adam's two betas; the second also averages the gradient statistics
REFRESH_STEPS = 25  # the bases turn slowly, and each refresh takes two QR factorisations
LARGEST_MOVE = 2  # learning rates: just after a refresh, a second moment can be far too small for its new axis


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Any], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and parameter.numel():
                    gradient = parameter.grad.reshape(len(parameter), -1)
                    parameter.sub_(_direction(gradient, self.state[parameter]).view_as(parameter), alpha=group["lr"])


def _direction(gradient: torch.Tensor, state: dict[str, Any]) -> torch.Tensor:
    rotated = gradient.shape[1] > 1
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), power=torch.zeros_like(gradient))
        state["spread"] = [gradient.new_zeros(size, size) for size in gradient.shape if rotated]
    mean = state["mean"].lerp_(gradient, 1 - MOMENTUM)
    if rotated:
        for spread, side in zip(state["spread"], (gradient, gradient.T), strict=True):
            spread.addmm_(side, side.T, beta=MEMORY, alpha=1 - MEMORY)
        if state["step"] % REFRESH_STEPS == 0:
            _refresh(state)
        left, right = state["bases"]
        gradient, mean = left.T @ gradient @ right, left.T @ mean @ right
    state["step"] += 1
    power = state["power"].lerp_(gradient.square(), 1 - MEMORY)
    direction = mean / (power / (1 - MEMORY ** state["step"])).sqrt_().add_(1e-10)
    direction = direction.clamp_(-LARGEST_MOVE, LARGEST_MOVE) / (1 - MOMENTUM ** state["step"])
    return left @ direction @ right.T if rotated else direction


def _refresh(state: dict[str, Any]) -> None:
    """Follow the eigenvectors by one step of power iteration, keeping each one's second moment with it."""
    if "bases" not in state:
        state["bases"] = [torch.linalg.eigh(spread.double())[1].flip(1).float() for spread in state["spread"]]
        return
    for axis, (spread, basis) in enumerate(zip(state["spread"], state["bases"], strict=True)):
        image = spread @ basis
        order = (basis * image).sum(0).argsort(descending=True)
        state["power"] = state["power"].index_select(axis, order)
        state["bases"][axis] = torch.linalg.qr(image[:, order].double())[0].float()
