"""Tagged text: one token a row, in columns or CoNLL-U, with a blank row after each sentence."""

import functools
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

from structlat.errors import InputError, check_choice
from structlat.io.column_dialect import CONLLU_FIELDS, Dialect, Sentence
from structlat.io.text import Block, PathLike, name_of, read_blocks

_HEAD = 200  # lines that settle the dialect


class ColumnFile:
    """A file's sentences, read as they are needed."""

    def __init__(self, path: PathLike, encoding: str | None = None, single: bool = False) -> None:
        blocks = read_blocks(path, encoding)
        head: list[Block] = []
        for block in blocks:
            head.append(block)
            if block.first_line + block.text.count("\n") > _HEAD:
                break
        self.name, self._blocks = name_of(path), chain(head, blocks)
        self.dialect = Dialect(self.name, islice(chain(*map(Block.lines, head)), _HEAD), single)

    def blocks(self) -> Iterator[Block]:
        """Blocks of whole sentences. `dialect` can read each from the time that it comes."""
        waiting: list[Block] = []
        for block in self._blocks:
            self.dialect.settle_width(block)
            done, rest = self._cut(block)
            if done.text:
                yield _joined([*waiting, done])
                waiting = []
            waiting.append(rest)
        if any(block.text for block in waiting):
            yield _joined(waiting)

    def _cut(self, block: Block) -> tuple[Block, Block]:
        """Up to the last blank row, and the rest."""
        text, end, number = block.text, len(block.text), block.first_line + block.text.count("\n")
        while end:
            start = text.rfind("\n", 0, end - 1) + 1
            if self.dialect.is_blank(number - 1, text[start : end - 1]):
                break
            end, number = start, number - 1
        return Block(block.first_line, text[:end]), Block(number, text[end:])

    def __iter__(self) -> Iterator[Sentence]:
        return chain.from_iterable(map(self.dialect.sentences, self.blocks()))


def _joined(blocks: list[Block]) -> Block:
    return Block(blocks[0].first_line, "".join(block.text for block in blocks))


def _tagged_block(
    dialect: Dialect, block: Block, field: str
) -> Iterator[tuple[list[Any], list[str]]]:
    if dialect.width > 1 and (table := dialect.table(block)):
        *columns, labels = dialect.columns(table)
        tokens = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        yield from ((tokens[a:b], labels[a:b]) for a, b in pairwise(table.spans.tolist()))
        return
    at, width = (CONLLU_FIELDS[field], 1) if dialect.conllu else (-1, dialect.width - 1)
    for sentence in dialect.sentences(block):
        if sentence.rows and not width:
            cause = "expected a token and its label, but found 1 column"
            raise InputError(dialect.name, cause, sentence.first_line)
        if sentence.rows:
            yield dialect.tokens(sentence, width), [row[at] for row in sentence.rows]


def tagged_sentences(
    path: PathLike, encoding: str | None, field: str
) -> Iterator[tuple[list[Any], list[str]]]:
    """Each sentence with its labels, as the file is read."""
    check_choice("field", field, tuple(CONLLU_FIELDS))
    file, found, filled = ColumnFile(path, encoding), False, False
    composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
    for block in file.blocks():
        for tokens, labels in _tagged_block(file.dialect, block, field):
            found, filled = True, filled or set(labels) != {"_"}
            yield tokens, list(map(composed, labels))
    if not found:
        raise InputError(file.name, "no tokens; expected rows of a token and its label")
    if file.dialect.conllu and not filled:
        cause = f"the {field.upper()} field is empty; choose another with --field"
        raise InputError(file.name, cause)


def read_columns(
    path: PathLike, *, encoding: str | None = None, field: str = "upos"
) -> tuple[list[list[Any]], list[list[str]]]:
    """Sentences and their labels: the last column, or `field` of CoNLL-U.

    A token is a string, or a tuple of strings where columns stand between the word and its label.
    """
    sentences, labels = [], []
    shared: dict[Any, Any] = {}
    for tokens, own in tagged_sentences(path, encoding, field):
        sentences.append(list(map(shared.setdefault, tokens, tokens)))
        labels.append(own)
    return sentences, labels
