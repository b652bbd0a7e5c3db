"""The kinds of token that a tagger takes: strings, sklearn-crfsuite's features, and vectors."""

import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from structlat.errors import StructlatError
from structlat.features.template_encoder import TemplateEncoder
from structlat.kernels.tagging import Tokens
from structlat.ragged import Array, offsets_of


def _named(features: Any, prefix: str = "") -> Iterator[tuple[str, float]]:
    """Attribute names and values, by python-crfsuite's rules."""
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
        else:
            yield from _named(value, f"{prefix}{name}:")


@dataclass
class NamedEncoder:
    names: list[str] = field(default_factory=list)

    kind: ClassVar[str] = "features"

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def encode(self, tokens: list[Any], spans: Array) -> Tokens:
        return _by_name(tokens, self._numbers, grow=False)

    def extended(self, tokens: list[Any], spans: Array) -> tuple["NamedEncoder", Tokens]:
        numbers = dict(self._numbers)
        encoded = _by_name(tokens, numbers, grow=True)
        return NamedEncoder(list(numbers)), encoded

    def reordered(self, order: Array) -> "NamedEncoder":
        return NamedEncoder([self.names[index] for index in order.tolist()])

    def name(self, attribute: int) -> str:
        return self.names[attribute]

    def parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        text = "".join(self.names).encode("utf-8", "surrogatepass")
        lengths = np.array([len(name) for name in self.names], np.int32)
        return {"kind": self.kind}, {
            "names": np.frombuffer(text, np.uint8),
            "name_lengths": lengths,
        }

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: dict[str, Array]) -> "NamedEncoder":
        text = arrays["names"].tobytes().decode("utf-8", "surrogatepass")
        offsets = offsets_of(arrays["name_lengths"]).tolist()
        return cls([text[start:end] for start, end in zip(offsets, offsets[1:], strict=False)])


def _by_name(tokens: list[Any], numbers: dict[str, int], grow: bool) -> Tokens:
    offsets, attributes, values = [0], array("i"), array("f")
    for token in tokens:
        for name, value in _named(token):
            number = numbers.setdefault(name, len(numbers)) if grow and value else numbers.get(name)
            if number is not None and value:
                attributes.append(number)
                values.append(value)
        offsets.append(len(attributes))
    return Tokens(
        np.array(offsets),
        np.array(attributes, np.int32),
        np.array(values, np.float32),
        np.zeros((0, 0), np.float32),
    )


@dataclass
class VectorEncoder:
    """Vectors are divided by their typical length in training, so one step size suits them all."""

    width: int
    scale: float = 0.0

    kind: ClassVar[str] = "vectors"

    @property
    def size(self) -> int:
        return self.width + 1

    def _matrix(self, tokens: list[Any]) -> Array:
        try:
            matrix = np.array(tokens, np.float32).reshape(len(tokens), self.width)
        except (ValueError, TypeError):
            raise StructlatError(f"each token must be a vector of {self.width} numbers") from None
        if not np.isfinite(matrix).all():
            raise StructlatError("the vectors hold NaN or infinite values")
        return matrix

    def encode(self, tokens: list[Any], spans: Array) -> Tokens:
        vectors = np.ones((len(tokens), self.size), np.float32)
        np.multiply(self._matrix(tokens), self.scale, out=vectors[:, :-1])
        return Tokens(
            np.zeros(len(tokens) + 1, np.int64),
            np.zeros(0, np.int32),
            np.zeros(0, np.float32),
            vectors,
        )

    def extended(self, tokens: list[Any], spans: Array) -> tuple["VectorEncoder", Tokens]:
        sample = self._matrix(tokens[:: len(tokens) // 10_000 + 1]).astype(np.float64)
        typical = math.sqrt(np.square(sample).sum(1).mean()) or 1.0
        encoder = VectorEncoder(self.width, self.scale or 5 / typical)
        return encoder, encoder.encode(tokens, spans)

    def reordered(self, order: Array) -> "VectorEncoder":
        return self

    def name(self, attribute: int) -> str:
        return f"x[{attribute}]" if attribute < self.width else "bias"

    def parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"kind": self.kind, "width": self.width, "scale": self.scale}, {}

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: dict[str, Array]) -> "VectorEncoder":
        return cls(int(header["width"]), float(header["scale"]))


Encoder = TemplateEncoder | NamedEncoder | VectorEncoder


def encoder_from(header: dict[str, Any], arrays: dict[str, Array]) -> Encoder:
    kinds: dict[str, Any] = {
        kind.kind: kind for kind in (TemplateEncoder, NamedEncoder, VectorEncoder)
    }
    return kinds[header["kind"]].from_parts(header, arrays)
