"""Chunk tags: telling their scheme, which may follow which, and precision and recall."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import Any

from structlat.errors import StructlatError
from structlat.parallel import chunked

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


def neighbours(sentences: Iterable[Sequence[Any]]) -> Counter[tuple[Any, Any]]:
    """How often each tag follows each other one, or O at the start of a sentence."""
    return Counter(chain.from_iterable(zip(["O", *s], s, strict=False) for s in sentences))


def scheme_of(pairs: Counter[tuple[Any, Any]]) -> str | None:
    """The scheme that these `neighbours` break least."""
    tags = {tag for _, tag in pairs}
    if not are_chunk_tags(tags):
        return None
    if any(parts_of(tag)[0] in "ES" for tag in tags):
        return "bioes"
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
    return tally_tags(zip(references, predictions, strict=True), strict)


def tally_tags(rows: Iterable[tuple[Sequence[Any], Sequence[Any]]], strict: bool) -> dict[str, Any]:
    """`tagging_scores` in one pass. Only the end shows the scheme, so each has its own counts."""
    tokens = right = sentences = perfect = 0
    gold_pairs, guessed_pairs = Counter[Any](), Counter[Any]()
    rules: Sequence[str | None] = SCHEMES if strict else [None]
    counts = {rule: (Counter[str](), Counter[str](), Counter[str]()) for rule in rules}
    for batch in chunked(rows, 1024):
        for gold, guess in batch:
            hits = int(sum(map(operator.eq, gold, guess)))
            tokens, right = tokens + len(gold), right + hits
            sentences, perfect = sentences + 1, perfect + (hits == len(gold))
        golds, guesses = zip(*batch, strict=True)
        gold_pairs.update(own := neighbours(golds))
        guessed_pairs.update(other := neighbours(guesses))
        if not all(isinstance(tag, str) for _, tag in own):
            continue
        if any(parts_of(str(tag))[0] != "O" for _, tag in own | other):
            for rule, (gold, guess) in product(rules, batch):
                expected, found = chunks_of(gold, rule), chunks_of(list(map(str, guess)), rule)
                for counter, chunks in zip(
                    counts[rule], [{*expected} & {*found}, found, expected], strict=True
                ):
                    counter.update(kind for kind, _, _ in chunks)
    result: dict[str, Any] = {
        "accuracy": right / max(tokens, 1),
        "sentence_accuracy": perfect / max(sentences, 1),
        "tokens": tokens,
        "errors": tokens - right,
    }
    scheme = scheme_of(gold_pairs) or scheme_of(gold_pairs + guessed_pairs)
    if scheme is None:
        return result
    both, guessed, wanted = counts[scheme if strict else None]
    return result | {
        "rule": f"strict {scheme.upper()}" if strict else "conlleval",
        **_rates(both.total(), guessed.total(), wanted.total()),
        "types": {
            kind: _rates(both[kind], guessed[kind], wanted[kind])
            for kind in sorted(guessed | wanted)
        },
    }
