"""Files of references and hypotheses, matched utterance by utterance."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from structlat.errors import InputError, StructlatError, note, option
from structlat.io.formats import UTTERANCE_FORMATS
from structlat.io.lexicons import ipa
from structlat.io.scoring import json_transcripts
from structlat.io.scoring.resegmenting import share_out
from structlat.io.scoring.utterance_formats import formats_of
from structlat.io.text import Block, NumberedLine, name_of, read_blocks
from structlat.io.transcription import listings, stm
from structlat.io.transcription.label_files import SCORE

_HEAD = 10_000  # lines of each file that tell its format
_MAY_HAVE_MARK = re.compile(r"<[/sS][sS>iI]")  # much faster to find than a whole mark

# An id and, for each file, one text or a lexicon's several.
MatchedTexts = tuple[str, list[list[str]]]
_Entry = tuple[int, str, list[str]]  # one file's line, id and texts


class UtteranceOptions(NamedTuple):
    """How to read files of utterances."""

    format: str | None = None
    encoding: str | None = None
    sentence_marks: bool = False
    ref_key: str | None = None
    hyp_key: str | None = None


class Utterances(NamedTuple):
    format: str  # of the first file
    rows: Iterator[MatchedTexts]  # in the order of the first file
    speakers: Mapping[str, str]  # by id, if the files name them


class _File(NamedTuple):
    name: str
    format: str
    lines: Iterable[NumberedLine]  # of JSON, each utterance's words
    ids: Sequence[str] | None = None  # of JSON
    speakers: Mapping[str, str] = {}

    @property
    def has_ids(self) -> bool:
        return bool(self.ids) if self.format == "json" else self.format != "lines"


def _without_sentence_marks(name: str, blocks: Iterable[Block]) -> Iterator[Block]:
    removed = 0
    for block in blocks:
        if "<" in block.text and _MAY_HAVE_MARK.search(block.text):
            text, lines = stm.CTM_MARK_LINE.subn("", block.text)
            text, marks = listings.SENTENCE_MARK.subn("", text)
            block, removed = Block(block.first_line, text), removed + lines + marks
        yield block
    if removed:
        cure = f"{option('sentence_marks', True)} scores them"
        note(f"{name}: left out {removed:,} of <s>, </s> and <sil>; {cure}.")


def _by_line(names: list[str], files: list[Iterable[NumberedLine]]) -> Iterator[MatchedTexts]:
    """Match the files line by line. A line that is blank in all counts only if text follows."""
    last_yielded = 0
    ended = None  # the name of the file that ended first, and its number of lines
    for number, lines in enumerate(zip_longest(*files), 1):
        texts = [[line[1] if line else ""] for line in lines]
        if None in lines and not ended:
            ended = names[lines.index(None)], number - 1
        if not any([text.strip() for [text] in texts]):
            continue
        if ended:
            filled = next(n for n, [text] in zip(names, texts, strict=True) if text.strip())
            (name, size), rest = ended, files[names.index(filled)]
            total = max((last for last, line in rest if line.strip()), default=number)
            cause = f"{name} ends after {size} lines, but this file has {total}"
            raise InputError(filled, cause, size + 1)
        for blank in range(last_yielded + 1, number):
            yield str(blank), [[""]] * len(names)
        yield str(number), texts
        last_yielded = number


def _entries(file: _File) -> Iterator[_Entry]:
    name, format, lines, ids, _ = file
    if format == "lexicon":
        return _pronunciations(name, lines)
    if ids:
        return ((line, key, [text]) for key, (line, text) in zip(ids, lines, strict=True))
    if format == "stm":
        raise InputError(name, "an STM hypothesis needs an STM reference. Is this file REF?")
    if format == "ctm":
        return ((line, key, [text]) for line, key, text in stm.ctm_utterances(name, lines))
    return ((n, key, [text]) for n, key, text in listings.read_utterances(name, lines, format))


def _pronunciations(name: str, lines: Iterable[NumberedLine]) -> Iterator[_Entry]:
    """Yield each word with its pronunciations. The file is read whole, since they may lie apart."""
    found: dict[str, _Entry] = {}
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
            found.setdefault(word, (number, word, []))[2].append(text)
    sample = list(found.values())[:: len(found) // 200 + 1]
    if ipa.are_unspaced([(word, texts[0]) for _, word, texts in sample]):
        note(f"{name}: cut the IPA into phones, without stress or syllable marks.")
        for _, _, texts in found.values():
            variants = [variant for text in texts for variant in ipa.variants_of(text)[0]]
            texts[:] = [" ".join(p) for v in variants for p in ipa.readings_of(v)] or [""]
    return iter(found.values())


def _by_id(files: list[_File]) -> Iterator[MatchedTexts]:
    """Match the files by id. An utterance is held in memory only if it comes before its turn."""
    names = [file.name for file in files]
    first, *others = map(_entries, files)
    early: list[dict[str, _Entry]] = [{} for _ in others]

    def unmatched(key: str, number: int, has: str, lacks: str) -> InputError:
        read_as = f"read as {files[0].format}; see {option('format')}"
        return InputError(has, f"the id {key!r} is not in {lacks} ({read_as})", number)

    for number, key, first_texts in first:
        texts = [first_texts]
        for name, other, held in zip(names[1:], others, early, strict=True):
            while key not in held:
                if (entry := next(other, None)) is None:
                    raise unmatched(key, number, names[0], name)
                held[entry[1]] = entry
            texts.append(held.pop(key)[2])
        yield key, texts
    for name, other, held in zip(names[1:], others, early, strict=True):
        for number, key, _ in chain(held.values(), other):
            raise unmatched(key, number, name, names[0])


def _by_time(reference: _File, hypotheses: list[_File]) -> Utterances:
    channels = stm.read_stm(reference.name, reference.lines)
    segments = [segment for own in channels.values() for segment in own if segment.is_scored]
    texts = [share_out(channels, file.name, file.format, file.lines) for file in hypotheses]
    rows = ((s.id, [[s.text], *([t] for t in ts)]) for s, *ts in zip(segments, *texts, strict=True))
    return Utterances("stm", rows, {segment.id: segment.speaker for segment in segments})


def _lines(name: str, blocks: Iterable[Block], options: UtteranceOptions) -> Iterable[NumberedLine]:
    blocks = blocks if options.sentence_marks else _without_sentence_marks(name, blocks)
    return chain.from_iterable(map(Block.lines, blocks))


def _text_files(paths: list[str], options: UtteranceOptions) -> Iterator[_File]:
    names = list(map(name_of, paths))
    rests = [_lines(name_of(path), read_blocks(path, options.encoding), options) for path in paths]
    heads = [list(islice(rest, _HEAD)) for rest in rests]
    formats = [options.format] * len(paths) if options.format else formats_of(names, heads)
    if options.format == "stm":
        formats[1:] = ["stm" if f == "stm" else "ctm" for f in formats_of(names, heads)[1:]]
    for name, format, head, rest in zip(names, formats, heads, rests, strict=True):
        yield _File(name, format, chain(head, rest))


def _json_files(files: list[tuple[str, bool]], options: UtteranceOptions) -> Iterator[_File]:
    """Read files of JSON, each given as its path and whether it is a reference."""
    keyed = [(p, is_ref, options.ref_key if is_ref else options.hyp_key) for p, is_ref in files]
    read = json_transcripts.read_transcripts(keyed, options.encoding)
    for (path, _), (texts, numbers, ids, speakers) in zip(files, read, strict=True):
        lines = _lines(name_of(path), [Block(1, "\n".join([*texts, ""]))], options)
        if ids:
            lines = zip(numbers, (text for _, text in lines), strict=True)
        yield _File(name_of(path), "json", lines, ids, speakers)


def _open(
    references: Sequence[str], hypotheses: Sequence[str], options: UtteranceOptions
) -> list[_File]:
    paths = [*references, *hypotheses]
    are_json = [
        options.format == "json" or json_transcripts.is_json(path, options.encoding)
        for path in paths
    ]
    if options.ref_key and not any(are_json[: len(references)]):
        raise StructlatError(f"{option('ref_key')} is for a reference in JSON")
    if options.hyp_key and not any(are_json[len(references) :]):
        raise StructlatError(f"{option('hyp_key')} is for a hypothesis in JSON")
    in_json = [(path, n < len(references)) for n, path in enumerate(paths) if are_json[n]]
    from_json = _json_files(in_json, options)
    from_text = _text_files([path for n, path in enumerate(paths) if not are_json[n]], options)
    return [next(from_json if is_json else from_text) for is_json in are_json]


def match_utterances(
    references: Sequence[str], hypotheses: Sequence[str], options: UtteranceOptions
) -> Utterances:
    """Return rows that are read as they are needed, with the references' texts first."""
    first, *others = files = _open(references, hypotheses, options)
    if options.format is None and first.format != "lines":
        formats = dict.fromkeys(file.format for file in files)
        meanings = " and ".join(f"{format} ({UTTERANCE_FORMATS[format]})" for format in formats)
        note(f"Took the files as {meanings}; {option('format')} names another.")
    if first.format == "stm":
        return _by_time(first, others)
    if all(file.has_ids for file in files):
        return Utterances(first.format, _by_id(files), first.speakers)
    for file in files:
        if file.format not in ("lines", "json"):
            lacking = next(other.name for other in files if not other.has_ids)
            cause = f"has ids, as {file.format}, but {lacking} has none; see {option('format')}"
            raise InputError(file.name, cause)
    rows = _by_line([file.name for file in files], [file.lines for file in files])
    return Utterances(first.format, rows, {})
