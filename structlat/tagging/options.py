"""The options of `Tagger`, which describes them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from structlat import losses
from structlat.io.text import PathLike
from structlat.tagging.features.gazetteers import Gazetteer
from structlat.tagging.features.word_table import WordTable
from structlat.tagging.partial_labels import Label
from structlat.values.options import StackingOptions


@dataclass(kw_only=True, eq=False)
class TaggerOptions(StackingOptions):
    loss: str | losses.Loss[Hashable] | losses.LossFunction | losses.CostTable | None = None
    unknown_label: Label | None = None
    incomplete: bool | float = False
    template: PathLike | None = None
    substates: int = 1
    scheme: str | None = "auto"
    chunk_ends: bool = True
    tied: bool | None = None
    shards: PathLike | None = None
    gazetteers: Sequence[Gazetteer] | None = None
    encoder: PathLike | None = None
    encoder_cache: PathLike | None = None
    int8: bool = True
    device: str = "cpu"
    vectors: PathLike | WordTable | None = None
    teacher: PathLike | None = None
    max_size: int | str | None = None
    conllu_field: str = ""
