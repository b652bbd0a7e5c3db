"""The chain's kernels as custom operators, which `torch.compile` and `torch.export` can record."""

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from structlat.arguments import IGNORE_INDEX
from structlat.search.chain import END, START
from structlat.search.scores import ChainScores
from structlat.torch import autograd
from structlat.torch.chain_arrays import Settings, evaluate_chain

LABEL_SEPARATOR = "\n"  # an operator can take a string, but not a list of them


def _loss_dtype(emissions: Tensor) -> torch.dtype:
    return torch.float64 if emissions.dtype == torch.float64 else torch.float32


@torch.library.custom_op("structlat::chain_loss", mutates_args=())
def chain_loss(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor,
    end: Tensor,
    tags: Tensor,
    mask: Tensor | None,
    draws: Tensor | None,
    surrogate: str,
    loss: str,
    labels: str | None,
    loss_scale: float,
    noise: float,
    f_level: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each sequence's loss, with its gradients by its emissions and by the other scores."""
    names = None if labels is None else labels.split(LABEL_SEPARATOR)
    settings = Settings(surrogate, loss, names, loss_scale, noise, f_level)
    found = evaluate_chain(emissions, transitions, start, end, tags, mask, draws, settings, True)
    arrays = found.values, *found.gradients()
    values, by_step, by_move = (
        torch.from_numpy(array).to(emissions.device, _loss_dtype(emissions)) for array in arrays
    )
    return values, by_step, by_move


@chain_loss.register_fake
def _describe_chain_loss(emissions: Tensor, *others: object) -> tuple[Tensor, ...]:
    batch, _, tags = emissions.shape
    shapes = (batch,), emissions.shape, (batch, tags + 2, tags)
    return tuple(emissions.new_empty(shape, dtype=_loss_dtype(emissions)) for shape in shapes)


def _keep_gradients(
    ctx: FunctionCtx, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]
) -> None:
    ctx.save_for_backward(*output[1:])
    ctx.dtypes, ctx.count = [scores.dtype for scores in inputs[:4]], len(inputs)


def _scale_gradients(
    ctx: FunctionCtx, factors: Tensor, *unused: Tensor
) -> tuple[Tensor | None, ...]:
    by_step, by_move = (factors[:, None, None] * gradient for gradient in ctx.saved_tensors)
    moves = by_move.sum(0)
    gradients = by_step, moves[:START], moves[START], moves[END]
    return *map(Tensor.to, gradients, ctx.dtypes), *[None] * (ctx.count - len(gradients))


chain_loss.register_autograd(_scale_gradients, setup_context=_keep_gradients)


@torch.library.custom_op("structlat::viterbi", mutates_args=())
def viterbi(
    emissions: Tensor, transitions: Tensor, start: Tensor, end: Tensor, mask: Tensor | None
) -> Tensor:
    """Return the best tags (B, T), with -100 where the mask is false."""
    given = ChainScores(emissions, transitions, start, end, mask=mask, item=autograd.ITEM)
    path, scores = given.transitions.viterbi(given.emission, given.spans)
    given.check_paths(scores)
    tags = np.full(emissions.shape[:2], IGNORE_INDEX, np.int64)
    tags.ravel()[slice(None) if given.kept is None else given.kept] = path
    return torch.from_numpy(tags).to(emissions.device)


@viterbi.register_fake
def _describe_viterbi(emissions: Tensor, *others: object) -> Tensor:
    return emissions.new_empty(emissions.shape[:2], dtype=torch.int64)
