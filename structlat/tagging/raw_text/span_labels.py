"""From documents with character spans to sentences with IOB2 tags, in layers if spans overlap."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from structlat.chunk_tags import Chunk
from structlat.errors import warn
from structlat.io.spans.documents import Document, Span, iob2_tags, spans_in
from structlat.tagging.raw_text.tokenizer import Tokenizer

MOST_LAYERS = 6
# A third or later layer is worth its time only if this share of the spans is still untagged.
_LEAST_SHARE = 0.01
_MOST_NAMED = 10
_CUT = "spans start or end inside a token, and were widened to whole tokens"
_SHARED = "spans repeat another, or meet it inside a token, and were left out"
_OVERLAP = "spans overlap more others than the model has layers for, and were left out"
_BLANK = "spans hold only white space, and were left out"


class TaggedDocuments(NamedTuple):
    sentences: list[list[str]]  # no edge of one is inside a span
    layers: list[list[list[str]]]  # each has every sentence's tags, and the first the outermost
    texts: list[int]  # for each sentence, the `number_text` of its document


class _Placed(NamedTuple):
    """A document's tokens, and its spans over them."""

    words: list[str]
    tags: list[str]  # all O, unless it came as tokens
    edges: list[int]  # of its sentences
    chunks: dict[Chunk, str]  # with the name that a message gives each


def tokenizer_for(documents: Sequence[Document]) -> Tokenizer | None:
    """Fit a tokeniser to the raw texts. Return None if every document came as tokens."""
    raw = [document for document in documents if not document.tokens]
    return Tokenizer.for_spans(raw) if raw else None


def number_text(words: Iterable[str]) -> int:
    """Return a number that a text shares with its copies."""
    return zlib.crc32(" ".join(words).encode(errors="replace"))


def tag_documents(
    documents: Sequence[Document],
    tokenizer: Tokenizer | None,
    fewest_layers: int = 1,
    most_layers: int = MOST_LAYERS,
) -> TaggedDocuments:
    """A warning names the spans that tags cannot give exactly."""
    tokenizer = tokenizer or Tokenizer.for_spans([])
    faults: dict[str, list[str]] = {_CUT: [], _SHARED: [], _OVERLAP: [], _BLANK: []}
    placed = [_place_spans(document, tokenizer, faults) for document in documents]
    layers = [[_fill_layer(one, set(), outermost=True) for one in placed]]
    total = sum(len(document.spans) for document in documents)
    left = [set(one.chunks) - taken for one, (_, taken) in zip(placed, layers[0], strict=True)]
    while len(layers) < most_layers:
        needed = _LEAST_SHARE * total if len(layers) > 1 else 1
        if len(layers) >= fewest_layers and sum(map(len, left)) < needed:
            break
        pairs = list(zip(placed, left, strict=True))
        layers.append([_fill_layer(one, wanted, outermost=False) for one, wanted in pairs])
        left = [wanted - taken for wanted, (_, taken) in zip(left, layers[-1], strict=True)]
    tagged = TaggedDocuments([], [[] for _ in layers], [])
    for one, wanted, *rows in zip(placed, left, *layers, strict=True):
        faults[_OVERLAP] += [one.chunks[chunk] for chunk in sorted(wanted)]
        inside = {n for n in one.edges[1:-1] if any(tags[n][0] == "I" for tags, _ in rows)}
        for first, last in pairwise(n for n in one.edges if n not in inside):
            tagged.sentences.append(one.words[first:last])
            for layer, (tags, _) in zip(tagged.layers, rows, strict=True):
                layer.append(tags[first:last])
        tagged.texts.extend([number_text(one.words)] * (len(tagged.sentences) - len(tagged.texts)))
    for fault, named in faults.items():
        if named:
            more = f"\n  and {len(named) - _MOST_NAMED:,} more" * (len(named) > _MOST_NAMED)
            listed = "".join(f"\n  {name}" for name in named[:_MOST_NAMED])
            warn(f"{len(named):,} of {total:,} {fault}:{listed}{more}")
    return tagged


def _place_spans(document: Document, tokenizer: Tokenizer, faults: dict[str, list[str]]) -> _Placed:
    if document.tokens:
        return _Placed(*document.tokens, [0, len(document.tokens.words)], {})
    words, starts, ends, edges = tokenizer(document.text)
    chunks: dict[Chunk, str] = {}
    covering: dict[int, list[Span]] = {}  # by token
    for span in sorted(spans_in(document), key=lambda span: span.start - span.end):
        first = int(ends.searchsorted(span.start, "right"))
        last = int(starts.searchsorted(span.end))
        name = f"{document.name}: {span.label} {span.text!r:.60} at {span.start}-{span.end}"
        # Spans that meet only inside a token do not nest.
        others = [*covering.get(first, ()), *covering.get(last - 1, ())]
        is_apart = any(other.end <= span.start or span.end <= other.start for other in others)
        if first == last or is_apart or (span.label, first, last) in chunks:
            faults[_BLANK if first == last else _SHARED].append(name)
            continue
        if starts[first] < span.start or ends[last - 1] > span.end:
            faults[_CUT].append(f"{name}, in {document.text[starts[first] : ends[last - 1]]!r:.60}")
        chunks[span.label, first, last] = name
        for token in {first, last - 1}:
            covering.setdefault(token, []).append(span)
    return _Placed(words, ["O"] * len(words), edges.tolist(), chunks)


def _fill_layer(
    placed: _Placed, wanted: set[Chunk], outermost: bool
) -> tuple[list[str], set[Chunk]]:
    """Tag the wanted chunks that fit, and then any others. Also return those that were tagged."""

    def priority(chunk: Chunk) -> tuple[bool, int, int, str]:
        label, first, last = chunk
        return chunk not in wanted, first - last if outermost else last - first, first, label

    tags, taken = placed.tags.copy(), set()
    for chunk in sorted(placed.chunks, key=priority):
        label, first, last = chunk
        if set(tags[first:last]) == {"O"}:
            tags[first:last] = iob2_tags(label, last - first)
            taken.add(chunk)
    return tags, taken
