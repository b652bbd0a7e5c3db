"""The most probable label strings, summed over their alignments."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from structlat.ctc.automata import NO_AUTOMATON
from structlat.ctc.vocabulary import Vocabulary
from structlat.kernels import ctc_beam as kernels
from structlat.kernels.ctc_beam import PREFIX, ROOT, Scoring
from structlat.limits import MAX_K_BEST, check_cells
from structlat.ragged import Floats, Ints

# A word's score in context can be above the unigram guess that its prefix was given.
_HEADROOM = 2.0
# Where only the best string is wanted, a prefix this far behind is not worth its time.
_MARGIN = 10.0


class LabelString(NamedTuple):
    labels: Ints
    score: float
    log_probability: float  # the score less the bonuses from words
    text: str | None
    ended_words: Ints  # by label, and at the end: the word of the lexicon that ends before it
    exact: bool


@cache
def _make_wordless_vocabulary(labels: int) -> Vocabulary:
    return Vocabulary([""] * labels)


class BeamSearch:
    """A prefix beam search over one model's labels. Several threads may call `search`."""

    def __init__(
        self,
        labels: int,
        blank: int,
        vocabulary: Vocabulary | None,
        hot_words: Mapping[str, float],
        lm_weight: float,
        word_bonus: float,
    ) -> None:
        self._blank, self._vocabulary = blank, vocabulary
        vocabulary = vocabulary or _make_wordless_vocabulary(labels)
        model, hot = vocabulary._model, vocabulary._build_hot_words(hot_words)
        headroom = (_HEADROOM if model else 0) + max(word_bonus, 0) + max([0, *hot_words.values()])
        automaton = model.automaton if model else NO_AUTOMATON
        weights = map(float, (lm_weight, word_bonus, headroom))
        self._scoring = Scoring(vocabulary._tables_for(labels), automaton, hot, *weights)
        self._empty = np.zeros(1, PREFIX)
        self._empty["in_blank"], self._empty["key"], self._empty["label"] = 1, 1, blank
        self._empty["history"] = model.start if model else ROOT
        self._empty["hot"] = 1 if hot_words else ROOT  # every pattern starts with a break

    def search(self, frames: Floats, k: int, width: int) -> list[LabelString]:
        """Return the k best strings. A beam that finishes no word of a lexicon is widened."""
        least_share = math.exp(-_MARGIN) if k == 1 else 0.0
        while True:
            check_cells(3 * (len(frames) + 1) * width, "frames times thrice the width of the beam")
            beam = np.empty(width, PREFIX)
            trail = np.empty(((len(frames) + 1) * width + 1, 3), np.int32)
            beam[:1] = self._empty
            size, log_scale, exact = kernels.prefix_search(
                frames,
                self._blank,
                self._scoring,
                least_share,
                beam,
                np.empty(width + 1, PREFIX),
                np.empty(width + 1),
                np.empty(width, np.int64),
                np.empty(4 << width.bit_length(), np.int32),
                np.empty(frames.shape[1] + 1),
                trail,
            )
            if size or exact or width > MAX_K_BEST:
                break
            width, least_share = 4 * width, 0.0
        # Words that differ only in case give one string twice, and the better one is kept.
        found: dict[tuple[bytes, str | None], LabelString] = {}
        steps = np.empty((len(frames) + 1, 2), np.int32)
        for prefix in map(beam.__getitem__, np.argsort(-beam["in_label"][:size], kind="stable")):
            # A string that is some 700 nats behind the best has a probability of 0 as a float.
            if len(found) == k or not prefix["in_label"]:
                break
            count = kernels.read_trail(trail, int(prefix["trail"]), steps)
            labels, words = steps[:count][::-1].T.copy()
            labels, score = labels[:-1], log_scale + math.log(prefix["in_label"])
            text = self._vocabulary._text(labels, words) if self._vocabulary else None
            string = LabelString(labels, score, score - float(prefix["bonus"]), text, words, exact)
            found.setdefault((labels.tobytes(), text), string)
        return list(found.values())
