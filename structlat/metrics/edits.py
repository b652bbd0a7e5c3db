"""Error rates by edit distance."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein

from structlat.metrics.folding import fold_phones, folding


def error_rates(
    references: Sequence[Sequence[str]], hypotheses: Sequence[Sequence[str]], *, fold: Any = None
) -> dict[str, Any]:
    """Edits pooled over the corpus, and `rate`, their count over the references' length."""
    if fold is not None:
        mapping = folding(fold)
        references, hypotheses = (
            [fold_phones(t, mapping) for t in side] for side in (references, hypotheses)
        )
    pairs = zip(references, hypotheses, strict=True)
    counts = Counter(edit.tag for pair in pairs for edit in Levenshtein.editops(*pair))
    length = sum(map(len, references))
    return {
        "rate": counts.total() / max(length, 1),
        "errors": counts.total(),
        "substitutions": counts["replace"],
        "deletions": counts["delete"],
        "insertions": counts["insert"],
        "reference_length": length,
    }
