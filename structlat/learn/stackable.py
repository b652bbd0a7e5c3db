"""The stacking stage: a few weights, fitted on the true loss over scores of unseen examples.

A large model fits its training set, so there every setting of those weights looks right.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from structlat.arguments import check_count
from structlat.errors import StructlatError, note, warn
from structlat.learn.estimator import Estimator
from structlat.learn.stack import Adjustable, Fold, Stack, Term
from structlat.learn.trainer import Trainer, mean_loss
from structlat.learn.training_set import Split, TrainingSet
from structlat.parallel import index_blocks
from structlat.ragged import Array
from structlat.search.structure import Structure, Subset
from structlat.values.stage import Stage, TunedStacking
from structlat.values.trained import EpochRecord

FEWEST_TO_FOLD = 40  # examples
FEWEST_DEV_ERRORS = 25  # to stack on dev alone
_BATCHES = 40  # in an epoch


class StackingPlan(NamedTuple):
    """How a task stacks."""

    defaults: TunedStacking
    terms: Callable[[Array], Sequence[Term]]  # of a large model with these weights
    groups: Sequence[Hashable] | None = None  # of each example; a group stays in one fold
    split: Callable[[Array, Array], Split] | None = None  # in place of the training set's
    # Fitted once more, on dev alone: the few that a small sample of new data can settle.
    terms_for_dev: Sequence[Term] = ()


def deal(groups: Sequence[Hashable], folds: int) -> Array:
    """The fold of each example. Groups go to the folds in turn."""
    fold_of = {group: rank % folds for rank, group in enumerate(dict.fromkeys(groups))}
    return np.array([fold_of[group] for group in groups])


def runs(size: int, count: int) -> list[int]:
    """Groups for so many things in a row: at most `count` runs of neighbours."""
    return (np.arange(size) * count // size).tolist()


def can_fold(examples: TrainingSet, groups: Sequence[Hashable] | None) -> bool:
    return examples.size >= FEWEST_TO_FOLD and (groups is None or len(set(groups)) > 1)


@dataclass(kw_only=True, eq=False)
class Stackable(Estimator):
    """The options of the tasks that can end in a stacking stage. See docs/training.md.

    Args:
        stacking: Whether to end in it. By default, where it is known to help.
        folds: It is fitted on `dev` and on this many folds of the training data; with 0, on `dev`
            alone. By default, on as many as give it enough examples.
    """

    stacking: bool | None = None
    folds: int | None = None

    def _stacks(self, by_default: bool) -> bool:
        if self.folds is None:
            return by_default if self.stacking is None else bool(self.stacking)
        if self.folds != 0:
            check_count("folds", self.folds, 2)
        if self.stacking is False:
            raise StructlatError("folds are for the stacking stage, which is turned off")
        return True

    def _stack(
        self,
        plan: StackingPlan,
        weights: Array,
        stages: list[Stage],
        examples: TrainingSet,
        dev: Structure | None,
    ) -> Array:
        """The weights that `stages` gave, as stacking adjusts them. After Ctrl-C, as they are."""
        if self._stopped_by_user:
            return weights
        try:
            stacked = self._stacked(plan, weights, stages, examples, dev)
        except KeyboardInterrupt:
            self._stopped_by_user = True
            self.history_ = [record for record in self.history_ if "stacking" not in record]
            return weights
        self._calibrate_unless_stopped(dev, stacked)
        return stacked

    def _stacked(
        self,
        plan: StackingPlan,
        weights: Array,
        stages: list[Stage],
        examples: TrainingSet,
        dev: Structure | None,
    ) -> Array:
        dev_suffices = dev is not None and _has_enough_errors(dev, weights)
        folds = []
        if self.folds != 0 and can_fold(examples, plan.groups):
            folds = list(self._cross_fit(plan, stages, examples))
        if not folds and not dev_suffices:
            if self._stacks(by_default=False):
                warn(
                    f"left out the stacking stage, which needs {FEWEST_TO_FOLD} examples to "
                    f"make folds of, or a dev set with {FEWEST_DEV_ERRORS} errors"
                )
            return weights
        weights = self._fit(plan.defaults, Adjustable(weights, plan.terms(weights)), folds, dev)
        if folds and dev_suffices and plan.terms_for_dev:
            weights = self._fit(plan.defaults, Adjustable(weights, plan.terms_for_dev), [], dev)
        return weights

    def _calibrate_on_folds(self, folds: list[tuple[Structure, Array]]) -> None:
        """As `_calibrate`, where there is no dev set. Each fold has its own stacked weights."""

    def _sample(self, data: Structure, most: int) -> Structure:
        if data.size <= most:
            return data
        return Subset(data, np.sort(np.random.default_rng(self.seed).permutation(data.size)[:most]))

    def _cross_fit(
        self, plan: StackingPlan, stages: list[Stage], examples: TrainingSet
    ) -> Iterator[Fold]:
        """Folds, each with a model of the others. By default, only until they are enough."""
        folds = self.folds or max(plan.defaults.folds, examples.size // plan.defaults.enough)
        # Neighbours often share a document, which new data will not.
        groups = plan.groups or runs(examples.size, folds)
        fold_of, scored = deal(groups, folds), 0
        for fold in range(fold_of.max() + 1):
            if self.folds is None and 2 * scored > plan.defaults.enough:
                return
            note(f"Training without fold {fold + 1} of {fold_of.max() + 1}, for stacking.")
            train, held_out, weights, batch_size = (plan.split or examples.split)(
                np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            )
            assert held_out is not None
            if stages:
                trainer = Trainer(train, None, batch_size, self.seed, self.jobs, self.progress)
                weights = trainer.run_again(stages, self.history_, weights)
            if self.folds is None:
                held_out = self._sample(held_out, 2 * plan.defaults.enough)
            scored += held_out.size
            yield Fold(held_out, Adjustable(weights, plan.terms(weights)))

    def _fit(
        self, tuned: TunedStacking, model: Adjustable, folds: list[Fold], dev: Structure | None
    ) -> Array:
        """The model's weights, with its coefficients fitted over the folds and dev.

        Adds a stage to `history_`, with an epoch 0 for the model as it was.
        """
        on_dev = [] if dev is None else [Fold(self._sample(dev, tuned.enough), model)]
        stage, data = tuned.stage, Stack([*on_dev, *folds])
        note(f"Stacking: fitting {data.dimension} weights over {data.size:,} held-out examples.")
        number = 1 + max((record["stage"] for record in self.history_), default=-1)
        batch_size = data.size // _BATCHES + 1

        def losses(coefficients: Array) -> tuple[float, float]:
            """On the examples that are fitted, and as `history_` gives it."""
            fitted = mean_loss(data, coefficients, batch_size, self.jobs)
            if dev is None:
                return fitted, fitted
            return fitted, mean_loss(dev, model.at(coefficients), batch_size, self.jobs)

        kept = coefficients = np.zeros(data.dimension, np.float32)
        loss, dev_loss = losses(coefficients)
        loss_before = loss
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
            trainer = Trainer(data, None, batch_size, self.seed + epoch, self.jobs, self.progress)
            one_epoch = replace(stage, epochs=1, rate=stage.rate / epoch**0.5)
            coefficients = trainer.run_whole([one_epoch], coefficients)
            loss, dev_loss = losses(coefficients)
            # The surrogate is smoother than a small set's loss, so the last epoch that helps wins.
            if helps := loss <= loss_before:
                kept = coefficients
            [record] = trainer.history
            record.update({"stage": number, "epoch": epoch, "dev_loss": dev_loss, "best": helps})
            records.append(record | {"stacking": True})
        self.history_ = [*self.history_, *records]
        if dev is None:
            self._calibrate_on_folds([(held_out, fold.at(kept)) for held_out, fold in folds])
        return model.at(kept)


def _has_enough_errors(dev: Structure, weights: Array) -> bool:
    errors = (dev.score(block, weights).best().losses.sum() for block in index_blocks(dev.size, 16))
    return any(total >= FEWEST_DEV_ERRORS for total in accumulate(errors))
