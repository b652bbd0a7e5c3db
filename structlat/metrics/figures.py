"""The figures that can be resampled. Each is a ratio of two sums over the utterances."""

from collections.abc import Callable
from typing import NamedTuple

from structlat.metrics.chunks import scored_chunks
from structlat.metrics.edits import Comparison

Ratio = Callable[[Comparison], tuple[int, int]]  # one utterance's numerator and denominator


class Figure(NamedTuple):
    name: str
    ratio: Ratio
    prefix: str = ""  # of its keys in JSON, where a result has several figures


def error_ratio(item: Comparison) -> tuple[int, int]:
    return len(item.edits), len(item.reference)


def _wrong_word(item: Comparison) -> tuple[int, int]:
    return bool(item.edits), 1


def _span_f1(item: Comparison) -> tuple[int, int]:
    """Return one text's share of F1, from a comparison that `compare_spans` made."""
    missed = sum(kind != "insert" for kind, _, _ in item.edits)
    return 2 * (len(item.reference) - missed), len(item.reference) + len(item.hypothesis)


def chunk_f1(rule: str) -> Figure:
    """Return the F1 of tags under the `rule` that `tagging_scores` reports."""

    def ratio(item: Comparison) -> tuple[int, int]:
        expected = scored_chunks(item.reference, rule)
        found = scored_chunks(item.hypothesis, rule) if item.edits else expected
        return 2 * len(set(expected).intersection(found)), len(expected) + len(found)

    return Figure("F1", ratio)


SPAN_F1 = Figure("F1", _span_f1)
ERROR_RATE = Figure("the error rate", error_ratio)
TOKEN_ERROR_RATE = Figure("the token error rate", error_ratio)
PRONUNCIATION_RATES = Figure("WER", _wrong_word, "wer_"), Figure("PER", error_ratio)
