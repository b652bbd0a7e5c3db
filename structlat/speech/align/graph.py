"""The graph of a transcript: a chain of states for each pronunciation, pause, filler and noise.

The chains meet at *hubs*. The first hubs are the gaps before each token and after the last, and a
path that drops or repeats words jumps between those. Untranscribed speech may also end in the twin
of its gap, and then it takes the place of the words that the path jumps over.
"""

from collections.abc import Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from structlat.kernels.hub_graph import Doors, HubGraph, Jumps
from structlat.ragged import Floats, Ints
from structlat.search.hub_graph import best_hub_path
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.paths import PAUSE, StatePath
from structlat.text.transcript import Transcript, Variant

_PRONUNCIATION_WEIGHT = 0.5  # margins
_SHORTEST_PAUSE = 4  # silences, for a model that would take a stop's closure for one
_SILENCE, _NOISE, _FILLER = -1, -2, -3  # in place of a variant's number


class Latitude(IntEnum):
    """How far a path may depart from its transcript. Each allows what those before it do."""

    NONE = 0
    PAUSES = 1
    UNTRANSCRIBED = 2
    UNSPOKEN = 3  # and repeated


class MoveScores(NamedTuple):
    """The scores of departing from a transcript, in margins, for each of its gaps."""

    untranscribed: Floats
    noise_frame: float
    jumps: Jumps
    filler: float
    filler_frame: float

    def at(self, gaps: Ints) -> "MoveScores":
        """Return the scores of some of the gaps. A bypass from one of the others is lost."""
        whole, sources = self.jumps, self.jumps.bypass_sources[gaps]
        own = gaps.searchsorted(sources)
        jumps = Jumps(
            whole.forward.take(gaps, 1),
            whole.from_twin.take(gaps, 1),
            whole.backward.take(gaps, 1),
            own,
            np.where(gaps[own] == sources, whole.bypass_weights[gaps], -np.inf),
        )
        return self._replace(untranscribed=self.untranscribed[gaps], jumps=jumps)


class _Chain(NamedTuple):
    source: int  # a hub
    target: int
    variant: int  # or _SILENCE, _NOISE or _FILLER
    place: int
    phones: list[int]


class TranscriptGraph:
    """The graph between some `gaps` of a transcript. Tokens between the others must be dropped."""

    def __init__(
        self, numbers: PhoneNumbers, transcript: Transcript, latitude: Latitude, gaps: Ints
    ) -> None:
        self.gaps, self._numbers, self._transcript = gaps, numbers, transcript
        self._variants: list[Variant] = []
        self._place_of_hub: list[int] = gaps.tolist()
        chains = list(self._chain_words())
        chains += self._chain_gaps(latitude)
        *columns, phones = zip(*chains, strict=True) if chains else [()] * 5
        lengths = np.fromiter(map(len, phones), int)
        # From here on, each of these has a value for each phone.
        sources, targets, self._variant, self._place = np.array(columns, int).repeat(lengths, 1)
        self._phones = np.fromiter(chain.from_iterable(phones), int)
        self._opens_chain, closes_chain = np.zeros((2, len(self._phones)), bool)
        self._opens_chain[lengths.cumsum() - lengths] = closes_chain[lengths.cumsum() - 1] = True
        self._hubs = len(self._place_of_hub)
        self._entered, self._left = np.flatnonzero(self._opens_chain), np.flatnonzero(closes_chain)
        if numbers.hmm.skips:  # a phone may end from any state, so a hub follows each one
            inner = np.flatnonzero(~closes_chain)
            targets[inner] = sources[inner + 1] = self._hubs + np.arange(len(inner))
            self._hubs += len(inner)
            self._entered = self._left = np.arange(len(self._phones))
        self._sources, self._targets = sources[self._entered], targets[self._left]
        is_noise = self._variant[self._left] == _NOISE
        self._targets = np.append(self._targets, self._hubs + self._targets[is_noise])
        self._left, self._hubs = np.append(self._left, self._left[is_noise]), self._hubs + len(gaps)

    def _chain_words(self) -> Iterator[_Chain]:
        numbers, places = self._numbers, self._place_of_hub
        for hub in np.flatnonzero(np.diff(self.gaps) == 1).tolist():
            for reading in self._transcript.tokens[place := places[hub]]:
                route = [hub, *range(len(places), len(places) + len(reading) - 1), hub + 1]
                places += [place] * (len(reading) - 1)
                for word, source, target in zip(reading, route, route[1:], strict=False):
                    for variant in numbers.usable_variants(word):
                        phones = list(map(numbers.number, variant.phones))
                        yield _Chain(source, target, len(self._variants), place, phones)
                        self._variants.append(variant)

    def _chain_gaps(self, latitude: Latitude) -> Iterator[_Chain]:
        numbers, places, line = self._numbers, self._place_of_hub, len(self.gaps)
        silence, has_words = [numbers.hmm.silence], self._transcript.has_words
        for hub, place in enumerate(places if latitude >= Latitude.PAUSES else ()):
            is_end = hub in (0, line - 1)
            if numbers.hmm.optional_silence:
                yield _Chain(hub, hub, _SILENCE, place, silence)
            elif is_end:  # the model's transcripts spell silence out, and so this one may
                beside = self._transcript.tokens[places[0] : places[line - 1]]
                if numbers.usual_phones(beside[-1:] if hub else beside[:1]) != silence:
                    yield _Chain(hub, hub, _SILENCE, place, silence)
            elif has_words:
                yield _Chain(hub, hub, _SILENCE, place, silence * _SHORTEST_PAUSE)
            if latitude >= Latitude.UNTRANSCRIBED and (is_end or (has_words and hub < line)):
                yield _Chain(hub, hub, _NOISE, place, [numbers.noise])
                if has_words and numbers.filler:
                    yield _Chain(hub, hub, _FILLER, place, numbers.filler)

    def search(
        self, scores: FrameScores, graph_weights: Floats, moves: MoveScores
    ) -> StatePath | None:
        """Return the best path, or None if the audio is too short. `moves` are for its gaps."""
        graph = self._weigh(graph_weights, moves, scores.margin)
        if (found := best_hub_path(graph, scores.emission)) is None:
            return None
        phones, substates = np.divmod(found.states, self._numbers.hmm.substates)
        starts = np.flatnonzero(found.is_first & (substates == 0))
        phones = phones[starts]
        variants = self._variant[phones]
        opens_word = self._opens_chain[phones] & (variants >= 0)
        hubs, first_twin = found.jumps[:, 1:], self._hubs - len(self.gaps)
        is_twin = hubs >= first_twin
        return StatePath(
            graph.columns[found.states],
            starts,
            np.where(variants >= 0, opens_word.cumsum() - 1, PAUSE),
            self._place[phones],
            [self._variants[variant] for variant in variants[opens_word]],
            np.column_stack(
                [
                    found.jumps[:, 0],
                    self.gaps[np.where(is_twin, hubs - first_twin, hubs)],
                    is_twin[:, 0],
                ]
            ),
            True,
            found.score,
        )

    def _weigh(self, graph_weights: Floats, moves: MoveScores, margin: float) -> HubGraph:
        hmm = self._numbers.hmm
        size = hmm.substates
        transitions = graph_weights[: hmm.silence_index].reshape(3, -1).astype(np.float64)
        of_noise = transitions.mean(1, keepdims=True).repeat(size, 1) + margin * moves.noise_frame
        pdfs = (self._phones[:, None] * size + np.arange(size)).ravel()
        in_filler = (self._variant == _FILLER).repeat(size) * (margin * moves.filler_frame)
        stays, onward, skips = np.hstack([transitions, of_noise]).take(pdfs, 1) + in_filler
        advances = np.roll(onward, 1)
        advances[self._entered * size] = -np.inf

        priors = [_PRONUNCIATION_WEIGHT * margin * v.log_probability for v in self._variants]
        variants = self._variant[self._entered]
        entering = np.array([*priors, margin * moves.filler, 0.0, graph_weights[hmm.silence_index]])
        entering = entering[variants]
        is_noise = variants == _NOISE
        entering[is_noise] = margin * moves.untranscribed[self._sources[is_noise]]
        entries = Doors(
            self._sources, self._entered * size, entering * self._opens_chain[self._entered]
        )

        ways_out = np.arange(0 if hmm.skips else size - 1, size)
        states = (self._left[:, None] * size + ways_out).ravel()
        leaving = np.where(states % size == size - 1, onward[states], skips[states])
        exits = Doors(self._targets.repeat(len(ways_out)), states, leaving)
        forward, from_twin, backward, sources, weights = moves.jumps
        jumps = Jumps(
            margin * forward, margin * from_twin, margin * backward, sources, margin * weights
        )
        return HubGraph(pdfs.astype(np.int32), stays, advances, entries, exits, jumps, self._hubs)
