"""The gazetteers of a loaded model, which holds their names and not their files' paths."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from structlat.tagging.gazetteers import GazetteerEncoder


@dataclass(frozen=True, repr=False)
class SavedGazetteer(Mapping[str, list[str]]):
    """The names of each type, as `Tagger` takes them, so that the model can be trained again."""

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
