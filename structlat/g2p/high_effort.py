"""Training at high effort: the linear model, two networks, and the stage that combines them."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from structlat import losses
from structlat.errors import StructlatError, collected_warnings, note, warn
from structlat.extras import optional
from structlat.g2p import defaults
from structlat.g2p.defaults import LIST_SIZE
from structlat.g2p.inputs import folds_of, is_small, judge_of
from structlat.g2p.probabilities import Calibration
from structlat.g2p.rescoring import Rescorer
from structlat.g2p.trained import TrainedG2P
from structlat.io.lexicons.lexicon import Lexicon, entries_of
from structlat.learn.stack import Adjustable, Fold, Term
from structlat.learn.stacking import FEWEST_DEV_ERRORS, FEWEST_TO_FOLD, Stackable
from structlat.search.enumerated import Enumerated


@dataclass(kw_only=True, eq=False)
class HighEffort(Stackable, TrainedG2P):
    """The part of `G2P` that `effort="high"` runs."""

    def _fit_linear(
        self, lexicon: Lexicon, dev: Lexicon | None, start: TrainedG2P | None, stacks: bool
    ) -> None:
        raise NotImplementedError

    def _scoring_loss(self) -> losses.SequenceLoss | losses.Function:
        raise NotImplementedError

    def _fit_with_networks(
        self, lexicon: Lexicon, dev: Lexicon | None, start: TrainedG2P | None
    ) -> None:
        """After Ctrl-C, the linear model is kept, alone."""
        optional("torch", "torch")  # fails now, and not after the linear model is trained
        if not self._stacks(by_default=True):
            raise StructlatError("high effort combines its models in the stacking stage")
        if dev is None and self.folds is None and not is_small(lexicon):
            # A large lexicon can spare these words more easily than the time for a fold.
            count = max(len(lexicon) // defaults.STACKING.enough, 20)
            lexicon, dev = next(folds_of(lexicon, count, self.seed))
        self._fit_linear(lexicon, dev, start, stacks=False)
        if self._stopped_by_user:
            return
        try:
            rescorer = self._untuned_rescorer(lexicon, start)
            held_out = [self._judged_lists(dev, rescorer)] if dev else []
            dev_errors = sum(np.count_nonzero(~lists.correct[:, 0]) for lists in held_out)
            if self.folds or (self.folds is None and dev_errors < FEWEST_DEV_ERRORS):
                held_out += self._cross_fitted_lists(lexicon, start)
            self._rescorer, self._calibration = self._tuned(rescorer, held_out)
        except KeyboardInterrupt:
            self._stopped_by_user = True

    def _untuned_rescorer(self, lexicon: Lexicon, start: TrainedG2P | None) -> Rescorer:
        """With networks that are trained on the linear model's alignments."""
        from structlat.g2p.network_training import Schedule, trained_networks

        words, pronunciations = zip(*entries_of(lexicon), strict=True)
        paths = self._aligned(list(words), pronunciations)
        schedule = Schedule.for_letters(sum(map(len, words)), self.epochs)
        initial = start._rescorer.networks if start and start._rescorer else None
        networks = trained_networks(
            self._model, paths, schedule, initial, self.seed, self.jobs, self.progress
        )
        return Rescorer.of(networks, np.array(defaults.SHARES, np.float32), self._model)

    def _cross_fitted_lists(
        self, lexicon: Lexicon, start: TrainedG2P | None
    ) -> Iterator[Enumerated]:
        """Each fold's, from models of the other words. By default, one fold is enough."""
        count = self.folds or defaults.RESCORING_FOLDS
        folds = folds_of(lexicon, count, self.seed) if len(lexicon) >= FEWEST_TO_FOLD else ()
        for number, (rest, fold) in enumerate(islice(folds, self.folds or 1), 1):
            note(f"Training without fold {number} of {count}, for stacking.")
            member = copy.copy(self).set_params(checkpoint=None)
            member._fit_linear(rest, None, start, stacks=False)
            if member._stopped_by_user:
                raise KeyboardInterrupt
            yield member._judged_lists(fold, member._untuned_rescorer(rest, start))

    def _judged_lists(self, held_out: Lexicon, rescorer: Rescorer) -> Enumerated:
        """The words' candidates, with each model's score as a feature, and their losses."""
        respelled = self._model.alphabet.respelled
        held_out = {word: list(map(respelled, variants)) for word, variants in held_out.items()}
        with collected_warnings():  # of letters that only these words have
            lists = self._k_best(list(held_out), LIST_SIZE, None)
        judge = judge_of(self._model, held_out.items(), self._scoring_loss())
        data = Enumerated.zeros(len(lists), LIST_SIZE, len(rescorer.shares))
        rows = zip(lists, rescorer.features(lists), held_out.values(), strict=True)
        for row, (candidates, features, references) in enumerate(rows):
            listed = list(map(self._phones, candidates.readings))
            cells = row, slice(len(listed))
            data.features[cells], data.present[cells] = features, True
            data.losses[cells] = judge.in_errors(row, np.array([judge(row, x) for x in listed]))
            data.correct[cells] = [phones in references for phones in listed]
        return data

    def _tuned(
        self, rescorer: Rescorer, held_out: list[Enumerated]
    ) -> tuple[Rescorer, Calibration | None]:
        if not held_out:
            warn(
                f"left out the stacking stage, which needs `dev`, or {FEWEST_TO_FOLD} words to fold"
            )
            return rescorer, None
        each_share = [Term.of(row) for row in np.eye(len(rescorer.shares))]
        folds = [Fold(lists, Adjustable(rescorer.shares, each_share)) for lists in held_out]
        shares = self._fit(defaults.STACKING, folds[0].model, folds, None)
        scores, is_right = [], []
        for lists in held_out:
            scores += list(np.where(lists.present, lists.features @ shares, -np.inf))
            is_right += list(lists.correct)
        return replace(rescorer, shares=shares), Calibration.fitted(scores, is_right)
