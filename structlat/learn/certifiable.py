"""The paper's losses, certificates and the noisy predictor, for any task that can be measured."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from structlat import bounds
from structlat.arguments import check_choice, check_count
from structlat.errors import StructlatError, note
from structlat.io.models.model_file import Contents
from structlat.learn import probit
from structlat.learn.estimator import Estimator
from structlat.learn.loss_values import noisy_losses, surrogate_values
from structlat.learn.pac_bayes import certify_best
from structlat.learn.trainer import Trainer
from structlat.losses import ChunkF, Function
from structlat.parallel import thread_map
from structlat.ragged import Array
from structlat.search.structure import Measurable
from structlat.values.certificate import Certificate
from structlat.values.stage import Stage

Inputs = TypeVar("Inputs")  # the first argument of a task's `fit`
Outputs = TypeVar("Outputs")  # and the second
Example = TypeVar("Example")  # one input with its reference

_LOSS_NAMES = ("task", "log", "hinge", "ramp", "ramp-good", "probit")
_PRIOR_NOISE = 0.1  # the deviation that a trained prior gives to the margin of one error
_TRAINED_PRIOR_SHARE = 0.6


def check_countable(loss: object) -> None:
    if isinstance(loss, ChunkF | Function):
        raise StructlatError(
            "certificates and `losses` need a loss that counts each example's errors and has an "
            f"exact search, which {loss.name} is not. Use Hamming loss, costs or edit distance"
        )


@dataclass(kw_only=True, eq=False)
class Certifiable(Estimator, Generic[Inputs, Outputs, Example]):
    _EXAMPLE_NAME: ClassVar[str]  # such as "sentence"
    _ZERO_PRIOR_SHARE: ClassVar[float] = 0.05  # of the data, to fix the features of a zero prior

    def _examples(self, inputs: Inputs, outputs: Outputs | None) -> list[Example]:
        """The data as the units that are assumed independent."""
        raise NotImplementedError

    def _examples_to_certify(self, inputs: Inputs, outputs: Outputs | None) -> list[Example]:
        """The same for a new model, and not for the one that this estimator may hold."""
        return self._examples(inputs, outputs)

    def _check_measurable(self) -> None:
        """Raise if the options ask for a loss that the paper's results are not about."""

    def _fit_prior(self, examples: list[Example], zero: bool) -> None:
        """Fix the features and, unless the prior's mean is `zero`, train the weights."""
        raise NotImplementedError

    def _measurable(self, examples: list[Example], keep_references: bool) -> Measurable:
        """Without `keep_references` in any beam, the best answer is just what `predict` gives."""
        raise NotImplementedError

    def _loss_in_words(self) -> str:
        raise NotImplementedError

    def _get_weights(self) -> Array:
        raise NotImplementedError

    def _set_weights(self, weights: Array) -> None:
        """Replace the weights, as a model file would hold them, changing no shared object."""
        raise NotImplementedError

    def losses(
        self,
        inputs: Inputs,
        outputs: Outputs | None = None,
        *,
        names: Iterable[str] = _LOSS_NAMES,
        sigma: float = 1.0,
        draws: int = 10,
        normalise: bool = True,
    ) -> dict[str, float]:
        """This model's task loss and surrogates on labelled data.

        Args:
            inputs: As for `fit`.
            outputs: As for `fit`.
            names: Which of "task", "log", "hinge", "ramp", "ramp-good" and "probit" to measure.
            sigma: For "probit", the deviation of the noise on each weight.
            draws: For "probit", the draws of noise for each example.
            normalise: Divide each example's errors by its length, as the paper's bounds need.

        Returns:
            The mean of each over the examples. "hinge" and "log" are infinite if the model cannot
            produce some reference.
        """
        self._check_fitted()
        self._check_measurable()
        check_count("draws", draws)
        data = self._measurable(self._examples(inputs, outputs), keep_references=True)
        weights, means = self._get_weights(), {}
        scales = 1 / data.loss_limits() if normalise else np.ones(data.size)
        for name in names:
            check_choice("loss", name, _LOSS_NAMES)
            if name == "probit":
                with thread_map(self.jobs) as mapper:
                    drawn = noisy_losses(data, weights, float(sigma), draws, self.seed, mapper)
                values = drawn.mean(1) * scales
            else:
                values = np.fromiter(surrogate_values(data, weights, name, scales), float)
            means[name] = float(values.mean())
        return means

    def certify(
        self,
        inputs: Inputs,
        outputs: Outputs | None = None,
        *,
        delta: float = 0.05,
        prior: str = "trained",
        prior_share: float | None = None,
        draws: int = 20_000,
        dev: object = None,
        init: object = None,
    ) -> Certificate:
        """Train, and bound the loss of `noisy()` on new data. See docs/certificates.md.

        Args:
            inputs: As for `fit`.
            outputs: As for `fit`.
            delta: One less the confidence.
            prior: "trained" to centre the prior on a model of part of the data, or "zero".
            prior_share: The random share of the data that makes the features and the prior. The
                rest certifies. By default 0.6, or 0.05 for a zero prior.
            draws: The fewest Monte Carlo draws that measure the noisy predictor.
            dev: Refused, since nothing shows that the certifying examples did not shape it.
            init: Refused likewise.

        Returns:
            The certificate, which is also kept as `certificate_` and saved with the model.
        """
        if init is not None or dev is not None:
            raise StructlatError(
                "cannot certify with an initial model or a dev set: nothing shows that the "
                "certifying examples did not shape it. Give certify all the data to split"
            )
        self._check_measurable()
        check_choice("prior", prior, ("trained", "zero"))
        check_count("draws", draws)
        self.interrupted_ = False
        bounds.kl_bound(0, 0, 1, delta)  # refuses a bad delta before the training
        zero = prior == "zero"
        for_prior, certifying = self._split_for_prior(
            self._examples_to_certify(inputs, outputs), prior_share, zero
        )

        note(
            f"Making the prior from {len(for_prior):,} examples; {len(certifying):,} will certify."
        )
        self._fit_prior(for_prior, zero)
        centre, sigma = np.zeros_like(self._get_weights()), 1.0
        if not zero:
            centre = self._get_weights()
            sample = self._measurable(for_prior[:64], keep_references=True)
            sigma = self._sigma_for(sample, centre, _PRIOR_NOISE)
        with_references = self._measurable(certifying, keep_references=True)
        self._set_weights(self._train_posterior(with_references, centre, sigma, zero))

        note("Measuring the noisy predictor.")
        with thread_map(self.jobs) as mapper:
            weights, certificate = certify_best(
                candidates=[self._get_weights()] if zero else [centre, self._get_weights()],
                data=self._measurable(certifying, keep_references=False),
                with_references=with_references,
                centre=centre,
                sigma=sigma,
                delta=delta,
                draws=draws,
                seed=self.seed,
                mapper=mapper,
                loss=self._loss_in_words(),
                examples=self._EXAMPLE_NAME,
                prior=prior,
                prior_examples=len(for_prior),
            )
        self._set_weights(weights)
        self.certificate_ = certificate
        return certificate

    def _split_for_prior(
        self, examples: list[Example], share: float | None, zero: bool
    ) -> list[list[Example]]:
        if share is None:
            share = self._ZERO_PRIOR_SHARE if zero else _TRAINED_PRIOR_SHARE
        count = int(np.ceil(share * len(examples))) if 0 <= share < 1 else -1
        prior_needs_data = not zero or self._ZERO_PRIOR_SHARE > 0
        if not (1 if prior_needs_data else 0) <= count < len(examples):
            raise StructlatError(
                f"a prior share of {share} of {len(examples)} examples leaves a part empty"
            )
        order = np.random.default_rng(self.seed).permutation(len(examples))
        return [[examples[i] for i in np.sort(part)] for part in np.split(order, [count])]

    def _sigma_for(self, data: Measurable, weights: Array, noise: float) -> float:
        return probit.sigma_for(data, weights, noise, self._loss_scale())

    def _loss_scale(self) -> float:
        """The score that one error is worth in training."""
        return 1.0

    def _probit_surrogate(self) -> str:
        return "probit"

    def _train_posterior(self, data: Measurable, centre: Array, sigma: float, zero: bool) -> Array:
        """Weights that minimise Catoni's bound: the probit loss plus a multiple of the KL."""
        if zero:
            stage, strength = Stage(self._probit_surrogate(), epochs=20, rate=0.5 * sigma), 1.2
        else:
            stage, strength = Stage(self._probit_surrogate(), epochs=1, rate=0.05 * sigma), 4.0
            stage = replace(stage, loss_scale=self._loss_scale() / 4)
        l2 = strength * float(data.loss_limits().mean()) / sigma**2
        epochs = self.epochs or stage.epochs
        stage = replace(stage, epochs=epochs, l2=l2, sigma=sigma, patience=None)
        batch_size = int(np.clip(data.size // 100, 1, 32))
        trainer = Trainer(data, None, batch_size, self.seed, self.jobs, self.progress, centre)
        weights = trainer.run_whole([stage], centre)
        if zero:
            self.history_ = trainer.history
        return weights

    def noisy(self, seed: int | None = None) -> Self:
        """A copy with one draw of the certified noise on its weights.

        The certificate's bound is on the mean over draws.

        Args:
            seed: Chooses the draw. By default it is new each time.
        """
        if self.certificate_ is None:
            raise StructlatError("this model has no certificate: train it with `certify`")
        drawn, weights = copy.copy(self), self._get_weights()
        noise = np.random.default_rng(seed).standard_normal(len(weights), np.float32)
        drawn._set_weights(weights + np.float32(self.certificate_.sigma) * noise)
        drawn.certificate_ = None
        return drawn

    def _contents(self) -> Contents:
        contents = super()._contents()
        contents.header["certificate"] = self.certificate_.as_dict() if self.certificate_ else None
        return contents

    @classmethod
    def _from_contents(cls, contents: Contents) -> Self:
        estimator = super()._from_contents(contents)
        if saved := contents.header.get("certificate"):
            estimator.certificate_ = Certificate(**saved)
        return estimator
