"""Training and certifying weights for a structure of the user's own."""

import numpy as np

from structlat import registry
from structlat.custom.enumerated import enumerate_examples
from structlat.custom.problem import (
    CustomOptions,
    Input,
    Output,
    Searcher,
    Weights,
    check_loss,
    check_structure,
)
from structlat.custom.searched import Searched
from structlat.errors import StructlatError
from structlat.learn.certifying import Problem
from structlat.learn.planning import plan_stages
from structlat.learn.surrogates import surrogate_named
from structlat.learn.training import train
from structlat.learn.training_set import InMemory
from structlat.ragged import Floats
from structlat.search.structure import Measurable
from structlat.values.stage import Stage, TunedStages
from structlat.values.trained import Trained

Examples = list[tuple[Input, Output]]
CustomProblem = Problem[tuple[Input, Output], Weights]


def train_weights(
    options: CustomOptions, examples: Examples, dev: Examples | None, start: Weights | None
) -> Trained[Weights]:
    data, structure = _build_structure(options, examples), options.structure
    initial = start.weights if start else np.zeros(data.dimension)
    dev_data = None if dev is None else _build_structure(options, dev)
    stages = plan_stages(options, _choose_stages(structure, data))
    for stage in stages:
        if missing := _missing_methods(structure, stage.surrogate):
            usable = (name for name in registry.SURROGATES if not _missing_methods(structure, name))
            raise StructlatError(
                f"{stage.surrogate} needs the structure's method `{missing[0]}`. "
                f"Its methods allow: {', '.join(usable)}"
            )
    training_set = InMemory(data, initial, int(np.clip(data.size // 50, 1, 64)), refit=True)
    run = train(options, stages, training_set, dev_data)
    return Trained(Weights(run.weights), run.history, run.interrupted)


def describe_problem(options: CustomOptions, examples: Examples, bounded: bool) -> CustomProblem:
    """Describe the examples. With `bounded`, as for a certificate, each loss must be in [0, 1]."""
    dimension = _build_structure(options, examples[:1], bounded).dimension

    def fit_prior(part: Examples, zero: bool) -> Trained[Weights]:
        if zero:
            return Trained(Weights(np.zeros(dimension, np.float32)), [])
        return train_weights(options, part, None, None)

    name = f"`{getattr(options.loss, '__name__', 'your own')}`"
    return Problem(
        examples,
        "example",
        fit_prior,
        measurable=lambda model, part, keep_references: _build_structure(options, part, bounded),
        describe_loss=lambda model: "1 for a wrong output" if options.loss is None else name,
        zero_prior_share=0.0,  # the features do not depend on the data
        surrogate="probit-unbiased" if _missing_methods(options.structure, "probit") else "probit",
        sigma_for=_sigma_for,
    )


def _build_structure(
    options: CustomOptions, examples: Examples, bounded: bool = False
) -> Measurable:
    structure, loss = check_structure(options.structure), check_loss(options.loss, bounded)
    if isinstance(structure, Searcher):
        return Searched(structure, loss, examples)
    return enumerate_examples(structure, loss, examples)


def _missing_methods(structure: object, surrogate_name: str) -> list[str]:
    if not isinstance(structure, Searcher):
        return []
    surrogate = surrogate_named(surrogate_name)
    needed = (query.user_method for query in (surrogate.push_down, surrogate.pull_up))
    return [method for method in needed if not hasattr(structure, method)]


def _choose_stages(structure: object, data: Measurable) -> TunedStages:
    """Return the best stages that the structure can answer, at a rate that suits its features."""
    rate = _sigma_for(data, np.zeros(data.dimension), 1.0, 1.0)
    convex = [n for n in ("hinge", "perceptron", "log") if not _missing_methods(structure, n)]
    warm = Stage(convex[0], 10, rate=rate) if convex else None
    last = "probit-unbiased" if _missing_methods(structure, "ramp-both") else "ramp-both"
    final = Stage(last, 20, rate=rate, sigma=rate / 2, patience=5)
    return TunedStages(warm, final, rate, high_variance_rate=rate / 10 if warm else rate)


def _sigma_for(data: Measurable, weights: Floats, noise: float, loss_scale: float) -> float:
    """Divide the noise by the usual length of the features, asking only for the best answers."""
    best = data.score(np.arange(min(data.size, 50)), weights).best()
    length = float(np.linalg.norm(np.array(best.parts), axis=1).mean())
    return noise * loss_scale / (2 * length or 1.0)
