"""One call of `align`, on a batch of whole speakers at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from structlat.errors import InputError
from structlat.io.sound.audio import load_frames
from structlat.io.sound.sounds import audio_size
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import OnError, Recording, report_or_raise, span_of
from structlat.parallel import Map, thread_map
from structlat.ragged import Array
from structlat.speech import aligning, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.aligning import Refiner, Take
from structlat.speech.cmvn import apply_cmvn
from structlat.speech.forced_alignment import too_short
from structlat.speech.frontend import Features, FrontEnd
from structlat.speech.readings import Reader, Script
from structlat.speech.transcript_search import TranscriptSearch

_BETWEEN_WORDS = re.compile(r"[\s\-–—/]+")
_MANY_WORDS = 1000  # a longer transcript is checked against its audio's length at once
_BATCH_SECONDS = 3600.0  # of the speakers that one set of GMMs is adapted to


def duration_of(recording: Recording, front_end: FrontEnd) -> float:
    """0 if it cannot be read, which is reported when its turn comes."""
    source = recording.source
    try:
        if not front_end.reads_audio:
            return len(load_frames(recording.name, source)) * front_end.frame_shift
        if isinstance(source, np.ndarray):
            return len(source) / recording.rate if source.ndim and recording.rate else 0.0
        samples, rate, _ = audio_size(source)
        return samples / rate
    except InputError:
        return 0.0


def with_room_for_its_words(front_end: FrontEnd, recording: Recording) -> Recording:
    """Refuse a book beside a sentence's audio at once, and not after pronouncing the book."""
    if len(tokens := _BETWEEN_WORDS.split(" ".join(recording.tokens or []))) > _MANY_WORDS:
        seconds = duration_of(recording, front_end)
        words = sum(any(map(str.isalnum, token)) for token in tokens)
        if 0 < seconds < words * front_end.frame_shift:
            cause = f"{seconds:.2f} s of audio is too short for its transcript of {words:,} words"
            raise InputError(recording.name, cause)
    return recording


def batches_to_adapt(
    recordings: Sequence[Recording], seconds: Sequence[float]
) -> Iterator[list[int]]:
    batch, total = list[int](), 0.0
    for speaker in inputs.group_by_speaker(recordings, 1):
        own = sum(seconds[index] for index in speaker)
        if batch and total + own > _BATCH_SECONDS:
            yield batch
            batch, total = [], 0.0
        batch, total = batch + speaker, total + own
    if batch:
        yield batch


def takes_of(
    model: AcousticModel, read: Sequence[tuple[Features, Script]], words: bool, quick: bool
) -> list[Take]:
    return [
        Take(
            features,
            script,
            TranscriptSearch(model.hmm, script, words, quick),
            model.project(features.frames),
        )
        for features, script in read
    ]


@dataclass(frozen=True)
class AlignmentRun:
    model: AcousticModel
    front_end: FrontEnd
    extract: Callable[[Recording], Features]
    reader: Reader
    refine: Refiner | None  # None for a model of GMMs alone, which adapts to its speakers
    advance: Callable[[float], object] | None = None  # by so many seconds of audio

    def __call__(
        self, recordings: list[Recording], jobs: int, on_error: OnError
    ) -> list[Alignment | None]:
        """None for each recording that failed."""
        words = self.reader.pronouncer.takes_words
        cuts = [inputs.excerpts_of(r, words, key) for key, r in enumerate(recordings)]
        excerpts = [excerpt for cut in cuts for _, excerpt in cut]
        with thread_map(jobs if len(excerpts) > 1 else 1) as mapper:
            outcomes = iter(self._align(excerpts, mapper))
        alignments: list[Alignment | None] = []
        for recording, cut in zip(recordings, cuts, strict=True):
            takes, failures = [], []
            for (speaker, excerpt), outcome in zip(cut, outcomes, strict=False):
                if isinstance(outcome, Take):
                    takes.append((speaker, outcome))
                else:
                    failures.append(((span_of(excerpt) or [0.0])[0], outcome))
            if takes:
                alignments.append(self._assemble(recording, takes, failures))
            else:
                report_or_raise(InputError(recording.name, failures[0][1].cause), on_error)
                alignments.append(None)
        return alignments

    def _read(self, excerpt: Recording) -> tuple[Features, Script] | InputError:
        try:
            script = self.reader.read(excerpt.name, excerpt.tokens or [])
            features = self.extract(excerpt)
            features.check_width(self.model.frame_width)
            hmm = self.model.hmm
            if script.fewest_phones * (1 if hmm.skips else hmm.substates) > len(features.frames):
                raise too_short(features)  # before its graph is built
        except InputError as error:
            return error
        return features, script

    def _align(self, excerpts: Sequence[Recording], mapper: Map) -> list[Take | InputError]:
        outcomes = list(mapper(self._read, excerpts))
        read = [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
        normalised, _ = apply_cmvn([features for features, _ in read], self.model.global_stats)
        read = list(zip(normalised, (script for _, script in read), strict=True))
        adapts = self.refine is None
        takes = takes_of(self.model, read, self.reader.pronouncer.takes_words, quick=adapts)
        for take in takes if self.advance else ():
            take.search.on_searched = partial(self._searched, adapts)

        score: Callable[[Array], Array] = self.model.projected_emission
        if adapts and takes:
            score = aligning.adapted(self.model, takes, aligning.ADAPTATION_ROUNDS, mapper).__call__
        shift = self.front_end.frame_shift
        finished = mapper(partial(aligning.finish, self.model, score, self.refine, shift), takes)
        results = iter([take if take.tiers else too_short(take.features) for take in finished])
        return [o if isinstance(o, InputError) else next(results) for o in outcomes]

    def _searched(self, adapts: bool, frames: float) -> None:
        assert self.advance is not None
        self.advance(
            frames * self.front_end.frame_shift / (1 + adapts * aligning.ADAPTATION_ROUNDS)
        )

    def _assemble(
        self,
        recording: Recording,
        takes: list[tuple[str | None, Take]],
        failures: list[tuple[float, InputError]],
    ) -> Alignment:
        features = takes[0][1].features
        is_cut = span_of(features.recording) is not None
        duration = duration_of(recording, self.front_end) if is_cut else features.duration
        # A compressed file's packets may understate what it decodes to.
        reached = max(take.tiers.phones[-1].end for _, take in takes if take.tiers)
        duration = reached if reached > duration + self.front_end.frame_shift else duration
        words = self.reader.pronouncer.takes_words
        found = aligning.assemble(recording, round(duration, 9), takes, failures, words)
        # Programs that use such a model rely on a lone speaker's tiers being `words` and `phones`.
        if self.refine is not None and len(found.speakers or ()) == 1:
            return replace(found, speakers=None)
        return found
