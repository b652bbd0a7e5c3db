"""The precision and recall of character spans."""

from collections.abc import Iterable, Sequence

from structlat.errors import StructlatError
from structlat.io.spans.documents import Span
from structlat.metrics.chunks import ChunkTally, TaggingScores
from structlat.metrics.edits import Comparison
from structlat.metrics.sclite import EditOperation

SpanLike = Span | tuple[int, int, str]


def span_scores(
    references: Sequence[Iterable[SpanLike]], predictions: Sequence[Iterable[SpanLike]]
) -> TaggingScores:
    """Compute precision, recall and F1, where a span is right if its start, end and label all are.

    Args:
        references: For each text, Spans or triples (start, end, label). They may overlap.
        predictions: For each text, the predicted spans, in either form.

    Returns:
        What `tagging_scores` gives for chunks, without the scores of tokens. Under `overlap`, a
        span need only share a character with one of its label, and is in at most one such pair.

    Example:
        >>> span_scores([[(0, 3, "PER"), (9, 14, "LOC")]], [[(0, 3, "PER")]])["recall"]
        0.5
        >>> span_scores([[(0, 12, "PER")]], [[(6, 12, "PER")]])["overlap"]["f1"]
        1.0
    """
    if len(references) != len(predictions):
        raise StructlatError(f"{len(references)} references but {len(predictions)} predictions")
    counts = ChunkTally()
    for sides in zip(references, predictions, strict=True):
        counts.add(*(list(set(map(_as_chunk, spans))) for spans in sides))
    return counts.scores("exact match")


def _as_chunk(span: SpanLike) -> tuple[str, int, int]:
    start, end, label = (span.start, span.end, span.label) if isinstance(span, Span) else span
    return label, start, end


def compare_spans(reference: Sequence[Span], prediction: Sequence[Span]) -> Comparison:
    """Compare a text's spans as tokens. A wrong label at the right place is one substitution."""
    places: dict[tuple[int, int], tuple[list[str], list[str]]] = {}
    for side, spans in enumerate((reference, prediction)):
        for span in spans:
            name = f"{' '.join(span.text.split())}/{span.label}"
            places.setdefault((span.start, span.end), ([], []))[side].append(name)
    expected, found, edits = list[str](), list[str](), list[EditOperation]()
    for _, (wanted, given) in sorted(places.items()):
        shared = [name for name in wanted if name in given]
        expected += shared
        found += shared
        wanted, given = ([name for name in side if name not in shared] for side in (wanted, given))
        while wanted or given:
            kind = "replace" if wanted and given else "delete" if wanted else "insert"
            edits.append((kind, len(expected), len(found)))
            expected += wanted[:1]
            found += given[:1]
            wanted, given = wanted[1:], given[1:]
    return Comparison(expected, found, edits)
