"""A linear chain's surrogates and their gradients, worked out on arrays."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from structlat import losses
from structlat.arguments import in_order_of_number
from structlat.chunk_tags import are_chunk_tags
from structlat.errors import StructlatError
from structlat.learn.surrogates import LOG, Step, surrogate_named
from structlat.ragged import Floats, Ragged
from structlat.search.chain import END
from structlat.search.scores import ChainScores, Unchecked, from_tensor
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.defaults import LOSSES
from structlat.tagging.given_scores import GivenChain
from structlat.tagging.label_states import LabelStates
from structlat.torch import autograd

LossLike = str | losses.Loss[Hashable] | losses.LossFunction | losses.CostTable
LabelNames = Sequence[str] | Mapping[str, int] | Mapping[int, str]


class Settings(NamedTuple):
    """The arguments of `chain_loss` that are not scores or tags."""

    surrogate: str
    loss: LossLike
    labels: LabelNames | None
    loss_scale: float
    noise: float
    f_level: float


class ChainLosses(NamedTuple):
    values: Floats  # (B,)
    # Each value's gradient by its emissions, and by the scores of `Transitions`: (B, K + 2, K).
    gradients: Callable[[], tuple[Floats, Floats]]


def evaluate_chain(
    emissions: torch.Tensor,
    transitions: Unchecked,
    start: Unchecked,
    end: Unchecked,
    tags: Unchecked,
    mask: Unchecked,
    draws: torch.Tensor | None,
    settings: Settings,
    with_gradient: bool,
) -> ChainLosses:
    """Probit reads its noise from `draws`, if they are given."""
    method, labels = surrogate_named(settings.surrogate), settings.labels
    given = ChainScores(
        emissions, transitions, start, end, mask=mask, tags=tags, item=autograd.ITEM
    )
    gold = given.read_references(tags, "the tags", stepwise=True)
    given.check_one_for_each_step(gold, "the tags")
    names = list(range(given.labels)) if labels is None else in_order_of_number(labels, "labels")
    if len(names) != given.labels:
        raise StructlatError(f"there are {len(names)} labels, but scores for {given.labels}")
    task_loss = _resolve_loss(settings.loss, names)
    if method is LOG:
        found = _log_loss(given, gold, with_gradient)
    else:
        data = GivenChain(
            *(LabelStates(names), gold, task_loss),  # type: ignore[arg-type]
            f_level=settings.f_level,
            example_name=autograd.ITEM,
            dtype=given.rows.dtype.type,
        )
        weights = np.concatenate([given.scores, given.rows]).ravel()
        step = autograd.take_step(method, data, weights, settings.loss_scale, settings.noise, draws)
        found = ChainLosses(step.values, lambda: _split_gradient(step, given))
    for index in np.flatnonzero(found.values == np.inf)[:1]:
        raise StructlatError(
            f"the tags of {given.name_sequence(index)} are forbidden, by a score of -inf or by "
            f"the scheme: {[names[tag] for tag in gold.row(index)]!s:.200}. If a window may start "
            "or end inside a chunk, give the scheme with open_ends=True"
        )

    def gradients() -> tuple[Floats, Floats]:
        rows, moves = found.gradients()
        return autograd.spread_over_steps(rows, given, emissions.shape), moves

    return ChainLosses(found.values, gradients)


def _resolve_loss(loss: LossLike, names: Sequence[Hashable]) -> ChainLoss:
    resolved = LOSSES.resolve(from_tensor(loss))
    if isinstance(resolved, losses.ChunkF) and not are_chunk_tags(names):
        raise StructlatError(f"{resolved.name} needs `labels`, and they must be tags such as B-PER")
    return resolved


def _split_gradient(step: Step, given: ChainScores) -> tuple[Floats, Floats]:
    """Give each sequence a copy of the shared scores, which come first among the weights."""
    (offsets, indices, _), shared = step.directions, given.scores.size
    owners = Ragged(indices, offsets).row_indices()
    cells = indices + shared * np.where(indices < shared, owners, given.size - 1)
    size = given.size * shared + given.rows.size
    gradient = autograd.sum_gradient(step, cells, size).astype(given.rows.dtype)
    moves, rows = np.split(gradient, [given.size * shared])
    return rows.reshape(given.rows.shape), moves.reshape(-1, *given.scores.shape)


def _log_loss(given: ChainScores, gold: Ragged, with_gradient: bool) -> ChainLosses:
    """Return the log surrogate, whose gradient is too dense to be worth a `difference`."""
    tags, spans = gold.values, given.spans
    totals, states, counts = given.marginals(transitions=with_gradient)
    values = totals - given.transitions.path_scores(tags, given.emission, spans)

    def gradients() -> tuple[Floats, Floats]:
        rows, full = states.astype(given.rows.dtype), np.flatnonzero(gold.lengths)
        rows[np.arange(len(tags)), tags] -= 1
        sources = np.roll(tags, 1)
        sources[spans[full]] = given.labels  # the row START
        cells = (gold.row_indices() * (given.labels + 2) + sources) * given.labels + tags
        moves = counts - np.bincount(cells, minlength=counts.size).reshape(counts.shape)
        moves[full, END, tags[spans[full + 1] - 1]] -= 1
        return rows, moves

    return ChainLosses(values, gradients)
