"""Files of references and hypotheses, matched utterance by utterance."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from structlat.errors import InputError
from structlat.io.audio import RATE
from structlat.io.column_dialect import CONLLU_FIELDS
from structlat.io.columns import ColumnFile
from structlat.io.text import name_of, read_lines
from structlat.io.transcripts import read_transcript, split_id, utterances

FORMATS = ("lines", "trn", "kaldi", "lexicon")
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
    done, ended = 0, dict[str, int]()
    for number, lines in enumerate(zip_longest(*files), 1):
        texts = [[line[1] if line else ""] for line in lines]
        if None in lines:
            ended = {
                n: number - 1 for n, line in zip(names, lines, strict=True) if not line
            } | ended
        filled = next((n for n, [text] in zip(names, texts, strict=True) if text.strip()), None)
        if filled is None:
            continue
        for name, size in ended.items():
            rest = files[names.index(filled)]
            total = max((last for last, line in rest if line.strip()), default=number)
            cause = f"{name} ends after {size} lines, but this file has {total}"
            raise InputError(filled, cause, size + 1)
        yield from ((str(blank), [[""]] * len(names)) for blank in range(done + 1, number))
        yield str(done := number), texts


def _keyed(name: str, lines: Lines, form: str) -> Iterator[tuple[str, int, list[str]]]:
    """(id, line, texts). A lexicon is read whole, since a word's lines may lie apart."""
    if form != "lexicon":
        return ((key, number, [text]) for number, key, text in utterances(name, lines, form))
    found: dict[str, tuple[str, int, list[str]]] = {}
    for number, line in lines:
        word, text = [*line.split("\t"), ""][:2]
        if word:
            found.setdefault(word, (word, number, []))[2].append(text)
    return iter(found.values())


def _by_id(names: list[str], files: list[Lines], form: str) -> Iterator[Row]:
    """Only the utterances that come early in a file are held until their turn."""
    first, *others = (_keyed(name, lines, form) for name, lines in zip(names, files, strict=True))
    early: list[dict[str, tuple[str, int, list[str]]]] = [{} for _ in others]

    def unmatched(key: str, number: int, has: str, lacks: str) -> InputError:
        cause = f"the id {key!r} is not in {lacks} (read as {form}; see --format)"
        return InputError(has, cause, number)

    for key, number, own in first:
        texts = [own]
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
    paths: Sequence[str], form: str | None, encoding: str | None
) -> tuple[str, Iterator[Row]]:
    """The files' format, and their rows in the order of the first, read as they are needed."""
    names, rests = list(map(name_of, paths)), [read_lines(path, encoding) for path in paths]
    heads: list[Lines] = [list(islice(lines, _HEAD)) for lines in rests]
    files: list[Lines] = [chain(*own) for own in zip(heads, rests, strict=True)]
    form = form or _looks_like(heads)
    return form, _by_line(names, files) if form == "lines" else _by_id(names, files, form)


def match_tags(paths: Sequence[str], encoding: str | None, field: str) -> Iterator[list[list[str]]]:
    """For each sentence, each file's last column or CoNLL-U field."""
    files = [ColumnFile(path, encoding, single=True) for path in paths]
    for sentences in zip_longest(*((s for s in file if s.rows) for file in files)):
        first, tags = next(index for index, sentence in enumerate(sentences) if sentence), []
        for file, sentence in zip(files, sentences, strict=True):
            size = len(sentences[first].rows)
            if sentence is None or len(sentence.rows) != size:
                found = (
                    f"{len(sentence.rows)} on line {sentence.first_line}" if sentence else "ended"
                )
                cause = f"this sentence has {size} tokens, but {file.name} has {found}"
                raise InputError(files[first].name, cause, sentences[first].first_line)
            at = CONLLU_FIELDS[field] if file.dialect.conllu else -1
            tags.append([unicodedata.normalize("NFC", row[at]) for row in sentence.rows])
        yield tags


def match_boundaries(
    paths: Sequence[str], encoding: str | None, rate: int = RATE
) -> list[list[list[float]]]:
    """The starts of the phones in two timed transcripts, or in two folders of them."""
    sides = []
    for path in map(Path, paths):
        timed = (
            p for p in sorted(path.rglob("*")) if p.suffix.lower() in (".phn", ".textgrid", ".lab")
        )
        sides.append(
            {p.relative_to(path).with_suffix(""): p for p in timed}
            if path.is_dir()
            else {Path(): path}
        )
    if all(len({key.name for key in side}) == len(side) for side in sides):
        sides = [{Path(key.name): path for key, path in side.items()} for side in sides]
    for key in sorted(sides[0].keys() ^ sides[1].keys())[:1]:
        raise InputError(
            (sides[0] | sides[1])[key], f"has no counterpart in {paths[key in sides[0]]}"
        )
    starts: list[list[list[float]]] = [[], []]
    for key in sides[0]:
        for side, own in zip(sides, starts, strict=True):
            transcript = read_transcript(side[key], False, rate, encoding)
            if transcript is None or transcript.times is None:
                raise InputError(side[key], "has no timed phones")
            own.append([start for start, _ in transcript.times])
        if len(starts[0][-1]) != len(starts[1][-1]):
            cause = f"has {len(starts[1][-1])} phones, but {sides[0][key]} has {len(starts[0][-1])}"
            raise InputError(sides[1][key], cause)
    return starts
