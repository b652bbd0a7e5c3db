"""Choosing among a homograph's pronunciations, by a small tagger that reads the words around it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, repeat
from typing import NamedTuple, Self

from structlat.io.models.model_file import all_of, require

_TOKEN = re.compile(r"\w+(?:['’]\w+)?|[^\w\s]")
REACH = 12  # tokens on each side
# Classes that lie between a verb and the word that governs it, as in `can you read`.
_SKIPPED = "adverb", "subject"
_CLOSED_CLASSES = {
    "modal": "will would can could shall should may might must cannot can't won't don't doesn't "
    "didn't do does did let's please i'll you'll we'll they'll to",
    "have": "has have had having i've you've we've they've hasn't haven't hadn't",
    "be": "is are was were be been being am isn't wasn't",
    "subject": "i you we they",
    "singular": "he she it",
    "object": "me him them us",
    "determiner": "the a an my your his her its our their this these those each every any some no",
    "preposition": "of in on at by for with from into near under over about through without "
    "between after before during within",
    "adverb": "not never always often also still just already only usually now then",
    "conjunction": "and or but",
    "clause": "that which who when if because while where",
}
_CLASS_OF = {word: name for name, words in _CLOSED_CLASSES.items() for word in words.split()}


class Occurrence(NamedTuple):
    homograph: str
    before: str  # the text, as far back as `describe` reads or further
    written: str
    after: str


def _shape(token: str) -> str:
    if token[0].isdigit():
        return "9"
    if token[0].isupper():
        return "X"
    return "x" if token.isalpha() else token


def _word_class(token: str) -> str:
    word = token.lower().replace("’", "'")
    return _CLASS_OF.get(word) or ("adverb" if word.endswith("ly") else _shape(token))


@lru_cache(maxsize=1 << 15)
def _describe_neighbour(token: str, side: str) -> tuple[str, str, tuple[str, ...]]:
    """Return the token in lower case, its class, and its attributes as the nearest on one side."""
    word, kind = token.lower(), _word_class(token)
    endings = (f"{side} ends {word[-size:]}" for size in (1, 2, 3) if len(word) > size)
    return word, kind, (f"{side}={word}", f"{side} is {kind}", *endings)


def describe(found: Occurrence) -> tuple[list[str], list[str]]:
    """Return the attributes that all homographs share, and those that count only for this one.

    By the first, all nouns learn together that `the` comes before them. Both are part of the model
    file's format.
    """
    before = ["^", "^", "^", *_TOKEN.findall(found.before)[-REACH:]]
    after = [*_TOKEN.findall(found.after)[:REACH], "$", "$"]
    left, kind, of_left = _describe_neighbour(before[-1], "-1")
    left2, kind2, _ = _describe_neighbour(before[-2], "-1")
    left3, kind3, _ = _describe_neighbour(before[-3], "-1")
    right, next_kind, of_right = _describe_neighbour(after[0], "+1")
    right2, case = after[1].lower(), _shape(found.written) + "^" * (left in '^."“')
    leader = kind if kind not in _SKIPPED else kind2 if kind2 not in _SKIPPED else kind3
    shared = [
        *("always", f"case={case}", f"shapes={_shape(before[-1])}{case}{_shape(after[0])}"),
        *(*of_left, f"-2={left2}", f"-2 is {kind2}", f"-2 ends {left2[-2:]}", f"-3={left3}"),
        *(*of_right, f"+2={right2}", f"+2 ends {right2[-2:]}"),
        *(f"-2-1={left2} {left}", f"+1+2={right} {right2}", f"-1+1={left} {right}"),
        *(f"-2-1 are {kind2} {kind}", f"-1+1 are {kind} {next_kind}", f"leads {leader}"),
    ]
    stems = dict.fromkeys([word[:5] for word in " ".join(before + after).lower().split()])
    return shared, [*shared, f"form={found.written.lower()}", *stems]


Weights = dict[str, dict[str, float]]  # by label, and then by attribute


def _add_up(weights: dict[str, float], attributes: list[str]) -> float:
    return sum(map(weights.get, attributes, repeat(0))) if weights else 0


@dataclass(frozen=True)
class Homographs:
    """The weights are those of a `Tagger` whose sentences each had one token.

    Each homograph has one label with no weights, since only their differences matter.
    """

    pronunciations: dict[str, dict[str, list[str]]]  # by homograph, and then by label
    shared: Weights
    own: dict[str, Weights]  # by homograph

    def choose(self, found: Occurrence) -> list[str]:
        shared, own = describe(found)
        choices, weights = self.pronunciations[found.homograph], self.own[found.homograph]

        def score(label: str) -> float:
            return _add_up(self.shared[label], shared) + _add_up(weights[label], own)

        return choices[max(choices, key=score)]

    def without(self, words: Iterable[str]) -> Self:
        dropped = set(map(str.lower, words))
        kept = {word: own for word, own in self.pronunciations.items() if word not in dropped}
        return replace(self, pronunciations=kept)

    @classmethod
    def from_dict(cls, saved: Mapping[str, dict]) -> Self:
        homographs = cls(**saved)
        for word, choices in homographs.pronunciations.items():
            labels = homographs.shared.keys() & homographs.own[word].keys()
            require(choices and choices.keys() <= labels, "homographs")
            require(all(all_of(str, phones) for phones in choices.values()), "homographs")
        for weights in (homographs.shared, *homographs.own.values()):
            kinds = set(map(type, chain.from_iterable(map(dict.values, weights.values()))))
            require(kinds <= {int, float}, "homographs")
        return homographs
