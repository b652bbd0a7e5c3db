"""A linear model over a structure and a task loss of the user's own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self, TypedDict, Unpack

import numpy as np

from structlat import registry
from structlat.arguments import as_list
from structlat.custom.enumerated import Enumerator, enumerated, list_pairs
from structlat.custom.problem import Input, Latent, Output, Problem, feature_vector, is_same
from structlat.custom.searched import Searched
from structlat.errors import StructlatError
from structlat.io.models.model_file import Contents
from structlat.learn.certifiable import Certifiable
from structlat.learn.certificate import Certificate
from structlat.learn.estimator import interruptible
from structlat.learn.loading import initial_model
from structlat.learn.stage import Defaults, Stage
from structlat.learn.surrogates import surrogate_named
from structlat.learn.training_set import InMemory
from structlat.ragged import Array
from structlat.search.structure import Measurable

Example = tuple[Input, Output]


class _CertifyOptions(TypedDict, total=False):
    delta: float
    prior: str
    prior_share: float | None
    draws: int
    dev: object
    init: object


@dataclass(eq=False)
class StructuredModel(Certifiable[Iterable[Input], Iterable[Output], Example]):
    """Trains on a problem of your own, with inputs x, outputs y and latent z of any types.

    See docs/custom.md.

    Args:
        structure: A function from x to every (y, z, features), or an object that searches for
            itself. Features are dense vectors, all of one length.
        loss: A function of (truth, prediction) that is never negative. By default it is 1 unless
            they are equal.

    It also takes the options of every task, which docs/training.md lists.

    Attributes:
        weights_: The trained weights, (features,).

    Example:
        >>> signs = lambda x: [(y, None, [y * x]) for y in (1, -1)]
        >>> StructuredModel(signs).fit([2.0, -1.0], [1, -1]).predict([-3.0])
        [-1]
    """

    structure: Enumerator | Problem | None = None

    task = "custom"
    _EXAMPLE_NAME = "example"
    _ZERO_PRIOR_SHARE = 0.0  # the features do not depend on the data
    _certifying = False  # losses must then lie in [0, 1]

    @interruptible
    def fit(
        self,
        inputs: Iterable[Input],
        outputs: Iterable[Output],
        *,
        dev: tuple[Iterable[Input], Iterable[Output]] | None = None,
        init: "StructuredModel | None" = None,
    ) -> Self:
        """Train.

        Args:
            inputs: Each example's x.
            outputs: Each example's true y.
            dev: A pair (inputs, outputs) that chooses when to stop. By default, part of the data.
            init: A StructuredModel to continue from.

        Returns:
            This estimator.
        """
        data = self._structure_of(self._examples(inputs, outputs))
        initial = np.zeros(data.dimension)
        if init is not None:
            initial = initial_model(init, type(self)).weights_
        dev_data = None if dev is None else self._structure_of(self._examples(*dev))
        stages = self._plan_stages(self._defaults(data))
        for stage in stages:
            if missing := self._missing_methods(stage.surrogate):
                usable = (name for name in registry.SURROGATES if not self._missing_methods(name))
                raise StructlatError(
                    f"{stage.surrogate} needs the structure's method `{missing[0]}`. "
                    f"Its methods allow: {', '.join(usable)}"
                )
        examples = InMemory(data, initial, int(np.clip(data.size // 50, 1, 64)), refit=True)
        self.weights_: Array = self._train(stages, examples, dev_data)
        return self

    def predict(self, inputs: Iterable[Input]) -> list[Output]:
        """The best y for each of `inputs`."""
        return [y for y, _ in self.predict_latent(inputs)]

    def predict_latent(self, inputs: Iterable[Input]) -> list[tuple[Output, Latent]]:
        """The best (y, z) for each of `inputs`."""
        self._check_fitted()
        weights, structure = self.weights_.astype(np.float64), self._checked_structure()

        def best(x: Input) -> tuple[Output, Latent]:
            if isinstance(structure, Problem):
                return structure.best(weights, x)
            pairs = list_pairs(structure, x)
            y, z, _ = max(pairs, key=lambda pair: feature_vector(pair[2], len(weights)) @ weights)
            return y, z

        return list(map(best, as_list(inputs, "inputs")))

    def score(self, inputs: Iterable[Input], outputs: Iterable[Output]) -> float:
        """1 - the mean task loss. The arguments are as for `fit`."""
        inputs, outputs = zip(*self._examples(inputs, outputs), strict=True)
        loss = self._checked_loss(bounded=False)
        return 1 - float(np.mean(list(map(loss, outputs, self.predict(inputs)))))

    def certify(
        self,
        inputs: Iterable[Input],
        outputs: Iterable[Output] | None = None,
        **options: Unpack[_CertifyOptions],
    ) -> Certificate:
        """As `Tagger.certify`. Every loss that arises must lie in [0, 1]."""
        self._certifying = True
        try:
            return super().certify(inputs, outputs, **options)
        finally:
            self._certifying = False

    def _checked_structure(self) -> Enumerator | Problem:
        if isinstance(self.structure, Problem):
            return self.structure
        if hasattr(self.structure, "best") or not callable(self.structure):
            raise StructlatError(
                "the structure must be a function that lists (y, z, features), "
                "or have `dimension`, `features` and `best`"
            )
        return self.structure

    def _checked_loss(self, bounded: bool) -> Callable[[Output, Output], float]:
        given = self.loss
        if given is not None and not callable(given):
            raise StructlatError("the loss must be a function of (truth, prediction)")
        if bounded:
            largest, rule = 1.0, "a certificate needs a loss in [0, 1]"
        else:
            largest, rule = 1e30, "a loss must be finite and not negative"

        def loss(truth: Output, predicted: Output) -> float:
            value = float(
                not is_same(truth, predicted) if given is None else given(truth, predicted)
            )
            if not 0 <= value <= largest:
                raise StructlatError(
                    f"{rule}, but it is {value} for {truth!r:.40} against {predicted!r:.40}"
                )
            return value

        return loss

    def _structure_of(self, examples: list[Example], bounded: bool = False) -> Measurable:
        structure, loss = self._checked_structure(), self._checked_loss(bounded)
        if isinstance(structure, Problem):
            return Searched(structure, loss, examples)
        return enumerated(structure, loss, examples)

    def _missing_methods(self, surrogate_name: str) -> list[str]:
        if not isinstance(self.structure, Problem):
            return []
        surrogate = surrogate_named(surrogate_name)
        needed = (query.user_method for query in (surrogate.push_down, surrogate.pull_up))
        return [method for method in needed if not hasattr(self.structure, method)]

    def _defaults(self, data: Measurable) -> Defaults:
        """The best stages that the structure can answer, at a rate that suits its features."""
        rate = self._sigma_for(data, np.zeros(data.dimension), 1.0)
        convex = [
            name for name in ("hinge", "perceptron", "log") if not self._missing_methods(name)
        ]
        warm = Stage(convex[0], 10, rate=rate) if convex else None
        last = "probit-unbiased" if self._missing_methods("ramp-both") else "ramp-both"
        final = Stage(last, 20, rate=rate, sigma=rate / 2, patience=5)
        return Defaults(warm, final, rate, high_variance_rate=rate / 10 if warm else rate)

    def _export(self) -> Contents:
        raise StructlatError("a model file cannot hold your code: save `weights_`, or use pickle")

    # What `Certifiable` needs.

    def _examples(self, inputs: Iterable[Input], outputs: Iterable[Output] | None) -> list[Example]:
        inputs, outputs = as_list(inputs, "inputs"), as_list(outputs, "outputs")  # type: ignore[arg-type]
        if not inputs or len(inputs) != len(outputs):
            raise StructlatError(
                f"{len(inputs)} inputs and {len(outputs)} outputs: give as many of each, and some"
            )
        return list(zip(inputs, outputs, strict=True))

    def _examples_to_certify(
        self, inputs: Iterable[Input], outputs: Iterable[Output] | None
    ) -> list[Example]:
        examples = self._examples(inputs, outputs)
        self._dimension = self._structure_of(examples[:1], bounded=True).dimension
        return examples

    def _fit_prior(self, examples: list[Example], zero: bool) -> None:
        if zero:
            self.weights_, self.history_ = np.zeros(self._dimension, np.float32), []
        else:
            self.fit(*zip(*examples, strict=True))

    def _measurable(self, examples: list[Example], keep_references: bool) -> Measurable:
        return self._structure_of(examples, bounded=self._certifying)

    def _sigma_for(self, data: Measurable, weights: Array, noise: float) -> float:
        """`noise` over the usual length of the features, found by asking only for the best."""
        best = data.score(np.arange(min(data.size, 50)), weights).best()
        return noise / (2 * float(np.linalg.norm(np.array(best.parts), axis=1).mean()) or 1.0)

    def _probit_surrogate(self) -> str:
        return "probit-unbiased" if self._missing_methods("probit") else "probit"

    def _loss_in_words(self) -> str:
        if self.loss is None:
            return "1 for a wrong output"
        return f"`{getattr(self.loss, '__name__', 'your own')}`"

    def _get_weights(self) -> Array:
        return self.weights_

    def _set_weights(self, weights: Array) -> None:
        self.weights_ = weights
