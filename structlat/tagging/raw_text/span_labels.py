"""From documents with character spans to sentences with IOB2 tags."""

import zlib
from collections.abc import Sequence
from itertools import pairwise

from structlat.errors import warn
from structlat.io.spans.documents import Document, iob2_tags, spans_in
from structlat.tagging.raw_text.tokenizer import Tokenizer

_MOST_NAMED = 10
_CUT = "spans start or end inside a token, and were widened to whole tokens"
_OVERLAP = "spans overlap another that is as long or longer, and were left out"
_BLANK = "spans hold only white space, and were left out"


def tokenizer_for(documents: Sequence[Document]) -> Tokenizer | None:
    """Fit a tokeniser to the raw texts. Return None if every document came as tokens."""
    raw = [document for document in documents if not document.tokens]
    return Tokenizer.for_spans(raw) if raw else None


def tag_documents(
    documents: Sequence[Document], tokenizer: Tokenizer | None
) -> tuple[list[list[str]], list[list[str]], list[int]]:
    """Return the sentences, their tags, and for each a number for its text and any copies of it.

    A warning names the spans that tags cannot give exactly.
    """
    tokenizer = tokenizer or Tokenizer.for_spans([])
    faults: dict[str, list[str]] = {_CUT: [], _OVERLAP: [], _BLANK: []}
    sentences, labels, texts = [], [], []
    for document in documents:
        words, tags, edges = _tag_document(document, tokenizer, faults)
        sentences += [words[first:last] for first, last in pairwise(edges)]
        labels += [tags[first:last] for first, last in pairwise(edges)]
        texts += [zlib.crc32(" ".join(words).encode(errors="replace"))] * (len(edges) - 1)
    total = sum(len(document.spans) for document in documents)
    for fault, named in faults.items():
        if named:
            more = f"\n  and {len(named) - _MOST_NAMED:,} more" * (len(named) > _MOST_NAMED)
            listed = "".join(f"\n  {name}" for name in named[:_MOST_NAMED])
            warn(f"{len(named):,} of {total:,} {fault}:{listed}{more}")
    return sentences, labels, texts


def _tag_document(
    document: Document, tokenizer: Tokenizer, faults: dict[str, list[str]]
) -> tuple[list[str], list[str], list[int]]:
    """Return the tokens, their tags, and the sentences' edges, none of which is inside a span."""
    if document.tokens:
        return *document.tokens, [0, len(document.tokens.words)]
    words, starts, ends, edges = tokenizer(document.text)
    tags = ["O"] * len(words)
    for span in sorted(spans_in(document), key=lambda span: span.start - span.end):
        first = int(ends.searchsorted(span.start, "right"))
        last = int(starts.searchsorted(span.end))
        name = f"{document.name}: {span.label} {span.text!r:.60} at {span.start}-{span.end}"
        if first == last or set(tags[first:last]) != {"O"}:
            faults[_BLANK if first == last else _OVERLAP].append(name)
            continue
        if starts[first] < span.start or ends[last - 1] > span.end:
            faults[_CUT].append(f"{name}, in {document.text[starts[first] : ends[last - 1]]!r:.60}")
        tags[first:last] = iob2_tags(span.label, last - first)
    return words, tags, [n for n in edges.tolist() if n == len(tags) or tags[n][0] != "I"]
