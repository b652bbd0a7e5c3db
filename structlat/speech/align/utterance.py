"""An utterance on its way through alignment or training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from structlat.parallel import Map
from structlat.ragged import Bools, Floats, Ints
from structlat.speech.acoustic.gmm import apply_fmllr
from structlat.speech.align.search import FrameScores, StatePath, TranscriptSearch, score_frames
from structlat.speech.audio.front_ends import AudioFeatures

Scorer = Callable[[Floats], Floats]  # from projected frames to their scores, (frames, pdfs)

_OUTSIDE_MARKS_PENALTY = 1000.0  # for each frame


class MarkedToken(NamedTuple):
    """The frames to which a labeller has tied one token."""

    frames: slice
    usual_phones: list[int]
    allowed_phones: list[int]
    place: int | None  # in the transcript, if that is certain


@dataclass
class Utterance:
    """One turn of a recording, or a whole recording, with its alignment so far."""

    features: AudioFeatures  # normalised
    search: TranscriptSearch
    marks: Sequence[MarkedToken] = ()
    # The frames as the acoustic model's GMMs take them.
    projected: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    transform: Floats | None = None  # its speaker's fMLLR
    path: StatePath | None = None  # None if the audio is too short

    @property
    def origin(self) -> int:
        """A number that its copies at other speeds share."""
        return id(self.features.recording)

    def adapted_frames(self) -> Floats:
        if self.transform is None:
            return self.projected
        return apply_fmllr(self.projected, self.transform)

    def find_path(
        self, score: Scorer, graph_weights: Floats
    ) -> tuple[FrameScores, StatePath | None]:
        hmm = self.search.numbers.hmm
        scores = score_frames(hmm, score, self.adapted_frames(), self.features.pauses)
        if self.marks:
            by_phone = scores.emission.reshape(len(self.projected), -1, hmm.substates)
            np.subtract(by_phone, _OUTSIDE_MARKS_PENALTY, by_phone, where=self._forbidden_phones())
        pins = [(mark.frames.start, mark.place) for mark in self.marks if mark.place is not None]
        return scores, self.search.best(scores, graph_weights, pins)

    def _forbidden_phones(self) -> Bools:
        """Return (frames, phones, 1). Outside the marks, only silence and noise are allowed."""
        numbers = self.search.numbers
        forbidden = np.ones((len(self.projected), numbers.noise + 1, 1), bool)
        forbidden[:, [numbers.hmm.silence, numbers.noise]] = False
        for mark in self.marks:
            forbidden[mark.frames] = True
            forbidden[mark.frames, mark.allowed_phones] = False
        return forbidden


def realign(
    utterances: Sequence[Utterance], score: Scorer, graph_weights: Floats, mapper: Map
) -> None:
    paths = mapper(lambda utterance: utterance.find_path(score, graph_weights)[1], utterances)
    for utterance, path in zip(utterances, paths, strict=True):
        utterance.path = path


def sample_aligned_frames(
    utterances: Sequence[Utterance], most: int | None, adapted: bool = False
) -> tuple[Floats, Ints]:
    """Return the frames that are aligned with something other than noise, and their pdfs."""
    step = sum(len(utterance.projected) for utterance in utterances) // most + 1 if most else 1
    frames, pdfs = [utterances[0].projected[:0]], list[Ints]([np.zeros(0, np.int32)])
    for utterance in utterances:
        if path := utterance.path:
            is_phone = path.pdfs < utterance.search.numbers.hmm.num_pdfs
            rows = np.s_[::step] if is_phone.all() else np.flatnonzero(is_phone)[::step]
            frames.append((utterance.adapted_frames() if adapted else utterance.projected)[rows])
            pdfs.append(path.pdfs[rows])
    return np.concatenate(frames), np.concatenate(pdfs)
