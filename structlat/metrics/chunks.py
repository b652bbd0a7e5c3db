"""Chunk tags: telling their scheme, which may follow which, and precision and recall."""

import operator
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, TypedDict

from structlat.errors import StructlatError
from structlat.parallel import batched

SCHEMES = ("iob2", "iob1", "bioes")
_TAG = re.compile(r"([BIESLUM])(?:[-_](.+))?")
_ALIASES = {"L": "E", "U": "S", "M": "I"}  # BILOU and BMES


class ChunkScores(TypedDict, total=False):
    precision: float
    recall: float
    f1: float
    correct_chunks: int
    predicted_chunks: int
    reference_chunks: int


class TaggingScores(ChunkScores, total=False):
    accuracy: float
    sentence_accuracy: float
    tokens: int
    errors: int
    rule: str
    types: dict[str, ChunkScores]


@lru_cache(maxsize=1 << 16)
def role_and_type(tag: str) -> tuple[str, str]:
    """The role (B, I, E, S or O) and the chunk type."""
    match = _TAG.fullmatch(tag)
    return (_ALIASES.get(match[1], match[1]), match[2] or "") if match else ("O", "")


def are_chunk_tags(tags: Iterable[Hashable]) -> bool:
    tags = set(tags) - {"O"}
    if not tags or not all(isinstance(tag, str) and _TAG.fullmatch(tag) for tag in tags):
        return False
    typed = any(len(str(tag)) > 1 for tag in tags)
    return typed or ("B" in tags and bool(tags & {"I", "E"}))


def tag_bigrams(sentences: Iterable[Sequence[Any]]) -> Counter[tuple[Any, Any]]:
    """How often each tag follows each other one, or O at the start of a sentence."""
    return Counter(chain.from_iterable(zip(["O", *s], s, strict=False) for s in sentences))


def scheme_of(pairs: Counter[tuple[Any, Any]]) -> str | None:
    """The scheme that these `tag_bigrams` break least."""
    tags = {tag for _, tag in pairs}
    if not are_chunk_tags(tags):
        return None
    if any(role_and_type(tag)[0] in "ES" for tag in tags):
        return "bioes"
    faults = {
        scheme: sum(count for pair, count in pairs.items() if not can_follow(scheme, *pair))
        for scheme in ("iob2", "iob1")
    }
    return min(faults, key=faults.__getitem__)


def can_follow(scheme: str, before: str, after: str) -> bool:
    """Whether two tags may be neighbours. The edges of a sentence count as O."""
    (role, kind), (next_role, next_kind) = role_and_type(before), role_and_type(after)
    joined = role != "O" and kind == next_kind
    if scheme == "bioes":
        is_open = role in "BI"
        return (joined and next_role in "IE") if is_open else next_role in "BSO"
    needs_its_type_before = "I" if scheme == "iob2" else "B"
    return joined or next_role != needs_its_type_before


def chunks_of(tags: Sequence[str], strict: str | None = None) -> list[tuple[str, int, int]]:
    """(type, start, end) by conlleval's rule, or only those well formed in a `strict` scheme."""
    found, start, open_kind, last_role = [], 0, None, "O"
    for index, tag in enumerate([*tags, "O"]):
        role, kind = role_and_type(tag)
        if open_kind is not None and (role in "BSO" or last_role in "ES" or kind != open_kind):
            found.append((open_kind, start, index))
            open_kind = None
        if open_kind is None and role != "O":
            start, open_kind = index, kind
        last_role = role
    if strict is None:
        return found

    def is_well_formed(start: int, end: int) -> bool:
        if strict == "bioes":
            return role_and_type(tags[start])[0] in "BS" and role_and_type(tags[end - 1])[0] in "ES"
        return can_follow(strict, tags[start - 1] if start else "O", tags[start])

    return [(kind, start, end) for kind, start, end in found if is_well_formed(start, end)]


class _ChunkCounts:
    """Chunks by type, under conlleval's rule or a `strict` scheme."""

    def __init__(self, strict: str | None) -> None:
        self._strict = strict
        self.correct, self.predicted, self.gold = Counter[str](), Counter[str](), Counter[str]()

    def add(self, gold_tags: Sequence[str], predicted_tags: Sequence[str]) -> None:
        gold = chunks_of(gold_tags, self._strict)
        predicted = chunks_of(predicted_tags, self._strict)
        self.gold.update(kind for kind, _, _ in gold)
        self.predicted.update(kind for kind, _, _ in predicted)
        self.correct.update(kind for kind, _, _ in set(gold) & set(predicted))


def _chunk_scores(correct: int, predicted: int, gold: int) -> ChunkScores:
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": 2 * correct / max(predicted + gold, 1),
        "correct_chunks": correct,
        "predicted_chunks": predicted,
        "reference_chunks": gold,
    }


def tagging_scores(
    references: Sequence[Sequence[Hashable]],
    predictions: Sequence[Sequence[Hashable]],
    *,
    strict: bool = False,
) -> TaggingScores:
    """Token accuracy and, for chunk tags such as B-PER, precision, recall and F1.

    Args:
        references: The tags of each sentence.
        predictions: As many tags for each.
        strict: Count only well-formed chunks. By default conlleval's rule lets I-X start one.

    Returns:
        `accuracy` and `sentence_accuracy` as fractions, and the counts `tokens` and `errors`. For
        chunk tags, also `precision`, `recall`, `f1`, `correct_chunks`, `predicted_chunks` and
        `reference_chunks`; the same for each chunk type in `types`; and the `rule` that was used.

    Example:
        >>> tagging_scores([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "O"]])["recall"]
        0.5
    """
    lengths_agree = list(map(len, references)) == list(map(len, predictions))
    if any(isinstance(tags, str) for tags in references) or not lengths_agree:
        raise StructlatError("expected a list of tags for each sentence, as long on both sides")
    return tally_tags(zip(references, predictions, strict=True), strict)


def tally_tags(rows: Iterable[tuple[Sequence[Any], Sequence[Any]]], strict: bool) -> TaggingScores:
    """`tagging_scores` in one pass. Only the end shows the scheme, so each has its own counts."""
    tokens = right_tokens = sentences = right_sentences = 0
    gold_bigrams, predicted_bigrams = Counter[Any](), Counter[Any]()
    rules: Sequence[str | None] = SCHEMES if strict else [None]
    counts_by_rule = {rule: _ChunkCounts(rule) for rule in rules}
    for batch in batched(rows, 1024):
        for gold, predicted in batch:
            matches = int(sum(map(operator.eq, gold, predicted)))
            tokens += len(gold)
            right_tokens += matches
            right_sentences += matches == len(gold)
        sentences += len(batch)
        new_gold, new_predicted = map(tag_bigrams, zip(*batch, strict=True))
        gold_bigrams.update(new_gold)
        predicted_bigrams.update(new_predicted)
        are_strings = all(isinstance(tag, str) for _, tag in new_gold)
        roles = {role_and_type(str(tag))[0] for _, tag in new_gold | new_predicted}
        if are_strings and roles != {"O"}:
            for counts in counts_by_rule.values():
                for gold, predicted in batch:
                    counts.add(gold, list(map(str, predicted)))
    result: TaggingScores = {
        "accuracy": right_tokens / max(tokens, 1),
        "sentence_accuracy": right_sentences / max(sentences, 1),
        "tokens": tokens,
        "errors": tokens - right_tokens,
    }
    scheme = scheme_of(gold_bigrams) or scheme_of(gold_bigrams + predicted_bigrams)
    if scheme is None:
        return result
    counts = counts_by_rule[scheme if strict else None]
    return {
        **result,
        "rule": f"strict {scheme.upper()}" if strict else "conlleval",
        **_chunk_scores(counts.correct.total(), counts.predicted.total(), counts.gold.total()),
        "types": {
            kind: _chunk_scores(counts.correct[kind], counts.predicted[kind], counts.gold[kind])
            for kind in sorted(counts.predicted | counts.gold)
        },
    }
