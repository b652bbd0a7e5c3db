"""Tagged text: one token a row, in columns or CoNLL-U, with a blank row after each sentence."""

import functools
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from structlat.arguments import check_choice
from structlat.chunk_tags import are_chunk_tags, stray_labels
from structlat.errors import InputError, note, option, warn
from structlat.io.formats import CONLLU_FIELDS
from structlat.io.tags.column_checks import CorpusTally, are_typed_chunk_tags, choose_columns
from structlat.io.tags.column_dialect import ColumnOptions, Dialect, SentenceRows
from structlat.io.tags.sentences import Sentences, Token, TokenColumns, token_width
from structlat.io.text import Block, PathLike, line_feeds_in, name_of, read_blocks
from structlat.limits import MAX_SENTENCE_LINES
from structlat.ragged import offsets_of

LabelledBlock = tuple[Sentences, list[list[str]]]

_HEAD = 200  # lines that settle the dialect
_TAG_IN_FIELD = re.compile(r"(?<![^=|])[BIES]-[^|]+")
_MAY_BE_BLANK = re.compile(r'\n[\s,;|"]*\n')


class ColumnFile:
    """A file's sentences, read as they are needed."""

    def __init__(self, path: PathLike, options: ColumnOptions, one_column_fits: bool) -> None:
        blocks = read_blocks(path, options.encoding)
        head: list[Block] = []
        for block in blocks:
            head.append(block)
            if block.first_line + block.text.count("\n") > _HEAD:
                break
        self.name, self._blocks = name_of(path), chain(head, blocks)
        start = _joined(head) if head else Block(1, "")
        first_lines = [line for _, line in islice(start.lines(), _HEAD)]
        self.dialect = dialect = Dialect(self.name, first_lines, options, one_column_fits)
        dialect.settle_width(start)
        dialect.settle_columns(first_lines)
        self._lines_not_tokens = 0
        if options.format is None and dialect.width > 1:
            note(
                f"{self.name}: read as {dialect.format}, in {dialect.width} columns; "
                f"{option('format')} names another."
            )
        if column := dialect.sentence_column:
            note(f"{self.name}: column {column.index_in_row + 1} says where sentences start.")
        self._chooses_word = dialect.width > 1 and not (options.columns or dialect.is_conllu)
        if self._chooses_word and (word := dialect.used_columns[0]):
            cure = f"{option('columns')} names another"
            note(f"{self.name}: took column {word + 1} as the word; {cure}.")

    def why_not_words(self) -> str | None:
        """Return why the first column, which is taken as the word, is probably not."""
        dialect = self.dialect
        firsts = [row[0] for row in dialect.first_rows]
        if not self._chooses_word or dialect.used_columns[0] > 0:
            return None
        if dialect.numbers_its_rows and dialect.width > 2:
            content, example = "counts the tokens", [2, 3]
        elif len(firsts) > 5 and are_chunk_tags(firsts):
            content, example = "holds chunk tags", [dialect.width, 1]
        else:
            return None
        return f"the first column {content}, but is taken as the word. {choose_columns(example)}"

    def blocks(self, longest: float = MAX_SENTENCE_LINES) -> Iterator[Block]:
        """Yield blocks of whole sentences. `dialect` can read each as soon as it is yielded."""
        waiting: list[Block] = []
        for block in self._blocks:
            self.dialect.settle_width(block)
            finished, rest = self._cut_at_last_sentence(block)
            if finished.text:
                yield _joined([*waiting, finished])
                waiting = []
            waiting.append(rest)
            if rest.first_line + rest.text.count("\n") - waiting[0].first_line > longest:
                cause = (
                    f"this sentence is over the limit of {longest:,} tokens. "
                    "Put a blank line after each sentence"
                )
                raise InputError(self.name, cause, waiting[0].first_line)
        if any(block.text for block in waiting):
            yield _joined(waiting)

    def _cut_at_last_sentence(self, block: Block) -> tuple[Block, Block]:
        text, dialect = block.text, self.dialect
        if not dialect.sentence_column and not _MAY_BE_BLANK.search("\n" + text):
            return Block(block.first_line, ""), block
        end, number = len(text), block.first_line + line_feeds_in(text)
        after = ""
        while end:
            start = text.rfind("\n", 0, end - 1) + 1
            line = text[start : end - 1]
            if dialect.is_blank(number - 1, line) or dialect.opens_sentence(number, line, after):
                break
            end, number, after = start, number - 1, line
        return Block(block.first_line, text[:end]), Block(number, text[end:])

    def sentences(self, block: Block) -> Iterator[SentenceRows]:
        """Yield the sentences that have tokens, and count the other lines for a note."""
        for sentence in self.dialect.sentences(block):
            self._lines_not_tokens += len(sentence.lines) - len(sentence.rows)
            if sentence.rows:
                yield sentence

    def note_other_lines(self) -> None:
        if count := self._lines_not_tokens:
            if self.dialect.is_conllu:
                kinds = "comments, ranges or empty nodes"
            else:
                kinds = f"comments or -DOCSTART-; {option('comments', False)} reads # as a token"
            note(f"{self.name}: took {count:,} of the lines as {kinds}.")

    def __iter__(self) -> Iterator[SentenceRows]:
        """Yield every sentence, with no limit on its length, as scoring needs."""
        for block in self.blocks(longest=np.inf):
            yield from self.sentences(block)
        self.note_other_lines()


def _joined(blocks: list[Block]) -> Block:
    return Block(blocks[0].first_line, "".join(block.text for block in blocks))


@dataclass(frozen=True)
class LabelledFile:
    """A column file with labels. Iterating over it reads it anew, and gives (tokens, labels)."""

    path: PathLike
    options: ColumnOptions
    field: str  # of CoNLL-U
    unknown_marks: Collection[object] = ()  # labels that stand for none, and so are never strays
    keeps_constant_columns: bool = False  # as a model or a template that has them needs

    def __iter__(self) -> Iterator[tuple[list[Token], list[str]]]:
        for sentences, labels in self._blocks(self.open()):
            yield from zip(sentences, labels, strict=True)

    def open(self) -> ColumnFile:
        check_choice("field", self.field, CONLLU_FIELDS)
        return ColumnFile(self.path, self.options, one_column_fits=False)

    def read(self, file: ColumnFile | None = None) -> tuple[Sentences, list[list[str]]]:
        """Read the whole file, with its tokens as arrays. `file` is any result of `open`."""
        parts, labels = [], []
        for sentences, block_labels in self._blocks(file or self.open()):
            parts.append(TokenColumns.of(sentences.tokens, token_width(sentences.tokens[0])))
            labels += block_labels
        spans = offsets_of(np.fromiter(map(len, labels), np.int64))
        return Sentences(TokenColumns.concatenate(parts), spans), labels

    def _blocks(self, file: ColumnFile) -> Iterator[LabelledBlock]:
        blocks = self._checked_blocks(file)
        if self.keeps_constant_columns or not file.dialect.has_constant_columns:
            return blocks
        return _without_constant_columns(file.name, blocks)

    def _checked_blocks(self, file: ColumnFile) -> Iterator[LabelledBlock]:
        if fault := file.why_not_words():
            raise InputError(file.name, fault)
        composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
        tally, named = CorpusTally(), set[str]()
        for block in file.blocks():
            sentences, written = self._split(file, block)
            if not (labels := list(map(composed, written))):
                continue
            tally.add(sentences, labels)
            if strays := set(stray_labels(tally.labels)) - {*named, *self.unknown_marks}:
                named |= self._name_strays(file.dialect, block, strays)
            yield sentences, [labels[a:b] for a, b in pairwise(sentences.spans.tolist())]
        file.note_other_lines()
        if fault := self._fault(file.dialect, tally):
            raise InputError(file.name, fault)
        self._note_other_tags(file.dialect)

    def _fault(self, dialect: Dialect, tally: CorpusTally) -> str | None:
        """Return why the file, now that all of it has been seen, cannot be a tagged corpus."""
        if not tally.labels:
            return "no tokens; expected rows of a token and its label"
        if dialect.is_conllu and set(tally.labels) == {"_"}:
            return f"the {self.field.upper()} field is empty; choose another with {option('field')}"
        if fault := tally.why_not_tokens(dialect.first_rows):
            return fault
        is_guessed = not (dialect.is_conllu or self.options.columns)
        if is_guessed and (fault := tally.why_not_labels(dialect.first_rows, dialect.used_columns)):
            return fault
        return tally.why_not_sentences()

    def _note_other_tags(self, dialect: Dialect) -> None:
        """Tell of chunk tags in a column that is not taken as the label."""
        for column in set(range(dialect.width)) - {dialect.label_column(self.field)}:
            cells = [row[column] for row in dialect.first_rows]
            if dialect.is_conllu:  # as in MISC's NER=B-PER
                cells = [tag[0] if (tag := _TAG_IN_FIELD.search(cell)) else "O" for cell in cells]
            if are_typed_chunk_tags(cells):
                use = "is read as a feature" if column in dialect.used_columns else "is not used"
                flag = option("field" if dialect.is_conllu else "columns")
                note(f"{dialect.name}: column {column + 1} has chunk tags, and {use}; see {flag}.")

    def _name_strays(self, dialect: Dialect, block: Block, strays: set[str]) -> set[str]:
        """Warn of each stray label at its first line in this block, and return those found."""
        lines: dict[str, int] = {}
        column = dialect.label_column(self.field)
        for sentence in dialect.sentences(block):
            for row, number in zip(sentence.rows, sentence.line_numbers, strict=True):
                if row[column] in strays:
                    lines.setdefault(row[column], number)
        for label, number in lines.items():
            warn(f"{dialect.name}:{number}: {label!r} is not a chunk tag, as the other labels are")
        return set(lines)

    def _split(self, file: ColumnFile, block: Block) -> tuple[Sentences, list[str]]:
        """Return a block's sentences, and the label of each token."""
        dialect = file.dialect
        columns = 1 if dialect.is_conllu else len(dialect.used_columns) - 1
        if columns > 0 and (table := dialect.table(block)):
            cells, spans = table
            return Sentences(cells.first_columns(columns), spans), list(
                map(sys.intern, cells.column(-1))
            )
        sentences, labels = [], []
        for sentence in file.sentences(block):
            if not columns:
                cause = "expected a token and its label, but found 1 column"
                raise InputError(dialect.name, cause, sentence.first_line)
            sentences.append(dialect.tokens(sentence, columns))
            label_column = dialect.label_column(self.field)
            labels += [row[label_column] for row in sentence.rows]
        return Sentences.of(sentences), labels


def _without_constant_columns(
    name: str, blocks: Iterator[LabelledBlock]
) -> Iterator[LabelledBlock]:
    """Leave out the columns after the word if they never change, as Label Studio's `-X- _`.

    They say nothing, and a model that needed them could not read raw text.
    """
    held, after_words = list[LabelledBlock](), set[tuple[str, ...]]()
    for sentences, labels in blocks:
        held.append((sentences, labels))
        after_words |= {token[1:] for token in sentences.tokens if isinstance(token, tuple)}
        if len(after_words) > 1:
            yield from chain(held, blocks)
            return
    [cells] = after_words
    note(f"{name}: left out the columns that only ever hold {' '.join(cells)!r:.40}.")
    for sentences, labels in held:
        words = TokenColumns.of(sentences.tokens, 1 + len(cells)).first_columns(1)
        yield Sentences(words, sentences.spans), labels


def read_columns(
    path: PathLike,
    *,
    encoding: str | None = None,
    field: str = "upos",
    format: str | None = None,
    header: bool | None = None,
    comments: bool | None = None,
    columns: Sequence[int] | None = None,
) -> tuple[list[list[Token]], list[list[str]]]:
    """Read tagged text: a token a row, with a blank row after each sentence.

    Args:
        path: The file, or "-" for standard input.
        encoding: The encoding of a file that has no byte-order mark. By default, UTF-8.
        field: The field of CoNLL-U that is the label. In other files it is the last column.
        format: "tsv", "spaces", "csv", "csv-semicolon", "csv-bar" or "conllu". By default, it is
            inferred from the first 200 lines.
        header: Whether the first row names the columns. By default, it does if it has names such
            as `word` and `tag`.
        comments: Whether lines that start with `#` are comments. By default, they are if they
            cannot be rows of tokens.
        columns: The columns to use, counted from 1, with the label's last. By default, all but
            those that number the sentences or never change.

    Returns:
        The sentences and their labels, as `Tagger.fit` takes them. A token is a string, or a tuple
        of strings where columns stand between the word and its label.

    Raises:
        InputError: If a row cannot be read, the labels seem to be in another column, or the
            sentences have no ends. It names the line or the likely cause.
    """
    sentences, labels = [], []
    shared: dict[Token, Token] = {}  # so that equal tokens take the memory of one
    options = ColumnOptions(encoding, format, header, comments, columns)
    for tokens, sentence_labels in LabelledFile(path, options, field):
        sentences.append(list(map(shared.setdefault, tokens, tokens)))
        labels.append(sentence_labels)
    return sentences, labels
