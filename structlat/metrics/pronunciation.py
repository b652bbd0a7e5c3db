"""Word and phoneme error rates of pronunciations."""

import unicodedata
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein


def pronunciation_errors(
    references: Sequence[Sequence[Sequence[str]]], predictions: Sequence[Sequence[str]]
) -> dict[str, float]:
    """A word is right if it equals any reference; PER is pooled over the closest references."""
    number: dict[str, int] = {}

    def encoded(phones: Sequence[str]) -> list[int]:
        return [number.setdefault(unicodedata.normalize("NFC", p), len(number)) for p in phones]

    wrong = edits = length = 0
    for variants, predicted in zip(references, predictions, strict=True):
        distances = [Levenshtein.distance(encoded(v), encoded(predicted)) for v in variants]
        least = min(distances)
        wrong, edits = wrong + (least > 0), edits + least
        length += len(variants[distances.index(least)])
    return {
        "wer": wrong / len(references),
        "per": edits / length,
        "words": len(references),
        "wrong_words": wrong,
        "errors": edits,
        "reference_length": length,
    }
