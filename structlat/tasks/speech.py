"""What recognisers and aligners share: hearing, the acoustic model, and forced alignment."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, TypeVar

import numpy as np

import structlat
from structlat.errors import InputError, StructlatError, check_choice, check_count, warn
from structlat.features import spectra
from structlat.features.hearing import Ear, Heard, by_voice, check_width
from structlat.features.pronouncing import Pronouncer
from structlat.io.alignments import Alignment, Segment
from structlat.io.lexicon import Lexicon
from structlat.io.model_file import Contents, all_of, require
from structlat.io.recordings import OnError, Recording, report
from structlat.learn import bootstrap
from structlat.learn.bootstrap import Utterance
from structlat.parallel import workers
from structlat.ragged import Array
from structlat.structures.acoustic_model import AcousticModel, force, forced_network
from structlat.structures.hmm import OPENS_SILENCE, WITHIN
from structlat.structures.long_paths import best_path
from structlat.tasks import speech_data
from structlat.tasks.estimator import Estimator
from structlat.tasks.lexicons import as_lexicon

Result = TypeVar("Result")

_SPEEDS = (Fraction(9, 10), Fraction(11, 10))
_PERTURB_BELOW = 3600.0  # seconds of audio


class NothingUsable(StructlatError):
    """Every recording was left out."""


def skip(error: StructlatError) -> None:
    warn(f"left out of training: {error}")


@dataclass(kw_only=True, eq=False)
class SpeechEstimator(Estimator):
    lexicon: Any = None  # makes transcripts words: a path, or what `G2P.fit` takes
    g2p: Any = None  # a G2P or its path, for words that the lexicon lacks
    features: str = "mfcc"  # or "fbank"
    frame_shift: float | None = None  # in seconds; recordings are then your own frames
    random_features: int = 3000
    substates: int | None = None  # of each phone; 3, or 2 for frames over 12.5 ms

    _alone = False  # whether each recording is normalised by itself, whoever spoke it

    _FINE: ClassVar[bool] = False

    def align(
        self, recordings: Any, transcripts: Any = None, *, on_error: OnError = None
    ) -> list[Alignment]:
        """Time each recording's transcript. With `on_error`, bad ones go there and are left out."""
        self._check_fitted()
        pronouncer = self._pronouncer(self._lexicon)
        given = self._recordings(recordings, transcripts, pronouncer.lexicon is not None, on_error)
        return list(self._over(given, lambda heard: self._aligned(heard, pronouncer), on_error))

    def _transcribe(self, recordings: Any, on_error: OnError) -> Iterator[tuple[str, list[str]]]:
        self._check_fitted()
        model = self._acoustic
        graph = model.hmm.loop.weighted(model.links)

        def decode(heard: Heard) -> tuple[str, list[str]]:
            path = best_path(graph, model.emission(heard.frames))
            symbols = graph.symbol[path.arcs] if path.score > -np.inf else path.arcs[:0]
            return heard.recording.id, [model.hmm.tokens[s] for s in symbols if s >= 0]

        return self._over(
            self._recordings(recordings, None, False, on_error, labelled=False), decode, on_error
        )

    def _ear(self) -> Ear:
        check_choice("features", self.features, ("mfcc", "fbank"))
        if self.frame_shift is None:
            return Ear(self.features, spectra.SHIFT, self._FINE)
        if not 0.001 <= self.frame_shift <= 1:
            raise StructlatError(
                f"frame_shift is in seconds, from 0.001 to 1, not {self.frame_shift}"
            )
        return Ear("frames", self.frame_shift)

    def _pronouncer(self, known: Lexicon | None) -> Pronouncer:
        lexicon = known if self.lexicon is None else (known or {}) | as_lexicon(self.lexicon)
        g2p = structlat.load(self.g2p) if isinstance(self.g2p, str | os.PathLike) else self.g2p
        if g2p is not None and getattr(g2p, "_TASK", None) != "g2p":
            raise StructlatError("g2p must be a model from `structlat train g2p`")
        return Pronouncer(lexicon) if g2p is None else Pronouncer(lexicon or {}, g2p.predict)

    def _recordings(
        self, given: Any, transcripts: Any, words: bool, on_error: OnError, labelled: bool = True
    ) -> list[Recording]:
        frames = self.frame_shift is not None
        found = speech_data.as_recordings(
            given, transcripts, labelled=labelled, words=words, frames=frames, on_error=on_error
        )
        return [replace(r, speaker=None) for r in found] if self._alone else found

    def _each(
        self, work: Callable[[Any], Result], items: Sequence[Any], on_error: OnError
    ) -> list[Result]:
        """The results of the items that have one."""

        def attempt(item: Any) -> Result | StructlatError:
            try:
                return work(item)
            except StructlatError as error:
                return error

        results = []
        with workers(self.jobs if len(items) > 1 else 1) as mapper:
            for outcome in mapper(attempt, items):
                # Only a fault in the item's own data is one to go on from.
                if isinstance(outcome, StructlatError):
                    report(outcome, on_error if isinstance(outcome, InputError) else None)
                else:
                    results.append(outcome)
        return results

    def _hearing(self, model: AcousticModel) -> Callable[[Recording], Heard]:
        ear = self._ear()

        def hear(recording: Recording) -> Heard:
            check_width(heard := ear.hear(recording), len(model.axes))
            return heard

        return hear

    def _over(
        self, recordings: list[Recording], work: Callable[[Heard], Result], on_error: OnError
    ) -> Iterator[Result]:
        """Results in the recordings' order, with only a few speakers' frames held at a time."""
        groups, local = list(speech_data.whole_speakers(recordings, 4)), self._single()
        mapper = self._map
        if self.scheduler is not None:
            recordings = list(map(speech_data.anywhere, recordings))
        elif len(groups) < 4 * self.jobs:  # too few to share out, so threads share each one
            mapper, local.jobs = local._single()._map, self.jobs

        def answer(group: dict[int, Recording]) -> tuple[dict[int, Any], list[StructlatError]]:
            model, place, errors = (
                local._acoustic,
                {id(r): n for n, r in group.items()},
                list[Any](),
            )
            found = local._each(local._hearing(model), list(group.values()), errors.append)
            heard, _ = by_voice(found, model.typical)
            done = local._each(lambda h: (place[id(h.recording)], work(h)), heard, errors.append)
            return dict.fromkeys(group) | dict(done), errors

        ready: dict[int, Result | None] = {}
        turn = 0
        for results, errors in mapper(answer, ({n: recordings[n] for n in own} for own in groups)):
            for error in errors:
                report(error, on_error)
            ready |= results
            while turn in ready:
                if (result := ready.pop(turn)) is not None:
                    yield result
                turn += 1

    def _listen(
        self,
        recordings: list[Recording],
        pronouncer: Pronouncer,
        frames_a_phone: int,
        perturb: bool,
    ) -> list[tuple[Heard, list[str], int]]:
        """Usable recordings and copies at other speeds, with their entries and their origin."""
        ear = self._ear()

        def hear(job: tuple[int, Fraction]) -> tuple[Heard, list[str], int]:
            recording = recordings[job[0]]
            entries = pronouncer.entries(recording.name, recording.tokens or [])
            heard = ear.hear(recording, job[1])
            phones = sum(min(map(len, pronouncer.variants(entry))) for entry in entries if entry)
            speech_data.check_trainable(heard, phones, frames_a_phone)
            return heard, entries, job[0]

        found = self._each(hear, [(index, Fraction(1)) for index in range(len(recordings))], skip)
        if not found:
            raise NothingUsable("none of the recordings can be used")
        if (
            perturb
            and ear.kind != "frames"
            and sum(heard.duration for heard, *_ in found) < _PERTURB_BELOW
        ):
            found += self._each(
                hear, [(origin, speed) for *_, origin in found for speed in _SPEEDS], lambda _: None
            )
        return found

    def _first_alignment(
        self,
        recordings: list[Recording],
        pronouncer: Pronouncer,
        start: AcousticModel | None,
        later: Sequence[Recording] = (),
    ) -> tuple[AcousticModel, list[Utterance]]:
        """Aligned utterances, and a model with features, and with weights if `start` is given.

        The model's vocabulary also covers the `later` recordings.
        """
        shift, coarse = self._ear().shift, self._ear().shift > 0.0125
        substates = self.substates if self.substates is not None else 2 if coarse else 3
        check_count("substates", substates, 1, 8)
        check_count("random_features", self.random_features, 0, 50_000)
        self._say(f"Reading {len(recordings):,} recordings.")
        found = self._listen(recordings, pronouncer, 1 if coarse else substates, perturb=not start)
        for item, *_ in found:
            check_width(item, len(start.axes) if start else found[0][0].frames.shape[1])
        heard, typical = by_voice([item for item, *_ in found], start.typical if start else None)
        transcripts = [[e for e in entries if e] for item, entries, _ in found if item.speed == 1]
        for recording in later:
            with suppress(InputError):  # it is named when its turn comes
                transcripts.append([*filter(None, pronouncer.entries("", recording.tokens or []))])
        hmm = (
            start.hmm if start else speech_data.hmm_for(pronouncer, transcripts, substates, coarse)
        )
        if new := sorted({token for tokens in transcripts for token in tokens} - set(hmm.tokens)):
            raise StructlatError(f"the initial model does not have: {' '.join(new[:20])}")
        utterances = [
            speech_data.utterance_of(hmm, item, entries, shift, origin)
            for item, (_, entries, origin) in zip(heard, found, strict=True)
        ]
        self._say("Finding a first alignment.")
        if start:
            with workers(self.jobs) as mapper:
                list(mapper(partial(bootstrap.realign_by, start), utterances))
            return start, utterances
        with workers(self.jobs) as mapper:
            rng = np.random.default_rng(self.seed)
            return bootstrap.bootstrap(
                hmm, utterances, typical, shift, self.random_features, rng, mapper
            ), utterances

    def _continued(self, init: Any) -> Any:
        """The estimator to continue from, whose way of hearing this one takes over."""
        if init is None:
            return None
        start = self._initial(init)
        self.features, self.frame_shift, self.substates = (
            start.features,
            start.frame_shift,
            start._acoustic.hmm.substates,
        )
        return start

    def _aligned(self, heard: Heard, pronouncer: Pronouncer) -> Alignment:
        model, recording, shift = self._acoustic, heard.recording, self._ear().shift
        hmm, entries = model.hmm, pronouncer.entries(recording.name, recording.tokens or [])
        written = [
            token for token, entry in zip(recording.tokens or [], entries, strict=True) if entry
        ]
        network = forced_network(
            hmm, speech_data.spell(hmm, pronouncer, recording.name, [e for e in entries if e])
        )
        emission = model.emission(heard.frames)
        path = force(hmm, network, model.links, emission, heard)
        starts = np.flatnonzero(network.opens[path.arcs] != WITHIN)
        pause = network.opens[path.arcs[starts]] == OPENS_SILENCE
        distinct = ~(pause & np.append(False, pause[:-1]))
        starts, pause = starts[distinct], pause[distinct]
        phones = network.graph.column[path.arcs[starts]] // hmm.substates
        chances = state_chances(emission)
        times = (
            self._boundaries(heard, chances, phones, np.append(starts * shift, heard.duration))
            .round(9)
            .tolist()
        )

        frame_phones = network.graph.column[path.arcs] // hmm.substates
        own = chances.reshape(len(chances), -1, hmm.substates)[
            np.arange(len(chances)), frame_phones
        ].sum(1)
        sums, edges = np.append(0, own.cumsum(dtype=np.float64)), np.append(starts, len(own))

        def segment(label: str, first: int, last: int) -> Segment:
            confidence = (sums[edges[last]] - sums[edges[first]]) / (edges[last] - edges[first])
            return Segment(label, times[first], times[last], min(float(confidence), 1.0))

        places = network.graph.symbol[path.arcs[starts]]
        cuts = [*np.flatnonzero(pause | (places >= 0)).tolist(), len(starts)]
        return Alignment(
            recording,
            [
                segment("" if pause[i] else hmm.phones[phone], i, i + 1)
                for i, phone in enumerate(phones)
            ],
            [
                segment("" if pause[a] else written[places[a]], a, b)
                for a, b in pairwise(cuts)
                if pronouncer.lexicon is not None
            ],
            path.exact,
        )

    def _boundaries(self, heard: Heard, chances: Array, phones: Array, times: Array) -> Array:
        """The final times of the phones' edges, given those of the first pass."""
        return times

    def _saved_params(self) -> dict[str, Any]:
        return super()._saved_params() | {"lexicon": None, "g2p": None}

    def _export(self) -> Contents:
        (header, arrays), hmm = self._acoustic.parts(), self._acoustic.hmm
        summary = {
            "input": self._ear().kind,
            "phones": len(hmm.phones),
            "tokens": len(hmm.tokens),
            "lexicon_words": len(self._lexicon or {}),
            "weights": len(self._acoustic.weights),
        }
        return Contents(
            {"summary": summary, "lexicon": self._lexicon, "alone": self._alone, **header}, arrays
        )

    def _import(self, contents: Contents) -> None:
        self._acoustic: AcousticModel = AcousticModel.from_parts(*contents)
        self._alone = bool(contents.header["alone"])
        self._lexicon: Lexicon | None = contents.header["lexicon"]
        entries = ({} if self._lexicon is None else self._lexicon).values()
        require(all(own and all(p and all_of(str, p) for p in own) for own in entries), "lexicon")
        self._ear()  # checks the parameters that it reads


def state_chances(emission: Array) -> Array:
    chances = np.exp(np.maximum(emission - emission.max(1, keepdims=True), -30) / 1.5)
    chances /= chances.sum(1, keepdims=True)
    return chances
