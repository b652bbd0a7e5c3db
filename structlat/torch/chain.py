"""A linear chain's surrogates, as a function of tensors."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from structlat import losses
from structlat.arguments import in_order_of_number
from structlat.chunk_tags import are_chunk_tags
from structlat.errors import StructlatError
from structlat.learn.surrogates import LOG, surrogate_named
from structlat.ragged import Floats, Ragged
from structlat.search.chain import END, START
from structlat.search.scores import ChainScores, from_tensor
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.defaults import LOSSES
from structlat.tagging.given_scores import GivenChain
from structlat.tagging.label_states import LabelStates
from structlat.torch import autograd
from structlat.torch.autograd import BatchLosses

LossLike = str | losses.Loss[Hashable] | losses.LossFunction | losses.CostTable
LabelNames = Sequence[str] | Mapping[str, int] | Mapping[int, str]


@torch.compiler.disable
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
    inputs = [x if isinstance(x, torch.Tensor) else None for x in (transitions, start, end)]
    method = surrogate_named(surrogate)
    given = ChainScores(
        emissions, transitions, start, end, mask=mask, tags=tags, item=autograd.ITEM
    )
    gold = given.read_references(tags, "the tags", stepwise=True)
    given.check_one_for_each_step(gold, "the tags")
    names = list(range(given.labels)) if labels is None else in_order_of_number(labels, "labels")
    if len(names) != given.labels:
        raise StructlatError(f"there are {len(names)} labels, but scores for {given.labels}")
    task_loss = _resolve_loss(loss, names)
    if method is LOG:
        found = _log_loss(given, gold, autograd.needs_gradient(emissions, *inputs))
    else:
        settings = {
            "f_level": f_level,
            "example_name": autograd.ITEM,
            "dtype": given.rows.dtype.type,
        }
        data = GivenChain(LabelStates(names), gold, task_loss, **settings)  # type: ignore[arg-type]
        weights = np.concatenate([given.scores, given.rows]).ravel()
        flat = autograd.evaluate_surrogate(method, data, weights, loss_scale, noise)

        def split(factors: Floats) -> list[Floats]:
            [gradient] = flat.gradients(factors)
            return np.split(gradient.reshape(-1, given.labels), [len(given.scores)])

        found = BatchLosses(flat.values, split)
    for index in np.flatnonzero(found.values == np.inf)[:1]:
        raise StructlatError(
            f"the tags of {given.name_sequence(index)} are forbidden, by a score of -inf or by "
            f"the scheme: {[names[tag] for tag in gold.row(index)]!s:.200}. If a window may start "
            "or end inside a chunk, give the scheme with open_ends=True"
        )

    def gradients(factors: Floats) -> list[Floats]:
        scores, rows = found.gradients(factors)
        by_step = autograd.spread_over_steps(rows, given, emissions.shape)
        return [by_step, scores[:START], scores[START], scores[END]]

    return autograd.as_tensor(BatchLosses(found.values, gradients), emissions, *inputs)


def _resolve_loss(loss: LossLike, names: Sequence[Hashable]) -> ChainLoss:
    if not isinstance(loss, str) and not callable(loss):
        loss = losses.Costs(from_tensor(loss))
    resolved = LOSSES.resolve(loss)
    if isinstance(resolved, losses.ChunkF) and not are_chunk_tags(names):
        raise StructlatError(f"{resolved.name} needs `labels`, and they must be tags such as B-PER")
    return resolved


def _log_loss(given: ChainScores, gold: Ragged, with_gradient: bool) -> BatchLosses:
    """Return the log surrogate, whose gradient is too dense to be worth a `difference`."""
    tags, spans = gold.values, given.spans
    totals, states, counts = given.marginals(transitions=with_gradient)
    values = totals - given.transitions.path_scores(tags, given.emission, spans)

    def gradients(factors: Floats) -> list[Floats]:
        by_token, full = factors.repeat(gold.lengths), np.flatnonzero(gold.lengths)
        rows = states.astype(given.rows.dtype)
        rows[np.arange(len(tags)), tags] -= 1
        rows *= by_token[:, None]
        sources = np.roll(tags, 1)
        sources[spans[full]] = given.labels  # the row START
        scores = np.tensordot(factors, counts, 1)
        taken = np.bincount(sources * given.labels + tags, by_token, scores.size)
        scores -= taken.reshape(scores.shape)
        scores[END] -= np.bincount(tags[spans[full + 1] - 1], factors[full], given.labels)
        return [scores, rows]

    return BatchLosses(values, gradients)
