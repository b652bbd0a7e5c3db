"""From recordings to the utterances that every kind of speech model is trained on."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from structlat.arguments import check_count
from structlat.errors import InputError, StructlatError, note
from structlat.io.speech.recordings import Recording, leave_out_of_training, span_of
from structlat.io.transcription.turns import TIME_TOLERANCE
from structlat.ragged import Floats, Seconds
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.graph import Latitude
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.align.utterance import MarkedToken, Utterance
from structlat.speech.audio.cmvn import apply_cmvn
from structlat.speech.audio.front_ends import AS_RECORDED, AudioFeatures, FrontEnd, make_front_end
from structlat.speech.batches import try_each
from structlat.speech.inputs import RecordingsLike, TranscriptsLike, cut_at_turns, gather_recordings
from structlat.speech.model import SpeechModel
from structlat.speech.options import SpeechOptions
from structlat.text.reader import Reader
from structlat.text.transcript import Transcript

_PERTURBED_SPEEDS = (Fraction(9, 10), Fraction(11, 10))
_PERTURB_BELOW = 3600.0  # seconds of audio
_COARSE_SHIFT = 0.0125  # seconds; above it, a phone may be as short as one frame


class NothingUsable(StructlatError):
    """Every recording was left out."""


class SpeechCorpus(NamedTuple):
    """The excerpts that can be trained on, followed by any copies at other speeds."""

    features: list[AudioFeatures]  # normalised
    transcripts: list[Transcript]
    global_stats: Floats


class Setup(NamedTuple):
    """What is settled before any recording is read."""

    options: SpeechOptions
    front_end: FrontEnd
    reader: Reader
    substates: int
    skips: bool  # whether frames are so coarse that a phone may skip sub-states
    start: SpeechModel | None

    def gather(self, given: RecordingsLike, transcripts: TranscriptsLike | None) -> list[Recording]:
        words, language = self.reader.takes_words, self.reader.language
        return gather_recordings(
            given, transcripts, self.front_end, words, language, leave_out_of_training
        )

    def read_corpus(
        self, excerpts: Sequence[Recording], perturb: bool = False, fine: bool = False
    ) -> SpeechCorpus:
        """Read the excerpts, and leave out with a warning each one that cannot be used."""

        def read(excerpt: Recording) -> tuple[Recording, Transcript, Fraction]:
            return excerpt, self.reader.read(excerpt.name, excerpt.tokens or []), AS_RECORDED

        def extract(
            job: tuple[Recording, Transcript, Fraction],
        ) -> tuple[AudioFeatures, Transcript]:
            excerpt, transcript, speed = job
            features = self.front_end.extract(excerpt, speed, fine)
            phones = max(transcript.fewest_phones(), 1)
            _check_length(features, phones * (1 if self.skips else self.substates))
            return features, transcript

        note(f"Reading {len(excerpts):,} recordings.")
        # One thread reads the text, since the first spelling of a guessed word names it.
        originals = try_each(read, excerpts, 1, leave_out_of_training)
        if not (found := try_each(extract, originals, self.options.jobs, leave_out_of_training)):
            raise NothingUsable("none of the recordings can be used")
        seconds = sum(features.duration for features, _ in found)
        if perturb and self.front_end.gains_from_speeds and seconds < _PERTURB_BELOW:
            copies = [
                (f.recording, text, speed) for f, text in found for speed in _PERTURBED_SPEEDS
            ]
            found += try_each(extract, copies, self.options.jobs, on_error=lambda error: None)
        extracted = [features for features, _ in found]
        start = self.start.acoustic if self.start else None
        for features in extracted:
            features.check_width(start.frame_width if start else extracted[0].frames.shape[1])
        pools = bool(start and start.network)
        normalised, stats = apply_cmvn(extracted, start.global_stats if start else None, pools)
        return SpeechCorpus(normalised, [transcript for _, transcript in found], stats)

    def make_utterances(
        self, corpus: SpeechCorpus, numbers: PhoneNumbers, latitude: Latitude, quick: bool = False
    ) -> list[Utterance]:
        utterances = []
        for features, transcript in zip(corpus.features, corpus.transcripts, strict=True):
            numbers.check(features.recording.name, transcript, self.reader.spoken_noise)
            search = TranscriptSearch(numbers, transcript, latitude, quick)
            marks = list(self._read_marks(features, transcript, numbers))
            utterances.append(Utterance(features, search, marks))
        return utterances

    def _read_marks(
        self, features: AudioFeatures, transcript: Transcript, numbers: PhoneNumbers
    ) -> Iterator[MarkedToken]:
        recording, shift = features.recording, features.speed * self.front_end.frame_shift
        times = np.reshape(recording.times or (), (-1, 2))
        edges = np.sort(np.round(times / shift).astype(int).clip(0, len(features.frames)))
        # A lone word need not fill its interval, which may be an utterance's, with room to spare.
        spare = [numbers.hmm.silence] if len(times) == 1 and self.reader.takes_words else []
        timed = (recording.tokens or [])[: len(times)]
        alone = [self.reader.read(recording.name, [token]) for token in timed]
        # Tokens such as `$5` and `million` are one token of the transcript, and so shift the rest.
        places = [0, *accumulate(len(own.tokens) for own in alone)]
        is_counted = places[-1] == len(transcript.tokens)
        for own, (start, end), place in zip(alone, edges.tolist(), places, strict=False):
            if phones := {p for word in own.words() for variant in word for p in variant.phones}:
                usual = numbers.usual_phones(own.tokens)
                allowed = [*map(numbers.number, phones), *spare]
                yield MarkedToken(slice(start, end), usual, allowed, place if is_counted else None)


def set_up(
    options: SpeechOptions,
    reader: Reader,
    start: SpeechModel | None,
    front_end: FrontEnd | None = None,
) -> Setup:
    """Take the front end and the sub-states from `start` if there is one, or else from options."""
    check_count("random_features", options.random_features, 0, 50_000)
    if start:
        front_end, substates = start.front_end, start.acoustic.hmm.substates
        note(f"Keeping the initial model's features ({front_end.name}) and sub-states.")
    else:
        front_end = front_end or make_front_end(options.features, options.frame_shift)
        usual = 2 if front_end.frame_shift > _COARSE_SHIFT else 3
        substates = usual if options.substates is None else options.substates
    check_count("substates", substates, 1, 8)
    skips = front_end.frame_shift > _COARSE_SHIFT
    return Setup(options, front_end, reader, substates, skips, start)


def _check_length(features: AudioFeatures, fewest_frames: int) -> None:
    if len(features.frames) < fewest_frames:
        raise features.too_short()
    times, duration = features.recording.times, features.duration
    if times and (last := times[-1][1] / features.speed) > 1.02 * duration + 0.1:
        cause = f"the transcript runs to {last:.2f} s but the audio ends at {duration:.2f} s"
        raise InputError(features.recording.name, cause)


def cut_keeping_times(recordings: Sequence[Recording], words: bool) -> list[Recording]:
    """Cut the recordings at their turns, and give each turn the marked times of its own words."""
    excerpts: list[Recording] = []
    for key, recording in enumerate(recordings):
        timed = sorted(zip(map(tuple, recording.times or ()), recording.tokens or (), strict=False))
        for _, excerpt in cut_at_turns(recording, words, key):
            times = _find_times(excerpt, timed) if excerpt.span else excerpt.times
            excerpts.append(replace(excerpt, times=times))
    return excerpts


def _find_times(
    turn: Recording, timed: Sequence[tuple[Sequence[Seconds], str]]
) -> list[tuple[Seconds, Seconds]] | None:
    """Another speaker's words may lie in the same span, so the turn's own are found by name."""
    span, times = span_of(turn) or (0, 0), []
    first, end = (bisect_left(timed, t - TIME_TOLERANCE, key=lambda w: w[0][0]) for t in span)
    in_span = iter(timed[first:end])
    for token in turn.tokens or ():
        if (time := next((time for time, word in in_span if word == token), None)) is None:
            return None
        times.append((time[0] - span[0], time[1] - span[0]))
    return times
