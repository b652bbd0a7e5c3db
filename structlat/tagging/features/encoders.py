"""The `Encoder` protocol, and the encoders of sklearn-crfsuite's features and of vectors."""

import hashlib
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from structlat import registry
from structlat.errors import StructlatError, warn
from structlat.io.models.model_file import Contents
from structlat.io.tags.sentences import Sentences, Token
from structlat.kernels.tagging import Tokens
from structlat.ragged import Array, Bools, Floats, Ints, offsets_of

_NAME_AND_VALUE = re.compile(r"[\w\])][=:]\S")
_RARE = "<rare "
NO_VECTORS = np.zeros((0, 0), np.float32)


class TokenFeatures(Protocol):
    """Turns tokens into numbered attributes."""

    kind: ClassVar[str]  # its name in the registry

    @property
    def size(self) -> int:
        """The number of attributes."""

    @property
    def dense_size(self) -> int:
        """How many of the first attributes every token has, as a vector."""

    def encode(self, sentences: Sentences) -> Tokens:
        """Number the tokens' attributes. Those that were not seen in training are left out."""

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        """Return features that also have these sentences' attributes, and the encoded tokens."""

    def name(self, attribute: int) -> str:
        """Describe an attribute, for people to read."""

    def to_contents(self) -> Contents: ...

    @classmethod
    def from_contents(cls, contents: Contents) -> Self: ...


@runtime_checkable
class Encoder(TokenFeatures, Protocol):
    """Features that can serve a model alone.

    List a new one in `registry.ENCODERS`, with a class method `for_token(token, few_features)`.
    That method gives an encoder with no attributes yet, or None if it cannot read such a token.
    """

    @property
    def columns(self) -> int | None:
        """The number of strings in a token, if a column file can give its tokens."""

    def reorder(self, order: Ints) -> Self:
        """Return an encoder with only these attributes, numbered in this order."""


def read_features(contents: Contents) -> TokenFeatures:
    """Rebuild features of the kind that the header names."""
    entry = (registry.ENCODERS | registry.FEATURES)[contents.header["kind"]]
    return registry.resolve(entry).from_contents(contents)


def sparse_tokens(offsets: ArrayLike, attributes: ArrayLike, values: ArrayLike = ()) -> Tokens:
    """Without `values`, each attribute has the value 1."""
    sparse = np.asarray(attributes, np.int32), np.asarray(values, np.float32)
    return Tokens(np.asarray(offsets, np.int64), *sparse, NO_VECTORS)


def dense_tokens(vectors: Floats) -> Tokens:
    return sparse_tokens(np.zeros(vectors.shape[0] + 1, np.int64), ())._replace(vectors=vectors)


def _name_features(features: object, prefix: str = "") -> Iterator[tuple[str, float]]:
    """Yield attribute names and values by python-crfsuite's rules, and each item of a vector."""
    if isinstance(features, list | set | tuple | frozenset):
        for name in sorted(features) if isinstance(features, set | frozenset) else features:
            if not isinstance(name, str):
                raise StructlatError(f"a list of features must hold strings, not {name!r:.60}")
            yield prefix + name, 1.0
        return
    if not isinstance(features, Mapping):
        raise StructlatError(f"expected a dict or list of features, not {features!r:.60}")
    for name, value in features.items():
        if isinstance(value, str):
            yield f"{prefix}{name}:{value}", 1.0
        elif isinstance(value, bool | int | float | np.bool_ | Real):
            if not abs(float(value)) < 1e30:
                raise StructlatError(f"the feature {name!r} has the value {value}")
            yield f"{prefix}{name}", float(value)
        elif (vector := _as_vector(value)) is not None:
            if not (np.abs(vector) < 1e30).all():
                raise StructlatError(f"the feature {name!r} holds NaN or infinite values")
            yield from zip(
                _element_names(f"{prefix}{name}", len(vector)), vector.tolist(), strict=True
            )
        else:
            yield from _name_features(value, f"{prefix}{name}:")


def _as_vector(value: object) -> Floats | None:
    is_numbers = isinstance(value, list | tuple) and len(value) > 0 and isinstance(value[0], Real)
    if not (is_numbers or hasattr(value, "__array__")):
        return None
    vector = np.asarray(value)
    return vector.astype(np.float64).ravel() if vector.dtype.kind in "biuf" else None


@lru_cache(maxsize=256)
def _element_names(name: str, size: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(size)]


def _warn_if_columns(tokens: Sequence[Token]) -> None:
    """JSON has no tuples, so rows of columns come back from it as lists."""
    rows = [token for token in tokens if isinstance(token, list)]
    if len(rows) < len(tokens) or len(set(map(len, rows))) != 1 or not rows[0]:
        return
    if 2 * sum(bool(_NAME_AND_VALUE.search(" ".join(map(str, row)))) for row in rows) < len(rows):
        warn(
            f"tokens such as {rows[0]!r:.60} are taken as lists of your own features. If they are "
            "a word and further columns, pass tuples, which get the built-in features"
        )


@dataclass(frozen=True)
class NamedEncoder:
    """Tokens that are dicts or lists of the user's own features."""

    names: list[str] = field(default_factory=list)
    # Which attributes may be saved by name. None means all, in a model that never hashed any.
    is_shared: Bools | None = None

    kind: ClassVar[str] = "features"
    dense_size: ClassVar[int] = 0
    columns: ClassVar[None] = None

    @classmethod
    def for_token(cls, token: Token, few_features: bool) -> Self:
        return cls()

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _has_hashes(self) -> bool:
        return any(name.startswith(_RARE) for name in self.names)

    def encode(self, sentences: Sentences) -> Tokens:
        return self._look_up(sentences.tokens, self._numbers, grow=False)

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        if not self.names:
            _warn_if_columns(sentences.tokens[:200])
        numbers = dict(self._numbers)
        encoded = self._look_up(sentences.tokens, numbers, grow=True)
        return replace(self, names=list(numbers)), encoded

    def _look_up(self, tokens: Iterable[Token], numbers: dict[str, int], grow: bool) -> Tokens:
        offsets, attributes, values, has_hashes = [0], array("i"), array("f"), self._has_hashes
        for token in tokens:
            for name, value in _name_features(token):
                if not value:
                    continue
                number = numbers.get(name)
                if number is None and has_hashes:
                    number = numbers.get(_hash_name(name))
                if number is None and grow:
                    number = numbers[name] = len(numbers)
                if number is not None:
                    attributes.append(number)
                    values.append(value)
            offsets.append(len(attributes))
        return sparse_tokens(offsets, attributes, values)

    def reorder(self, order: Ints) -> "NamedEncoder":
        is_shared = None if self.is_shared is None else self.is_shared[order]
        return NamedEncoder([self.names[index] for index in order.tolist()], is_shared)

    def name(self, attribute: int) -> str:
        return self.names[attribute]

    def share(self, is_shared: Bools) -> Self:
        """Return an encoder that may also save these attributes by name."""
        return replace(self, is_shared=merge_shared(self.is_shared, is_shared))

    def sorted_order(self) -> Ints:
        return np.array(self._saved_names(), object).argsort()

    def _saved_names(self) -> list[str]:
        names = self.names.copy()
        for rare in [] if self.is_shared is None else np.flatnonzero(~self.is_shared).tolist():
            names[rare] = names[rare] if names[rare].startswith(_RARE) else _hash_name(names[rare])
        return names

    def to_contents(self) -> Contents:
        names = self._saved_names()
        text = "".join(names).encode("utf-8", "surrogatepass")
        lengths = np.array([len(name) for name in names], np.int32)
        arrays: dict[str, Array] = {"names": np.frombuffer(text, np.uint8), "name_lengths": lengths}
        return Contents({"hashes_rare_attributes": self.is_shared is not None}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        text = contents.arrays["names"].tobytes().decode("utf-8", "surrogatepass")
        offsets = offsets_of(contents.arrays["name_lengths"]).tolist()
        names = [text[start:end] for start, end in pairwise(offsets)]
        is_hashed = contents.header["hashes_rare_attributes"]
        return cls(names, np.ones(len(names), bool) if is_hashed else None)


def _hash_name(name: str) -> str:
    """Return what a rare attribute is saved as. This is part of the model file's format."""
    digest = hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=8)
    return f"{_RARE}{digest.hexdigest()}>"


def merge_shared(earlier: Bools | None, is_shared: Bools) -> Bools:
    """Join what an initial model knew of its attributes to what a new corpus shows."""
    earlier = is_shared[:0] if earlier is None else earlier
    return is_shared | np.pad(earlier, (0, len(is_shared) - len(earlier)))


@dataclass(frozen=True)
class VectorEncoder:
    """Vectors are divided by their typical length in training, so one step size suits them all."""

    width: int
    scale: float = 0.0

    kind: ClassVar[str] = "vectors"
    columns: ClassVar[None] = None

    @classmethod
    def for_token(cls, token: Any, few_features: bool) -> Self | None:
        if isinstance(token, str | Mapping | np.generic) or not hasattr(token, "__getitem__"):
            return None
        return cls(len(token)) if len(token) and not isinstance(token[0], str) else None

    @property
    def size(self) -> int:
        return self.width + 1  # the last is a bias

    dense_size = size

    def _as_matrix(self, tokens: Sequence[Token]) -> Floats:
        try:
            matrix = np.array(tokens, np.float32).reshape(len(tokens), self.width)
        except (ValueError, TypeError):
            raise StructlatError(f"each token must be a vector of {self.width} numbers") from None
        if not np.isfinite(matrix).all():
            raise StructlatError("the vectors hold NaN or infinite values")
        return matrix

    def encode(self, sentences: Sentences) -> Tokens:
        tokens = sentences.tokens
        vectors = np.ones((len(tokens), self.size), np.float32)
        np.multiply(self._as_matrix(tokens), self.scale, out=vectors[:, :-1])
        return dense_tokens(vectors)

    def extend(self, sentences: Sentences) -> tuple["VectorEncoder", Tokens]:
        tokens = sentences.tokens
        sample = self._as_matrix(tokens[:: len(tokens) // 10_000 + 1]).astype(np.float64)
        typical_length = math.sqrt(np.square(sample).sum(1).mean()) or 1.0
        encoder = VectorEncoder(self.width, self.scale or 5 / typical_length)
        return encoder, encoder.encode(sentences)

    def reorder(self, order: Ints) -> "VectorEncoder":
        return self

    def name(self, attribute: int) -> str:
        return f"x[{attribute}]" if attribute < self.width else "bias"

    def to_contents(self) -> Contents:
        return Contents({"width": self.width, "scale": self.scale}, {})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        return cls(int(contents.header["width"]), float(contents.header["scale"]))
