"""Error rates by edit distance."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from structlat.errors import StructlatError, check_choice
from structlat.metrics.folding import fold_phones, folding
from structlat.metrics.sclite import Edit, sclite_edits

Text = str | Sequence[str]
Pair = tuple[str | None, str | None]


class Compared(NamedTuple):
    """A hypothesis beside its closest reference."""

    reference: Sequence[str]
    hypothesis: Sequence[str]
    edits: list[Edit]

    def pairs(self) -> list[Pair]:
        """The aligned tokens, with None opposite a deletion or an insertion."""
        pairs: list[Pair] = []
        done = 0
        for kind, i, j in self.edits:
            pairs += [(token, token) for token in self.reference[done:i]]
            pairs.append(
                (
                    None if kind == "insert" else self.reference[i],
                    None if kind == "delete" else self.hypothesis[j],
                )
            )
            done = i + (kind != "insert")
        return pairs + [(token, token) for token in self.reference[done:]]


def _unit_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Edit]:
    edits: list[Any] = Levenshtein.editops(reference, hypothesis).as_list()
    return edits


def _without_punctuation(token: str) -> str:
    return "".join(c for c in token if not unicodedata.category(c).startswith("P"))


def _tokeniser(
    unit: str, fold: Any, ignore_case: bool, ignore_punctuation: bool
) -> Callable[[Text], Sequence[str]]:
    check_choice("unit", unit, ("word", "phone", "char"))
    mapping, plain = None if fold is None else folding(fold), unit != "char"
    plain &= not (fold is not None or ignore_case or ignore_punctuation)

    def tokens_of(text: Text) -> Sequence[str]:
        try:
            tokens = text.split() if isinstance(text, str) else text
            if not (text if isinstance(text, str) else "".join(text)).isascii():
                tokens = [unicodedata.normalize("NFC", token) for token in tokens]
        except TypeError:
            raise StructlatError(
                f"expected a string or a list of strings, not {text!r:.60}"
            ) from None
        if plain:
            return tokens
        tokens = [token.casefold() for token in tokens] if ignore_case else tokens
        tokens = (
            list(filter(None, map(_without_punctuation, tokens))) if ignore_punctuation else tokens
        )
        tokens = tokens if mapping is None else fold_phones(tokens, mapping)
        return " ".join(tokens) if unit == "char" else tokens

    return tokens_of


def compare_each(
    rows: Iterable[tuple[Sequence[Text], Text]],
    *,
    unit: str = "word",
    weights: str = "unit",
    fold: Any = None,
    ignore_case: bool = False,
    ignore_punctuation: bool = False,
) -> Iterator[Compared]:
    """Rows are (references, hypothesis). Of references that are equally close, the first counts."""
    check_choice("weights", weights, ("unit", "sclite"))
    tokens_of = _tokeniser(unit, fold, ignore_case, ignore_punctuation)
    edits_of = _unit_edits if weights == "unit" else sclite_edits
    for references, text in rows:
        hypothesis, closest = tokens_of(text), None
        for reference in map(tokens_of, references):
            edits = edits_of(reference, hypothesis)
            if closest is None or len(edits) < len(closest.edits):
                closest = Compared(reference, hypothesis, edits)
        assert closest is not None
        yield closest


def summarise(compared: Iterable[Compared]) -> dict[str, Any]:
    kinds = dict.fromkeys(("replace", "delete", "insert"), 0)
    length = sentences = wrong = 0
    for reference, _, edits in compared:
        length, sentences, wrong = length + len(reference), sentences + 1, wrong + bool(edits)
        for kind, _, _ in edits:
            kinds[kind] += 1
    errors = sum(kinds.values())
    return {
        "rate": errors / max(length, 1),
        "errors": errors,
        "substitutions": kinds["replace"],
        "deletions": kinds["delete"],
        "insertions": kinds["insert"],
        "reference_length": length,
        "sentences": sentences,
        "wrong_sentences": wrong,
        "sentence_error_rate": wrong / max(sentences, 1),
    }


def paired_up(
    references: Any, hypotheses: Any, more_references: Iterable[Any] = ()
) -> Iterable[tuple[Sequence[Text], Text]]:
    corpora = [
        [side] if isinstance(side, str) else list(side)
        for side in (hypotheses, references, *more_references)
    ]
    for corpus in corpora[1:]:
        if len(corpus) != len(corpora[0]):
            raise StructlatError(f"{len(corpus)} references but {len(corpora[0])} hypotheses")
    return zip(zip(*corpora[1:], strict=True), corpora[0], strict=True)


def error_rates(
    references: Any, hypotheses: Any, *, more_references: Iterable[Any] = (), **options: Any
) -> dict[str, Any]:
    """Edits pooled over utterances, each a string or a list of tokens. See docs/scoring.md.

    `options` are `unit`, `weights`, `fold`, `ignore_case` and `ignore_punctuation`.
    """
    return summarise(compare_each(paired_up(references, hypotheses, more_references), **options))


def align_tokens(reference: Text, hypothesis: Text, **options: Any) -> list[Pair]:
    """Aligned tokens, with None opposite a deletion or an insertion."""
    return next(compare_each([([reference], hypothesis)], **options)).pairs()


def count_confusions(
    compared: Iterable[Compared], most: int | None
) -> list[tuple[str | None, str | None, int]]:
    counts = Counter(pair for item in compared for pair in item.pairs() if pair[0] != pair[1])
    return [(*pair, count) for pair, count in counts.most_common(most)]


def confusions(
    references: Any, hypotheses: Any, most: int | None = 20, **options: Any
) -> list[tuple[str | None, str | None, int]]:
    """The most frequent errors, as (reference token, hypothesis token, count)."""
    return count_confusions(compare_each(paired_up(references, hypotheses), **options), most)


def position_by_position(
    references: Iterable[Sequence[str]], hypotheses: Iterable[Sequence[str]]
) -> list[Compared]:
    """For tags, which pair up by their place."""
    return [
        Compared(
            gold,
            found,
            [("replace", i, i) for i, (a, b) in enumerate(zip(gold, found, strict=True)) if a != b],
        )
        for gold, found in zip(references, hypotheses, strict=True)
    ]
