"""The paper's losses, certificates and the noisy predictor, for any task that can be measured."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from structlat import bounds
from structlat.errors import StructlatError, check_choice, check_count
from structlat.io.model_file import Contents
from structlat.learn import probit
from structlat.learn.certificate import Certificate, certify
from structlat.learn.stage import Stage
from structlat.learn.trainer import Trainer
from structlat.learn.values import noisy_losses, surrogate_values
from structlat.parallel import workers
from structlat.ragged import Array
from structlat.structures.questions import Measurable
from structlat.tasks.estimator import Estimator

_NAMES = ("task", "log", "hinge", "ramp", "ramp-good", "probit")
_PRIOR_NOISE = 0.1  # the deviation that a trained prior gives to the margin of one error


@dataclass(kw_only=True, eq=False)
class Certifiable(Estimator):
    _EXAMPLE: ClassVar[str]
    _VOCABULARY_SHARE: ClassVar[float] = 0.05  # of the data, to fix the features of a zero prior

    def _examples(self, inputs: Any, outputs: Any) -> list[Any]:
        """The data as the units that are assumed independent."""
        raise NotImplementedError

    def _fit_prior(self, examples: list[Any], zero: bool) -> None:
        raise NotImplementedError

    def _measured(self, examples: list[Any], guided: bool) -> Measurable:
        """Unless `guided`, the structure's best answer is exactly what `predict` gives."""
        raise NotImplementedError

    def _loss_in_words(self) -> str:
        raise NotImplementedError

    def _vector(self) -> Array:
        raise NotImplementedError

    def _set_vector(self, weights: Array) -> None:
        """Replace the weights, as a model file would hold them, changing no shared object."""
        raise NotImplementedError

    def losses(
        self,
        inputs: Any,
        outputs: Any = None,
        *,
        names: Any = _NAMES,
        sigma: float = 1.0,
        draws: int = 10,
        normalise: bool = True,
    ) -> dict[str, float]:
        """The mean task loss and surrogates of this model on labelled data, as `fit` takes it.

        With `normalise`, an example's errors are divided by its length, as the paper needs.
        "probit" is estimated from `draws` draws an example, of deviation `sigma`. "hinge" and "log"
        are infinite if the model cannot produce some reference.
        """
        self._check_fitted()
        check_count("draws", draws)
        examples, weights, found = self._examples(inputs, outputs), self._vector(), {}
        data = self._measured(examples, guided=True)
        scales = 1 / data.loss_limits() if normalise else np.ones(data.size)
        for name in names:
            check_choice("loss", name, _NAMES)
            if name == "probit":
                with workers(self.jobs) as mapper:
                    drawn = noisy_losses(data, weights, float(sigma), draws, self.seed, mapper)
                values = drawn.mean(1) * scales
            else:
                values = np.fromiter(surrogate_values(data, weights, name, scales), float)
            found[name] = float(values.mean())
        return found

    def certify(
        self,
        inputs: Any,
        outputs: Any = None,
        *,
        delta: float = 0.05,
        prior: str = "trained",
        prior_share: float | None = None,
        draws: int = 20_000,
        dev: Any = None,
        init: Any = None,
    ) -> Certificate:
        """Train, and bound the loss of `noisy()` on new data. See docs/certificates.md.

        A random `prior_share` of the data makes the features and, if `prior` is "trained", the
        prior's mean. The rest certifies, with at least `draws` Monte Carlo draws.
        """
        if init is not None or dev is not None:
            raise StructlatError(
                "cannot certify with an initial model or a dev set: nothing shows that the "
                "certifying examples did not shape it. Give certify all the data to split"
            )
        check_choice("prior", prior, ("trained", "zero"))
        check_count("draws", draws)
        bounds.kl_bound(0, 0, 1, delta)  # refuses a bad delta before the training
        examples, zero = self._examples(inputs, outputs), prior == "zero"
        share = prior_share if prior_share is not None else self._VOCABULARY_SHARE if zero else 0.6
        cut = int(np.ceil(share * len(examples))) if 0 <= share < 1 else -1
        if not (0 if zero and not self._VOCABULARY_SHARE else 1) <= cut < len(examples):
            raise StructlatError(
                f"a prior share of {share} of {len(examples)} examples leaves a part empty"
            )
        order = np.random.default_rng(self.seed).permutation(len(examples))
        first, second = ([examples[i] for i in np.sort(part)] for part in np.split(order, [cut]))

        self._say(f"Making the prior from {len(first):,} examples; {len(second):,} will certify.")
        self._fit_prior(first, zero)
        centre, sigma = np.zeros_like(self._vector()), 1.0
        if not zero:
            centre, own = self._vector(), self._measured(first[:64], guided=True)
            sigma = self._sigma_for(own, centre, _PRIOR_NOISE)
        guided = self._measured(second, guided=True)
        self._set_vector(self._posterior(guided, centre, sigma, zero))
        self._say("Measuring the noisy predictor.")
        with workers(self.jobs) as mapper:
            weights, certificate = certify(
                self._measured(second, guided=False),
                guided,
                centre,
                [self._vector()] if zero else [centre, self._vector()],
                sigma,
                delta,
                draws,
                self.seed,
                mapper,
                loss=self._loss_in_words(),
                examples=self._EXAMPLE,
                prior=prior,
                prior_examples=len(first),
            )
        self._set_vector(weights)
        self.certificate_ = certificate
        return certificate

    def _sigma_for(self, data: Measurable, weights: Array, noise: float) -> float:
        return probit.sigma_for(data, weights, noise, self._error_score())

    def _error_score(self) -> float:
        """The score that one error is worth in training."""
        return 1.0

    def _posterior(self, data: Measurable, centre: Array, sigma: float, zero: bool) -> Array:
        """Weights that minimise Catoni's bound: the probit loss plus a multiple of the KL."""
        strength = (1.2 if zero else 4.0) * float(data.loss_limits().mean()) / sigma**2
        stage = Stage(
            self._probit_estimator(),
            epochs=self.epochs or (20 if zero else 1),
            rate=(0.5 if zero else 0.05) * sigma,
            l2=strength,
            loss_scale=1.0 if zero else self._error_score() / 4,
            sigma=sigma,
            patience=None,
        )
        batch = int(np.clip(data.size // 100, 1, 32))
        trainer = Trainer(data, None, batch, self.seed, self.jobs, self.progress, centre=centre)
        weights = trainer.run([stage], centre)
        if trainer.interrupted:
            raise KeyboardInterrupt
        self.history_ = trainer.history if zero else self.history_
        return weights

    def _probit_estimator(self) -> str:
        return "probit"

    def noisy(self, seed: int | None = None) -> Self:
        """A copy with one draw of the certified noise. The bound is a mean over draws."""
        if self.certificate_ is None:
            raise StructlatError("this model has no certificate: train it with `certify`")
        drawn, weights = copy.copy(self), self._vector()
        noise = np.random.default_rng(seed).standard_normal(len(weights), np.float32)
        drawn._set_vector(weights + np.float32(self.certificate_.sigma) * noise)
        drawn.certificate_ = None
        return drawn

    def _contents(self) -> Contents:
        contents = super()._contents()
        contents.header["certificate"] = self.certificate_ and self.certificate_.as_dict()
        return contents

    @classmethod
    def _from(cls, contents: Contents) -> Self:
        estimator, saved = super()._from(contents), contents.header.get("certificate")
        estimator.certificate_ = saved and Certificate(**saved)
        return estimator
