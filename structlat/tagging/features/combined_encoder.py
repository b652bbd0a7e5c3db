"""Several encoders as one: the built-in features, the user's own, gazetteers and a network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from structlat.errors import StructlatError
from structlat.io.models.model_file import Contents, require
from structlat.io.tags.sentences import Sentences, Token, TokenColumns
from structlat.io.text import PathLike
from structlat.kernels.tagging import Tokens
from structlat.ragged import Array, Floats, Ints, concatenated_ranges, offsets_of
from structlat.tagging.features.encoders import NO_VECTORS, Encoder, TokenFeatures, read_features
from structlat.tagging.features.pretrained import PretrainedEncoder
from structlat.tagging.features.template_encoder import TemplateEncoder

Kind = TypeVar("Kind")

# Which of a token's items a part reads.
STRINGS, WORD = -1, -2  # otherwise, the index of one that is not a string


class EncoderPart(NamedTuple):
    features: TokenFeatures
    item: int
    # For each of its attributes, the number in the whole; -1 if it was dropped.
    numbers: Ints = np.zeros(0, np.int32)


@dataclass(frozen=True)
class CombinedEncoder:
    """Parts with vectors come first, and so do their attributes."""

    parts: list[EncoderPart]
    strings: int  # how many strings each token starts with
    items: int  # how many items each token has

    kind: ClassVar[str] = "combined"

    @cached_property
    def size(self) -> int:
        return 1 + max(int(part.numbers.max(initial=-1)) for part in self.parts)

    @property
    def dense_size(self) -> int:
        return sum(part.features.dense_size for part in self.parts)

    @property
    def columns(self) -> int | None:
        return self.strings if self.strings == self.items else None

    def _split_tokens(self, sentences: Sentences) -> list[Sentences]:
        """Return what each part reads of the tokens."""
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
        inputs = zip(self.parts, self._split_tokens(sentences), strict=True)
        return self._join([part.features.encode(given) for part, given in inputs])

    def emissions(
        self,
        sentences: Sentences,
        score: Callable[[Tokens, Floats | None], Floats],
        dense_rows: Floats,
        embedded: dict[int, Tokens],
    ) -> Floats:
        """Do as `TemplateEncoder.emissions` does, a part at a time, without joining them.

        `dense_rows` has the weights of the vectors. `embedded` keeps each part's vectors for these
        sentences, so that the layers of a nested model run a network only once.
        """
        inputs, renumbered = self._split_tokens(sentences), self._numbers_or_none

        def scorer(index: int) -> Callable[[Tokens, Floats | None], Floats]:
            return lambda tokens, so_far: score(
                tokens._replace(attributes=renumbered[index].take(tokens.attributes)), so_far
            )

        words = next(n for n, part in enumerate(self.parts) if part.item == STRINGS)
        templates = self.parts[words].features
        assert isinstance(templates, TemplateEncoder)
        emission = templates.emissions(inputs[words], scorer(words))
        for index, (features, _, numbers) in enumerate(self.parts):
            if features.dense_size:
                if index not in embedded:
                    embedded[index] = features.encode(inputs[index])
                emission[:, : dense_rows.shape[1]] += embedded[index].vectors @ dense_rows[numbers]
            elif index != words:
                emission = scorer(index)(features.encode(inputs[index]), emission)
        return emission

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        parts, encoded, size = [], [], self.size
        for part, given in zip(self.parts, self._split_tokens(sentences), strict=True):
            features, tokens = part.features.extend(given)
            numbers = np.full(features.size, -1, np.int32)
            numbers[: len(part.numbers)] = part.numbers
            new = np.flatnonzero(numbers < 0)
            numbers[new], size = size + np.arange(len(new)), size + len(new)
            parts.append(EncoderPart(features, part.item, numbers))
            encoded.append(tokens)
        encoder = replace(self, parts=parts)
        return encoder, encoder._join(encoded)

    @cached_property
    def _numbers_or_none(self) -> list[Ints]:
        return [np.append(part.numbers, np.int32(-1)) for part in self.parts]

    def _join(self, encoded: list[Tokens]) -> Tokens:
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
        vectors = np.hstack([d[:] for d in dense]) if dense[1:] else [*dense, NO_VECTORS][0]
        return Tokens(offsets, attributes, values, vectors)

    def reorder(self, order: Ints) -> Self:
        new_number = np.full(self.size + 1, -1, np.int32)
        new_number[order] = np.arange(len(order))
        parts = []
        for features, item, numbers in self.parts:
            numbers = new_number[numbers]
            if isinstance(features, Encoder) and not features.dense_size:  # it can drop attributes
                kept = np.argsort(numbers)[np.count_nonzero(numbers < 0) :]  # in the new order
                features, numbers = features.reorder(kept), numbers[kept]
            parts.append(EncoderPart(features, item, numbers))
        return replace(self, parts=parts)

    @cached_property
    def _origins(self) -> Ints:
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
        return Contents({"parts": headers, "strings": self.strings, "items": self.items}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        parts = []
        for index, header in enumerate(contents.header["parts"]):
            names = [name for name in contents.arrays if name.startswith(f"{index}.")]
            arrays = {name.partition(".")[2]: contents.arrays[name] for name in names}
            features, numbers = read_features(Contents(header, arrays)), arrays["numbers"]
            require(numbers.shape == (features.size,), "attribute count")
            parts.append(EncoderPart(features, int(header["item"]), numbers.astype(np.int32)))
        encoder = cls(parts, int(contents.header["strings"]), int(contents.header["items"]))
        items = STRINGS, WORD, *range(encoder.strings, encoder.items)
        require(encoder.strings > 0 and all(part.item in items for part in parts), "tokens")
        kinds = [type(part.features) for part in parts if part.item == STRINGS]
        require(kinds == [TemplateEncoder], "parts")
        require(all(part.numbers.min(initial=0) >= -1 for part in parts), "attributes")
        return encoder


def find_features(encoder: Encoder, kind: type[Kind]) -> Kind | None:
    """Return the encoder itself, or the first of its parts, that is of this class."""
    parts = [p.features for p in encoder.parts] if isinstance(encoder, CombinedEncoder) else []
    return next((found for found in [encoder, *parts] if isinstance(found, kind)), None)


def relocate_network(
    encoder: Encoder,
    name: PathLike | None,
    cache: PathLike | None,
    device: str,
    progress: bool = False,
) -> Encoder:
    """Return an encoder that looks for its pretrained network, if it has one, under this name."""
    old = find_features(encoder, PretrainedEncoder)
    if not (old and isinstance(encoder, CombinedEncoder)):
        return encoder
    new = replace(old, source=old.source.relocate(name, cache, progress)._replace(device=device))
    parts = [p._replace(features=new) if p.features is old else p for p in encoder.parts]
    return replace(encoder, parts=parts)
