"""Column files of reference and predicted tags, matched sentence by sentence."""

import functools
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from structlat.errors import InputError, note, option
from structlat.io.tags.column_checks import mark_entities
from structlat.io.tags.column_dialect import ColumnOptions, Dialect
from structlat.io.tags.columns import ColumnFile


def _note_other_tags(dialect: Dialect, field: str) -> None:
    for index, cells in enumerate(zip(*dialect.first_rows, strict=True)):
        if index != (scored := dialect.label_column(field)) and mark_entities(cells):
            note(
                f"{dialect.name}: scored column {scored + 1}, and not the chunk tags of column "
                f"{index + 1}; {option('columns')} names another."
            )


def match_tags(
    paths: Sequence[str], options: ColumnOptions, field: str, first_lines: dict[str, int]
) -> Iterator[list[list[str]]]:
    """Yield each file's tags for each sentence, from the last column or the CoNLL-U field.

    `first_lines` gets the line where the first file first has each of its labels.
    """
    files = [ColumnFile(path, options, one_column_fits=True) for path in paths]
    composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
    for file in () if options.columns else files:
        _note_other_tags(file.dialect, field)
    for sentences in zip_longest(*files):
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
