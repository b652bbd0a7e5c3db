"""What recognisers and aligners share: features, the acoustic model, and forced alignment."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from structlat.arguments import check_count
from structlat.cluster import parallel_map
from structlat.errors import InputError, StructlatError, note
from structlat.io.alignments import Alignment
from structlat.io.lexicon import Lexicon
from structlat.io.lexicon_forms import LexiconLike, as_lexicon
from structlat.io.model_file import Contents, all_of, require
from structlat.io.recordings import OnError, Recording, leave_out_of_training, report
from structlat.io.text import PathLike
from structlat.learn.estimator import Estimator
from structlat.learn.loading import initial_model, load
from structlat.parallel import thread_map
from structlat.ragged import Array
from structlat.search.long_paths import best_path
from structlat.speech import bootstrap, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.bootstrap import Utterance
from structlat.speech.cmvn import apply_cmvn
from structlat.speech.forced_alignment import force, pdf_posteriors, tiers
from structlat.speech.frontend import Features, FrontEnd, front_end_for
from structlat.speech.inputs import RecordingsLike, Transcripts
from structlat.speech.pronouncing import Pronouncer

Item = TypeVar("Item")
Result = TypeVar("Result")

_NORMAL_SPEED = Fraction(1)
_PERTURBED_SPEEDS = (Fraction(9, 10), Fraction(11, 10))
_PERTURB_BELOW = 3600.0  # seconds of audio
_COARSE_SHIFT = 0.0125  # seconds; above it, a phone may be as short as one frame


class NothingUsable(StructlatError):
    """Every recording was left out."""


class _Extracted(NamedTuple):
    features: Features
    entries: list[str]  # the transcript, as `Pronouncer.entries` gives it
    origin: int  # the index of the recording


@dataclass(kw_only=True, eq=False)
class SpeechEstimator(Estimator):
    """The options of both `Recognizer` and `Aligner`.

    Args:
        lexicon: Pronunciations, as `G2P.fit` takes them. With them, transcripts are words.
        g2p: A G2P or its path, for words that the lexicon lacks.
        features: "mfcc" or "fbank".
        frame_shift: In seconds. With it, recordings are your own frames, and not audio.
        random_features: The size of the RBF kernel's approximation; 0 for a linear model.
        substates: Of each phone. By default 3, or 2 for a frame shift over 12.5 ms.

    Attributes:
        lexicon_: The lexicon that the trained model keeps, or None.
    """

    lexicon: LexiconLike | None = None
    g2p: Estimator | PathLike | None = None
    features: str = "mfcc"
    frame_shift: float | None = None
    random_features: int = 3000
    substates: int | None = None

    _NEEDS_FINE_FRAMES: ClassVar[bool] = False
    _cmvn_per_recording = False  # and not for each speaker

    @property
    def frame_shift_(self) -> float | None:
        """The shift of the frames that the trained model takes, or None if it takes audio.

        After `fit(init=...)` this is the initial model's, whatever `frame_shift` is.
        """
        self._check_fitted()
        return None if self._front_end.reads_audio else self._front_end.frame_shift

    @cached_property
    def _front_end(self) -> FrontEnd:
        """`fit` sets this. A model from a file has parameters that name it."""
        return front_end_for(self.features, self.frame_shift)

    # Prediction.

    def align(
        self,
        recordings: RecordingsLike,
        transcripts: Transcripts | None = None,
        *,
        on_error: OnError = None,
    ) -> list[Alignment]:
        """Time the phones and words of known transcripts.

        Args:
            recordings: A folder, or a list of Recording. With `transcripts`, the list may also hold
                paths, or arrays of samples at 16 kHz.
            transcripts: For each recording, a string or a list of tokens. They are words if the
                model has a lexicon or is given one, and otherwise phones.
            on_error: Called with the error of each bad recording, which is then left out. By
                default the error is raised.

        Returns:
            An Alignment for each recording, in order.
        """
        self._check_fitted()
        pronouncer = self._pronouncer(self.lexicon_)
        given = self._recordings(recordings, transcripts, pronouncer.takes_words, on_error)
        return list(self._predict_each(given, partial(self._align_one, pronouncer), on_error))

    def transcribe(
        self, recordings: RecordingsLike, *, on_error: OnError = None
    ) -> Iterator[tuple[str, list[str]]]:
        """Recognise speech, holding only a few speakers' frames at a time.

        Args:
            recordings: A folder, or a list of paths, arrays or Recording.
            on_error: As for `align`.

        Returns:
            An iterator of (id, tokens), in the order of the recordings.
        """
        self._check_fitted()
        model = self._acoustic
        graph = model.hmm.decoding_graph.weighted(model.graph_weights)

        def decode(features: Features) -> tuple[str, list[str]]:
            path = best_path(graph, model.emission(features.frames))
            symbols = graph.symbol[path.arcs].tolist() if path.score > -np.inf else []
            return features.recording.id, [model.hmm.tokens[s] for s in symbols if s >= 0]

        given = self._recordings(recordings, None, False, on_error, labelled=False)
        return self._predict_each(given, decode, on_error)

    def _align_one(self, pronouncer: Pronouncer, features: Features) -> Alignment:
        model, recording = self._acoustic, features.recording
        hmm, tokens = model.hmm, recording.tokens or []
        entries = pronouncer.entries(recording.name, tokens)
        spoken_tokens = [token for token, entry in zip(tokens, entries, strict=True) if entry]
        transcript = inputs.as_model_phones(
            hmm, pronouncer, recording.name, [*filter(None, entries)]
        )
        emission = model.emission(features.frames)
        path = force(hmm, hmm.alignment_graph(transcript), model.graph_weights, emission, features)
        posteriors = pdf_posteriors(emission)
        times = np.append(path.starts * self._front_end.frame_shift, features.duration)
        times = self._refine_boundaries(features, posteriors, path.phones, times)
        phones, words = tiers(hmm, path, posteriors, times.round(9).tolist(), spoken_tokens)
        return Alignment(recording, phones, words if pronouncer.takes_words else [], path.exact)

    def _refine_boundaries(
        self, features: Features, posteriors: Array, phones: Array, times: Array
    ) -> Array:
        """The final times of the phones' edges, given those of the first pass."""
        return times

    def _predict_each(
        self, recordings: list[Recording], work: Callable[[Features], Result], on_error: OnError
    ) -> Iterator[Result]:
        """Results in the recordings' order. Work goes out by whole speakers, for CMVN."""
        groups = list(inputs.group_by_speaker(recordings, 4))
        jobs_across_groups, jobs_within_group = self.jobs, 1
        if self.scheduler is not None:
            recordings = list(map(inputs.with_absolute_path, recordings))
        elif len(groups) < 4 * self.jobs:  # too few to share out
            jobs_across_groups, jobs_within_group = 1, self.jobs

        def predict_group(
            group: dict[int, Recording],
        ) -> tuple[dict[int, Result | None], list[StructlatError]]:
            errors: list[StructlatError] = []
            index_of = {id(recording): index for index, recording in group.items()}
            normalised = self._normalised_features(
                self._acoustic, list(group.values()), jobs_within_group, errors.append
            )
            results = try_each(
                lambda features: (index_of[id(features.recording)], work(features)),
                normalised,
                jobs_within_group,
                errors.append,
            )
            return dict.fromkeys(group) | dict(results), errors

        parts = ({index: recordings[index] for index in group} for group in groups)
        waiting: dict[int, Result | None] = {}  # None for a recording that failed
        next_index = 0
        for results, errors in parallel_map(
            predict_group, parts, jobs_across_groups, self.scheduler
        ):
            for error in errors:
                report(error, on_error)
            waiting |= results
            while next_index in waiting:
                if (result := waiting.pop(next_index)) is not None:
                    yield result
                next_index += 1

    # Inputs.

    def _pronouncer(self, kept: Lexicon | None) -> Pronouncer:
        """For the lexicon that a trained model has `kept`, with the parameter's words over it."""
        lexicon = kept if self.lexicon is None else (kept or {}) | as_lexicon(self.lexicon)
        if self.g2p is None:
            return Pronouncer(lexicon)
        g2p = load(self.g2p) if isinstance(self.g2p, str | os.PathLike) else self.g2p
        if getattr(g2p, "task", None) != "g2p":
            raise StructlatError("g2p must be a model from `structlat train g2p`")
        return Pronouncer(lexicon or {}, g2p.predict)

    def _recordings(
        self,
        given: RecordingsLike,
        transcripts: Transcripts | None,
        words: bool,
        on_error: OnError,
        labelled: bool = True,
    ) -> list[Recording]:
        frames = not self._front_end.reads_audio
        recordings = inputs.as_recordings(
            given, transcripts, labelled=labelled, words=words, frames=frames, on_error=on_error
        )
        if self._cmvn_per_recording:
            return [replace(recording, speaker=None) for recording in recordings]
        return recordings

    def _extract(self, recording: Recording, speed: Fraction = _NORMAL_SPEED) -> Features:
        return self._front_end.extract(recording, speed, self._NEEDS_FINE_FRAMES)

    def _normalised_features(
        self, model: AcousticModel, recordings: list[Recording], jobs: int, on_error: OnError
    ) -> list[Features]:
        def extract(recording: Recording) -> Features:
            features = self._extract(recording)
            features.check_width(model.frame_width)
            return features

        return apply_cmvn(try_each(extract, recordings, jobs, on_error), model.global_stats)[0]

    # Training.

    def _begin_fit(self, init: "SpeechEstimator | PathLike | None") -> Self | None:
        """Choose the front end, which is that of `init` if there is one. Returns that estimator."""
        if init is None:
            self._front_end = front_end_for(self.features, self.frame_shift)
            return None
        start = initial_model(init, type(self))
        self._front_end = start._front_end
        note(f"Keeping the initial model's features ({self._front_end.name}) and sub-states.")
        return start

    def _extract_features(
        self,
        recordings: list[Recording],
        pronouncer: Pronouncer,
        frames_per_phone: int,
        perturb: bool,
    ) -> list[_Extracted]:
        """Of the recordings that can be trained on and, with `perturb`, copies at other speeds."""

        def extract(job: tuple[int, Fraction]) -> _Extracted:
            origin, speed = job
            recording = recordings[origin]
            entries = pronouncer.entries(recording.name, recording.tokens or [])
            features = self._extract(recording, speed)
            phones = sum(min(map(len, pronouncer.variants(entry))) for entry in entries if entry)
            inputs.check_trainable(features, phones, frames_per_phone)
            return _Extracted(features, entries, origin)

        originals = [(origin, _NORMAL_SPEED) for origin in range(len(recordings))]
        extracted = try_each(extract, originals, self.jobs, leave_out_of_training)
        if not extracted:
            raise NothingUsable("none of the recordings can be used")
        seconds = sum(item.features.duration for item in extracted)
        if perturb and self._front_end.reads_audio and seconds < _PERTURB_BELOW:
            copies = [(item.origin, speed) for item in extracted for speed in _PERTURBED_SPEEDS]
            extracted += try_each(extract, copies, self.jobs, on_error=lambda error: None)
        return extracted

    def _first_alignment(
        self,
        recordings: list[Recording],
        pronouncer: Pronouncer,
        start: AcousticModel | None,
        later: Sequence[Recording] = (),
    ) -> tuple[AcousticModel, list[Utterance]]:
        """The utterances, aligned by `start`; or else by a new model, which has no weights yet.

        The model's vocabulary also covers the `later` recordings.
        """
        frame_shift = self._front_end.frame_shift
        is_coarse = frame_shift > _COARSE_SHIFT
        substates = start.hmm.substates if start else self.substates
        if substates is None:
            substates = 2 if is_coarse else 3
        check_count("substates", substates, 1, 8)
        check_count("random_features", self.random_features, 0, 50_000)

        note(f"Reading {len(recordings):,} recordings.")
        frames_per_phone = 1 if is_coarse else substates
        extracted = self._extract_features(recordings, pronouncer, frames_per_phone, not start)
        width = start.frame_width if start else extracted[0].features.frames.shape[1]
        for item in extracted:
            item.features.check_width(width)
        normalised, global_stats = apply_cmvn(
            [item.features for item in extracted], start.global_stats if start else None
        )

        all_entries = [item.entries for item in extracted if item.features.speed == 1]
        for recording in later:
            with suppress(InputError):  # it is named when its turn comes
                all_entries.append(pronouncer.entries(recording.name, recording.tokens or []))
        transcripts = [[entry for entry in entries if entry] for entries in all_entries]
        hmm = start.hmm if start else inputs.hmm_for(pronouncer, transcripts, substates, is_coarse)
        if new := sorted({token for tokens in transcripts for token in tokens} - set(hmm.tokens)):
            raise StructlatError(f"the initial model does not have: {' '.join(new[:20])}")
        utterances = [
            inputs.utterance_of(hmm, features, item.entries, frame_shift, item.origin)
            for features, item in zip(normalised, extracted, strict=True)
        ]

        note("Finding a first alignment.")
        with thread_map(self.jobs) as mapper:
            if start:
                list(mapper(partial(bootstrap.realign_by, start), utterances))
                return start, utterances
            rng = np.random.default_rng(self.seed)
            model = bootstrap.bootstrap(
                hmm, utterances, global_stats, frame_shift, self.random_features, rng, mapper
            )
        return model, utterances

    # Model files.

    def _saved_params(self) -> dict[str, Any]:
        params = super()._saved_params() | {"lexicon": None, "g2p": None}
        # These two name the front end on loading, so they must be those that were used.
        params["frame_shift"] = self.frame_shift_
        if self._front_end.reads_audio:
            params["features"] = self._front_end.name
        return params

    def _export(self) -> Contents:
        model = self._acoustic
        model_header, arrays = model.to_contents()
        summary = {
            "input": self._front_end.name,
            "phones": len(model.hmm.phones),
            "tokens": len(model.hmm.tokens),
            "lexicon_words": len(self.lexicon_ or {}),
            "weights": len(model.weights),
        }
        header = {"summary": summary, "lexicon": self.lexicon_, "alone": self._cmvn_per_recording}
        return Contents(header | model_header, arrays)

    def _import(self, contents: Contents) -> None:
        self._front_end = front_end_for(self.features, self.frame_shift)
        self._acoustic: AcousticModel = AcousticModel.from_contents(contents)
        self._cmvn_per_recording = bool(contents.header["alone"])
        self.lexicon_: Lexicon | None = contents.header["lexicon"]
        for variants in () if self.lexicon_ is None else self.lexicon_.values():
            require(variants and all(p and all_of(str, p) for p in variants), "lexicon")


def try_each(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int, on_error: OnError
) -> list[Result]:
    """The results of the items that have one. A fault in an item's data goes to `on_error`."""

    def attempt(item: Item) -> Result | InputError:
        try:
            return work(item)
        except InputError as error:
            return error

    results = []
    with thread_map(jobs if len(items) > 1 else 1) as mapper:
        for outcome in mapper(attempt, items):
            if isinstance(outcome, InputError):
                report(outcome, on_error)
            else:
                results.append(outcome)
    return results
