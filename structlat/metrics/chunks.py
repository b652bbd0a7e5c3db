"""Chunk tags: telling their scheme, which may follow which, and precision and recall."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from structlat.errors import StructlatError

SCHEMES = ("iob2", "iob1", "bioes")
_TAG = re.compile(r"([BIESLUM])(?:[-_](.+))?")
_ALIASES = {"L": "E", "U": "S", "M": "I"}  # BILOU and BMES


@lru_cache(maxsize=1 << 16)
def parts_of(tag: str) -> tuple[str, str]:
    """The role (B, I, E, S or O) and the chunk type."""
    match = _TAG.fullmatch(tag)
    return (_ALIASES.get(match[1], match[1]), match[2] or "") if match else ("O", "")


def are_chunk_tags(tags: Iterable[Any]) -> bool:
    tags = set(tags) - {"O"}
    if not tags or not all(isinstance(tag, str) and _TAG.fullmatch(tag) for tag in tags):
        return False
    typed = any(len(tag) > 1 for tag in tags)
    return typed or ("B" in tags and bool(tags & {"I", "E"}))


def scheme_of(sentences: Sequence[Sequence[Any]]) -> str | None:
    tags = {tag for sentence in sentences for tag in sentence}
    if not are_chunk_tags(tags):
        return None
    if any(parts_of(tag)[0] in "ES" for tag in tags):
        return "bioes"
    pairs = Counter(pair for s in sentences for pair in zip(["O", *s], s, strict=False))
    faults = {
        scheme: sum(count for pair, count in pairs.items() if not can_follow(scheme, *pair))
        for scheme in ("iob2", "iob1")
    }
    return min(faults, key=faults.__getitem__)


def can_follow(scheme: str, before: str, after: str) -> bool:
    """Whether two tags may be neighbours. The edges of a sentence count as O."""
    (role, kind), (next_role, next_kind) = parts_of(before), parts_of(after)
    joined = role != "O" and kind == next_kind
    if scheme == "bioes":
        return joined and next_role in "IE" if role in "BI" else next_role in "BSO"
    return joined or next_role != ("I" if scheme == "iob2" else "B")


def chunks_of(tags: Sequence[str], strict: str | None = None) -> list[tuple[str, int, int]]:
    """(type, start, end) by conlleval's rule, or only those well formed in a `strict` scheme."""
    found, start, open_kind, last_role = [], 0, None, "O"
    for index, tag in enumerate([*tags, "O"]):
        role, kind = parts_of(tag)
        if open_kind is not None and (role in "BSO" or last_role in "ES" or kind != open_kind):
            found.append((open_kind, start, index))
            open_kind = None
        if open_kind is None and role != "O":
            start, open_kind = index, kind
        last_role = role
    if strict is None:
        return found
    padded = ["O", *tags]
    return [
        (kind, start, end)
        for kind, start, end in found
        if (
            parts_of(tags[start])[0] in "BS" and parts_of(tags[end - 1])[0] in "ES"
            if strict == "bioes"
            else can_follow(strict, padded[start], tags[start])
        )
    ]


def _rates(correct: int, predicted: int, gold: int) -> dict[str, float]:
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": 2 * correct / max(predicted + gold, 1),
        "correct_chunks": correct,
        "predicted_chunks": predicted,
        "reference_chunks": gold,
    }


def tagging_scores(
    references: Sequence[Sequence[Any]],
    predictions: Sequence[Sequence[Any]],
    *,
    strict: bool = False,
) -> dict[str, Any]:
    """Token accuracy and, for chunk tags, precision, recall and F1, overall and by type."""
    if any(isinstance(tags, str) for tags in references) or list(map(len, references)) != list(
        map(len, predictions)
    ):
        raise StructlatError("expected a list of tags for each sentence, as long on both sides")
    tokens = right = sentences = 0
    for gold, guess in zip(references, predictions, strict=True):
        hits = sum(a == b for a, b in zip(gold, guess, strict=True))
        tokens, right, sentences = (
            tokens + len(gold),
            right + int(hits),
            sentences + int(hits == len(gold)),
        )
    result: dict[str, Any] = {
        "accuracy": right / max(tokens, 1),
        "sentence_accuracy": sentences / max(len(references), 1),
        "tokens": tokens,
        "errors": tokens - right,
    }
    scheme = scheme_of(references) or scheme_of([*references, *predictions])
    if scheme is None:
        return result
    both, guessed, wanted = Counter[str](), Counter[str](), Counter[str]()
    for gold, guess in zip(references, predictions, strict=True):
        expected, found = (chunks_of(tags, scheme if strict else None) for tags in (gold, guess))
        for counter, chunks in [
            (both, set(expected) & set(found)),
            (guessed, found),
            (wanted, expected),
        ]:
            counter.update(kind for kind, _, _ in chunks)
    return result | {
        "rule": f"strict {scheme.upper()}" if strict else "conlleval",
        **_rates(both.total(), guessed.total(), wanted.total()),
        "types": {
            kind: _rates(both[kind], guessed[kind], wanted[kind])
            for kind in sorted(guessed | wanted)
        },
    }
