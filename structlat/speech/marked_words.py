"""Training on words with marked times, each of which is then searched within its own interval."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from structlat.io.speech.recordings import Recording, span_of
from structlat.io.transcription.turns import TIME_TOLERANCE
from structlat.ragged import Array
from structlat.speech import inputs
from structlat.speech.hmm import Hmm
from structlat.speech.readings import Script
from structlat.speech.transcript_search import (
    PAUSE,
    Path,
    Scores,
    TranscriptSearch,
    concatenate_paths,
)

_SILENCE_COST = 100.0  # margins for each frame, so that only a pronunciation can ask for it


class MarkedWord(NamedTuple):
    start: float  # in seconds, from the start of its excerpt
    end: float
    token: str


def excerpts_with_marks(
    recordings: Sequence[Recording],
) -> Iterator[tuple[Recording, list[MarkedWord]]]:
    """Cut the recordings at their turns, and give each excerpt its words' times, if it has any."""
    for key, recording in enumerate(recordings):
        timed = zip(recording.times or (), recording.tokens or (), strict=False)
        marks = sorted(MarkedWord(*time, token) for time, token in timed)
        for _, excerpt in inputs.excerpts_of(recording, True, key):
            yield excerpt, _marks_of(excerpt, marks)


def _marks_of(excerpt: Recording, marks: list[MarkedWord]) -> list[MarkedWord]:
    """Another speaker's words may lie in the same span, so the excerpt's own are found by name."""
    if (span := span_of(excerpt)) is None:
        return marks
    first, end = (bisect_left(marks, t - TIME_TOLERANCE, key=lambda m: m.start) for t in span)
    in_span, own = iter(marks[first:end]), []
    for token in excerpt.tokens or ():
        if (mark := next((mark for mark in in_span if mark.token == token), None)) is None:
            return []
        own.append(MarkedWord(mark.start - span[0], mark.end - span[0], token))
    return own


class MarkedSearch(TranscriptSearch):
    """Makes each word fill its marked frames.

    A lone word need only lie within them, since its interval may be an utterance's, with room
    to spare.
    """

    def __init__(
        self, hmm: Hmm, whole: Script, words: Sequence[tuple[int, int, Script]], frames: int
    ) -> None:
        """Each of `words` has its first frame and the frame after its last."""
        super().__init__(hmm, whole, words=True, quick=True)
        self._noise_pdf, self._silence_pdfs = hmm.num_pdfs, hmm.silence_pdfs
        self._silence_cost = _SILENCE_COST if len(words) > 1 else 0.0
        # Speech that nobody marked may lie between the words.
        self._between = TranscriptSearch(hmm, Script([], {}), words=True, quick=False)
        self._parts: list[tuple[slice, TranscriptSearch]] = []
        reached = 0
        for start, end, script in words:
            start, end = max(start, reached), min(end, frames)
            if start < end and script.slots:
                search = TranscriptSearch(hmm, script, words=True, quick=True, untranscribed=False)
                self._parts += [(slice(reached, start), self._between), (slice(start, end), search)]
                reached = end
        self._parts.append((slice(reached, frames), self._between))

    def best(self, scores: Scores, graph_weights: Array) -> Path:
        paths = []
        for frames, search in self._parts:
            if not len(emission := scores.emission[frames].copy()):
                continue
            if search is not self._between:
                emission[:, self._silence_pdfs] -= self._silence_cost * scores.margin
            path = search.best(scores._replace(emission=emission), graph_weights)
            paths.append(path or self._as_noise(len(emission)))
        return concatenate_paths(paths)

    def _as_noise(self, frames: int) -> Path:
        """Nothing is learned from an interval that is too short for its phones."""
        pdfs = np.full(frames, self._noise_pdf, np.int32)
        return Path(pdfs, np.zeros(1, int), np.array([PAUSE]), [], True)
