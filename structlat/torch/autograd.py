"""Surrogates that are worked out on arrays, joined to PyTorch's graph."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.autograd.function import FunctionCtx, once_differentiable

from structlat.arguments import check_finite
from structlat.errors import StructlatError
from structlat.learn.surrogates import Step, Surrogate
from structlat.ragged import Floats, Ints
from structlat.search.scores import Steps
from structlat.search.structure import Directions, Noise, Structure

ITEM = "batch item"


class BatchLosses(NamedTuple):
    values: Floats  # (B,); inf where the reference is out of reach
    # From a factor for each value, the gradient of their weighted sum by each input.
    gradients: Callable[[Floats], Sequence[Floats]]


class _ArrayLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: FunctionCtx, losses: BatchLosses, *inputs: torch.Tensor | None
    ) -> torch.Tensor:
        ctx.gradients = losses.gradients
        ctx.kinds = [None if x is None else (x.device, x.dtype) for x in inputs]
        device, dtype = ctx.kinds[0]
        # Half precision cannot hold the loss of a long sequence.
        values = losses.values.astype(np.float64 if dtype == torch.float64 else np.float32)
        return torch.from_numpy(values).to(device)

    @staticmethod
    @once_differentiable
    def backward(ctx: FunctionCtx, factors: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradients = ctx.gradients(factors.numpy(force=True))
        return None, *(
            torch.from_numpy(gradient).to(*kind) if is_needed else None
            for gradient, kind, is_needed in zip(
                gradients, ctx.kinds, ctx.needs_input_grad[1:], strict=True
            )
        )


def as_tensor(losses: BatchLosses, *inputs: torch.Tensor | None) -> torch.Tensor:
    return _ArrayLoss.apply(losses, *inputs)


def needs_gradient(*inputs: torch.Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs)


def check_scores(name: str, scores: object, *dimensions: str) -> None:
    if torch.jit.is_tracing():
        raise StructlatError(
            "torch.jit.trace cannot record structlat's kernels, and would keep this one result for "
            "every input. Use torch.export, or torch.onnx.export with dynamo=True"
        )
    if not isinstance(scores, torch.Tensor) or not scores.is_floating_point():
        kind = scores.dtype if isinstance(scores, torch.Tensor) else type(scores).__name__
        raise StructlatError(f"{name} must be a tensor of floats, not {kind}")
    if scores.dim() != len(dimensions):
        wanted = ", ".join(dimensions)
        raise StructlatError(f"{name} must have the shape ({wanted}), not {tuple(scores.shape)}")


def take_step(
    surrogate: Surrogate,
    data: Structure,
    weights: Floats,
    loss_scale: float,
    noise: float,
    draws: torch.Tensor | None = None,
) -> Step:
    """Return a surrogate's step for all the examples. PyTorch draws any noise that is not given."""
    for name, value in [("loss_scale", loss_scale), ("noise", noise)]:
        check_finite(name, value)
        if value <= 0:
            raise StructlatError(f"{name} must be positive, not {value}")
    examples, none = np.arange(data.size), np.zeros(0)
    if not data.size:
        return Step(Directions(np.zeros(1, int), examples, none), none, none, none, none == 0)
    if not surrogate.noisy_step:
        return surrogate.step(data.score(examples, weights), loss_scale)
    if draws is None:
        draws = torch.randn(data.dimension, dtype=torch.float32, device="cpu")
    drawn = Noise(draws[: data.dimension].numpy(), noise)
    return surrogate.noisy_step(data, examples, weights, drawn, loss_scale)


def sum_gradient(step: Step, cells: Ints, size: int) -> Floats:
    """Return a step's dense gradient, where `cells` places each entry of its directions."""
    offsets, _, values = step.directions
    downhill = values * step.factors.repeat(np.diff(offsets))
    return np.bincount(cells, -downhill, size).astype(np.float64, copy=False)


def spread_over_steps(rows: Floats, given: Steps, shape: Sequence[int]) -> Floats:
    """Spread the rows of the kept steps over (B, T, K), with zeros at the other steps."""
    if given.kept is None:
        return rows.reshape(shape)
    every = np.zeros((len(given.kept), given.labels), rows.dtype)
    every[given.kept] = rows
    return every.reshape(shape)
