"""Transcripts to score, in JSON: manifests such as NeMo's, Whisper's output, or texts by id."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import PureWindowsPath
from typing import NamedTuple

from structlat.errors import InputError, note, option
from structlat.io.spans.span_format import span_format
from structlat.io.spans.span_marks import Record
from structlat.io.text import first_text, name_of

# In each list, the first key that a file has is the one that is read.
_TRUTH_KEYS = "reference", "ref", "ground_truth"
_PREDICTION_KEYS = "pred_text", "hypothesis", "hyp", "prediction", "predicted_text", "pred"
_TEXT_KEYS = "text", "transcript", "transcription", "sentence", "txt", "segments", "supervisions"
_WORD_KEYS = {*_TRUTH_KEYS, *_PREDICTION_KEYS, *_TEXT_KEYS}
_PATH_KEYS = "audio_filepath", "audio_path", "audio", "wav", "path", "file", "file_name"
_ID_KEYS = "id", "utt_id", "utterance_id", "key", *_PATH_KEYS
_SPEAKER_KEYS = "speaker", "speaker_id"
_SPEECH_KEYS = {"audio_filepath", "pred_text", "duration", "segments", "chunks", "audio", "wav"}
_SPEECH_KEYS |= {"transcription", "supervisions"}  # of whisper.cpp, and of lhotse
_NAMES_A_PREDICTION = re.compile(r"pred|hyp|asr|decod|recogni[sz]ed|whisper", re.I)
_SPAN_KEYS = {"spans", "entities", "ents", "label", "labels", "ner_tags", "annotations"}

_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)(?:"(\s*:)?|\\?\Z)')
_NESTED = re.compile(r"[:,]\s*\[|:\s*\{")


class JsonTranscripts(NamedTuple):
    texts: list[str]
    lines: list[int]
    ids: list[str] | None
    speakers: dict[str, str]  # by id


class _Records(NamedTuple):
    name: str
    records: list[Record]
    lines: list[int]
    keys: list[str]  # of any record


def is_json(path: str, encoding: str | None) -> bool:
    """Tell by the file's start, since plain text may have any name."""
    starts_so = first_text(path, encoding).lstrip("\ufeff \t\r\n").startswith(("[", "{"))
    return starts_so and span_format(path, None, encoding) == "json"


def hold_transcripts(paths: Sequence[str], encoding: str | None) -> bool:
    """Tell JSON of speech from JSON of spans, by its keys or by its having no room for a span."""
    heads = {path: first_text(path, encoding) for path in paths}
    if any(head and not span_format(path, None, encoding) for path, head in heads.items()):
        return True  # spans are never scored against plain text
    keys = {key for head in heads.values() for key, colon in _STRING.findall(head) if colon}
    if keys & _SPEECH_KEYS and not keys & _SPAN_KEYS:
        return True
    return all(head and not _NESTED.search(_STRING.sub(r'""\2', head)) for head in heads.values())


def read_transcripts(
    files: Sequence[tuple[str, bool, str | None]], encoding: str | None
) -> list[JsonTranscripts]:
    """Read each (path, whether it is a reference, the key of its texts), with ids of one kind."""
    read = [_read_records(path, encoding) for path, _, _ in files]
    shared = [key for key in _ID_KEYS if all(key in file.keys for file in read)]
    found = []
    for file, (_, is_reference, key) in zip(read, files, strict=True):
        id_key = next((key for key in shared or _ID_KEYS if key in file.keys), None)
        ids = None if id_key is None else _ids(file, id_key)
        texts = _texts(file, key or _choose_key(file, is_reference))
        speaker_key = next((k for k in _SPEAKER_KEYS if all(k in r for r in file.records)), None)
        speakers = {}
        if ids and speaker_key:
            speakers = {i: str(r[speaker_key]) for i, r in zip(ids, file.records, strict=True)}
        found.append(JsonTranscripts(texts, file.lines, ids, speakers))
    if files[0][1] and not files[-1][1] and not files[-1][2]:
        _check_order(read[0], read[-1], sorted(found[0].texts) == sorted(found[-1].texts))
    return found


def _check_order(reference: _Records, hypothesis: _Records, have_same_texts: bool) -> None:
    """Refuse a recogniser's manifest as the reference, since it would score as wholly right."""
    keys = [key for key in _PREDICTION_KEYS if key in reference.keys]
    if have_same_texts and keys and not set(_PREDICTION_KEYS) & set(hypothesis.keys):
        cause = f"this file has {keys[0]!r}, and {hypothesis.name} only repeats its references"
        raise InputError(reference.name, f"{cause}. Are REF and HYP in that order?")


def _read_records(path: str, encoding: str | None) -> _Records:
    from structlat.io.spans.span_files import row_blocks  # plain text need not wait for its import

    records, lines = list[Record](), list[int]()
    for row in chain.from_iterable(row_blocks(path, "json", encoding)):
        if (found := _records_in(row.value)) is None:
            cause = f'expected an object such as {{"text": ...}}, not {row.value!r:.60}'
            raise InputError(row.source, cause, row.line)
        records += found
        lines += [row.line or 1] * len(found)
    if not records:
        raise InputError(name_of(path), "no utterances to score")
    if len(records) == 1 and not records[0].keys() & {*_WORD_KEYS, *_ID_KEYS}:
        by_id: list[Record] = [
            {**value, "id": key} if isinstance(value, dict) else {"id": key, "text": value}
            for key, value in records[0].items()
        ]
        records, lines = by_id, lines * len(by_id)
    return _Records(name_of(path), records, lines, list(dict.fromkeys(chain(*records))))


def _records_in(value: object) -> list[Record] | None:
    if isinstance(value, dict):
        return [value]
    items = value if isinstance(value, list) else [value]
    return [{"text": text} for text in items] if all(isinstance(t, str) for t in items) else None


def _choose_key(file: _Records, is_reference: bool) -> str:
    own = _TRUTH_KEYS if is_reference else _PREDICTION_KEYS
    flag = option("ref_key" if is_reference else "hyp_key")
    chosen = next((key for key in (*own, *_TEXT_KEYS) if key in file.keys), None)
    if chosen is None:
        cause = f"no key is known to hold the words, among {file.keys!r:.200}: pass {flag}"
        raise InputError(file.name, cause)
    unused = [key for key in file.keys if key != chosen and _holds_words(file, key)]
    rivals = [key for key in unused if key not in _TRUTH_KEYS]
    if rivals and not is_reference and chosen not in own:
        # Recognisers often copy the reference's row, and add their own text to it.
        cause = f"the hypotheses may be under {chosen!r} or under {rivals[0]!r}: pass {flag}"
        raise InputError(file.name, cause)
    others = f", and not {', '.join(map(repr, unused))}" if unused else ""
    note(f"{file.name}: read the words of {chosen!r}{others}; {flag} names another key.")
    return chosen


def _holds_words(file: _Records, key: str) -> bool:
    """Tell whether the key's values are like transcripts, and not like ids or settings."""
    values = [value for record in file.records[:100] if isinstance(value := record.get(key), str)]
    if key in _WORD_KEYS:
        return bool(values)
    if _NAMES_A_PREDICTION.search(key) and len(set(values)) > 1:  # a model's name would repeat
        return key not in _ID_KEYS
    phrases = {v for v in values if v[:1].isalpha() and (v.count(" ") > 1 or not v.isascii())}
    return key not in (*_ID_KEYS, *_SPEAKER_KEYS) and 2 * len(phrases) > len(values)


def _texts(file: _Records, key: str) -> list[str]:
    texts = []
    for record, line in zip(file.records, file.lines, strict=True):
        value = record.get(key)
        parts = value if isinstance(value, list) else [value]  # words, or Whisper's segments
        words = [part.get("text") if isinstance(part, dict) else part for part in parts]
        if not all(isinstance(word, str) for word in words):
            found = f"{value!r:.40}" if key in record else f"only the keys {list(record)!r:.200}"
            raise InputError(file.name, f"expected words under {key!r}, but found {found}", line)
        texts.append(" ".join(" ".join(map(str, words)).split()))
    return texts


def _ids(file: _Records, key: str) -> list[str]:
    """Return each record's id. That of a path is its stem, unless stems repeat."""
    given = []
    for record, line in zip(file.records, file.lines, strict=True):
        value = record.get(key)
        value = value.get("path") if isinstance(value, dict) else value  # Hugging Face's audio
        if value is None:
            raise InputError(file.name, f"this row has no {key!r}, though others have one", line)
        given.append(str(value))
    short = [PureWindowsPath(path).stem for path in given] if key in _PATH_KEYS else given
    if len(set(short)) == len(short):
        return short
    offsets = [record.get("offset") or 0 for record in file.records]
    counts, ids = Counter[str](), []
    for name, offset in zip(given, offsets, strict=True):
        name += f" at {offset}".removesuffix(".0") if offset else ""
        counts[name] += 1
        ids.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return ids
