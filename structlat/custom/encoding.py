"""From any kind of structure, and examples, to what training and prediction work on."""

from collections.abc import Sequence
from itertools import chain

from structlat.custom.enumerated import best_listed, blank_space, enumerate_examples
from structlat.custom.features import FeatureSpace
from structlat.custom.options import CustomOptions, check_structure
from structlat.custom.problem import (
    Input,
    Output,
    Pair,
    Searcher,
    check_loss,
    refuse_lost_function,
)
from structlat.custom.ready import ReadyStructure
from structlat.custom.searched import Searched, find_names, view_for_search
from structlat.custom.weights import Weights
from structlat.errors import StructlatError
from structlat.search.structure import Measurable

Examples = Sequence[tuple[Input, Output]]

BLOCK = 16  # examples that are searched together, outside training


def space_for(options: CustomOptions, x: Input) -> FeatureSpace:
    """Return the structure's space before it has met any examples. `x` shows a listing's kind."""
    structure = check_structure(options.structure)
    if isinstance(structure, ReadyStructure):
        return structure._blank_space()
    if isinstance(structure, Searcher):
        return FeatureSpace(width=getattr(structure, "dimension", None))
    return blank_space(structure, x)


def check_space(options: CustomOptions, space: FeatureSpace) -> None:
    """Refuse weights that were made for another structure. A listing checks its own features."""
    structure = check_structure(options.structure)
    blank = space_for(options, None) if isinstance(structure, Searcher) else None
    if space.labels != (blank and blank.labels) or (blank and blank.width != space.width):
        theirs, ours = _describe(space), _describe(blank) if blank else "a listing"
        raise StructlatError(f"the weights are for {theirs}, but the structure is for {ours}")


def _describe(space: FeatureSpace) -> str:
    if space.width is not None:
        return f"vectors of {space.width:,} features"
    return "named features" + (
        "" if space.labels is None else f" of the labels {space.labels!r:.99}"
    )


def encode(
    options: CustomOptions, examples: Examples, space: FeatureSpace, bounded: bool = False
) -> Measurable:
    """With `bounded`, as for a certificate, a loss function's values must be in [0, 1]."""
    structure = check_structure(options.structure)
    check_space(options, space)
    if isinstance(structure, ReadyStructure):
        refuse_lost_function(options.loss)
        inputs, outputs = zip(*examples, strict=True)
        return structure._encode(space, inputs, outputs, options.loss, bounded)
    loss = check_loss(options.loss, bounded)
    if isinstance(structure, Searcher):
        return Searched(structure, loss, examples, space)
    return enumerate_examples(structure, loss, examples, space)


def encode_for_training(
    options: CustomOptions, examples: Examples, start: FeatureSpace | None
) -> tuple[Measurable, FeatureSpace]:
    """Also return a space that has the examples' features, after those of `start`."""
    space = (start or space_for(options, examples[0][0])).growing()
    data = encode(options, examples, space)
    if isinstance(data, Searched) and space.width is None:
        find_names(data.problem, examples, space, options.seed)
    space.freeze()
    return data, space


def predict_pairs(options: CustomOptions, model: Weights, inputs: list[Input]) -> list[Pair]:
    structure = check_structure(options.structure)
    check_space(options, model.space)
    if isinstance(structure, ReadyStructure):
        firsts = range(0, len(inputs), BLOCK)
        return list(chain(*(structure._predict(model, inputs[n : n + BLOCK], n) for n in firsts)))
    if isinstance(structure, Searcher):
        weights = view_for_search(model)
        return [structure.best(weights, x) for x in inputs]
    return [best_listed(structure, model, x) for x in inputs]
