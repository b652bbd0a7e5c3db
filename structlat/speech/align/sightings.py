"""Where a search of the whole recording finds each passage of its transcript."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.io.speech.timed_text import UNTRANSCRIBED, Doubt
from structlat.io.transcription.typed import TypedText
from structlat.ragged import Bools, Floats, Seconds
from structlat.speech.align.anchors import FIRST_PHONE, NOISE_STATE, Hint, locate_tokens
from structlat.speech.align.costs import learned_costs
from structlat.speech.align.doubts import LEAST_UNTRANSCRIBED, doubt_untranscribed, find_runs
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.align.turns import AlignedTurn

SLACK = 0.25  # seconds, by which a hint may cut into its own words or overlap another's
_STRETCH, _OVERLAP = 120.0, 15.0  # seconds
_ENOUGH_TRUSTED = 0.8  # of the passages
_SURE_LEAD = 3.0  # margins, by which a passage must beat noise in all
_SURE_SHARE = 0.7  # of its tokens that must be found, with its first and its last
_SURE_PRESENCE = 0.6  # the mean of its words'


class Sightings(NamedTuple):
    hints: Floats  # (passages, 2): the times that the file gives, or NaN
    spans: Floats  # (passages, 2): the times that were found, or NaN if all was dropped
    is_sure: Bools
    untranscribed: list[Doubt]

    @property
    def clock_errors(self) -> Floats:
        """A subtitle often lingers, so only its start is compared."""
        return (self.spans - self.hints)[:, 0]

    def is_trusted(self) -> Bools:
        """A poor speaker has few sure passages, but neighbours seldom share an error by chance."""
        agrees = np.pad(np.abs(np.diff(self.clock_errors)) < 2 * SLACK, 1)
        return self.is_sure | agrees[1:] | agrees[:-1]

    def suffice(self) -> bool:
        """Say whether the passages that are in doubt can be placed by hints or by neighbours."""
        is_adrift = ~self.is_trusted() & np.isnan(self.hints[:, 0])
        has_run = (is_adrift[1:] & is_adrift[:-1]).any()
        return bool(self.is_trusted().mean() >= _ENOUGH_TRUSTED and not has_run)


def _start_sightings(typed: TypedText, untranscribed: list[Doubt]) -> Sightings:
    hints = np.array([passage.times or (np.nan, np.nan) for passage in typed.passages], float)
    return Sightings(hints, np.full(hints.shape, np.nan), np.zeros(len(hints), bool), untranscribed)


def _is_whole(said: list[int], size: int) -> bool:
    return said[-1] - said[0] + 1 == size and len(said) >= _SURE_SHARE * size


def sight_roughly(
    typed: TypedText, search: TranscriptSearch, scores: FrameScores, shift: Seconds
) -> Sightings | None:
    """Use the coarse search, which favours the hints. Returns None if the audio is too short.

    That search grows with the square of its length. So a long recording is first searched a few
    minutes at a time, around its hints, which is enough unless they are far off.
    """
    starts, count = _start_sightings(typed, []).hints[:, 0], len(typed.passages)
    sighter = _RoughSighter(typed, search, scores, shift)
    if (np.diff(starts) >= 0).all() and np.ptp(starts) > 2 * _STRETCH:
        cuts = [*np.flatnonzero(np.diff(starts // _STRETCH, prepend=-1)).tolist(), count]
        seen = sighter.sight(cuts, [0.0, *starts[cuts[1:-1]], np.inf])
        if seen and seen.suffice() and not (np.abs(seen.clock_errors) > _OVERLAP / 2).any():
            return seen
    return sighter.sight([0, count], [0.0, np.inf])


class _RoughSighter:
    def __init__(
        self, typed: TypedText, search: TranscriptSearch, scores: FrameScores, shift: Seconds
    ) -> None:
        self._typed, self._search, self._scores, self._shift = typed, search, scores, shift
        self._offsets = np.array([*(at for at, _ in search.transcript.offsets), len(typed.text)])
        self._tokens = self._offsets[:-1].searchsorted([own.offsets for own in typed.passages])
        # If noise paid by the frame, the words beside it would be smeared over it.
        self._moves = search.score_moves()._replace(noise_frame=0.0)
        if any(passage.times for passage in typed.passages):
            # Subtitles leave much out, and a right hint must outweigh the cost of that.
            cheap = learned_costs().good.of_untranscribed(search.is_sentence_edge)
            self._moves = self._moves._replace(untranscribed=-cheap)

    def sight(self, cuts: list[int], times: list[Seconds]) -> Sightings | None:
        """Search the passages between each two `cuts`, in and around the audio between `times`."""
        seen, frames = _start_sightings(self._typed, []), len(self._scores.emission)
        edges = (np.array(times) / self._shift).clip(0, frames).astype(int).tolist()
        for passages, own in zip(pairwise(cuts), pairwise(edges), strict=True):
            if not self._sight_stretch(seen, slice(*passages), range(*own)):
                return None
        return seen

    def _sight_stretch(self, seen: Sightings, passages: slice, frames: range) -> bool:
        hmm, shift, overlap = self._search.numbers.hmm, self._shift, round(_OVERLAP / self._shift)
        origin, (first, *_, end) = max(frames.start - overlap, 0), self._tokens[passages].ravel()
        scores, tokens = self._scores.during(origin, frames.stop + overlap), self._tokens - first
        hinted = ((seen.hints + [-SLACK, SLACK]) / shift - origin).clip(0, len(scores.emission))
        hints = [
            Hint(range(*times.astype(int)), range(*own))
            for times, own in zip(hinted[passages], tokens[passages], strict=True)
            if not np.isnan(times).any()
        ]
        phones = self._search.phones_of_tokens[first:end]
        moves = self._moves.at(np.arange(first, end + 1))
        if (rough := locate_tokens(hmm, phones, scores, moves, lambda _: None, hints)) is None:
            return False
        steps = np.flatnonzero(rough.states >= FIRST_PHONE)
        bounds = rough.places[steps].searchsorted(tokens[passages])
        for number, bound in enumerate(bounds, passages.start):
            if len(own := steps[slice(*bound)]):
                seen.spans[number] = (origin + np.array([own[0], own[-1] + 1]) * rough.step) * shift
                is_whole = _is_whole(np.unique(rough.places[own]).tolist(), np.ptp(tokens[number]))
                seen.is_sure[number] = is_whole and rough.leads[own].sum() > _SURE_LEAD

        is_speech = scores.sound_like_speech(hmm)
        is_speech[: frames.start - origin] = is_speech[frames.stop - origin :] = False
        for start, stop in find_runs((rough.states == NOISE_STATE).repeat(rough.step)):
            heard = ((origin + start + np.flatnonzero(is_speech[start:stop])) * shift).tolist()
            if len(heard) * shift > LEAST_UNTRANSCRIBED:
                offset = int(self._offsets[first + rough.places[start // rough.step]])
                seen.untranscribed.append(doubt_untranscribed(heard[0], heard[-1] + shift, offset))
        return True


def sight_closely(typed: TypedText, whole: AlignedTurn) -> Sightings:
    """Use a full alignment, which has adapted to the recording."""
    seen = _start_sightings(typed, [d for d in whole.doubts if d.kind == UNTRANSCRIBED])
    starts = [word.timed.offsets[0] for word in whole.words]
    for number, (first, end) in enumerate(
        np.searchsorted(starts, [p.offsets for p in typed.passages])
    ):
        if said := [n for n in range(first, end) if whole.words[n].timed.start is not None]:
            words = [whole.words[n] for n in said]
            seen.spans[number] = words[0].timed.start, words[-1].timed.end
            is_likely = np.mean([word.presence for word in words]) > _SURE_PRESENCE
            seen.is_sure[number] = is_likely and _is_whole(said, end - first)
    return seen
