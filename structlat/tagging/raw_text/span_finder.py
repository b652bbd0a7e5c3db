"""Tagging raw text: from characters to tokens, and from chunks back to characters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from structlat.errors import StructlatError
from structlat.executor import Executor
from structlat.io.spans.documents import Span
from structlat.io.tags.sentences import Sentences
from structlat.ragged import Ints, offsets_of
from structlat.tagging.chunk_finding import ChunkFinder
from structlat.tagging.raw_text.tokenizer import (
    PARAGRAPH_BREAK,
    PIECE,
    Tokenised,
    Tokenizer,
    pieces,
)

TextOrTokens = str | list[str]  # raw, or the tokens of one sentence, which stand joined by spaces


class TextPiece(NamedTuple):
    number: int  # of its text
    offset: int
    text: TextOrTokens


def _batch_pieces(texts: Iterable[TextOrTokens]) -> Iterator[list[TextPiece]]:
    batch, size = list[TextPiece](), 0
    for number, text in enumerate(texts):
        is_tokens = isinstance(text, list) and all(isinstance(word, str) for word in text)
        if not is_tokens and not isinstance(text, str):
            raise StructlatError(f"text {number} must be a string, not {text!r:.60}")
        offset = 0
        for part in pieces([text]) if isinstance(text, str) and len(text) > PIECE else [text]:
            if size >= PIECE or (batch and isinstance(batch[0].text, list) != is_tokens):
                yield batch
                batch, size = [], 0
            batch.append(TextPiece(number, offset, part))
            offset, size = offset + len(part), size + (len(part) + 2) * (5 if is_tokens else 1)
    if batch:
        yield batch


@dataclass(frozen=True)
class SpanFinder:
    model: ChunkFinder
    tokenizer: Tokenizer
    threshold: float | None = None  # for every span with this confidence, on the best path or not

    def find_spans(self, texts: list[TextOrTokens], executor: Executor) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        for number, span in chain.from_iterable(executor.map(self._spans_in, _batch_pieces(texts))):
            spans[number].append(span)
        return spans

    def lowest_confidences(self, texts: list[TextOrTokens], executor: Executor) -> list[float]:
        """Return each text's probability of the likeliest label at its most doubtful token."""
        lowest = [1.0] * len(texts)
        for number, value in chain(*executor.map(self._lowest_in, _batch_pieces(texts))):
            lowest[number] = min(lowest[number], value)
        return lowest

    def _tokenise(self, batch: list[TextPiece]) -> tuple[str, Ints, Tokenised]:
        """Return the pieces as one text, which is quicker to cut, with their starts and tokens."""
        texts = [p.text if isinstance(p.text, str) else " ".join(p.text) for p in batch]
        text = PARAGRAPH_BREAK.join(texts)
        firsts = offsets_of([len(part) + len(PARAGRAPH_BREAK) for part in texts])
        if isinstance(batch[0].text, str):
            return text, firsts, self.tokenizer(text)
        given = Sentences.of(piece.text for piece in batch)
        words: list[str] = given.tokens  # type: ignore[assignment]
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        starts = offsets_of(lengths + 1)
        starts = starts[:-1] + (firsts - starts[given.spans])[:-1].repeat(given.lengths)
        return text, firsts, Tokenised(words, starts, starts + lengths, given.spans)

    def _spans_in(self, batch: list[TextPiece]) -> list[tuple[int, Span]]:
        """Return each span with the number of its text."""
        text, firsts, tokens = self._tokenise(batch)
        chunks, found = self.model.find_chunks(tokens.sentences, self.threshold)
        names, confidences = self.model.types, found.tolist()
        starts, ends = tokens.starts[chunks[:, 0]], tokens.ends[chunks[:, 1] - 1]
        which = firsts.searchsorted(starts, "right") - 1
        shifts = (np.array([piece.offset for piece in batch]) - firsts[:-1])[which]
        columns = np.column_stack([which, shifts, starts, ends, chunks[:, 2]]).tolist()
        return [
            (batch[n].number, Span(start + shift, end + shift, names[kind], text[start:end], sure))
            for (n, shift, start, end, kind), sure in zip(columns, confidences, strict=True)
        ]

    def _lowest_in(self, batch: list[TextPiece]) -> list[tuple[int, float]]:
        """Return the lowest confidence in each piece, with the number of its text."""
        _, firsts, tokens = self._tokenise(batch)
        lowest, which = np.ones(len(batch)), firsts.searchsorted(tokens.starts, "right") - 1
        np.minimum.at(lowest, which, self.model.token_confidences(tokens.sentences))
        return list(zip((piece.number for piece in batch), lowest.round(4).tolist(), strict=True))
