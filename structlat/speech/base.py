"""What recognisers and aligners share: features, the acoustic model, and forced alignment."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from structlat.arguments import check_count
from structlat.errors import InputError, StructlatError, note
from structlat.executor import Executor
from structlat.io.lexicons.lexicon import Lexicon, WeightedLexicon, probabilities_of
from structlat.io.lexicons.lexicon_forms import LexiconLike, as_lexicon, overlaid
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import (
    OnError,
    Recording,
    leave_out_of_training,
    report_or_raise,
)
from structlat.io.text import PathLike
from structlat.learn.estimator import Estimator, initial_model
from structlat.loading import load
from structlat.parallel import thread_map
from structlat.ragged import Array
from structlat.search.long_paths import best_path
from structlat.speech import bootstrap, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.alignment_run import (
    AlignmentRun,
    batches_to_adapt,
    duration_of,
    with_room_for_its_words,
)
from structlat.speech.bootstrap import Utterance
from structlat.speech.cmvn import apply_cmvn
from structlat.speech.frontend import Features, FrontEnd, front_end_for
from structlat.speech.inputs import RecordingsLike, Transcripts
from structlat.speech.pronouncing import Pronouncer
from structlat.speech.readings import Reader
from structlat.speech.spelling_out import check_language

Item = TypeVar("Item")
Result = TypeVar("Result")
# From whole speakers' recordings and a number of threads to a result, or None, for each.
GroupWork = Callable[[list[Recording], int, OnError], Sequence[Result | None]]

_NORMAL_SPEED = Fraction(1)
_PERTURBED_SPEEDS = (Fraction(9, 10), Fraction(11, 10))
_PERTURB_BELOW = 3600.0  # seconds of audio
_LONG_WAIT = 600.0  # seconds of audio, for which a progress bar is shown at once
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
        features: "mfcc", "fbank" or "floored-mfcc".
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

    _cmvn_per_recording = False  # and not for each speaker
    _trained_on_words = False  # an aligner of GMMs alone, which adapts to its speakers
    language = cast(str | None, None)  # a parameter of `Aligner` alone

    @property
    def frame_shift_(self) -> float | None:
        """The shift of the frames that the trained model takes, or None if it takes audio.

        After `fit(init=...)` this is the initial model's, whatever `frame_shift` is.
        """
        self._check_fitted()
        return None if self._front_end.reads_audio else self._front_end.frame_shift

    @property
    def _needs_fine_frames(self) -> bool:
        return False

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
        clean_labels: bool | None = None,
        spoken_noise: bool | None = None,
        on_aligned: Callable[[Alignment], object] | None = None,
    ) -> list[Alignment]:
        """Time the phones and words of known transcripts.

        Args:
            recordings: A folder, or a list of Recording. With `transcripts`, the list may also hold
                paths, or arrays of samples at 16 kHz.
            transcripts: For each recording, a string or a list of tokens. They are words if the
                model has a lexicon or is given one, and otherwise phones.
            on_error: Called with the error of each bad recording, which is then left out. By
                default the error is raised.
            clean_labels: Whether words lose their punctuation. This and the next are on by default
                for an aligner that was trained on words, such as "english".
            spoken_noise: Whether a word that cannot be pronounced is aligned as `spn`, and listed
                in `unknown_words`. If not, it is an error.
            on_aligned: Called with each Alignment in turn, before later speakers are finished.

        Returns:
            An Alignment for each recording, in order.
        """
        self._check_fitted()
        pronouncer = self._pronouncer(self.lexicon_)
        given = self._recordings(recordings, transcripts, pronouncer.takes_words, on_error)
        reader = Reader(
            self._acoustic.hmm,
            pronouncer,
            self.language,
            self._trained_on_words if clean_labels is None else clean_labels,
            self._trained_on_words if spoken_noise is None else spoken_noise,
            lexicon_labels=self._trained_on_words,
        )
        alignments = []
        for alignment in self._align_each(given, reader, on_error):
            alignments.append(alignment)
            if on_aligned:
                on_aligned(alignment)
        return alignments

    def _align_each(
        self, recordings: list[Recording], reader: Reader, on_error: OnError
    ) -> Iterator[Alignment]:
        from tqdm import tqdm  # which `predict` need not wait for

        adapts, is_shown = self._trained_on_words, self.progress and self.scheduler is None
        seconds = [duration_of(r, self._front_end) for r in recordings if adapts or is_shown]
        groups = batches_to_adapt(recordings, seconds) if adapts else None
        refine = None if adapts else self._refine_boundaries
        seconds_of = {r.id: length for r, length in zip(recordings, seconds, strict=False)}
        process, finished = os.getpid(), 0.0
        with tqdm(
            desc="aligning",
            total=sum(seconds),
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            file=sys.stderr,
            delay=0 if sum(seconds) > _LONG_WAIT else 2,
            disable=not is_shown,
        ) as bar:

            def advance(seconds: float) -> None:
                if os.getpid() == process:  # a forked worker has only a copy of the bar
                    bar.update(min(seconds, bar.total - bar.n))

            run = AlignmentRun(
                self._acoustic,
                self._front_end,
                self._extract,
                reader,
                refine,
                advance if is_shown else None,
            )
            for alignment in self._predict_each(recordings, run, on_error, groups):
                finished += seconds_of.get(alignment.recording.id, 0)
                advance(max(finished - bar.n, 0))
                yield alignment
            advance(sum(seconds))

    def transcribe(
        self, recordings: RecordingsLike, *, on_error: OnError = None
    ) -> Iterator[tuple[str, list[str]]]:
        """Recognise speech, holding only a few speakers' frames at a time.

        Args:
            recordings: A folder, or a list of paths, arrays or Recording.
            on_error: As for `align`.

        Returns:
            An iterator of (id, tokens), in the order of the recordings. A Kaldi folder gives a
            pair for each of its segments.
        """
        self._check_fitted()
        model = self._acoustic
        graph = model.hmm.decoding_graph.weighted(model.graph_weights)

        def decode(features: Features) -> list[str]:
            path = best_path(graph, model.emission(features.frames))
            symbols = graph.symbol[path.arcs].tolist() if path.score > -np.inf else []
            return [model.hmm.tokens[s] for s in symbols if s >= 0]

        def decode_group(
            group: list[Recording], jobs: int, on_error: OnError
        ) -> list[tuple[str, list[str]] | None]:
            cuts = [inputs.parts_to_recognise(r, key) for key, r in enumerate(group)]
            normalised = self._normalised_features(model, list(chain(*cuts)), jobs, on_error)
            keys = [id(features.recording) for features in normalised]
            heard = dict(zip(keys, try_each(decode, normalised, jobs, None), strict=True))
            return [
                (recording.id, [token for part in parts for token in heard[id(part)]])
                if all(id(part) in heard for part in parts)
                else None
                for recording, parts in zip(group, cuts, strict=True)
            ]

        given = self._recordings(recordings, None, False, on_error, labelled=False)
        return self._predict_each(given, decode_group, on_error)

    def _refine_boundaries(
        self, features: Features, posteriors: Array, phones: Array, times: Array
    ) -> Array:
        """The final times of the phones' edges, given those of the first pass."""
        return times

    def _predict_each(
        self,
        recordings: list[Recording],
        work: GroupWork[Result],
        on_error: OnError,
        batches: Iterable[list[int]] | None = None,
    ) -> Iterator[Result]:
        """Results in the recordings' order. Work goes out by whole speakers, for CMVN."""
        groups = list(batches or inputs.group_by_speaker(recordings, 4))
        jobs_across_groups, jobs_within_group = self.jobs, 1
        if self.scheduler is not None:
            recordings = list(map(inputs.with_absolute_path, recordings))
        elif len(groups) < 4 * self.jobs:  # too few to share out
            jobs_across_groups, jobs_within_group = 1, self.jobs

        def predict_group(
            group: dict[int, Recording],
        ) -> tuple[dict[int, Result | None], list[StructlatError]]:
            errors: list[StructlatError] = []
            results = work(list(group.values()), jobs_within_group, errors.append)
            return dict(zip(group, results, strict=True)), errors

        parts = ({index: recordings[index] for index in group} for group in groups)
        waiting: dict[int, Result | None] = {}  # None for a recording that failed
        next_index = 0
        outcomes = Executor(jobs_across_groups, self.scheduler).map(predict_group, parts)
        for results, errors in outcomes:
            for error in errors:
                report_or_raise(error, on_error)
            waiting |= results
            while next_index in waiting:
                if (result := waiting.pop(next_index)) is not None:
                    yield result
                next_index += 1

    # Inputs.

    def _pronouncer(self, kept: Lexicon | None) -> Pronouncer:
        """For the lexicon that a trained model has `kept`, with the parameter's words over it."""
        lexicon = kept if self.lexicon is None else overlaid(kept or {}, as_lexicon(self.lexicon))
        if self.language is not None:
            check_language(self.language)
            lexicon = lexicon or {}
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
            given,
            transcripts,
            labelled=labelled,
            words=words,
            frames=frames,
            on_error=on_error,
            language=self.language,
        )
        if words and labelled:
            check = partial(with_room_for_its_words, self._front_end)
            recordings = try_each(check, recordings, 1, on_error)
        if self._cmvn_per_recording:
            return [replace(recording, speaker=None) for recording in recordings]
        return recordings

    def _extract(self, recording: Recording, speed: Fraction = _NORMAL_SPEED) -> Features:
        return self._front_end.extract(recording, speed, self._needs_fine_frames)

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

    def _topology(self, start: AcousticModel | None) -> tuple[int, bool]:
        """The sub-states of a phone, and whether frames are so coarse that it may skip some."""
        is_coarse = self._front_end.frame_shift > _COARSE_SHIFT
        substates = start.hmm.substates if start else self.substates
        if substates is None:
            substates = 2 if is_coarse else 3
        check_count("substates", substates, 1, 8)
        return substates, is_coarse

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
        substates, is_coarse = self._topology(start)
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
        header: dict[str, object] = {
            "summary": summary,
            "lexicon": self.lexicon_,
            "alone": self._cmvn_per_recording,
        }
        if probabilities := probabilities_of(self.lexicon_):
            header |= {"probabilities": probabilities, "format": 5}
        if self._front_end.name == "floored-mfcc":
            header["format"] = 5
        return Contents(header | model_header, arrays)

    def _import(self, contents: Contents) -> None:
        self._front_end = front_end_for(self.features, self.frame_shift)
        self._acoustic: AcousticModel = AcousticModel.from_contents(contents)
        self._cmvn_per_recording = bool(contents.header["alone"])
        self.lexicon_: Lexicon | None = contents.header["lexicon"]
        for variants in () if self.lexicon_ is None else self.lexicon_.values():
            require(variants and all(p and all_of(str, p) for p in variants), "lexicon")
        if self.lexicon_ and (probabilities := contents.header.get("probabilities")):
            require(all(0 < p <= 1 for own in probabilities.values() for p in own), "probabilities")
            self.lexicon_ = WeightedLexicon(self.lexicon_, probabilities)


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
                report_or_raise(outcome, on_error)
            else:
                results.append(outcome)
    return results
