"""All that is learned for a structure of the user's own."""

from dataclasses import dataclass
from typing import Self

from structlat.io.models.model_file import Contents
from structlat.ragged import Floats


@dataclass(frozen=True)
class Weights:
    weights: Floats  # (features,)

    def with_weights(self, weights: Floats) -> Self:
        return type(self)(weights)

    def to_contents(self) -> Contents:
        return Contents({}, {"weights": self.weights})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        return cls(contents.arrays["weights"])
