"""The options of `StructuredModel`."""

from dataclasses import dataclass

from structlat.custom.problem import Enumerator, Searcher
from structlat.errors import StructlatError, option
from structlat.values.options import TrainingOptions


@dataclass(eq=False)
class CustomOptions(TrainingOptions):
    """`StructuredModel` describes these."""

    structure: Enumerator | Searcher | None = None


def check_structure(structure: object) -> Enumerator | Searcher:
    if isinstance(structure, Searcher) and not isinstance(structure, type):
        return structure
    if structure is None:
        raise StructlatError(
            "the model has no structure. A model file holds no code, so after loading one, "
            f"give the structure again by set_params({option('structure')})"
        )
    if hasattr(structure, "best") or not callable(structure):
        raise StructlatError(
            "the structure must be a function that lists (y, z, features), "
            "or an object with the methods `features` and `best`"
        )
    return structure
