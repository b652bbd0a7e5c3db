"""Files of references and hypotheses, matched utterance by utterance."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from structlat.errors import InputError
from structlat.io.audio import RATE
from structlat.io.columns import CONLLU_FIELDS, ColumnFile
from structlat.io.text import name_of, read_lines
from structlat.io.transcripts import read_transcript, split_id, utterances

FORMATS = ("lines", "trn", "kaldi", "lexicon")
_ID = re.compile(r"(?=.*\d)(?=.*[^\W\d]|0\d\d)[\w./#-]{2,}")

Lines = list[tuple[int, str]]


class Matched(NamedTuple):
    form: str
    ids: list[str]
    texts: list[list[list[str]]]  # for each file and utterance, one text, or a lexicon's several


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


def _by_line(names: list[str], files: list[Lines]) -> Matched:
    size = max(number for lines in files for number, line in [(0, "x"), *lines] if line.strip())
    longest = names[max(range(len(files)), key=lambda index: len(files[index]))]
    for name, lines in zip(names, files, strict=True):
        if len(lines) < size:
            cause = f"{name} ends after {len(lines)} lines, but this file has {size}"
            raise InputError(longest, cause, len(lines) + 1)
    texts = [[[line] for _, line in lines[:size]] for lines in files]
    return Matched("lines", [str(number + 1) for number in range(size)], texts)


def _keyed(name: str, lines: Lines, form: str) -> dict[str, tuple[int, list[str]]]:
    if form != "lexicon":
        return {key: (number, [text]) for number, key, text in utterances(name, lines, form)}
    found: dict[str, tuple[int, list[str]]] = {}
    for number, line in lines:
        word, text = [*line.split("\t"), ""][:2]
        if word:
            found.setdefault(word, (number, []))[1].append(text)
    return found


def match_utterances(paths: Sequence[str], form: str | None, encoding: str | None) -> Matched:
    """In the order of the first file."""
    names, files = (
        [name_of(path) for path in paths],
        [list(read_lines(path, encoding)) for path in paths],
    )
    form = form or _looks_like(files)
    if form == "lines":
        return _by_line(names, files)
    keyed = [_keyed(name, lines, form) for name, lines in zip(names, files, strict=True)]
    for other in range(1, len(paths)):
        for has, lacks in [(0, other), (other, 0)]:
            for key, (number, _) in keyed[has].items():
                if key not in keyed[lacks]:
                    cause = (
                        f"the id {key!r} is not in {names[lacks]} (read as {form}; see --format)"
                    )
                    raise InputError(names[has], cause, number)
    return Matched(form, list(keyed[0]), [[own[key][1] for key in keyed[0]] for own in keyed])


def match_tags(paths: Sequence[str], encoding: str | None, field: str) -> list[list[list[str]]]:
    """Each column file's last column, or CoNLL-U field, once their sentences are seen to agree."""
    files = [ColumnFile(path, encoding, single=True) for path in paths]
    tags: list[list[list[str]]] = [[] for _ in paths]
    for sentences in zip_longest(*((s for s in file if s.rows) for file in files)):
        first = next(index for index, sentence in enumerate(sentences) if sentence)
        for file, sentence, own in zip(files, sentences, tags, strict=True):
            size = len(sentences[first].rows)
            if sentence is None or len(sentence.rows) != size:
                found = (
                    f"{len(sentence.rows)} on line {sentence.first_line}" if sentence else "ended"
                )
                cause = f"this sentence has {size} tokens, but {file.name} has {found}"
                raise InputError(files[first].name, cause, sentences[first].first_line)
            at = CONLLU_FIELDS[field] if file.conllu else -1
            own.append([unicodedata.normalize("NFC", row[at]) for row in sentence.rows])
    return tags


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
