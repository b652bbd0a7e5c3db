"""Attributes that say where a token lies in a phrase from a list of names."""

import os
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from structlat.arguments import as_list, check_count
from structlat.errors import StructlatError, warn
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.tags.gazetteers import read_gazetteer, type_key
from structlat.io.tags.sentences import Sentences
from structlat.io.text import PathLike
from structlat.kernels.tagging import Tokens
from structlat.limits import MAX_GAZETTEER_TYPES
from structlat.ragged import Ints, Ragged, offsets_of
from structlat.tagging.features.encoders import sparse_tokens

Gazetteer = PathLike | Mapping[str, Iterable[str]]

_PLACES = "whole", "first", "inside", "last"
_CASES = "capitalised", "other"
_VALUE = 2.0  # a match says more than any one attribute of the word's own


def key_of(text: str) -> str:
    """Drop case and spaces, so that a phrase matches however it is cut into tokens."""
    folded = unicodedata.normalize("NFKD", text).casefold().replace("’", "'")
    return "".join(folded.split())


@dataclass(frozen=True)
class GazetteerEncoder:
    """Each type marks its longest matches, from left to right."""

    types: list[str]
    keys: list[str]  # sorted
    types_of: Ragged  # for each key

    kind: ClassVar[str] = "gazetteers"
    dense_size: ClassVar[int] = 0

    @classmethod
    def of(cls, gazetteers: Iterable[Gazetteer] | Gazetteer) -> Self:
        numbers: dict[str, int] = {}
        spellings: dict[str, str] = {}
        types_of: dict[str, set[int]] = {}
        if isinstance(gazetteers, str | os.PathLike | Mapping):
            gazetteers = [gazetteers]
        for one in as_list(gazetteers, "gazetteers"):
            if not isinstance(one, str | os.PathLike | Mapping):
                raise StructlatError(f"a gazetteer is a file, or {{type: names}}, not {one!r:.60}")
            by_type = one if isinstance(one, Mapping) else read_gazetteer(one)
            for kind, names in by_type.items():
                spelling = spellings.setdefault(type_key(str(kind)), str(kind))
                number = numbers.setdefault(spelling, len(numbers))
                for name in as_list(names, "names for each type"):
                    types_of.setdefault(key_of(str(name)), set()).add(number)
        check_count("the number of the gazetteers' types", len(numbers), 1, MAX_GAZETTEER_TYPES)
        check_count("the number of the gazetteers' names", len(types_of))
        keys = sorted(types_of)
        return cls(list(numbers), keys, Ragged.of(sorted(types_of[key]) for key in keys))

    @property
    def size(self) -> int:
        return len(self.types) * len(_PLACES) * len(_CASES)

    def _phrases_from(self, keys: Sequence[str], start: int, limit: int) -> list[tuple[int, int]]:
        """Return (end, entry) for each match, shortest first. The keys serve as a trie."""
        found, prefix, entry = [], "", 0
        for end in range(start + 1, limit + 1):
            prefix += keys[end - 1]
            entry = bisect_left(self.keys, prefix, entry)
            if not prefix or entry == len(self.keys) or not self.keys[entry].startswith(prefix):
                break
            if self.keys[entry] == prefix:
                found.append((end, entry))
        return found

    def _matches(self, words: list[str], spans: Ints) -> Iterator[tuple[int, int, int]]:
        """Yield the type, start and end of each match."""
        key_of_word = {word: key_of(word) for word in set(words)}
        keys, free_from = [key_of_word[word] for word in words], [0] * len(self.types)
        for first, limit in pairwise(spans.tolist()):
            for start in range(first, limit):
                for end, entry in reversed(self._phrases_from(keys, start, limit)):
                    for kind in self.types_of.row(entry).tolist():
                        if free_from[kind] <= start:
                            free_from[kind] = end
                            yield kind, start, end

    def encode(self, sentences: Sentences) -> Tokens:
        words: list[str] = list(sentences.tokens)  # type: ignore[arg-type]
        marks = []
        for kind, start, end in self._matches(words, sentences.spans):
            places = [0] if end == start + 1 else [1, *[2] * (end - start - 2), 3]
            case = not words[start][0].isupper()
            for token, place in enumerate(places, start):
                marks.append((token, (kind * len(_PLACES) + place) * len(_CASES) + case))
        tokens, attributes = np.array(sorted(marks), np.int32).reshape(-1, 2).T
        offsets = offsets_of(np.bincount(tokens, minlength=len(words)))
        return sparse_tokens(offsets, attributes.copy(), np.full(len(marks), _VALUE))

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        tokens = self.encode(sentences)
        if not len(tokens.attributes):
            warn(
                "no name of the gazetteers is in the training text, so nothing is learned of them. "
                "A file should have one name on each line, and any type after a tab"
            )
        return self, tokens

    def name(self, attribute: int) -> str:
        shape = len(self.types), len(_PLACES), len(_CASES)
        kind, place, case = np.unravel_index(attribute, shape)
        return f"gazetteer[{self.types[kind]}]={_PLACES[place]}, {_CASES[case]}"

    def to_contents(self) -> Contents:
        arrays = {
            "keys": np.frombuffer("\n".join(self.keys).encode(errors="surrogatepass"), np.uint8),
            "types": self.types_of.values.astype(np.uint8),
            "type_counts": self.types_of.lengths.astype(np.uint8),
        }
        return Contents({"types": self.types}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        types, arrays = contents.header["types"], contents.arrays
        keys = arrays["keys"].tobytes().decode(errors="surrogatepass").split("\n")
        types_of = Ragged(arrays["types"].astype(np.uint8), offsets_of(arrays["type_counts"]))
        require(all_of(str, types) and (types_of.values < len(types)).all(), "gazetteers")
        require(types_of.size == len(keys), "gazetteers")
        return cls(types, keys, types_of)


@dataclass(frozen=True, repr=False)
class SavedGazetteer(Mapping[str, list[str]]):
    """A model's names of each type, as `Tagger` takes them, so that it can be trained again."""

    encoder: GazetteerEncoder

    def __getitem__(self, kind: str) -> list[str]:
        types, keys, types_of = self.encoder.types, self.encoder.keys, self.encoder.types_of
        number = {name: number for number, name in enumerate(types)}[kind]
        return [keys[row] for row in types_of.row_indices()[types_of.values == number].tolist()]

    def __iter__(self) -> Iterator[str]:
        return iter(self.encoder.types)

    def __len__(self) -> int:
        return len(self.encoder.types)

    def __repr__(self) -> str:
        return f"<{len(self.encoder.keys):,} names of {', '.join(self)}>"

    def __reduce__(self) -> tuple[type, tuple[dict[str, list[str]]]]:
        return dict, (dict(self),)  # so that a pickle does not name this class
