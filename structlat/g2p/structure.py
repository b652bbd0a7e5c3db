"""The transducer structure: letters to phones, with the alignment latent."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from structlat.errors import StructlatError
from structlat.g2p.alphabet import Spellings
from structlat.g2p.candidates import CandidateList
from structlat.g2p.defaults import EXACT, Beam
from structlat.g2p.templates import CASE, LETTER
from structlat.kernels import transducer as kernels
from structlat.kernels.intrinsics import LANES
from structlat.kernels.lattice import (
    MAX_REFERENCES,
    OUT_OF_WIDTH,
    Lattice,
    LatticeWork,
    grow_lattice,
)
from structlat.kernels.layouts import SLOT_BITS
from structlat.kernels.rows import FOUND, PAGE
from structlat.kernels.transducer import Machine
from structlat.kernels.trellis import Trellis
from structlat.limits import MAX_LATTICE_ARCS
from structlat.losses import Edit, Hamming, SequenceLoss
from structlat.ragged import (
    Bools,
    Floats,
    Ints,
    Ragged,
    cache_aligned,
    concatenated_ranges,
    offsets_of,
)
from structlat.search import paths
from structlat.search.k_best import Judge, KBestLists, or_reference
from structlat.search.structure import Answer, Directions, Noise, Structure, Subset

_SEARCH_BUDGET = 4000  # nodes, for a loss between whole strings
_MOST_CACHED, _SHORTEST_PERIOD = 1 << 21, 1 << 15  # draws of noise
_NEGLIGIBLE = 1e-5  # marginals below this give no gradient


class LatticeArcs(NamedTuple):
    """An answer's parts: arcs apart from their lattice, in the order of their steps."""

    steps: Ints
    moves: Ints  # (arcs, 3): the `history` and `sounds` of the state that it leaves, and its slot
    posteriors: Floats | None  # None for a path, which has one arc a step


def hash_contexts(templates: Ints, views: Ints, spans: Ints) -> Ints:
    keys = np.empty((spans[-1], len(templates)), np.int64)
    prefixes = np.empty((len(views), np.diff(spans).max(initial=0) + 2), np.int64)
    factors = np.empty((6, len(templates)), np.int64)
    kernels.context_keys(templates, np.ascontiguousarray(views), spans, prefixes, factors, keys)
    return keys


@dataclass(frozen=True)
class Transducer:
    machine: Machine
    dimension: int
    spellings: Spellings
    references: Ragged  # for each word, its pronunciations, each ended by paths.TERMINATOR
    loss: SequenceLoss | Hamming | Judge = Edit()
    beam: Beam = EXACT
    alignment: Ints | None = None  # for Hamming loss: the right slot for each letter
    keep_references: bool = True  # their paths stay in the beam; False to measure honestly

    @property
    def size(self) -> int:
        return len(self.spellings.spans) - 1

    @property
    def noise_period(self) -> int:
        is_large = self.dimension > _MOST_CACHED and self.machine.shared_size >= _SHORTEST_PERIOD
        return self.machine.shared_size if is_large else self.dimension

    def loss_limits(self) -> Ints:
        """Return the length of each word's shortest reference."""
        ends = np.flatnonzero(self.references.values == paths.TERMINATOR)
        lengths = np.diff(ends, prepend=-1) - 1
        first_of_each_word = ends.searchsorted(self.references.offsets[:-1])
        return np.maximum(np.minimum.reduceat(lengths, first_of_each_word), 1)

    def extents(self) -> tuple[Floats, Floats] | None:
        if self.beam != EXACT:  # the ramp loss on a pruned lattice is not the true one
            return None
        letters = self.spellings.letters
        choices = Ragged(np.log(np.diff(self.machine.slot_start))[letters.values], letters.offsets)
        return letters.lengths * float(len(self.machine.templates)), choices.sums()

    def score(self, examples: Ints, weights: Floats, noise: Noise | None = None) -> "ScoredWords":
        return ScoredWords(self, examples, weights, noise or Noise(weights, 0.0))


def with_beam(data: Structure, beam: Beam) -> Structure:
    if isinstance(data, Subset):
        return Subset(with_beam(data.whole, beam), data.examples)
    assert isinstance(data, Transducer)
    return replace(data, beam=beam)


class ScoredWords:
    """The lattices of a batch of words. Every answer is exact on the lattice."""

    def __init__(self, data: Transducer, examples: Ints, weights: Floats, noise: Noise) -> None:
        self._machine = machine = data.machine
        self._loss, self._examples = data.loss, examples
        positions, self.spans = data.spellings.letters.positions(examples)
        views = data.spellings.views.take(positions, 1)
        self._letters, self._capitals = views[LETTER], views[CASE] & 1
        self._slot_counts = np.diff(machine.slot_start)[self._letters]
        self._references = data.references.take(examples)
        self._alignment = None if data.alignment is None else data.alignment[positions]
        self._keys = hash_contexts(machine.templates, views, self.spans)

        pages = -(-int(self._slot_counts.max(initial=1)) // PAGE)
        emission = cache_aligned((len(positions), pages * LANES), np.float32)
        emission[:] = -np.inf
        lookups = np.empty((FOUND + pages, kernels.STEPS_AT_ONCE * machine.groups[1]), np.int64)
        kernels.fill_emissions(
            machine, self._keys, self._letters, weights, *noise, lookups, emission
        )
        kept_references = self._references
        if not data.keep_references:
            kept_references = Ragged(kept_references.values, np.zeros_like(kept_references.offsets))
        try:
            self._grow(emission, kept_references, weights, noise, data.beam)
        except MemoryError:
            raise _too_large("the limit of this process's memory") from None

    def _grow(
        self, emission: Floats, kept_references: Ragged, weights: Floats, noise: Noise, beam: Beam
    ) -> None:
        """Build the lattices, with buffers that grow until they are large enough."""
        machine = self._machine
        steps, width = emission.shape
        stateful_rows = machine.groups[3] - machine.groups[2]
        layers = steps + len(self.spans) - 1
        pinned = np.full(steps, -1) if self._alignment is None else self._alignment
        longest = np.diff(self.spans).max(initial=0) + 1
        if beam == EXACT:
            widest, arcs = 1 << 15, min(layers << 16, (len(self.spans) - 1) << 20)
        else:
            widest, arcs = 256, (beam.width + 8) * layers
        while True:
            lattice = Lattice(
                layer_node=np.full(layers + 1, -1, np.int64),
                arc_start=np.empty(arcs + 1, np.int64),
                states=np.empty((arcs, 3), np.int64),
                source=np.empty(arcs, np.int32),
                target=np.empty(arcs, np.int32),
                column=np.empty(arcs, np.int32),
                output=np.empty(arcs, np.int32),
                weight=np.empty(arcs),
            )
            work = LatticeWork(
                forward=np.empty(arcs, np.float32),
                lookups=np.empty((FOUND + width // LANES, widest * stateful_rows), np.int64),
                scores=cache_aligned((widest, width), np.float32),
                peaks=np.empty(widest, np.float32),
                merged=np.empty(2 * widest, np.int64),
                leaders=np.empty(beam.width, np.float32),
                completable=np.empty(longest * kept_references.lengths.max(initial=0), bool),
                bases=np.empty(len(machine.templates), np.int64),
                starts=np.empty(MAX_REFERENCES, np.int64),
            )
            count = grow_lattice(
                machine,
                self._keys,
                self._letters,
                self.spans,
                emission,
                *kept_references,
                pinned,
                weights,
                *noise,
                float(beam.margin),
                lattice,
                work,
            )
            if count >= 0:
                break
            needed = _projected_arcs(lattice) if len(self.spans) == 2 else 2 * arcs
            del lattice, work  # before larger ones are made
            if count == OUT_OF_WIDTH:
                widest *= 2
            elif needed <= MAX_LATTICE_ARCS * (len(self.spans) - 1):
                arcs = int(np.clip(needed, 2 * arcs, 8 * arcs))
            else:
                raise _too_large(f"the limit of {MAX_LATTICE_ARCS:,} arcs")
        arcs = lattice.arc_start[count]
        self._states = lattice.states[:count]
        self._sources = lattice.source
        self.trellis = Trellis(
            spans=self.spans,
            layer_row=lattice.layer_node,
            layer_node=lattice.layer_node,
            arc_start=lattice.arc_start[: count + 1],
            final=np.zeros(count),
            target=lattice.target[:arcs],
            column=lattice.column[:arcs],
            weight=lattice.weight[:arcs],
            output=lattice.output[:arcs],
            emission=np.zeros((steps, self._slot_counts.max(initial=1))),  # it is in the weights
            output_start=machine.reading_start,
            output_symbols=machine.reading_phones,
        )

    @cached_property
    def constrained_trellis(self) -> Trellis:
        """The trellis in which only the references' paths can end."""
        return self.trellis._replace(final=np.where(self._states[:, 2] != 0, 0.0, -np.inf))

    def _moves(self, arcs: Ints) -> Ints:
        moves = self._states.take(self._sources[arcs], 0)
        moves[:, 2] = self.trellis.column[arcs]
        return moves

    def _path(self, arcs: Ints) -> LatticeArcs:
        found = arcs >= 0
        if found.all():
            moves = self._moves(arcs)
        else:
            moves = np.zeros((len(arcs), 3), np.int64)
            moves[found] = self._moves(arcs[found])
        return LatticeArcs(np.arange(len(arcs)), moves, None)

    def best(self, scale: float = 0.0) -> Answer:
        trellis = self.trellis
        if isinstance(self._loss, Judge):
            found = self._k_best_lists.best(scale)
            if scale < 0:
                arcs, scores = paths.best_paths(self.constrained_trellis)
                found = or_reference(found, scores, arcs, scale, self.spans)
            return found._replace(parts=self._path(found.parts))
        if isinstance(self._loss, SequenceLoss):
            found = self._loss._search(trellis, self._references, scale, _SEARCH_BUDGET)
            return found._replace(parts=self._path(found.parts))
        assert self._alignment is not None
        wrong = np.arange(trellis.emission.shape[1]) != self._alignment[:, None]
        arcs, objectives = paths.best_paths(trellis._replace(emission=scale * wrong.astype(float)))
        losses = Ragged(trellis.column[arcs] != self._alignment, self.spans).sums()
        return Answer(objectives - scale * losses, losses, self._path(arcs))

    @cached_property
    def _k_best_lists(self) -> KBestLists:
        assert isinstance(self._loss, Judge)
        return KBestLists(self._loss, self.trellis, self._examples)

    def best_given(self) -> Answer:
        arcs, scores = paths.best_paths(self.constrained_trellis)
        return Answer(scores, np.zeros(len(scores)), self._path(arcs))

    def total(self, given: bool) -> Answer:
        marginals = paths.marginals(self.constrained_trellis if given else self.trellis)
        arcs = np.flatnonzero(marginals.arcs > _NEGLIGIBLE)
        first_arcs = self.trellis.arc_start[self.trellis.layer_node[self._layers]]
        steps = first_arcs.searchsorted(arcs, "right") - 1
        parts = LatticeArcs(steps, self._moves(arcs), marginals.arcs[arcs])
        return Answer(marginals.log_totals, np.zeros(len(marginals.log_totals)), parts)

    @cached_property
    def _layers(self) -> Ints:
        """The layer before each step."""
        return np.arange(self.spans[-1]) + Ragged(self._letters, self.spans).row_indices()

    def difference(self, up: Answer, down: Answer) -> Directions:
        plus, minus = up.parts, down.parts
        if plus.posteriors is None:
            # Where two paths agree their features cancel, so those are never listed.
            differs = plus.moves != minus.moves
            steps = np.flatnonzero(differs[:, 0] | differs[:, 1] | differs[:, 2])
            moves = np.stack([plus.moves[steps], minus.moves[steps]], 1).reshape(-1, 3)
            amounts = np.ones((len(steps), 2, 2))  # by step, path, and static or stateful
            amounts[:, :, 0] = differs[steps, 2:]
            amounts[:, 1] *= -1
            return self._features(steps.repeat(2), moves, amounts.reshape(-1, 2))
        steps = np.concatenate([plus.steps, minus.steps])
        moves = np.concatenate([plus.moves, minus.moves])
        order = np.lexsort((moves[:, 2], steps))
        steps, moves = steps[order], moves[order]
        amounts = np.zeros((len(steps), 2))
        amounts[:, 1] = np.concatenate([plus.posteriors, -minus.posteriors])[order]
        # Static features depend on the slot alone: one move carries them for its whole run.
        runs = np.flatnonzero(np.diff(steps << SLOT_BITS | moves[:, 2], prepend=-1))
        amounts[runs, 0] = np.add.reduceat(amounts[:, 1], runs)
        return self._features(steps, moves, amounts)

    def touched(self) -> Directions:
        first = self.trellis.layer_node[self._layers]
        sizes = self.trellis.layer_node[self._layers + 1] - first
        states, _ = concatenated_ranges(first, sizes)
        steps = np.arange(len(sizes)).repeat(sizes)
        counts = self._slot_counts[steps]
        moves = self._states[states.repeat(counts)]
        moves[:, 2] = concatenated_ranges(np.zeros_like(counts), counts)[0]
        amounts = np.ones((len(moves), 2))
        amounts[:, 0] = (states == first[steps]).repeat(counts)
        return self._features(steps.repeat(counts), moves, amounts)

    def _features(self, steps: Ints, moves: Ints, amounts: Floats) -> Directions:
        """List the moves' features. `amounts` is (moves, 2), for the static and the stateful."""
        groups = self._machine.groups
        static, stateful = groups[2], groups[4] - groups[2]  # the numbers of templates
        entries = int(np.count_nonzero(amounts[:, 0]) * static + len(steps) * stateful)
        indices, values = np.empty(entries, np.int64), np.empty(entries, np.float32)
        ends = np.zeros(len(steps) + 1, np.int64)
        kernels.list_features(
            self._machine,
            self._keys,
            self._letters,
            steps,
            moves,
            amounts,
            indices,
            values,
            ends[1:],
        )
        offsets = ends[steps.searchsorted(self.spans)]
        return Directions(offsets, indices[: ends[-1]], values[: ends[-1]])

    def best_phones(self) -> Ragged:
        """Return the phones of each word's best path, last phone first."""
        readings = self.trellis.output[paths.best_paths(self.trellis)[0]]
        phones = Ragged(self._machine.reading_phones, self._machine.reading_start).take(readings)
        return Ragged(phones.values, phones.offsets[self.spans])

    def k_best(self, k: int) -> list[CandidateList]:
        """Return the best path of each of a word's best distinct pronunciations."""
        return [
            self._candidates(word, *paths.k_best(self.trellis, word, k))
            for word in range(len(self.spans) - 1)
        ]

    def reference_paths(self) -> list[CandidateList]:
        """Return the best path that spells a word's reference, or none."""
        arcs, scores = paths.best_paths(self.constrained_trellis)
        found = []
        for word, path in enumerate(np.split(arcs, self.spans[1:-1])):
            count = int(scores[word] > -np.inf)
            found.append(self._candidates(word, path[None][:count], scores[word : word + count]))
        return found

    def _candidates(self, word: int, arcs: Ints, scores: Floats) -> CandidateList:
        letters = slice(self.spans[word], self.spans[word + 1] - 1)  # the last step is the edge
        readings = self.trellis.output[arcs[:, :-1]]
        return CandidateList(self._letters[letters], self._capitals[letters], readings, scores)

    def are_references(self, lists: list[CandidateList]) -> list[Bools]:
        """Say for each word which of its candidates are right."""
        readings = Ragged(self._machine.reading_phones, self._machine.reading_start).lists()
        found = []
        for candidates, symbols in zip(lists, self._references.lists(), strict=True):
            runs = groupby(symbols, lambda symbol: symbol == paths.TERMINATOR)
            references = [list(run) for is_end, run in runs if not is_end]
            spelled = ([p for r in path for p in readings[r]] for path in candidates.readings)
            found.append(np.array([phones in references for phones in spelled]))
        return found


def _projected_arcs(lattice: Lattice) -> int:
    """Estimate the arcs of a word whose buffers ran out, from those that its last letter added."""
    begun = lattice.layer_node[lattice.layer_node >= 0]
    last_letters = int(np.ptp(lattice.arc_start[begun[-2:]]))
    return len(lattice.target) + last_letters * (len(lattice.layer_node) - len(begun))


def _too_large(limit: str) -> StructlatError:
    return StructlatError(f"the lattice would pass {limit}. Search in a beam, for at most 100 best")


def no_references(words: int) -> Ragged:
    return Ragged(np.full(words, paths.TERMINATOR, np.int32), offsets_of(np.ones(words, np.int64)))
