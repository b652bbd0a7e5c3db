"""The options of `G2P`, which describes them."""

from collections.abc import Hashable
from dataclasses import dataclass

from structlat import losses
from structlat.arguments import check_choice
from structlat.executor import Executor
from structlat.g2p.pronouncing import Decoding
from structlat.values.options import StackingOptions


@dataclass(kw_only=True, eq=False)
class G2POptions(StackingOptions):
    loss: str | losses.Loss[Hashable] | losses.LossFunction | None = None
    effort: str = "normal"
    search: str = "beam"
    known_words: bool = True
    max_size: int | str | None = None


def decoding_for(options: G2POptions) -> Decoding:
    check_choice("search", options.search, ("beam", "exact"))
    return Decoding(options.search == "exact", Executor(options.jobs, options.scheduler))
