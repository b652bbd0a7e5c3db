"""A CRF layer with the interface and the parameters of pytorch-crf's."""

from collections.abc import Callable, Mapping

import numpy as np
import torch

from structlat import decode
from structlat.arguments import IGNORE_INDEX, check_choice, check_count, in_order_of_number
from structlat.errors import StructlatError
from structlat.limits import MAX_STATES
from structlat.search.scores import ChainScores
from structlat.torch import autograd, operators, portable
from structlat.torch.chain import chain_loss
from structlat.torch.chain_arrays import LabelNames, LossLike

_FIRST_SCORES = -0.1, 0.1  # the range that they are drawn from


class _Unallocated(torch.nn.Parameter):
    """Scores on the meta device, which draw their first values when they are given memory.

    transformers' `from_pretrained` builds a model there. It makes each parameter that the
    checkpoint lacks by `empty_like`, and then initialises only the layers that it knows.
    """

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., torch.Tensor],
        types: tuple[type, ...],
        args: tuple[object, ...] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> torch.Tensor:
        result = torch.nn.Parameter.__torch_function__(function, types, args, kwargs or {})
        if function is torch.empty_like:
            result.detach().uniform_(*_FIRST_SCORES)
        # transformers 4 calls `empty_like` on the state dict's tensors, which are detached.
        return cls(result, requires_grad=False) if function is torch.Tensor.detach else result


class CRF(torch.nn.Module):
    """A linear chain over a network's scores. It replaces `torchcrf.CRF`, and loads its weights.

    Its methods take `emissions` as (T, B, K), and `tags` and `mask` as (T, B); or with B first. A
    mask may have holes, and results then have only the tokens that it keeps.

    Args:
        num_tags: The number of tags, K.
        batch_first: Whether the batch is the first dimension.
        labels: The tags' names, or an `id2label` mapping.
        scheme: "iob2", "iob1", "ioe2", "ioe1" or "bioes". It forbids the sequences of `labels` that
            are ill formed, in training and in decoding.
        open_ends: Let a sequence start and end inside a chunk, as a window of a long text may.
        surrogate: The surrogate, as for `chain_loss`. It and the next three arguments are kept as
            attributes, which may be changed between steps.
        loss: The task loss that the surrogate stands for, as for `chain_loss`.
        loss_scale: The score that one error is worth.
        noise: For probit, the deviation of the noise on each score.

    Attributes:
        transitions: The score of each pair of neighbouring tags, (K, K), indexed by [from, to].
        start_transitions: The score of starting with each tag, (K,).
        end_transitions: The score of ending with each tag, (K,).

    Example:
        >>> crf = CRF(3, batch_first=True, labels=["O", "B-PER", "I-PER"], scheme="iob2")
        >>> crf.decode(torch.tensor([[[0.0, 1.0, 5.0], [0.0, 0.0, 5.0]]]))
        [[1, 2]]
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        labels: LabelNames | None = None,
        scheme: str | None = None,
        open_ends: bool = False,
        surrogate: str = "log",
        loss: LossLike = "hamming",
        loss_scale: float = 1.0,
        noise: float = 0.3,
    ) -> None:
        check_count("the number of tags", num_tags, 1, MAX_STATES)
        super().__init__()
        self.num_tags, self.batch_first, self.scheme = num_tags, batch_first, scheme
        self.labels = None if labels is None else in_order_of_number(labels, "labels")
        if (scheme or self.labels) and len(self.labels or ()) != num_tags:
            raise StructlatError(f"give `labels`, a name for each of the {num_tags} tags")
        if open_ends and not scheme:
            raise StructlatError("open_ends needs a `scheme`: without one, no tag is forbidden")
        self.surrogate, self.loss, self.loss_scale, self.noise = surrogate, loss, loss_scale, noise
        # Arrays, and not buffers, so that a state dict holds only what pytorch-crf's does.
        self._constraints = (
            decode.tag_constraints(self.labels or (), scheme, open_ends=open_ends)
            if scheme
            else None
        )
        self.start_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.end_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.transitions = torch.nn.Parameter(torch.empty(num_tags, num_tags))
        for name, scores in list(self.named_parameters()):
            if scores.is_meta:
                setattr(self, name, _Unallocated(scores))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw each transition score evenly from -0.1 to 0.1."""
        for scores in (self.start_transitions, self.end_transitions, self.transitions):
            scores.detach().uniform_(*_FIRST_SCORES)  # `from_pretrained` turns torch.nn.init off

    def extra_repr(self) -> str:
        """Return the text that `repr` shows between the brackets."""
        return f"num_tags={self.num_tags}"

    def forward(
        self,
        emissions: torch.Tensor,
        tags: torch.Tensor,
        mask: torch.Tensor | None = None,
        reduction: str = "sum",
    ) -> torch.Tensor:
        """Return the log-likelihood of the tags, or minus another surrogate. Negate it to train.

        A token whose tag is -100 is left out. `reduction` is "none", for a value for each sequence;
        "sum"; "mean", over sequences; or "token_mean", over the tokens that are kept.
        """
        check_choice("reduction", reduction, ("none", "sum", "mean", "token_mean"))
        emissions, tags, mask = self._put_batch_first(emissions, tags=tags, mask=mask)
        transitions, start, end = self._constrain_scores()
        each = -chain_loss(
            *(emissions, transitions, tags, mask, self.surrogate, self.loss),
            start=start,
            end=end,
            labels=self.labels,
            loss_scale=self.loss_scale,
            noise=self.noise,
        )
        if reduction == "token_mean":
            kept = tags != IGNORE_INDEX
            kept = kept if mask is None else kept & mask.to(kept)
            return each.sum() / kept.sum().clamp(min=1).to(each)
        return each if reduction == "none" else each.sum() if reduction == "sum" else each.mean()

    def best_tags(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """Return the tags of `decode` in the shape of `mask`, with -100 where that is false.

        This form can be compiled, exported, and exported to ONNX.
        """
        emissions, mask = self._put_batch_first(emissions, mask=mask)
        transitions, start, end = (scores.detach() for scores in self._constrain_scores())
        search = portable.viterbi if torch.onnx.is_in_onnx_export() else operators.viterbi
        tags = search(emissions.detach(), transitions, start, end, mask)
        return tags if self.batch_first else tags.transpose(0, 1)

    @torch.compiler.disable
    def decode(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> list[list[int]]:
        """Return the best tags of each sequence."""
        given = self._read_scores(emissions, mask)
        path, scores = given.transitions.viterbi(given.emission, given.spans)
        found = [tags.tolist() for tags in given.split(path)]
        given.check_paths(scores)
        return found

    @torch.compiler.disable
    def k_best(
        self, emissions: torch.Tensor, k: int, mask: torch.Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """Return each sequence's k best lists of tags, each with its log probability."""
        given = self._read_scores(emissions, mask)
        totals = given.transitions.marginals(given.emission, given.spans).log_totals
        given.check_paths(totals)
        transitions, start, end = self._constrain_scores()
        ranked = decode.k_best(given.split(given.rows), transitions, k, start=start, end=end)
        return [
            [(found.path.tolist(), found.score - total) for found in paths]
            for paths, total in zip(ranked, totals.tolist(), strict=True)
        ]

    @torch.compiler.disable
    def marginals(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """Return the probability of each tag at each token, in the shape of `emissions`.

        The result is 0 where the mask is false, and has no gradient.
        """
        given = self._read_scores(emissions, mask)
        rows = given.marginals().states.astype(given.rows.dtype)
        steps = emissions.shape[1 if self.batch_first else 0]
        every = autograd.spread_over_steps(rows, given, (given.size, steps, self.num_tags))
        every = every if self.batch_first else np.ascontiguousarray(every.swapaxes(0, 1))
        return torch.from_numpy(every).to(emissions.device)

    def _constrain_scores(self) -> list[torch.Tensor]:
        scores = [self.transitions, self.start_transitions, self.end_transitions]
        if self._constraints is None:
            return scores
        pairs = zip(scores, self._constraints, strict=True)
        return [x + torch.as_tensor(rule).to(x) for x, rule in pairs]

    def _read_scores(self, emissions: torch.Tensor, mask: torch.Tensor | None) -> ChainScores:
        if torch.compiler.is_exporting():
            raise StructlatError(
                "of the CRF's methods, only `forward` and `best_tags` can be exported"
            )
        emissions, mask = self._put_batch_first(emissions, mask=mask)
        return ChainScores(emissions, *self._constrain_scores(), mask=mask, item=autograd.ITEM)

    def _put_batch_first(
        self, emissions: torch.Tensor, **by_token: torch.Tensor | None
    ) -> list[torch.Tensor]:
        order = ("batch", "steps") if self.batch_first else ("steps", "batch")
        autograd.check_scores("emissions", emissions, *order, "tags")
        tensors = [emissions, *(x if x is None else torch.as_tensor(x) for x in by_token.values())]
        for name, values in zip(by_token, tensors[1:], strict=True):
            if values is not None and values.shape != emissions.shape[:2]:
                raise StructlatError(
                    f"{name} must have the shape {tuple(emissions.shape[:2])}, which is "
                    f"({', '.join(order)}) as in emissions, not {tuple(values.shape)}"
                )
        return [x if x is None or self.batch_first else x.transpose(0, 1) for x in tensors]
