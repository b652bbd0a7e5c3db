"""Column files of reference and predicted tags, matched sentence by sentence."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from structlat.chunk_tags import are_chunk_tags, usual_spelling
from structlat.errors import InputError, note, option
from structlat.io.tags.column_dialect import ColumnOptions, SentenceRows
from structlat.io.tags.columns import ColumnFile
from structlat.io.text import first_text


def _are_typed_chunk_tags(labels: Iterable[str]) -> bool:
    """Without an O they might be Kaldi's phones, such as AH_B; and without a type, letters."""
    tags = set(map(usual_spelling, labels))
    return "O" in tags and any(len(tag) > 1 for tag in tags) and are_chunk_tags(tags)


def ends_in_chunk_tags(path: str, encoding: str | None) -> bool:
    """Tell whether the file's first rows each have a token and, last, a chunk tag."""
    lines = first_text(path, encoding).splitlines()[:1000]
    rows = [re.split(r"[\s,;]+", line.strip()) for line in lines[:-1] or lines]
    return _are_typed_chunk_tags(row[-1] for row in rows if len(row) > 1 and row[0][:1] != "#")


def _noting_other_tags(file: ColumnFile, field: str) -> Iterator[SentenceRows]:
    sentences = iter(file)
    head = list(islice(sentences, 20))
    columns = zip(*(row for sentence in head for row in sentence.rows), strict=False)
    for index, cells in enumerate(columns):
        if index != (scored := file.dialect.label_column(field)) and _are_typed_chunk_tags(cells):
            note(
                f"{file.name}: scored column {scored + 1}, and not the chunk tags of column "
                f"{index + 1}; {option('columns')} names another."
            )
    return chain(head, sentences)


def match_tags(
    paths: Sequence[str], options: ColumnOptions, field: str, first_lines: dict[str, int]
) -> Iterator[list[list[str]]]:
    """For each sentence, each file's last column or CoNLL-U field.

    `first_lines` gets the line where the first file first has each of its labels.
    """
    files = [ColumnFile(path, options, one_column_fits=True, reads_words=False) for path in paths]
    composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
    read = (file if options.columns else _noting_other_tags(file, field) for file in files)
    for sentences in zip_longest(*read):
        first = next(index for index, sentence in enumerate(sentences) if sentence)
        size, tags = len(sentences[first].rows), []
        for file, sentence in zip(files, sentences, strict=True):
            if sentence is None or len(sentence.rows) != size:
                found = (
                    f"{len(sentence.rows)} on line {sentence.first_line}" if sentence else "ended"
                )
                cause = f"this sentence has {size} tokens, but {file.name} has {found}"
                raise InputError(files[first].name, cause, sentences[first].first_line)
            column = file.dialect.label_column(field)
            tags.append([composed(row[column]) for row in sentence.rows])
        if not first_lines.keys() >= set(tags[0]):
            for tag, line in zip(tags[0], sentences[0].line_numbers, strict=True):
                first_lines.setdefault(tag, line)
        yield tags
