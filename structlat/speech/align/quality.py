"""Whether a transcript fits its audio."""

from collections.abc import Sequence

import numpy as np

from structlat.io.speech.alignments import Quality
from structlat.ragged import Bools, Floats, Ints, Seconds
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.align.search import PAUSE, FrameScores, StatePath
from structlat.speech.text.phone_sets import PhoneNumbers

POOR_FIT = 0.0
_STRETCH = 4.0  # seconds of words, over which the fit is averaged
_SPEECH_LEAD = 1.5  # margins by which noise must beat silence, since a hum beats it too
_MOST_UNTRANSCRIBED = 0.2  # seconds of speech in one stretch


def _frames_in_words(path: StatePath) -> Bools:
    return (path.word_of_phone != PAUSE).repeat(np.diff(path.starts, append=len(path.pdfs)))


def _leads(hmm: Hmm, scores: FrameScores, path: StatePath) -> tuple[Ints, Floats]:
    """Return the frames of the spoken phones, and the margins by which each beats noise."""
    is_phone = (path.pdfs < hmm.num_pdfs) & (path.pdfs // hmm.substates != hmm.silence)
    spoken = np.flatnonzero(_frames_in_words(path) & is_phone)
    own, noise = scores.emission[spoken, path.pdfs[spoken]], scores.emission[spoken, -1]
    return spoken, (own - noise) / scores.margin


def mean_fit(hmm: Hmm, scores: FrameScores, path: StatePath) -> float:
    leads = _leads(hmm, scores, path)[1]
    return float(leads.mean()) if len(leads) else 0.0


def judge_fit(
    numbers: PhoneNumbers, scores: FrameScores, path: StatePath, shift: Seconds
) -> Quality:
    """Return the quality of one turn, with times counted from its start."""
    hmm = numbers.hmm
    emission, (spoken, leads) = scores.emission, _leads(hmm, scores, path)
    fit, worst_frame = 1.0, 0
    if len(spoken):
        size = min(round(_STRETCH / shift), len(spoken))
        sums = np.append(0, leads.cumsum(dtype=np.float64))
        means = (sums[size:] - sums[:-size]) / size
        fit, worst_frame = float(means.min()), spoken[means.argmin()]

    silence = emission[:, hmm.silence_pdfs].max(1)
    is_speech = emission[:, -1] - silence > _SPEECH_LEAD * scores.margin
    is_untranscribed = (path.pdfs >= hmm.num_pdfs) & ~_frames_in_words(path) & is_speech
    seconds = np.add.reduceat(is_untranscribed, path.starts, dtype=int) * shift
    flags: list[str] = []
    if unknown := [
        (n, p) for n, word in enumerate(path.words) for p in numbers.unknown_phones(word)
    ]:
        flags += dict.fromkeys(f"unknown phone {phone}" for _, phone in unknown)
        first_phone = np.argmax(path.word_of_phone == unknown[0][0])
        worst_frame = worst_frame if fit < POOR_FIT else path.starts[first_phone]
    if seconds.max() > _MOST_UNTRANSCRIBED:
        flags.append("untranscribed speech")
        worst_frame = worst_frame if fit < POOR_FIT else path.starts[seconds.argmax()]
    if fit < POOR_FIT:
        flags.insert(0, "poor fit")
    return Quality("; ".join(flags), fit, float(seconds.sum()), float(worst_frame * shift))


def combine_turns(turns: Sequence[Quality]) -> Quality:
    """Return the quality of a recording, which is as bad as its worst turn."""
    flags = dict.fromkeys(flag for turn in turns for flag in turn.flag.split("; ") if flag)
    return Quality(
        "; ".join(sorted(flags)),
        min(turn.fit for turn in turns),
        sum(turn.untranscribed for turn in turns),
        min(turns, key=Quality.worst_first).worst_at,
    )
