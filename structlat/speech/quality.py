"""Whether a transcript fits its audio."""

from collections.abc import Sequence

import numpy as np

from structlat.io.speech.alignments import Quality
from structlat.ragged import Array
from structlat.speech.hmm import Hmm
from structlat.speech.transcript_search import PAUSE, Path, Scores

POOR_FIT = 0.0
_STRETCH = 4.0  # seconds of words, over which the fit is averaged
_SPEECH_LEAD = 1.5  # margins by which noise must beat silence, since a hum beats it too
_MOST_UNTRANSCRIBED = 0.2  # seconds of speech in one stretch


def frames_in_words(path: Path) -> Array:
    return (path.word_of_phone != PAUSE).repeat(np.diff(path.starts, append=len(path.pdfs)))


def _leads(hmm: Hmm, scores: Scores, path: Path) -> tuple[Array, Array]:
    """The frames of the spoken phones, and the margins by which each beats noise."""
    is_phone = (path.pdfs < hmm.num_pdfs) & (path.pdfs // hmm.substates != hmm.silence)
    spoken = np.flatnonzero(frames_in_words(path) & is_phone)
    own, noise = scores.emission[spoken, path.pdfs[spoken]], scores.emission[spoken, -1]
    return spoken, (own - noise) / scores.margin


def mean_fit(hmm: Hmm, scores: Scores, path: Path) -> float:
    leads = _leads(hmm, scores, path)[1]
    return float(leads.mean()) if len(leads) else 0.0


def quality_of(hmm: Hmm, scores: Scores, path: Path, shift: float) -> Quality:
    """Of one turn, with times counted from its start."""
    emission, (spoken, leads) = scores.emission, _leads(hmm, scores, path)
    fit, worst_frame = 1.0, 0
    if len(spoken):
        size = min(round(_STRETCH / shift), len(spoken))
        sums = np.append(0, leads.cumsum(dtype=np.float64))
        means = (sums[size:] - sums[:-size]) / size
        fit, worst_frame = float(means.min()), spoken[means.argmin()]

    silence = emission[:, hmm.silence_pdfs].max(1)
    is_speech = emission[:, -1] - silence > _SPEECH_LEAD * scores.margin
    is_untranscribed = (path.pdfs >= hmm.num_pdfs) & ~frames_in_words(path) & is_speech
    seconds = np.add.reduceat(is_untranscribed, path.starts, dtype=int) * shift
    flags: list[str] = []
    noise = len(hmm.phones)
    if unknown := [(n, p) for n, word in enumerate(path.words) for p in word.unknown_phones(noise)]:
        flags += dict.fromkeys(f"unknown phone {phone}" for _, phone in unknown)
        first_phone = np.argmax(path.word_of_phone == unknown[0][0])
        worst_frame = worst_frame if fit < POOR_FIT else path.starts[first_phone]
    if seconds.max() > _MOST_UNTRANSCRIBED:
        flags.append("untranscribed speech")
        worst_frame = worst_frame if fit < POOR_FIT else path.starts[seconds.argmax()]
    if fit < POOR_FIT:
        flags.insert(0, "poor fit")
    return Quality("; ".join(flags), fit, float(seconds.sum()), float(worst_frame * shift))


def overall(turns: Sequence[Quality]) -> Quality:
    """A recording is as bad as its worst turn."""
    flags = dict.fromkeys(flag for turn in turns for flag in turn.flag.split("; ") if flag)
    return Quality(
        "; ".join(sorted(flags)),
        min(turn.fit for turn in turns),
        sum(turn.untranscribed for turn in turns),
        min(turns, key=Quality.worst_first).worst_at,
    )
