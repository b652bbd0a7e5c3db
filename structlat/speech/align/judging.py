"""Judging a turn's last path: how far each word can be trusted, and what should be checked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structlat.io.speech import timed_text as kinds
from structlat.io.speech.alignments import Segment
from structlat.io.speech.timed_text import Doubt, TimedWord
from structlat.ragged import Bools, Floats, Seconds
from structlat.speech.align.doubts import TurnDoubts, find_runs
from structlat.speech.align.evidence import estimate, measure_leads, weigh_words
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.paths import PAUSE, StatePath
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.align.sentences import JudgedWord

# A word is a poor fit if it is less likely than this to have speech of its own, or to match that.
_LEAST_NEEDED, _LEAST_MATCH = 0.82, 0.55
_LEAST_NEEDED_IF_SHORT = 0.6  # fluent speakers often swallow a word of one or two phones
_MOST_BY_CHANCE, _CHANCE_PRESENCE = 3, 0.3  # tokens between unspoken ones, and their mean
_UNSURE_SPREAD = 0.025  # seconds, by which a boundary is expected to be off
_STRETCH = 4.0  # seconds of words, over which the fit is averaged


class WorstFit(NamedTuple):
    fit: float
    start: Seconds
    end: Seconds


class Judgement:
    """What the frames' scores say of a path. It keeps no scores, since those are overwritten."""

    def __init__(self, search: TranscriptSearch, scores: FrameScores, found: StatePath) -> None:
        self._search, hmm = search, search.numbers.hmm
        path, self._is_repeated = found.without_earlier_takes()
        self._weigh(scores, path)
        if (is_chance := self._mark_chance_matches()).any():
            self._weigh(scores, path.keeping(~is_chance))
        in_gap = (found.word_of_phone == PAUSE).repeat(path.lengths)
        self._is_stray = in_gap & scores.sound_like_speech(hmm)
        self._spoken, self._leads = measure_leads(hmm, scores, self.path)

    def _weigh(self, scores: FrameScores, path: StatePath) -> None:
        search, self.path = self._search, path
        self._firsts, self._ends = path.phones_of_words()
        self.places = path.places[self._firsts]  # of the words
        self._is_unspoken = np.bincount(self.places, minlength=len(search.transcript.tokens)) == 0
        fit, hmm = search.speaker_fit, search.numbers.hmm
        self.evidence = weigh_words(hmm, scores, path, fit, self._is_unspoken)
        self._needed, self._matches = (estimate(q, self.evidence) for q in ("needed", "matches"))
        self.presence = self._needed * self._matches
        self.confidences = np.minimum(self.presence, estimate("timed", self.evidence))

    def _mark_chance_matches(self) -> Bools:
        """A word or two of an unspoken passage can fit some untranscribed speech by chance."""
        is_chance = np.zeros(len(self.places), bool)
        for first, end in find_runs(~self._is_unspoken):
            words = slice(*self.places.searchsorted([first, end]))
            is_amid = first > 0 and end < len(self._is_unspoken) and end - first <= _MOST_BY_CHANCE
            is_chance[words] = is_amid and self.presence[words].mean() < _CHANCE_PRESENCE
        return is_chance

    def find_worst_fit(self, shift: Seconds, start: Seconds) -> WorstFit:
        if not len(self._spoken):
            return WorstFit(0.0 if self._is_unspoken.any() else 1.0, start, start)
        size = min(round(_STRETCH / shift), len(self._spoken))
        sums = np.append(0, self._leads.cumsum(dtype=np.float64))
        means = (sums[size:] - sums[:-size]) / size
        first, last = self._spoken[means.argmin() + np.array([0, size - 1])].tolist()
        return WorstFit(float(means.min()), start + first * shift, start + (last + 1) * shift)

    def list_unknown_phones(self) -> list[list[str]]:
        return list(map(self._search.numbers.unknown_phones, self.path.words))

    def find_doubts(self, times: Floats, shift: Seconds, spreads: Floats | None) -> Iterator[Doubt]:
        """`times` has the refined edges of the segments, and `spreads` their likely errors."""
        transcript, path, start = self._search.transcript, self.path, float(times[0])
        segments = path.segments_of_edges()
        # The phones inside a pause keep the times of the search, as far as the pause allows.
        searched = start + path.edges * shift
        refined = times[segments], times.take(segments + 1, mode="clip")
        is_refined = np.append(path.opens_segment(), True)
        phone_times = np.where(is_refined, refined[0], searched.round(9).clip(*refined))
        offsets = list(transcript.offsets) or [(0, 0)] * len(transcript.tokens)
        after_last = offsets[-1][1] if offsets else 0
        doubts = TurnDoubts(path, phone_times, [*offsets, (after_last, after_last)])
        hmm = self._search.numbers.hmm
        is_noise, is_silence = path.pdfs >= hmm.num_pdfs, path.pdfs // hmm.substates == hmm.silence
        yield from doubts.untranscribed(self._is_stray & is_noise, shift)
        for doubt in doubts.untranscribed(self._is_stray & ~is_noise & ~is_silence, shift):
            yield doubt._replace(kind=kinds.FILLER, severity=doubt.end - doubt.start)
        yield from doubts.repeated(self._is_repeated)
        yield from doubts.unspoken(self._is_unspoken, self._mark_asides())
        unknown = np.fromiter(map(bool, self.list_unknown_phones()), bool)
        yield from doubts.of_words(kinds.UNKNOWN_PHONE, unknown, 1.0 * unknown)
        if transcript.has_words:
            is_short = self._ends - self._firsts <= 2
            least = np.where(is_short, _LEAST_NEEDED_IF_SHORT, _LEAST_NEEDED)
            is_poor = (self._needed < least) | (self._matches < _LEAST_MATCH)
            yield from doubts.of_words(kinds.POOR_FIT, is_poor, 1 - self.presence)
            if spreads is not None:
                pairs = zip(segments[self._firsts], segments[self._ends], strict=True)
                widest = np.array([spreads[first : end + 1].max() for first, end in pairs])
                is_unsure = (widest > _UNSURE_SPREAD) & ~is_poor
                yield from doubts.of_words(kinds.UNSURE_TIMES, is_unsure, widest)
        elif (worst := self.find_worst_fit(shift, start)).fit < 0:  # one phone shows too little
            yield Doubt(worst.start, worst.end, kinds.POOR_FIT, "", (0, 0), 1 - worst.fit)

    def _mark_asides(self) -> Bools:
        is_aside = np.zeros(len(self._is_unspoken), bool)
        for first, end in self._search.transcript.asides:
            is_aside[first:end] = self._is_unspoken[first:end].all()
        return is_aside

    def judge_tokens(self, text: str, words: list[Segment]) -> Iterator[JudgedWord]:
        """Yield each token of the typed `text`. `words` has a segment for each of the path's."""
        starts, ends = self.path.edges[self._firsts], self.path.edges[self._ends]
        strays = np.append(0, self._is_stray.cumsum())
        pause_speech = (strays[starts] - strays[np.append(0, ends)[:-1]]).tolist()
        misfits = ((self._search.speaker_fit - self.evidence["fit"]) * (ends - starts)).tolist()
        cuts = self.places.searchsorted(np.arange(len(self._is_unspoken) + 1)).tolist()
        presence = self.presence.tolist()
        for offsets, first, end in zip(
            self._search.transcript.offsets, cuts, cuts[1:], strict=False
        ):
            typed, own = " ".join(text[slice(*offsets)].split()), words[first:end]
            if not own:
                yield JudgedWord(TimedWord(typed, offsets, None, None, 0.0, ""))
                continue
            confidence, spoken = min(s.confidence for s in own), " ".join(s.label for s in own)
            timed = TimedWord(typed, offsets, own[0].start, own[-1].end, confidence, spoken)
            misfit = max(misfits[first:end])
            yield JudgedWord(timed, min(presence[first:end]), misfit, pause_speech[first])
