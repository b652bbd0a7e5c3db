"""Fitting the logistic models that give the confidences of words and sentences."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from builders.transcript_errors.adapting import Adapted, make_aligner, true_times
from structlat.ragged import Bools, Floats
from structlat.speech.align.evidence import NamedFeatures
from structlat.speech.align.judging import Judgement
from structlat.speech.align.parts import PartAligner
from structlat.speech.align.sentences import group_words, weigh_sentences

_WITHIN = 0.05  # seconds, for a word's edges to be right
_CUT_OFF = 0.15  # seconds, by which a sentence may lack its own speech or hold other speech
_SPOILED_WEIGHT = 0.3  # since users' transcripts have fewer errors than these


class Labelled(NamedTuple):
    evidence: NamedFeatures
    is_right: Bools
    counts: Bools  # False for an item that the question is not about


class Outcome:
    """One recording's last search, beside the truth."""

    def __init__(self, adapted: Adapted, aligner: PartAligner) -> None:
        self.spoiled, self.typed, utterance, scorers = adapted
        scores, path = utterance.find_path(scorers.held_out, aligner.model.acoustic.graph_weights)
        assert path is not None
        self.judged = Judgement(utterance.search, scores, path)
        self.turn = aligner.finish(utterance, scorers, is_placed=True)
        self.found = np.array([word.timed[2:4] for word in self.turn.words], float).reshape(-1, 2)
        self.true = true_times(self.spoiled)
        found, true = self.found[self.judged.places], self.true[self.judged.places]
        middles, extra = found.mean(1, keepdims=True), np.reshape(self.spoiled.extra, (-1, 2))
        has_extra = ((extra[:, 0] < middles) & (middles < extra[:, 1])).any(1)
        self.is_needed = has_extra | ~np.isnan(true[:, 0])
        self.errors = np.abs(found - true).max(1)
        self.is_there = (found[:, 0] < true[:, 1] + _WITHIN) & (true[:, 0] - _WITHIN < found[:, 1])


def label_needed(outcome: Outcome) -> Labelled:
    """Is there speech for the word, or was it squeezed in between others?"""
    return Labelled(outcome.judged.evidence, outcome.is_needed, np.ones_like(outcome.is_needed))


def label_matches(outcome: Outcome) -> Labelled:
    """If there is, is that speech this word?"""
    return Labelled(outcome.judged.evidence, outcome.is_there, outcome.is_needed)


def label_timed(outcome: Outcome) -> Labelled:
    """Was the word said, with both of its edges right?"""
    is_right = outcome.errors <= _WITHIN
    return Labelled(outcome.judged.evidence, is_right, np.ones_like(is_right))


def label_sentence(outcome: Outcome) -> Labelled:
    """Does the sentence's audio say its text, and no more?"""
    words, is_right, has_times, first = outcome.turn.words, [], [], 0
    for _, own in group_words(outcome.typed, words):
        found, true = (times[first : first + len(own)] for times in (outcome.found, outcome.true))
        start = np.fmin.reduce(found[:, 0], initial=np.inf)
        end = np.fmax.reduce(found[:, 1], initial=0)
        is_whole = ((start - _CUT_OFF <= true) & (true <= end + _CUT_OFF)).all()
        extra = sum(max(min(end, b) - max(start, a), 0) for a, b in outcome.spoiled.extra)
        is_right.append(is_whole and extra < _CUT_OFF / 2)
        has_times.append(start < end)
        first += len(own)
    evidence = weigh_sentences(outcome.typed, words, outcome.turn.doubts)
    return Labelled(evidence, np.array(is_right, bool), np.array(has_times, bool))


def label_all(
    recordings: Iterable[Adapted], label: Callable[[Outcome], Labelled]
) -> Iterator[tuple[Labelled, float]]:
    """Yield each recording's items, with the weight that they have."""
    aligner = make_aligner()
    for adapted in recordings:
        is_spoiled = adapted.spoiled.extra or None in adapted.spoiled.times
        yield label(Outcome(adapted, aligner)), _SPOILED_WEIGHT if is_spoiled else 1.0


def fit_logistic(items: Iterable[tuple[Labelled, float]]) -> dict[str, float]:
    rows, labels, weights = list[Floats](), list[Bools](), list[Floats]()
    for (evidence, is_right, counts), weight in items:
        rows.append(np.column_stack(list(evidence.values()))[counts])
        labels.append(is_right[counts])
        weights.append(np.full(counts.sum(), weight))
    model = LogisticRegression(C=3.0, fit_intercept=False, max_iter=2000)
    model.fit(np.concatenate(rows), np.concatenate(labels), np.concatenate(weights))
    return dict(zip(evidence, model.coef_[0].tolist(), strict=True))
