"""Viterbi in PyTorch's own operators, for ONNX, where structlat's kernels cannot go."""

import torch
from torch import Tensor

from structlat.arguments import IGNORE_INDEX


def viterbi(
    emissions: Tensor, transitions: Tensor, start: Tensor, end: Tensor, mask: Tensor | None
) -> Tensor:
    """Return what `operators.viterbi` does, by two loops whose length is not fixed in the graph.

    One more state stands before the first kept token. A token that is left out passes the scores
    on unchanged, and each state there points to itself.
    """
    batch, steps, tags = emissions.shape
    kept = torch.ones_like(emissions[..., 0], dtype=torch.bool) if mask is None else mask != 0
    moves = torch.nn.functional.pad(torch.cat([transitions, start[None]]), (0, 1), value=-torch.inf)
    scores = torch.nn.functional.pad(emissions, (0, 1))
    states = torch.arange(tags + 1, device=emissions.device)

    def advance(step: Tensor, values: Tensor, pointers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        here = step[None]
        is_kept = kept.index_select(1, here)
        best, sources = (values[:, :, None] + moves).max(1)
        best = best + scores.index_select(1, here)[:, 0]
        best = best - best.amax(1, keepdim=True)  # keeps float32 precise, as the kernel does
        sources = torch.where(is_kept, sources, states)
        return (
            step + 1,
            torch.where(is_kept, best, values),
            pointers.index_copy(1, here, sources[:, None]),
        )

    first = torch.where(states == tags, 0, -torch.inf).to(scores).repeat(batch, 1)
    carried = states.new_zeros(()), first, states.new_zeros(batch, steps, tags + 1)
    _, values, pointers = torch.while_loop(lambda step, *_: step < steps, advance, carried)

    def trace_back(step: Tensor, state: Tensor, path: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        here = step[None]
        source = pointers.index_select(1, here)[:, 0].gather(1, state)
        return step - 1, source, path.index_copy(1, here, state)

    last = (values[:, :tags] + end).argmax(1, keepdim=True)
    carried = states.new_full((), steps - 1), last, states.new_zeros(batch, steps)
    _, _, path = torch.while_loop(lambda step, *_: step >= 0, trace_back, carried)
    return torch.where(kept, path, IGNORE_INDEX)
