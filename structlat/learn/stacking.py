"""The stacking stage: a few weights, fitted on the true loss over scores of unseen examples.

A large model fits its training set, so there every setting of those weights looks right.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from structlat.errors import note, warn
from structlat.learn.folds import cross_fit, deal_groups, group_neighbours, sample_examples
from structlat.learn.stack import Adjustable, Fold, Stack, Term
from structlat.learn.trainer import Trainer, mean_loss
from structlat.learn.training import Run, Unseen
from structlat.learn.training_set import Split, TrainingSet
from structlat.parallel import index_blocks
from structlat.ragged import Floats, Ints
from structlat.search.structure import Structure
from structlat.values.options import StackingOptions, TrainingOptions, wants_stacking
from structlat.values.stage import Stage, TunedStacking
from structlat.values.trained import EpochRecord

FEWEST_TO_FOLD = 40  # examples
FEWEST_DEV_ERRORS = 25  # to stack on dev alone
_BATCHES = 40  # in an epoch


class StackingPlan(NamedTuple):
    """How a task stacks."""

    tuned: TunedStacking
    terms: Callable[[Floats], Sequence[Term]]  # of a large model with these weights
    groups: Sequence[Hashable] | None = None  # of each example; a group stays in one fold
    split: Callable[[Ints, Ints], Split] | None = None  # in place of the training set's
    # The few terms that a small dev set can settle. They are fitted again, on dev alone.
    terms_for_dev: Sequence[Term] = ()


def can_fold(examples: TrainingSet, groups: Sequence[Hashable] | None) -> bool:
    return examples.size >= FEWEST_TO_FOLD and (groups is None or len(set(groups)) > 1)


def stack(
    options: StackingOptions,
    plan: StackingPlan,
    run: Run,
    stages: list[Stage],
    examples: TrainingSet,
    dev: Structure | None,
) -> Run:
    """Adjust the weights of a run of `stages`. After Ctrl-C they stay as they are."""
    if run.interrupted:
        return run
    try:
        dev_suffices = dev is not None and _has_enough_errors(dev, run.weights)
        folds = []
        if options.folds != 0 and can_fold(examples, plan.groups):
            folds = list(_fit_folds(options, plan, run, stages, examples))
        if not folds and not dev_suffices:
            if wants_stacking(options, by_default=False):
                warn(
                    f"left out the stacking stage, which needs {FEWEST_TO_FOLD} examples to "
                    f"make folds of, or a dev set with {FEWEST_DEV_ERRORS} errors"
                )
            return run
        stacked = fit_terms(options, plan.tuned, run, plan.terms(run.weights), folds, dev)
        if folds and dev_suffices and plan.terms_for_dev:
            stacked = fit_terms(options, plan.tuned, stacked, plan.terms_for_dev, [], dev)
        return stacked
    except KeyboardInterrupt:
        return replace(run, interrupted=True)


def _fit_folds(
    options: StackingOptions,
    plan: StackingPlan,
    run: Run,
    stages: list[Stage],
    examples: TrainingSet,
) -> Iterator[Fold]:
    """Yield folds, each with a model of the others. By default, stop once they are enough."""
    enough, seed = plan.tuned.enough, options.seed

    def fit(inside: Ints, outside: Ints) -> Fold:
        data, held_out, weights, batch_size = (plan.split or examples.split)(inside, outside)
        assert held_out is not None
        if stages:
            trainer = Trainer(data, None, batch_size, seed, options.jobs, options.progress)
            weights = trainer.run_again(stages, run.history, weights)
        if options.folds is None:
            held_out = sample_examples(held_out, 2 * enough, seed)
        return Fold(held_out, Adjustable(weights, plan.terms(weights)))

    count, scored = options.folds or max(plan.tuned.folds, examples.size // enough), 0
    # Neighbours often share a document, which new data will not.
    fold_of = deal_groups(plan.groups or group_neighbours(examples.size, count), count)
    for fold in cross_fit(fold_of, fit, "for stacking"):
        yield fold
        scored += fold.held_out.size
        if options.folds is None and 2 * scored > enough:
            return


def fit_terms(
    options: TrainingOptions,
    tuned: TunedStacking,
    run: Run,
    terms: Sequence[Term],
    folds: list[Fold],
    dev: Structure | None,
) -> Run:
    """Fit a coefficient for each term over the folds and dev, and add them to the run's weights.

    The history gains a stage, with an epoch 0 for the model as it was.
    """
    model, jobs = Adjustable(run.weights, terms), options.jobs
    on_dev = [] if dev is None else [Fold(sample_examples(dev, tuned.enough, options.seed), model)]
    stage, data = tuned.stage, Stack([*on_dev, *folds])
    note(f"Stacking: fitting {data.dimension} weights over {data.size:,} held-out examples.")
    number = 1 + max((record["stage"] for record in run.history), default=-1)
    batch_size = data.size // _BATCHES + 1

    def measure(coefficients: Floats) -> tuple[float, float]:
        """Return the loss on the examples that are fitted, and the loss for the history."""
        fitted = mean_loss(data, coefficients, batch_size, jobs)
        if dev is None:
            return fitted, fitted
        return fitted, mean_loss(dev, model.at(coefficients), batch_size, jobs)

    coefficients: Floats = np.zeros(data.dimension, np.float32)
    loss, dev_loss = measure(coefficients)
    kept, loss_before = coefficients, loss
    records = [
        EpochRecord(
            stage=number,
            surrogate=stage.surrogate,
            epoch=0,
            objective=loss,
            exact=1.0,
            dev_loss=dev_loss,
            best=True,
            seconds=0.0,
            stacking=True,
        )
    ]
    for epoch in range(1, stage.epochs + 1):
        # One epoch at a time, since the costs of a loss such as F1 depend on its value.
        data = data.expecting(loss)
        trainer = Trainer(data, None, batch_size, options.seed + epoch, jobs, options.progress)
        one_epoch = replace(stage, epochs=1, rate=stage.rate / epoch**0.5)
        coefficients = trainer.run_whole([one_epoch], coefficients)
        loss, dev_loss = measure(coefficients)
        # The surrogate is smoother than a small set's loss, so the last epoch that helps wins.
        if helps := loss <= loss_before:
            kept = coefficients
        [record] = trainer.history
        record.update({"stage": number, "epoch": epoch, "dev_loss": dev_loss, "best": helps})
        records.append(record | {"stacking": True})
    run = replace(run, weights=model.at(kept), history=[*run.history, *records])
    if dev is None:
        return replace(run, folds=[Unseen(held_out, fold.at(kept)) for held_out, fold in folds])
    return replace(run, dev=Unseen(dev, run.weights))


def _has_enough_errors(dev: Structure, weights: Floats) -> bool:
    errors = (dev.score(block, weights).best().losses.sum() for block in index_blocks(dev.size, 16))
    return any(total >= FEWEST_DEV_ERRORS for total in accumulate(errors))
