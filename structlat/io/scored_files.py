"""Files of references and hypotheses, matched utterance by utterance."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from structlat.errors import InputError
from structlat.io.audio import RATE
from structlat.io.columns import ColumnFile
from structlat.io.text import name_of, read_lines
from structlat.io.transcripts import read_transcript, split_id, utterances

UTTERANCE_FORMATS = ("lines", "trn", "kaldi", "lexicon")
_HEAD = 10_000  # lines of each file that tell its format
_ID = re.compile(r"(?=.*\d)(?=.*[^\W\d]|0\d\d)[\w./#-]{2,}")

Lines = Iterable[tuple[int, str]]
Row = tuple[str, list[list[str]]]  # an id and, for each file, one text or a lexicon's several


def _looks_like(files: list[Lines]) -> str:
    filled = [
        [line for _, line in lines if line.strip() and not line.startswith(";;")] for lines in files
    ]
    every = [line for lines in filled for line in lines]
    if not every:
        return "lines"
    if sum(bool(split_id(line)) for line in every) > 0.75 * len(every):
        return "trn"
    if all(_ID.fullmatch(line.split()[0]) for line in every):
        return "kaldi"
    return "lexicon" if all("\t" in line for line in every) else "lines"


def _by_line(names: list[str], files: list[Lines]) -> Iterator[Row]:
    """Lines that are blank in every file count only if some text follows them."""
    last_yielded = 0
    ended: dict[str, int] = {}  # the number of lines in each file that has ended
    for number, lines in enumerate(zip_longest(*files), 1):
        texts = [[line[1] if line else ""] for line in lines]
        if None in lines:
            for name, line in zip(names, lines, strict=True):
                if line is None:
                    ended.setdefault(name, number - 1)
        filled = next((n for n, [text] in zip(names, texts, strict=True) if text.strip()), None)
        if filled is None:
            continue
        if ended:
            name, size = next(iter(ended.items()))
            rest = files[names.index(filled)]
            total = max((last for last, line in rest if line.strip()), default=number)
            cause = f"{name} ends after {size} lines, but this file has {total}"
            raise InputError(filled, cause, size + 1)
        for blank in range(last_yielded + 1, number):
            yield str(blank), [[""]] * len(names)
        yield str(number), texts
        last_yielded = number


def _keyed(name: str, lines: Lines, format: str) -> Iterator[tuple[str, int, list[str]]]:
    """(id, line, texts). A lexicon is read whole, since a word's lines may lie apart."""
    if format != "lexicon":
        return ((key, number, [text]) for number, key, text in utterances(name, lines, format))
    found: dict[str, tuple[str, int, list[str]]] = {}
    for number, line in lines:
        word, text = [*line.split("\t"), ""][:2]
        if word:
            found.setdefault(word, (word, number, []))[2].append(text)
    return iter(found.values())


def _by_id(names: list[str], files: list[Lines], format: str) -> Iterator[Row]:
    """Only the utterances that come early in a file are held until their turn."""
    first, *others = (_keyed(name, lines, format) for name, lines in zip(names, files, strict=True))
    early: list[dict[str, tuple[str, int, list[str]]]] = [{} for _ in others]

    def unmatched(key: str, number: int, has: str, lacks: str) -> InputError:
        cause = f"the id {key!r} is not in {lacks} (read as {format}; see --format)"
        return InputError(has, cause, number)

    for key, number, first_texts in first:
        texts = [first_texts]
        for name, other, held in zip(names[1:], others, early, strict=True):
            while key not in held:
                if (entry := next(other, None)) is None:
                    raise unmatched(key, number, names[0], name)
                held[entry[0]] = entry
            texts.append(held.pop(key)[2])
        yield key, texts
    for name, other, held in zip(names[1:], others, early, strict=True):
        for key, number, _ in chain(held.values(), other):
            raise unmatched(key, number, name, names[0])


def match_utterances(
    paths: Sequence[str], format: str | None, encoding: str | None
) -> tuple[str, Iterator[Row]]:
    """The files' format, and their rows in the order of the first, read as they are needed."""
    names, rests = list(map(name_of, paths)), [read_lines(path, encoding) for path in paths]
    heads: list[Lines] = [list(islice(lines, _HEAD)) for lines in rests]
    files: list[Lines] = [chain(head, rest) for head, rest in zip(heads, rests, strict=True)]
    format = format or _looks_like(heads)
    return format, _by_line(names, files) if format == "lines" else _by_id(names, files, format)


def match_tags(
    paths: Sequence[str], format: str | None, encoding: str | None, field: str
) -> Iterator[list[list[str]]]:
    """For each sentence, each file's last column or CoNLL-U field."""
    files = [ColumnFile(path, encoding, format, one_column_fits=True) for path in paths]
    for sentences in zip_longest(*((s for s in file if s.rows) for file in files)):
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
            tags.append([unicodedata.normalize("NFC", row[column]) for row in sentence.rows])
        yield tags


def match_boundaries(
    reference: str, hypothesis: str, encoding: str | None, rate: int = RATE
) -> tuple[list[list[float]], list[list[float]]]:
    """The starts of the phones in two timed transcripts, or in two folders of them."""
    sides = [_timed_files(Path(reference)), _timed_files(Path(hypothesis))]
    if all(len({key.name for key in side}) == len(side) for side in sides):
        # No two files share a name, so the folders need not agree.
        sides = [{Path(key.name): path for key, path in side.items()} for side in sides]
    marked, predicted = sides
    if unmatched := marked.keys() ^ predicted.keys():
        key = min(unmatched)
        other = hypothesis if key in marked else reference
        raise InputError((marked | predicted)[key], f"has no counterpart in {other}")
    marked_starts, predicted_starts = [], []
    for key in marked:
        expected = _phone_starts(marked[key], encoding, rate)
        found = _phone_starts(predicted[key], encoding, rate)
        if len(found) != len(expected):
            cause = f"has {len(found)} phones, but {marked[key]} has {len(expected)}"
            raise InputError(predicted[key], cause)
        marked_starts.append(expected)
        predicted_starts.append(found)
    return marked_starts, predicted_starts


def _timed_files(root: Path) -> dict[Path, Path]:
    """The timed transcripts in a folder, by their relative stems; or one file."""
    if not root.is_dir():
        return {Path(): root}
    return {
        path.relative_to(root).with_suffix(""): path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in (".phn", ".textgrid", ".lab")
    }


def _phone_starts(path: Path, encoding: str | None, rate: int) -> list[float]:
    transcript = read_transcript(path, False, rate, encoding)
    if transcript is None or transcript.times is None:
        raise InputError(path, "has no timed phones")
    return [start for start, _ in transcript.times]
