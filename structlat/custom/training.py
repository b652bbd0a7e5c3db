"""Training and certifying weights for a structure of the user's own."""

import numpy as np

from structlat.custom.encoding import Examples, encode, encode_for_training, space_for
from structlat.custom.lattices import Lattices
from structlat.custom.options import CustomOptions
from structlat.custom.problem import Input, Output
from structlat.custom.ready import ReadyStructure
from structlat.custom.searched import Searched
from structlat.custom.stage_choice import StageChoice, missing_methods, sigma_by_length
from structlat.custom.weights import Weights, dimension_of
from structlat.errors import StructlatError, note, warn
from structlat.learn import probit
from structlat.learn.certifying import Problem, check_countable
from structlat.learn.training import train
from structlat.learn.training_set import InMemory
from structlat.learn.tuning import FEWEST_TO_TUNE, Tuner, best_of, make_folds
from structlat.parallel import index_blocks
from structlat.search.structure import Measurable
from structlat.values.trained import Trained

CustomProblem = Problem[tuple[Input, Output], Weights]

_CELLS_IN_A_BATCH = 1 << 21


def train_weights(
    options: CustomOptions, examples: Examples, dev: Examples | None, start: Weights | None
) -> Trained[Weights]:
    data, space = encode_for_training(options, examples, start.space if start else None)
    if not space.rows:
        raise StructlatError("the examples have no features")
    initial = start.widened(space) if start else np.zeros(data.dimension, np.float32)
    if start is None and isinstance(options.structure, ReadyStructure):
        initial = options.structure._first_weights(data.dimension, options.seed)
    dev_data = None if dev is None else encode(options, dev, space)
    choice, batch_size = StageChoice(options, data), _batch_size(options, data)
    stages, training_set = choice.untuned(), InMemory(data, initial, batch_size, refit=True)
    _check_outputs_are_possible(options, data, batch_size)
    if options.stages or options.l2 == "theorem" or not (dev or data.size >= FEWEST_TO_TUNE):
        run = train(options, stages, training_set, dev_data)
        return Trained(Weights(run.weights, space), run.history, run.interrupted)

    tuner = Tuner(options, make_folds(data, dev_data, options.seed), initial, batch_size)
    try:
        chosen = choice.tune(tuner)
        note(f"Training by {chosen.stages[-1].surrogate} on all the examples.")
        if (run := train(options, chosen.stages, training_set, None)).interrupted:
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        if tuner.best_weights is None:
            raise
        history = best_of(tuner.trials.values()).history if tuner.trials else []
        return Trained(Weights(tuner.best_weights, space), history, interrupted=True)
    return Trained(Weights(run.weights, space), chosen.history, sweep=tuner.results)


def _batch_size(options: CustomOptions, data: Measurable) -> int:
    cells = data.largest_table if isinstance(data, Lattices) else 1
    if isinstance(data, Searched) and missing_methods(options.structure, "probit"):
        cells = data.space.width or 1  # the steps that it can take move every weight
    return max(min(data.size // 50, 64, _CELLS_IN_A_BATCH // max(cells, 1)), 1)


def _check_outputs_are_possible(options: CustomOptions, data: Measurable, block: int) -> None:
    """With a loss of its own, a listing may well hold only outputs that are near the truth."""
    is_ready = isinstance(options.structure, ReadyStructure)
    if not is_ready and (isinstance(data, Searched) or options.loss is not None):
        return
    zeros = np.zeros(data.dimension, np.float32)
    blocks = (data.score(part, zeros).best_given() for part in index_blocks(data.size, block))
    lost = np.flatnonzero(np.concatenate([answer.scores for answer in blocks]) == -np.inf)
    if len(lost) == data.size:
        raise StructlatError("the structure cannot give the true output of any example")
    if len(lost):
        warn(
            f"the structure cannot give the true output of {len(lost):,} of the {data.size:,} "
            f"examples, so hinge and log loss pass over them. The first is example {lost[0]}"
        )


def describe_problem(options: CustomOptions, examples: Examples, bounded: bool) -> CustomProblem:
    """Describe the examples. With `bounded`, as for a certificate, each loss must be in [0, 1]."""
    structure, blank = options.structure, space_for(options, examples[0][0])
    text = "1 for a wrong output"
    if options.loss is not None:
        text = f"`{getattr(options.loss, '__name__', 'your own')}`"
    if isinstance(structure, ReadyStructure):
        check_countable(loss := structure._resolve_loss(options.loss))
        if name := getattr(loss, "name", None):
            text = f"its {name} loss, over its length times the largest cost, capped at 1"

    def fit_prior(part: list[tuple[Input, Output]], zero: bool) -> Trained[Weights]:
        if not zero:
            return train_weights(options, part, None, None)
        space = encode_for_training(options, part, None)[1] if blank.width is None else blank
        return Trained(Weights(np.zeros(dimension_of(space), np.float32), space), [])

    return Problem(
        list(examples),
        "example",
        fit_prior,
        measurable=lambda model, part, keep_references: encode(options, part, model.space, bounded),
        describe_loss=lambda model: text,
        zero_prior_share=0.05 if blank.width is None else 0.0,  # only names depend on the data
        surrogate="probit-unbiased" if missing_methods(structure, "probit") else "probit",
        sigma_for=probit.sigma_for if isinstance(structure, ReadyStructure) else sigma_by_length,
    )
