"""Several encoders as one: the built-in features, the user's own, gazetteers and a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from structlat import registry
from structlat.errors import StructlatError
from structlat.io.models.model_file import Contents, require
from structlat.io.tags.sentences import Sentences, Token, TokenColumns
from structlat.io.text import PathLike
from structlat.kernels.tagging import Tokens
from structlat.ragged import Array, concatenated_ranges, offsets_of
from structlat.tagging.encoders import Encoder, Features
from structlat.tagging.gazetteers import GazetteerEncoder
from structlat.tagging.pretrained import PretrainedEncoder, Source
from structlat.tagging.template_encoder import TemplateEncoder

_FORMAT = 4

# Which of a token's items a part reads.
STRINGS, WORD = -1, -2  # otherwise, the index of one that is not a string


class Part(NamedTuple):
    features: Features
    item: int
    numbers: Array  # for each of its attributes, the number in the whole; -1 if it was dropped

    @classmethod
    def new(cls, features: Features, item: int) -> Self:
        return cls(features, item, np.zeros(0, np.int32))


def leading_strings(token: Token) -> int:
    """How many strings come before the user's own features, in a token such as ("Ada", {...})."""
    items = token if isinstance(token, tuple) else (token,)
    return next((n for n, item in enumerate(items) if not isinstance(item, str)), len(items))


@dataclass(frozen=True)
class CombinedEncoder:
    """Parts with vectors come first, and so do their attributes."""

    parts: list[Part]
    strings: int  # in each token, as is the next
    items: int

    kind: ClassVar[str] = "combined"

    @classmethod
    def of(cls, parts: Sequence[Part], token: Token) -> Self:
        items = len(token) if isinstance(token, tuple) else 1
        ordered = sorted(parts, key=lambda part: not part.features.dense_size)
        return cls(ordered, leading_strings(token), items)

    @cached_property
    def size(self) -> int:
        return 1 + max(int(part.numbers.max(initial=-1)) for part in self.parts)

    @property
    def dense_size(self) -> int:
        return sum(part.features.dense_size for part in self.parts)

    @property
    def columns(self) -> int | None:
        return self.strings if self.strings == self.items else None

    def _inputs(self, sentences: Sentences) -> list[Sentences]:
        """What each part reads."""
        tokens, by_item = sentences.tokens, dict[int, Sequence[Token]]()
        if self.strings < self.items:
            rows = [t for t in tokens if isinstance(t, tuple | list) and len(t) == self.items]
            if len(rows) < len(tokens):
                raise StructlatError(f"each token must be a tuple of {self.items} items")
            by_item = {n: [row[n] for row in rows] for n in range(self.strings, self.items)}
            tokens = [row[: self.strings] for row in rows]
        by_item[STRINGS] = cells = TokenColumns.of(tokens, self.strings)
        by_item[WORD] = cells.first_columns(1)
        return [Sentences(by_item[part.item], sentences.spans) for part in self.parts]

    def encode(self, sentences: Sentences) -> Tokens:
        inputs = zip(self.parts, self._inputs(sentences), strict=True)
        return self._joined([part.features.encode(given) for part, given in inputs])

    def extended(self, sentences: Sentences) -> tuple[Self, Tokens]:
        parts, encoded, size = [], [], self.size
        for part, given in zip(self.parts, self._inputs(sentences), strict=True):
            features, tokens = part.features.extended(given)
            numbers = np.full(features.size, -1, np.int32)
            numbers[: len(part.numbers)] = part.numbers
            new = np.flatnonzero(numbers < 0)
            numbers[new], size = size + np.arange(len(new)), size + len(new)
            parts.append(Part(features, part.item, numbers))
            encoded.append(tokens)
        encoder = replace(self, parts=parts)
        return encoder, encoder._joined(encoded)

    @cached_property
    def _numbers_or_none(self) -> list[Array]:
        return [np.append(part.numbers, np.int32(-1)) for part in self.parts]

    def _joined(self, encoded: list[Tokens]) -> Tokens:
        lengths = [np.diff(tokens.offsets) for tokens in encoded]
        offsets = offsets_of(np.sum(lengths, 0))
        attributes, starts = np.empty(offsets[-1], np.int32), offsets[:-1]
        values = np.ones(offsets[-1] * any(len(tokens.values) for tokens in encoded), np.float32)
        for tokens, counts, numbers in zip(encoded, lengths, self._numbers_or_none, strict=True):
            places, _ = concatenated_ranges(starts, counts)
            attributes[places], starts = numbers[tokens.attributes], starts + counts
            if len(tokens.values):
                values[places] = tokens.values
        dense = [tokens.vectors for tokens in encoded if tokens.vectors.shape[1]]
        vectors = np.hstack(dense) if dense[1:] else dense[0] if dense else encoded[0].vectors
        return Tokens(offsets, attributes, values, vectors)

    def reordered(self, order: Array) -> Self:
        new_number = np.full(self.size + 1, -1, np.int32)
        new_number[order] = np.arange(len(order))
        parts = []
        for features, item, numbers in self.parts:
            numbers = new_number[numbers]
            if isinstance(features, Encoder) and not features.dense_size:  # it can drop attributes
                kept = np.argsort(numbers)[np.count_nonzero(numbers < 0) :]  # in the new order
                features, numbers = features.reordered(kept), numbers[kept]
            parts.append(Part(features, item, numbers))
        return replace(self, parts=parts)

    @cached_property
    def _origins(self) -> Array:
        """For each attribute, its part and its number there."""
        origins = np.zeros((self.size, 2), np.int64)
        for index, part in enumerate(self.parts):
            kept = np.flatnonzero(part.numbers >= 0)
            origins[part.numbers[kept], 0], origins[part.numbers[kept], 1] = index, kept
        return origins

    def name(self, attribute: int) -> str:
        index, number = self._origins[attribute].tolist()
        return self.parts[index].features.name(number)

    def to_contents(self) -> Contents:
        headers, arrays = [], dict[str, Array]()
        for index, (features, item, numbers) in enumerate(self.parts):
            header, named = features.to_contents()
            headers.append({"kind": features.kind, "item": item, **header})
            arrays |= {f"{index}.{name}": a for name, a in (named | {"numbers": numbers}).items()}
        shape = {"strings": self.strings, "items": self.items}
        format = max(_FORMAT, *(header.get("format", 1) for header in headers))
        return Contents({"parts": headers, **shape, "format": format}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        parts = []
        for index, header in enumerate(contents.header["parts"]):
            names = [name for name in contents.arrays if name.startswith(f"{index}.")]
            arrays = {name.partition(".")[2]: contents.arrays[name] for name in names}
            kind = registry.resolve((registry.ENCODERS | registry.FEATURES)[header["kind"]])
            part = Part(
                kind.from_contents(Contents(header, arrays)),
                int(header["item"]),
                arrays["numbers"].astype(np.int32),
            )
            require(part.numbers.shape == (part.features.size,), "attribute count")
            parts.append(part)
        encoder = cls(parts, int(contents.header["strings"]), int(contents.header["items"]))
        items = STRINGS, WORD, *range(encoder.strings, encoder.items)
        require(encoder.strings > 0 and all(part.item in items for part in parts), "tokens")
        require(all(part.numbers.min(initial=0) >= -1 for part in parts), "attributes")
        return encoder


def _features_in(encoder: Encoder) -> list[Features]:
    return (
        [p.features for p in encoder.parts] if isinstance(encoder, CombinedEncoder) else [encoder]
    )


def built_in_features(encoder: Encoder) -> TemplateEncoder | None:
    return next((f for f in _features_in(encoder) if isinstance(f, TemplateEncoder)), None)


def gazetteers_in(encoder: Encoder) -> GazetteerEncoder | None:
    return next((f for f in _features_in(encoder) if isinstance(f, GazetteerEncoder)), None)


def source_of(encoder: Encoder) -> Source | None:
    return next((f.source for f in _features_in(encoder) if isinstance(f, PretrainedEncoder)), None)


def located(
    encoder: Encoder, name: PathLike | None, cache: PathLike | None, progress: bool = False
) -> Encoder:
    """With any network's vectors from this source. Without a name, the network keeps its own."""
    if not isinstance(encoder, CombinedEncoder) or not (old := source_of(encoder)):
        return encoder
    source = Source.of(name or old.name, cache, progress)
    if source.name == old.name:
        source = source._replace(revision=old.revision)
    parts = [
        part._replace(features=replace(part.features, source=source))
        if isinstance(part.features, PretrainedEncoder)
        else part
        for part in encoder.parts
    ]
    return replace(encoder, parts=parts)
