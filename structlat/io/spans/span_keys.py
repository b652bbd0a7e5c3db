"""Which keys of a file's records hold the text, the spans and the tags."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from structlat.chunk_tags import is_in_chunk
from structlat.errors import InputError, StructlatError, option
from structlat.io.spans import label_studio
from structlat.io.spans.span_marks import Record, are_strings, is_span, marks_of, resembles_span

SPAN_KEYS = "spans", "entities", "ents", "label", "labels"
_TOKEN_KEYS = "tokens", "words"
_TAG_KEYS = "ner_tags", "ner", "ner_labels", "labels", "label", "tags"
USUAL_KEYS = {*SPAN_KEYS, "ner_tags"}  # which need no remark
_NEVER_SPANS = {*_TOKEN_KEYS, "sents", "relations"}
_NEVER_TEXT = re.compile(r"(.*_)?(id|at|hash)|annotator|answer")
_PREDICTED = re.compile(r"pred|guess|suggest", re.I)
_NAMED_LIKE_LABELS = re.compile(
    r"(.*[_.])?(label|tag|cat|categorie|category|class|classe|relation|accept|annotation|"
    r"prediction|entity|entitie|ent|span|ner|pos|intent|sentiment)s?",
    re.I,
)
_LISTS = list, tuple
_NESTED = list, tuple, dict
_SAMPLE = 100  # records that tell which key is the text


class SpanOptions(NamedTuple):
    """How to read a file of spans. Whatever is None is taken from how the file looks."""

    encoding: str | None = None
    format: str | None = None
    tag_names: Sequence[str] | None = None  # what numbered tags stand for
    text_key: str | None = None  # of the text, or of a row's tokens
    spans_key: Sequence[str] | None = None  # of the spans, or of a row's tags
    offsets: str | None = None  # one of OFFSET_UNITS


def is_named_like_labels(key: object) -> bool:
    return bool(_NAMED_LIKE_LABELS.fullmatch(str(key)))


def list_under(record: Record, key: str) -> Sequence[object]:
    value = record.get(key)
    return value if isinstance(value, _LISTS) else ()


def _holds_spans(key: str, items: Sequence[object]) -> bool:
    if key in SPAN_KEYS:  # faulty ones too, so that their fault is named; but strings are classes
        return key == "spans" or not are_strings(items)
    if key in _NEVER_SPANS or isinstance(items[0], (str, int)):
        return False
    return is_span(items[0]) or label_studio.is_region(items[0])


class Keys:
    """The keys to read, as the options name them or else as all the records look.

    A record that `predict` has been through holds guesses in `spans`, beside any annotations.
    A reference is read for the annotations, and a hypothesis for the guesses.
    """

    def __init__(
        self, records: Sequence[Record], options: SpanOptions, is_hypothesis: bool = False
    ) -> None:
        self._records, self._options, self._is_hypothesis = records, options, is_hypothesis
        self.filled: dict[str, object] = {}  # the keys that ever have a value, with their first
        self.with_spans: dict[str, object] = {}  # each with its first span
        self.has_guesses = False
        for record in records:
            for key, value in record.items():
                if key in self.with_spans:
                    continue
                if isinstance(value, _LISTS) and value and _holds_spans(key, value):
                    self.with_spans[key] = value[0]
                if key not in self.filled and isinstance(value, (*_NESTED, str)) and value:
                    self.filled[key] = value
            if not self.has_guesses and (spans := list_under(record, "spans")):
                self.has_guesses = isinstance(spans[0], dict) and "confidence" in spans[0]
        self._of_studio = {
            key
            for key, span in self.with_spans.items()
            if label_studio.is_region(span) and not _PREDICTED.search(str(key))
        }
        self.of_lists = options.spans_key or [
            key for key in SPAN_KEYS if key == "spans" or key in self.with_spans
        ]
        self._leaves_no_choice = len(self.with_spans) == 1 and not (
            options.spans_key or any(map(self.is_guessed, self.with_spans))
        )
        self.has_html = any(map(label_studio.is_html_region, self.with_spans.values()))

    def check_named_keys(self, name: str) -> None:
        for key in self._options.spans_key or ():
            if not any(key in record for record in self._records):
                raise InputError(
                    name,
                    f"no record has the key {key!r} that {option('spans_key')} names. The keys are "
                    f"{', '.join(map(str, self.filled)):.200}",
                )

    def looks_like_labels(self, key: str) -> bool:
        if key in self.with_spans or is_named_like_labels(key):
            return True
        return key not in _NEVER_SPANS and any(
            map(resembles_span, list_under(self.filled, key)[:1])
        )

    def holds_annotations(self, key: str) -> bool:
        return is_span(self.with_spans.get(key)) and not self.is_guessed(key)

    def is_guessed(self, key: str) -> bool:
        if key == "spans":
            return self.has_guesses or bool(self._of_studio - {key})
        return bool(_PREDICTED.search(str(key)))

    # The text.

    @cached_property
    def inferred_text_key(self) -> str | None:
        """For records with no `text`, the key of the one string that their spans can lie in."""
        lacking = [r for r in self._records if "text" not in r and "data" not in r]
        spans = [(r, list_under(r, k)) for r in lacking for k in r if k in self.with_spans and r[k]]
        telling = spans or [(record, []) for record in lacking if label_studio.is_json_min(record)]
        fitting = [_strings_that_fit(*pair) for pair in telling[:_SAMPLE]]
        shared = set.intersection(*fitting) if fitting else set()
        return shared.pop() if len(shared) == 1 else None

    def text(self, record: Record) -> str:
        key = self._options.text_key
        if key is None:
            key = "text" if "text" in record else "data" if "data" in record else None
        key = key or self.inferred_text_key or "text"
        if isinstance(text := record.get(key), str):
            return text
        found = f"{text!r:.40}" if key in record else f"the keys {list(record)!r:.100}"
        raise StructlatError(
            f'expected a string as "{key}", but found {found}. '
            f"{option('text_key')} names another key"
        )

    # Rows of tokens.

    def words(self, record: Record) -> list[str] | None:
        """Return a row's tokens. A record that has its text is no row, unless it has tags too."""
        named = self._options.text_key
        for key in (*_TOKEN_KEYS, "text") if named in (None, "text") else [named]:
            if isinstance(words := record.get(key), list):
                break
        else:
            return None
        has_text = isinstance(record.get(named or "text"), str)
        if are_strings(words):
            return None if has_text and not self._tag_keys(record, len(words)) else list(words)
        if has_text or self.with_spans.keys() - _TAG_KEYS:
            return None
        raise StructlatError(f'"{key}" must be a list of strings, not {words!r:.60}')

    @cached_property
    def _likely_tag_keys(self) -> Sequence[str]:
        chunked = [
            key
            for key in self.filled
            if key not in (*_TOKEN_KEYS, "text", self._options.text_key)
            and any(
                isinstance(tag, str) and tag[1:2] == "-" and is_in_chunk(tag)
                for record in self._records
                for tag in list_under(record, key)
            )
        ]
        known = [key for key in _TAG_KEYS if key in self.filled]
        if self.has_guesses and "ner_tags" in known:
            return [key for key in chunked if key != "ner_tags"] or ["ner_tags"]
        return [key for key in known if key in chunked] or chunked or known

    def _tag_keys(self, record: Record, length: int) -> list[str]:
        """Return the keys that hold a tag for each token."""
        keys = self._options.spans_key
        if "ner_tags" in record:  # where `predict` also puts its guesses
            is_wanted_guess = self._is_hypothesis and (not keys or "spans" in record)
            keys = ["ner_tags"] if is_wanted_guess or not (keys or self.has_guesses) else keys
        found = []
        for key in keys or self._likely_tag_keys:
            tags = record.get(key)
            if (
                isinstance(tags, list)
                and len(tags) == length
                and not (tags and isinstance(tags[0], _NESTED))
            ):
                found.append(key)
        return found

    def tag_key(self, record: Record, length: int) -> str:
        keys = self._tag_keys(record, length)
        if len(keys) > 1 and length:
            raise StructlatError(_which_of(keys, "tags"))
        if keys:
            return keys[0]
        key = (self._options.spans_key or [k for k in _TAG_KEYS if k in record] or _TAG_KEYS)[0]
        raise StructlatError(
            f'expected {length} "{key}", one for each token, not {record.get(key)!r:.60}. '
            f"{option('spans_key')} names another key"
        )

    # The spans.

    def span_keys(self, record: Record) -> list[str]:
        """Return the keys whose spans together are this record's."""
        if self._is_hypothesis and "spans" in record:
            return ["spans"]
        held = [k for k in self.with_spans if isinstance(record.get(k), _LISTS)]
        if self._leaves_no_choice and ("spans" not in held or "Comments" not in record):
            return held
        if self._is_hypothesis and (guessed := next(filter(self.is_guessed, held), None)):
            return [guessed]
        if self._options.spans_key:
            named = [key for key in self._options.spans_key if key in record]
            if named or not self._is_hypothesis:
                return named
        if _prodigy_came_last(record, held):
            return ["spans"]
        is_json_min = label_studio.is_json_min(record)
        if self._of_studio and (is_json_min or self._of_studio.intersection(held)):
            return [key for key in held if key in self._of_studio]
        if is_json_min and self.has_guesses:  # of which the annotator kept none
            held = [key for key in held if key != "spans"]
        annotated = [key for key in held if not self.is_guessed(key)]
        if "spans" in held and (self.has_guesses or "Comments" in record):
            # An empty list from doccano says that the annotator kept none of the guesses.
            emptied = [k for k in SPAN_KEYS[1:] if record.get(k) == [] and k not in self.filled]
            annotated = [key for key in annotated if key != "spans"] or emptied[:1] or ["spans"]
        likeliest = [key for key in annotated if key in SPAN_KEYS] or annotated
        if "spans.sc" in likeliest:  # spaCy's own name for its group of spans
            return ["spans.sc"]
        if len(likeliest) > 1 and len({_places(record, key) for key in likeliest}) > 1:
            raise StructlatError(_which_of(likeliest, "spans"))
        return likeliest[:1]


def _which_of(keys: Sequence[str], what: str) -> str:
    names = " and ".join(map(repr, keys))
    return f"there are {what} under {names}: choose with {option('spans_key')}"


def _places(record: Record, key: str) -> frozenset[tuple[int, int, str]]:
    return frozenset(mark[:3] for item in list_under(record, key) for mark in marks_of(item))


def _prodigy_came_last(record: Record, span_keys: list[str]) -> bool:
    """Return whether Prodigy's `answer` follows the other spans, as each tool adds keys last."""
    if "answer" not in record or "spans" not in record:
        return False
    order = list(record).index
    return all(order(key) < order("answer") for key in span_keys if key != "spans")


def _strings_that_fit(record: Record, items: Sequence[object]) -> set[str]:
    strings = {
        key: value
        for key, value in record.items()
        if isinstance(value, str) and not _NEVER_TEXT.fullmatch(str(key))
    }
    if len(strings) < 2 or not items:
        return set(strings)
    item = items[0]
    quote = item.get("text") if isinstance(item, Mapping) else None
    if isinstance(quote, str) and quote.split():
        return {key for key, text in strings.items() if quote.split()[0] in text}
    starts = [mark.start for x in items if is_span(x) for mark in marks_of(x)]
    return {key for key, text in strings.items() if len(text) > max(starts, default=0)}
