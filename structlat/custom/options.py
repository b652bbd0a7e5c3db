"""The options of `StructuredModel`, which describes them, and the checks of what it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from structlat.arguments import as_list
from structlat.custom.enumerated import Enumerator
from structlat.custom.problem import Input, Output, Searcher, is_same
from structlat.errors import StructlatError
from structlat.values.options import TrainingOptions


@dataclass(eq=False)
class CustomOptions(TrainingOptions):
    structure: Enumerator | Searcher | None = None


def check_structure(structure: object) -> Enumerator | Searcher:
    if isinstance(structure, Searcher):
        return structure
    if hasattr(structure, "best") or not callable(structure):
        raise StructlatError(
            "the structure must be a function that lists (y, z, features), "
            "or have `dimension`, `features` and `best`"
        )
    return structure


def check_loss(given: object, bounded: bool) -> Callable[[Output, Output], float]:
    """Return the loss as a function that refuses a value out of its range."""
    if given is not None and not callable(given):
        raise StructlatError("the loss must be a function of (truth, prediction)")
    if bounded:
        largest, rule = 1.0, "a certificate needs a loss in [0, 1]"
    else:
        largest, rule = 1e30, "a loss must be finite and not negative"

    def loss(truth: Output, predicted: Output) -> float:
        value = float(not is_same(truth, predicted) if given is None else given(truth, predicted))
        if not 0 <= value <= largest:
            raise StructlatError(
                f"{rule}, but it is {value} for {truth!r:.40} against {predicted!r:.40}"
            )
        return value

    return loss


def pair_up(inputs: Iterable[Input], outputs: Iterable[Output]) -> list[tuple[Input, Output]]:
    inputs, outputs = as_list(inputs, "inputs"), as_list(outputs, "outputs")
    if not inputs or len(inputs) != len(outputs):
        raise StructlatError(
            f"{len(inputs)} inputs and {len(outputs)} outputs: give as many of each, and some"
        )
    return list(zip(inputs, outputs, strict=True))
