"""Files of references and hypotheses, matched utterance by utterance."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from structlat.errors import InputError, note, warn
from structlat.io import listings, stm
from structlat.io.column_dialect import ColumnOptions
from structlat.io.columns import ColumnFile
from structlat.io.label_files import SCORE
from structlat.io.stm import Lines
from structlat.io.text import Block, name_of, read_blocks

UTTERANCE_FORMATS = ("lines", "trn", "kaldi", "lexicon", "stm")
_HEAD = 10_000  # lines of each file that tell its format
_MEANINGS = {
    "trn": "words, and then (id)",
    "kaldi": "an id, and then words",
    "lexicon": "a word, a tab, and its phones",
    "stm": "timed segments, against timed words in CTM",
}

Row = tuple[str, list[list[str]]]  # an id and, for each file, one text or a lexicon's several


class Utterances(NamedTuple):
    format: str  # of the first file
    rows: Iterator[Row]  # in the order of the first file
    speakers: Mapping[str, str]  # by id, if the files name them


def _formats_of(names: list[str], heads: list[list[tuple[int, str]]]) -> list[str]:
    """Each file's format, as it looks. Only trn and Kaldi's text can be matched with each other."""
    files = [[line for _, line in lines if listings.is_utterance(line)] for lines in heads]
    every = list(chain.from_iterable(files))
    is_stm = bool(files[0]) and all(map(stm.STM_LINE.fullmatch, files[0]))
    if names[0].lower().endswith(".stm") or (
        is_stm and all(map(stm.CTM_LINE.fullmatch, files[-1]))
    ):
        return ["stm"] * len(files)
    if not every:
        return ["lines"] * len(files)
    if all(map(listings.look_like_trn, filter(None, files))):
        return ["trn"] * len(files)
    if listings.look_like_kaldi(every):
        return ["kaldi"] * len(files)
    with_ids = [
        "trn"
        if listings.look_like_trn(lines)
        else "kaldi"
        if listings.look_like_kaldi(lines)
        else ""
        for lines in files
    ]
    if all(with_ids):
        return with_ids
    if all("\t" in line for line in every):
        return ["lexicon"] * len(files)
    if "trn" in with_ids and len(files[with_ids.index("trn")]) > 1:
        cause = f"has ids in brackets, but {names[with_ids.index('')]} has none; see --format"
        raise InputError(names[with_ids.index("trn")], cause)
    _warn_if_first_words_may_be_ids(names[0], files)
    return ["lines"] * len(files)


def _warn_if_first_words_may_be_ids(name: str, files: list[list[str]]) -> None:
    """They are what ids would be if they differ from line to line, and every file has the same."""
    firsts = [{line.split(None, 1)[0] for line in lines} for lines in files]
    if len(firsts[0]) == len(files[0]) > 1 and all(words == firsts[0] for words in firsts):
        are_plain_words = any(word.isalpha() for word in firsts[0])
        say = note if are_plain_words and len(firsts[0]) < 10 else warn
        say(f"{name}: scored the first word of each line. If those are ids, pass --format kaldi")


def _without_sentence_marks(name: str, blocks: Iterable[Block]) -> Iterator[Block]:
    removed = 0
    for block in blocks:
        if "<" in block.text:
            text, lines = stm.CTM_MARK_LINE.subn("", block.text)
            text, marks = listings.SENTENCE_MARK.subn("", text)
            block, removed = Block(block.first_line, text), removed + lines + marks
        yield block
    if removed:
        note(f"{name}: left out {removed:,} of <s>, </s> and <sil>; --sentence-marks scores them.")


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
        return (
            (key, number, [text]) for number, key, text in listings.utterances(name, lines, format)
        )
    found: dict[str, tuple[str, int, list[str]]] = {}
    for number, line in lines:
        word, text, *rest = [*line.split("\t"), ""]
        # `predict` may write a probability before the phones, or a score after them.
        if any(rest) and "." in text and SCORE.fullmatch(text):
            text = " ".join(rest)
        elif any(rest) and not (len(rest) == 2 and SCORE.fullmatch(rest[0])):
            text = " ".join([text, *rest])
        if not word.strip() and text.strip():
            raise InputError(name, "phones without a word before them", number)
        if word.strip():
            word = unicodedata.normalize("NFC", word.strip())
            found.setdefault(word, (word, number, []))[2].append(text)
    return iter(found.values())


def _by_id(names: list[str], files: list[Lines], formats: list[str]) -> Iterator[Row]:
    """Only the utterances that come early in a file are held until their turn."""
    first, *others = map(_keyed, names, files, formats)
    early: list[dict[str, tuple[str, int, list[str]]]] = [{} for _ in others]

    def unmatched(key: str, number: int, has: str, lacks: str) -> InputError:
        cause = f"the id {key!r} is not in {lacks} (read as {formats[0]}; see --format)"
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
    paths: Sequence[str], format: str | None, encoding: str | None, sentence_marks: bool = False
) -> Utterances:
    """Rows that are read as they are needed. For STM, the first file alone is a reference."""
    names, rests = list(map(name_of, paths)), []
    for name, path in zip(names, paths, strict=True):
        blocks = read_blocks(path, encoding)
        rests.append(blocks if sentence_marks else _without_sentence_marks(name, blocks))
    lines = [chain.from_iterable(map(Block.lines, blocks)) for blocks in rests]
    heads = [list(islice(rest, _HEAD)) for rest in lines]
    files: list[Lines] = [chain(head, rest) for head, rest in zip(heads, lines, strict=True)]
    formats = [format] * len(files) if format else _formats_of(names, heads)
    if format is None and formats[0] != "lines":
        meanings = " and ".join(f"{f} ({_MEANINGS[f]})" for f in dict.fromkeys(formats))
        note(f"Took the files as {meanings}; --format names another.")
    if formats[0] == "stm":
        channels = stm.read_stm(names[0], files[0])
        segments = stm.scored_segments(channels)
        texts = [
            stm.hypotheses_for(channels, *file) for file in zip(names[1:], files[1:], strict=True)
        ]
        rows = (
            (s.id, [[s.text], *([t] for t in ts)]) for s, *ts in zip(segments, *texts, strict=True)
        )
        return Utterances("stm", rows, {segment.id: segment.speaker for segment in segments})
    by_place = formats[0] == "lines"
    return Utterances(
        formats[0], _by_line(names, files) if by_place else _by_id(names, files, formats), {}
    )


def match_tags(
    paths: Sequence[str], options: ColumnOptions, field: str, first_lines: dict[str, int]
) -> Iterator[list[list[str]]]:
    """For each sentence, each file's last column or CoNLL-U field.

    `first_lines` gets the line where the first file first has each of its labels.
    """
    files = [ColumnFile(path, options, one_column_fits=True, reads_words=False) for path in paths]
    composed = functools.cache(functools.partial(unicodedata.normalize, "NFC"))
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
