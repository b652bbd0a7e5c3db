"""A data set in parts, of which training holds one or a few at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structlat.io.spool import Spool
from structlat.ragged import Ints
from structlat.search import structure
from structlat.search.structure import Structure


class Shard(NamedTuple):
    fields: dict[str, object]  # what its structure has in place of the template's; none in memory
    examples: Ints  # those to train on, in order

    def structure(self, template: Structure) -> Structure:
        if not self.fields:
            return template
        return replace(template, **self.fields)  # type: ignore[type-var]


@dataclass(frozen=True)
class Shards:
    template: Structure  # with all that the parts share
    parts: Spool[Shard]
    size: int


def expecting(data: Structure | Shards, loss: float) -> Structure | Shards:
    if not isinstance(data, Shards):
        return structure.expecting(data, loss)
    template = structure.expecting(data.template, loss)
    return data if template is data.template else replace(data, template=template)


def template_of(data: Structure | Shards) -> Structure:
    return data.template if isinstance(data, Shards) else data


def sample_of(data: Structure | Shards) -> Structure:
    """Return examples to estimate from: all of them, or the first shard."""
    return data.parts[0].structure(data.template) if isinstance(data, Shards) else data


def shuffled_parts(
    data: Structure | Shards, ways: int, rng: np.random.Generator
) -> Iterator[Shard]:
    """Yield an epoch's shards as they are on disk, or data in memory split so many ways."""
    if not isinstance(data, Shards):
        orders = np.array_split(rng.permutation(data.size), min(ways, data.size))
        return iter([Shard({}, order) for order in orders])
    stored = map(data.parts.__getitem__, rng.permutation(len(data.parts)))
    return (Shard(fields, rng.permutation(examples)) for fields, examples in stored)
