"""A linear chain's surrogates, as a function of tensors."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from structlat.errors import StructlatError
from structlat.ragged import Floats
from structlat.search.chain import END, START
from structlat.torch import autograd, operators
from structlat.torch.autograd import BatchLosses
from structlat.torch.chain_arrays import LabelNames, LossLike, Settings, evaluate_chain


def chain_loss(
    emissions: torch.Tensor,
    transitions: torch.Tensor | None,
    tags: torch.Tensor | ArrayLike,
    mask: torch.Tensor | ArrayLike | None = None,
    surrogate: str = "log",
    loss: LossLike = "hamming",
    *,
    start: torch.Tensor | None = None,
    end: torch.Tensor | None = None,
    labels: LabelNames | None = None,
    loss_scale: float = 1.0,
    noise: float = 0.3,
    f_level: float = 0.8,
) -> torch.Tensor:
    """Return the loss of each sequence under a linear chain, as a differentiable tensor.

    Args:
        emissions: The score of each of K tags at each of T tokens, (B, T, K).
        transitions: The score of each pair of neighbours, (K, K) as [from, to], or None for zeros.
            A score of -inf forbids the pair.
        tags: The reference tags, (B, T). A token whose tag is -100 is left out, as by `mask`.
        mask: (B, T). False leaves a token out, wherever it is. Its neighbours are then adjacent.
        surrogate: "log" is a CRF's negative log-likelihood. Any other of structlat's may be named,
            such as "hinge", "ramp", "ramp-both" or "probit".
        loss: What the surrogate stands for: "hamming", "edit", "f1", "f2", costs, an object of
            `structlat.losses`, or a function of (reference, prediction). "log" does not use it.
        start: The score of starting with each tag, (K,).
        end: The score of ending with each tag, (K,).
        labels: The K tags' names, or an `id2label` mapping. F-beta needs them, and a function then
            gets names in place of numbers.
        loss_scale: The score that one error is worth.
        noise: For probit, the deviation of the noise on each score.
        f_level: For F-beta, the F that the model is expected to reach. It sets the cost of a missed
            chunk against that of a spurious one.

    Returns:
        The losses, (B,), on the device of `emissions`. Half precision gives float32 losses.

    Example:
        >>> chain_loss(torch.zeros(1, 3, 2), None, [[0, -100, 1]], surrogate="hinge")
        tensor([2.])
    """
    autograd.check_scores("emissions", emissions, "batch", "steps", "tags")
    settings = Settings(surrogate, loss, labels, loss_scale, noise, f_level)
    given = transitions, start, end, mask
    if (
        torch.compiler.is_compiling()
        and isinstance(tags, torch.Tensor)
        and all(x is None or isinstance(x, torch.Tensor) for x in given)
        and isinstance(loss, str)
        and (labels is None or isinstance(labels, (list, tuple)))  # torch 2.7 traces no `|`
    ):
        return _record_operator(emissions, transitions, start, end, tags, mask, settings)
    return _run_directly(emissions, transitions, start, end, tags, mask, settings)


def _record_operator(
    emissions: torch.Tensor,
    transitions: torch.Tensor | None,
    start: torch.Tensor | None,
    end: torch.Tensor | None,
    tags: torch.Tensor,
    mask: torch.Tensor | None,
    settings: Settings,
) -> torch.Tensor:
    (batch, steps, count), draws = emissions.shape, None
    surrogate, loss, labels, *numbers = settings
    if surrogate.startswith("probit"):  # drawn in the graph, which takes an operator to be pure
        draws = torch.randn((batch * steps + count + 2) * count, dtype=torch.float32, device="cpu")
    return operators.chain_loss(
        emissions,
        emissions.new_zeros(count, count) if transitions is None else transitions,
        emissions.new_zeros(count) if start is None else start,
        emissions.new_zeros(count) if end is None else end,
        *(tags, mask, draws, surrogate, loss),
        None if labels is None else operators.LABEL_SEPARATOR.join(map(str, labels)),
        *numbers,
    )[0]


@torch.compiler.disable
def _run_directly(
    emissions: torch.Tensor,
    transitions: torch.Tensor | None,
    start: torch.Tensor | None,
    end: torch.Tensor | None,
    tags: torch.Tensor | ArrayLike,
    mask: torch.Tensor | ArrayLike | None,
    settings: Settings,
) -> torch.Tensor:
    """Go round the operator, which can take no function, and finds gradients that may be unused."""
    if torch.compiler.is_exporting():
        raise StructlatError(
            "torch.export needs the tags and the mask as tensors, the loss by its name, and any "
            "labels as a list"
        )
    inputs = [x if isinstance(x, torch.Tensor) else None for x in (transitions, start, end)]
    with_gradient = autograd.needs_gradient(emissions, *inputs)
    found = evaluate_chain(
        emissions, transitions, start, end, tags, mask, None, settings, with_gradient
    )

    def gradients(factors: Floats) -> list[Floats]:
        by_step, by_move = found.gradients()
        moves = np.tensordot(factors, by_move, 1)
        return [by_step * factors[:, None, None], moves[:START], moves[START], moves[END]]

    return autograd.as_tensor(BatchLosses(found.values, gradients), emissions, *inputs)
