"""What the scores say of each word on a path, from which its confidence is estimated."""

from collections.abc import Mapping

import numpy as np

from structlat.kernels.omissions import score_omissions
from structlat.ragged import Bools, Floats, Ints
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.align.costs import learned_weights, share_of_good
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.paths import PAUSE, StatePath

NamedFeatures = Mapping[str, Floats]  # each has a value for each word, or for each sentence

_NEARBY = 3  # words on each side
_SURROUNDINGS = 50  # frames on each side, which are aligned again without a word
_NUDGE = 5  # frames, by which an edge is moved to see how sharp it is


def measure_leads(hmm: Hmm, scores: FrameScores, path: StatePath) -> tuple[Ints, Floats]:
    """Return the frames of the spoken phones, and the margins by which each beats noise."""
    is_phone = (path.pdfs < hmm.num_pdfs) & (path.pdfs // hmm.substates != hmm.silence)
    spoken = np.flatnonzero((path.word_of_phone != PAUSE).repeat(path.lengths) & is_phone)
    own, noise = scores.emission[spoken, path.pdfs[spoken]], scores.emission[spoken, -1]
    return spoken, (own - noise) / scores.margin


def mean_fit(hmm: Hmm, scores: FrameScores, path: StatePath) -> float:
    leads = measure_leads(hmm, scores, path)[1]
    return float(leads.mean()) if len(leads) else 0.0


def _sum_leads(hmm: Hmm, scores: FrameScores, path: StatePath) -> tuple[Floats, Ints]:
    """Return each word's sum of leads, and the number of frames that it is over."""
    spoken, leads = measure_leads(hmm, scores, path)
    words, count = path.word_of_phone.repeat(path.lengths)[spoken], len(path.words)
    return np.bincount(words, leads, count).astype(float), np.bincount(words, minlength=count)


def measure_word_fits(hmm: Hmm, scores: FrameScores, path: StatePath) -> Floats:
    """Return the mean lead of each word that is not spoken noise."""
    sums, frames = _sum_leads(hmm, scores, path)
    return sums[frames > 0] / frames[frames > 0]


def _score_phones(hmm: Hmm, scores: FrameScores, frames: Ints, phones: Ints) -> Floats:
    """Score each frame by the best sub-state of the phone that is given for it, in margins."""
    first = phones * hmm.substates
    by_state = [scores.emission[frames, first + state] for state in range(hmm.substates)]
    return np.maximum.reduce(by_state) / scores.margin


def _phones_between_silences(hmm: Hmm, path: StatePath) -> Ints:
    return np.array([hmm.silence, *path.pdfs[path.starts] // hmm.substates, hmm.silence])


def _measure_sharpness(hmm: Hmm, scores: FrameScores, path: StatePath, phones: Ints) -> Floats:
    """Return what it costs to move the start of each of `phones`, in the cheaper direction."""
    own, edges = _phones_between_silences(hmm, path), path.edges[phones]
    frames = (edges[:, None] + np.arange(-_NUDGE, _NUDGE)).clip(0, len(path.pdfs) - 1)
    before, after = (_score_phones(hmm, scores, frames, own[phones + n, None]) for n in (0, 1))
    gains = after - before
    return np.minimum(-gains[:, :_NUDGE].sum(1), gains[:, _NUDGE:].sum(1))


def measure_gains(hmm: Hmm, scores: FrameScores, path: StatePath) -> Floats:
    """Return the margins by which the path beats the best that it could do without each word."""
    (firsts, ends), frames = path.phones_of_words(), len(path.pdfs)
    opens_run = np.diff(path.pdfs, prepend=-1) != 0
    opens_run[path.starts] = True
    run_of_frame = np.append(opens_run, True).cumsum() - 1
    starts, stops = path.edges[firsts], path.edges[ends]
    low, high = (starts - _SURROUNDINGS).clip(0), (stops + _SURROUNDINGS).clip(None, frames)
    runs = *run_of_frame[[low, starts, stops]], run_of_frame[high - 1] + 1
    without, row = np.empty(len(starts)), np.empty(2 * _SURROUNDINGS + 2)
    silence, pdfs = scores.emission[:, hmm.silence_pdfs].max(1), path.pdfs[opens_run]
    score_omissions(
        scores.emission, silence, pdfs, np.column_stack([low, high, *runs]), row, without
    )
    so_far = np.append(0, scores.emission[np.arange(frames), path.pdfs].cumsum(dtype=np.float64))
    return (so_far[high] - so_far[low] - without) / scores.margin


def _squash(values: Floats) -> Floats:
    """Keep an extreme value from outweighing all other evidence."""
    return np.arcsinh(values)


def weigh_words(
    hmm: Hmm, scores: FrameScores, path: StatePath, speaker_fit: float, is_unspoken: Bools
) -> NamedFeatures:
    """Return the evidence on each word. `is_unspoken` has a value for each token."""
    (firsts, ends), count = path.phones_of_words(), len(path.words)
    sums, frames = _sum_leads(hmm, scores, path)
    is_noise, good = frames == 0, share_of_good(speaker_fit)
    fits = np.where(is_noise, speaker_fit, sums / np.maximum(frames, 1))

    gains = measure_gains(hmm, scores, path)
    lengths = path.edges[ends] - path.edges[firsts]

    def sum_nearby(values: Floats) -> Floats:
        running, words = np.append(0, values.cumsum()), np.arange(count)
        after = running.take(words + _NEARBY + 1, mode="clip")
        return after - running.take(words - _NEARBY, mode="clip") - values

    beside = np.pad(fits, 1, constant_values=speaker_fit)
    in_gap = np.pad(path.word_of_phone == PAUSE, 1, constant_values=True)
    in_noise = in_gap & (_phones_between_silences(hmm, path) == len(hmm.phones))
    dropped, places = np.pad(is_unspoken, 1), path.places[firsts]
    sharpness = [_squash(_measure_sharpness(hmm, scores, path, own)) for own in (firsts, ends)]
    return {
        "bias": np.ones(count),
        "speaker": np.full(count, good),
        "is_noise": 1.0 * is_noise,
        "fit": fits.clip(-1.5, 1),
        "fit_if_good": fits.clip(-1.5, 1) * good,
        "lead": _squash(sums / 5),
        "gain": _squash(gains / 5),
        "harm": _squash(gains.clip(None, 0) / 5),
        "harm_if_good": _squash(gains.clip(None, 0) / 5) * good,
        "gain_if_good": _squash(gains / 5) * good,
        "gain_per_frame": _squash(gains / lengths),
        "gain_if_long": _squash(gains / 5) * np.log(ends - firsts),
        "fit_nearby": (sum_nearby(sums) + 20 * speaker_fit) / (sum_nearby(1.0 * frames) + 20),
        "fit_of_worse_neighbour": np.minimum(beside[:-2], beside[2:]).clip(-1.5, 1),
        "phones": np.log(ends - firsts),
        "frames_per_phone": np.log(lengths / (ends - firsts) / hmm.fewest_frames),
        "haste": (ends - firsts) * hmm.fewest_frames / lengths,
        "pauses_beside": 1.0 * in_gap[firsts] + in_gap[ends + 1],
        "noise_beside": 1.0 * in_noise[firsts] + in_noise[ends + 1],
        "unspoken_beside": 1.0 * dropped[places] + dropped[places + 2],
        "sharper_edge": np.maximum(*sharpness),
        "blunter_edge": np.minimum(*sharpness),
    }


def estimate(question: str, evidence: NamedFeatures) -> Floats:
    """Return the probabilities of the logistic model that `weights.json` calls `question`."""
    score = sum(weight * evidence[name] for name, weight in learned_weights()[question].items())
    return np.exp(-np.logaddexp(0, -score))
