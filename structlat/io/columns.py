"""Tagged text: one token a row, in columns or CoNLL-U, with a blank row after each sentence."""

import functools
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from structlat.arguments import check_choice
from structlat.errors import InputError
from structlat.io.column_dialect import CONLLU_FIELDS, Dialect, SentenceRows
from structlat.io.sentences import Sentences, Token, TokenColumns, token_width
from structlat.io.text import Block, PathLike, name_of, read_blocks
from structlat.ragged import offsets_of

_HEAD = 200  # lines that settle the dialect


class ColumnFile:
    """A file's sentences, read as they are needed."""

    def __init__(
        self, path: PathLike, encoding: str | None, format: str | None, one_column_fits: bool
    ) -> None:
        blocks = read_blocks(path, encoding)
        head: list[Block] = []
        for block in blocks:
            head.append(block)
            if block.first_line + block.text.count("\n") > _HEAD:
                break
        self.name, self._blocks = name_of(path), chain(head, blocks)
        first_lines = (line for block in head for _, line in block.lines())
        self.dialect = Dialect(self.name, islice(first_lines, _HEAD), format, one_column_fits)

    def blocks(self) -> Iterator[Block]:
        """Blocks of whole sentences. `dialect` can read each from the time that it comes."""
        waiting: list[Block] = []
        for block in self._blocks:
            self.dialect.settle_width(block)
            finished, rest = self._cut_at_last_blank(block)
            if finished.text:
                yield _joined([*waiting, finished])
                waiting = []
            waiting.append(rest)
        if any(block.text for block in waiting):
            yield _joined(waiting)

    def _cut_at_last_blank(self, block: Block) -> tuple[Block, Block]:
        text = block.text
        end, number = len(text), block.first_line + text.count("\n")
        while end:
            start = text.rfind("\n", 0, end - 1) + 1
            if self.dialect.is_blank(number - 1, text[start : end - 1]):
                break
            end, number = start, number - 1
        return Block(block.first_line, text[:end]), Block(number, text[end:])

    def __iter__(self) -> Iterator[SentenceRows]:
        return chain.from_iterable(map(self.dialect.sentences, self.blocks()))


def _joined(blocks: list[Block]) -> Block:
    return Block(blocks[0].first_line, "".join(block.text for block in blocks))


@dataclass(frozen=True)
class LabelledFile:
    """A column file with labels. Iterating over it reads it anew, and gives (tokens, labels)."""

    path: PathLike
    encoding: str | None
    format: str | None
    field: str  # of CoNLL-U

    def __iter__(self) -> Iterator[tuple[list[Token], list[str]]]:
        for sentences, labels in self._blocks():
            yield from zip(sentences, labels, strict=True)

    def read(self) -> tuple[Sentences, list[list[str]]]:
        """The whole file, with its tokens left as arrays."""
        parts, labels = [], []
        for sentences, block_labels in self._blocks():
            parts.append(TokenColumns.of(sentences.tokens, token_width(sentences.tokens[0])))
            labels += block_labels
        spans = offsets_of(np.fromiter(map(len, labels), np.int64))
        return Sentences(TokenColumns.concatenate(parts), spans), labels

    def _blocks(self) -> Iterator[tuple[Sentences, list[list[str]]]]:
        check_choice("field", self.field, CONLLU_FIELDS)
        file = ColumnFile(self.path, self.encoding, self.format, one_column_fits=False)
        composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
        seen: set[str] = set()
        for block in file.blocks():
            sentences, written = self._split(file.dialect, block)
            labels = list(map(composed, written))
            seen.update(labels)
            if labels:
                yield sentences, [labels[a:b] for a, b in pairwise(sentences.spans.tolist())]
        if not seen:
            raise InputError(file.name, "no tokens; expected rows of a token and its label")
        if file.dialect.is_conllu and seen == {"_"}:
            cause = f"the {self.field.upper()} field is empty; choose another with --field"
            raise InputError(file.name, cause)

    def _split(self, dialect: Dialect, block: Block) -> tuple[Sentences, list[str]]:
        """A block's sentences, and the label of each token."""
        columns = 1 if dialect.is_conllu else dialect.width - 1
        if columns > 0 and (table := dialect.table(block)):
            cells, spans = table
            return Sentences(cells.first_columns(columns), spans), cells.column(-1)
        sentences, labels, label_column = [], [], dialect.label_column(self.field)
        for sentence in dialect.sentences(block):
            if not sentence.rows:
                continue
            if not columns:
                cause = "expected a token and its label, but found 1 column"
                raise InputError(dialect.name, cause, sentence.first_line)
            sentences.append(dialect.tokens(sentence, columns))
            labels += [row[label_column] for row in sentence.rows]
        return Sentences.of(sentences), labels


def read_columns(
    path: PathLike, *, encoding: str | None = None, field: str = "upos", format: str | None = None
) -> tuple[list[list[Token]], list[list[str]]]:
    """Read tagged text: a token a row, with a blank row after each sentence.

    Args:
        path: The file, or "-" for standard input.
        encoding: For a file with no byte-order mark. By default, UTF-8.
        field: The field of CoNLL-U that is the label. In other files it is the last column.
        format: "tsv", "spaces", "csv", "csv-semicolon", "csv-bar" or "conllu". By default, as the
            first 200 lines look.

    Returns:
        The sentences and their labels, as `Tagger.fit` takes them. A token is a string, or a tuple
        of strings where columns stand between the word and its label.

    Raises:
        InputError: With the line, if a row cannot be read.
    """
    sentences, labels = [], []
    shared: dict[Token, Token] = {}  # so that equal tokens take the memory of one
    for tokens, sentence_labels in LabelledFile(path, encoding, format, field):
        sentences.append(list(map(shared.setdefault, tokens, tokens)))
        labels.append(sentence_labels)
    return sentences, labels
