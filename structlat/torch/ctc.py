"""CTC's surrogates, as a function of tensors."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import torch

from structlat import losses
from structlat.arguments import check_choice
from structlat.ctc.scores import CtcScores, are_probabilities
from structlat.ctc.structure import CtcStructure
from structlat.errors import StructlatError
from structlat.learn.surrogates import LOG, surrogate_named
from structlat.parallel import thread_map
from structlat.ragged import Floats, Ragged
from structlat.search.scores import from_tensor, read_integers
from structlat.torch import autograd
from structlat.torch.autograd import BatchLosses

Lengths: TypeAlias = torch.Tensor | Sequence[int] | int

_LOSSES = losses.AcceptedLosses("edit", (losses.SequenceLoss, losses.Function))


@torch.compiler.disable
def ctc_loss(
    log_probs: torch.Tensor,
    targets: torch.Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    surrogate: str = "log",
    loss: str | losses.Loss[Hashable] | losses.LossFunction = "edit",
    loss_scale: float = 1.0,
    noise: float = 0.3,
    jobs: int = 1,
) -> torch.Tensor:
    """Return the loss that `torch.nn.functional.ctc_loss` does, or another surrogate instead.

    Args:
        log_probs: The log probability of each of K labels at each of T frames: (T, B, K), or (T, K)
            for one sequence. Logits give the same result.
        targets: The label strings, padded to (B, S) or laid end to end. -100 is skipped.
        input_lengths: The number of frames in each sequence, (B,).
        target_lengths: The number of labels in each target, (B,).
        blank: The blank's label; -1 is the last.
        reduction: "none"; "sum"; or "mean", of each loss over the length of its target.
        zero_infinity: Give a loss and a gradient of 0, and not an error, where a target is longer
            than its input or otherwise out of reach.
        surrogate: "log" is the usual CTC loss. Any other of structlat's may be named, such as
            "hinge", "ramp", "ramp-both" or "probit".
        loss: What the surrogate stands for: "edit", or a function of (reference, prediction), two
            lists of label numbers. "log" does not use it.
        loss_scale: The score that one error is worth.
        noise: For probit, the deviation of the noise on each score.
        jobs: The number of threads among which the batch is shared.

    Returns:
        A scalar, or (B,) without reduction, on the device of `log_probs`. Half precision gives
        a float32 loss.

    Example:
        >>> log_probs = torch.tensor([[0.6, 0.4], [0.6, 0.4]]).log()
        >>> ctc_loss(log_probs, torch.tensor([1]), 2, 1).neg().exp()
        tensor(0.6400)
    """
    if torch.compiler.is_exporting():
        raise StructlatError("ctc_loss cannot be exported: export the network alone")
    is_single = isinstance(log_probs, torch.Tensor) and log_probs.dim() == 2
    autograd.check_scores("log_probs", log_probs, "frames", *["batch"] * (not is_single), "labels")
    check_choice("reduction", reduction, ("none", "mean", "sum"))
    if zero_infinity not in (False, True):
        raise StructlatError(
            f"zero_infinity must be True or False, not {zero_infinity!r:.60}. A surrogate is given "
            "by name, as surrogate="
        )
    method, task_loss = surrogate_named(surrogate), _LOSSES.resolve(loss)
    scores = from_tensor(log_probs)
    by_item = scores[None] if is_single else scores.swapaxes(0, 1)
    given = CtcScores(by_item, blank, lengths=input_lengths, item=autograd.ITEM)
    if given.largest > 0 and are_probabilities(given.rows):
        raise StructlatError("log_probs holds probabilities: give their log, or the logits")
    strings = _read_targets(given, targets, target_lengths, is_single)
    with thread_map(jobs) as mapper:
        shape = given.spans, given.labels, given.blank
        data = CtcStructure(*shape, strings, task_loss, mapper=mapper, example_name=autograd.ITEM)
        if method is LOG:
            values, rows = data.log_loss(
                given.rows, given.largest, autograd.needs_gradient(log_probs), jobs
            )
        else:
            step = autograd.take_step(method, data, given.rows.ravel(), loss_scale, noise)
            values = step.values
            rows = autograd.sum_gradient(step, step.directions.indices, data.dimension)
    # The reduction is done here, since each node of PyTorch's graph costs as much as a sequence.
    shares = np.ones(given.size)
    if reduction == "mean":
        shares /= np.maximum(strings.lengths, 1) * given.size
    if method is not LOG or np.inf in values.tolist():
        is_unusable = (values == np.inf) | given.find_too_short(strings, refuse=not zero_infinity)
        if is_unusable.any() and not zero_infinity:
            name = given.name_sequence(int(is_unusable.argmax()))
            raise StructlatError(f"the target of {name} is forbidden by scores of -inf")
        values[is_unusable] = shares[is_unusable] = 0

    def gradients(factors: Floats) -> list[Floats]:
        every = autograd.spread_over_steps(rows.reshape(-1, given.labels), given, by_item.shape)
        by_frame = np.empty((every.shape[1], *every.shape[::2]), scores.dtype)
        np.multiply(
            every.swapaxes(0, 1), (factors * shares).astype(scores.dtype)[:, None], by_frame
        )
        return [by_frame[:, 0] if is_single else by_frame]

    reduced = values if reduction == "none" and not is_single else np.array(values @ shares)
    return autograd.as_tensor(BatchLosses(reduced, gradients), log_probs)


def _read_targets(
    given: CtcScores, targets: torch.Tensor, lengths: Lengths, is_single: bool
) -> Ragged:
    targets = from_tensor(targets)
    if not isinstance(targets, np.ndarray):
        return given.read_targets([targets] if is_single else targets, lengths)
    if targets.dtype.kind == "f" and (targets == targets.round()).all():  # PyTorch takes these too
        targets = targets.astype(np.int64)
    if targets.ndim != 1 or is_single:
        return given.read_targets(np.atleast_2d(targets), lengths)
    ends = np.cumsum(given.read_lengths(lengths, "target_lengths", [len(targets)] * given.size))
    if len(targets) != (total := ends[-1] if given.size else 0):
        raise StructlatError(
            f"target_lengths add up to {total}, but there are {len(targets)} labels"
        )
    return given.read_targets(np.split(read_integers(targets, "targets"), ends)[:-1], None)
