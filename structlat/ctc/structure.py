"""CTC as a structure whose weights are the frames' scores: y is a label string, z its alignment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structlat.ctc import alignments
from structlat.losses import Function, SequenceLoss
from structlat.parallel import Map, slices
from structlat.ragged import Array, Floats, Ints, Ragged
from structlat.search import paths
from structlat.search.k_best import Example, Judge, KBestLists
from structlat.search.singles import SingleAnswer, Singles
from structlat.search.structure import Noise, perturbed


@dataclass(frozen=True)
class CtcStructure:
    """The weights are (frames, labels), flat, with the examples' frames end to end."""

    spans: Ints
    labels: int
    blank: int
    targets: Ragged
    loss: SequenceLoss | Function
    budget: int = 20_000  # nodes, for a search that can give up
    mapper: Map = map
    example_name: str = "sequence"

    @property
    def size(self) -> int:
        return self.targets.size

    @property
    def dimension(self) -> int:
        return int(self.spans[-1]) * self.labels

    @cached_property
    def judge(self) -> Judge:
        assert isinstance(self.loss, Function)
        examples = [
            Example(f"{self.example_name} {number}", [target])
            for number, target in enumerate(self.targets.lists())
        ]
        return Judge(self.loss.function, self.loss.k, range(self.labels), examples)

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> Singles:
        frames = perturbed(weights, noise).reshape(-1, self.labels)
        return Singles([ScoredFrames(self, number, frames) for number in examples], self.mapper)

    def log_loss(
        self, frames: Floats, largest: float, with_gradient: bool, jobs: int
    ) -> tuple[Floats, Floats]:
        """Return the log surrogate and its gradient, which is too dense for a `difference`."""
        gradient, normalisers = alignments.softmax(frames, largest)
        posteriors, (labels, offsets) = gradient if with_gradient else None, self.targets

        def given(part: slice) -> Floats:
            edges = slice(part.start, part.stop + 1)
            targets = Ragged(labels, offsets[edges])
            return alignments.log_sums(
                frames, self.spans[edges], targets, self.blank, posteriors, -1.0
            )

        if jobs == 1:
            totals = given(slice(0, self.size))
        else:
            totals = np.concatenate([np.zeros(0), *self.mapper(given, slices(self.size, 1))])
        free = Ragged(normalisers, self.spans).sums()
        values = np.subtract(free, totals, np.full(self.size, np.inf), where=totals > -np.inf)
        return values, gradient


class ScoredFrames:
    """An answer's parts are the label of each frame or, for a sum, (frames, labels) posteriors."""

    def __init__(self, data: CtcStructure, number: int, frames: Floats) -> None:
        self._data, self._number, self._target = data, number, data.targets.row(number)
        self._frames = frames[data.spans[number] : data.spans[number + 1]]

    def best(self, scale: float) -> SingleAnswer:
        data, frames = self._data, self._frames
        if isinstance(data.loss, Function):
            kept = alignments.within_k_best(frames, data.loss.k)
            trellis, labels = alignments.trellis_over(frames, kept, data.blank)
            found = KBestLists(data.judge, trellis, np.array([self._number])).best(scale)
        else:
            if scale:
                kept = alignments.within_reach_of_edits(frames, scale)
            else:
                kept = np.arange(data.labels) == frames.argmax(1)[:, None]
            trellis, labels = alignments.trellis_over(frames, kept, data.blank)
            references = paths.terminated(data.targets.take(np.array([self._number])))
            found = data.loss._search(trellis, references, scale, data.budget)
        assert found.gaps is not None
        answer = SingleAnswer(found.scores[0], found.losses[0], labels[found.parts], found.gaps[0])
        if scale < 0 and answer.gap:  # a list may lack the reference
            return max(answer, self.best_given(), key=lambda a: a.score + scale * a.loss)
        return answer

    def best_given(self) -> SingleAnswer:
        found = alignments.align(self._frames, self._target, self._data.blank)
        if found.score == -np.inf:
            return SingleAnswer(found.score, 0.0, None)
        path = found.path(self._target, self._data.blank, len(self._frames))
        return SingleAnswer(found.score, 0.0, path)

    def total(self, given: bool) -> SingleAnswer:
        if not given:
            posteriors, normalisers = alignments.softmax(self._frames)
            return SingleAnswer(normalisers.sum(), 0.0, posteriors)
        posteriors = np.zeros_like(self._frames)
        total = alignments.log_sum(self._frames, self._target, self._data.blank, posteriors)
        return SingleAnswer(total, 0.0, posteriors)

    def difference(self, up: Array, down: Array) -> tuple[Ints, Floats]:
        if up.ndim == 2:
            return self.touched(), (up - down).ravel()
        steps = np.flatnonzero(up != down)
        rows = (self._data.spans[self._number] + steps) * self._data.labels
        return np.append(rows + up[steps], rows + down[steps]), np.repeat([1.0, -1.0], len(steps))

    def touched(self) -> Ints:
        return np.arange(*self._data.labels * self._data.spans[self._number : self._number + 2])
