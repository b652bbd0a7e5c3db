"""A linear model over a structure and a task loss of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from structlat.errors import StructlatError
from structlat.io.model_file import Contents
from structlat.learn.stage import Defaults, Stage
from structlat.limits import check_cells
from structlat.ragged import Array
from structlat.structures.enumerated import Listed
from structlat.structures.searched import Searched, feature_vector
from structlat.tasks.certifiable import Certifiable
from structlat.tasks.estimator import interruptible, listed

_WITH_LOSS = ("ramp", "ramp-good", "ramp-both", "direct", "probit")
_NEEDS = {
    "perceptron": ["best_given"],
    "orbit": ["best_given"],
    "hinge": ["best_with_loss", "best_given"],
    "log": ["total", "total_given"],
    "probit-unbiased": [],
} | {name: ["best_with_loss"] for name in _WITH_LOSS}


def _same(first: Any, second: Any) -> bool:
    arrays = isinstance(first, np.ndarray) or isinstance(second, np.ndarray)
    return bool(np.array_equal(first, second) if arrays else first == second)


@dataclass(eq=False)
class StructuredModel(Certifiable):
    """Trains on your own problem. See docs/custom.md.

    `structure` is a function from x to every (y, z, features), or an object that answers the argmax
    questions. `loss(truth, prediction)` is the task loss; by default, 1 unless they are equal.
    """

    structure: Any = None

    _TASK = "custom"
    _EXAMPLE = "example"
    _VOCABULARY_SHARE = 0.0
    _bounded = False  # whether losses must lie in [0, 1]

    @interruptible
    def fit(self, inputs: Any, outputs: Any, *, dev: Any = None, init: Any = None) -> Self:
        """`dev` is a pair (inputs, outputs). `init` is a StructuredModel to continue from."""
        data = self._structure_of(self._examples(inputs, outputs))
        start = np.zeros(data.dimension) if init is None else self._initial(init).weights_
        held = None if dev is None else self._structure_of(self._examples(*dev))
        stages = self._plan(self._defaults(data))
        for stage in stages:
            if missing := self._missing(stage.surrogate):
                usable = ", ".join(name for name in _NEEDS if not self._missing(name))
                raise StructlatError(
                    f"{stage.surrogate} needs the structure's method `{missing[0]}`. "
                    f"Its methods allow: {usable}"
                )
        batch = int(np.clip(data.size // 50, 1, 64))
        self.weights_: Array = self._learn(stages, data, start, batch, held, refit=True)
        return self

    def predict(self, inputs: Any) -> list[Any]:
        return [y for y, _ in self.predict_latent(inputs)]

    def predict_latent(self, inputs: Any) -> list[tuple[Any, Any]]:
        """The best (y, z) for each input."""
        self._check_fitted()
        weights, inputs = self.weights_.astype(np.float64), listed(inputs, "inputs")
        if self._searches:
            return [self.structure.best(weights, x) for x in inputs]
        best = (
            max(self._pairs(x), key=lambda p: feature_vector(p[2], len(weights)) @ weights)
            for x in inputs
        )
        return [(y, z) for y, z, _ in best]

    def score(self, inputs: Any, outputs: Any) -> float:
        """1 - the mean task loss."""
        inputs, outputs = zip(*self._examples(inputs, outputs), strict=True)
        return 1 - float(
            np.mean(list(map(self._checked_loss(False), outputs, self.predict(inputs))))
        )

    @property
    def _searches(self) -> bool:
        return hasattr(self.structure, "best")

    def _missing(self, surrogate: str) -> list[str]:
        return [
            name
            for name in _NEEDS[surrogate]
            if self._searches and not hasattr(self.structure, name)
        ]

    def _sigma_for(self, data: Any, weights: Array, noise: float) -> float:
        """`noise` over the typical length of the features, found by asking only for the best."""
        best = data.score(np.arange(min(data.size, 50)), weights).best()
        return noise / (2 * float(np.linalg.norm(np.array(best.parts), axis=1).mean()) or 1.0)

    def _defaults(self, data: Listed | Searched) -> Defaults:
        rate = self._sigma_for(data, np.zeros(data.dimension), 1.0)
        usable = [name for name in ("hinge", "perceptron", "log") if not self._missing(name)]
        warm = Stage(usable[0], 10, rate=rate) if usable else None
        last = "ramp-both" if not self._missing("ramp-both") else "probit-unbiased"
        final = Stage(last, 20, rate=rate, sigma=rate / 2, patience=5)
        return Defaults(warm, final, rate, rate / (10 if warm else 1))

    def _pairs(self, x: Any) -> list[tuple[Any, Any, Any]]:
        pairs = list(self.structure(x))
        if not pairs or any(len(pair) != 3 for pair in pairs):
            raise StructlatError(
                f"the structure must give one or more (y, z, features) for {x!r:.60}"
            )
        return pairs

    def _checked_loss(self, bounded: bool) -> Callable[[Any, Any], float]:
        if self.loss is not None and not callable(self.loss):
            raise StructlatError("the loss must be a function of (truth, prediction)")

        def loss(truth: Any, predicted: Any) -> float:
            value = float(self.loss(truth, predicted) if self.loss else not _same(truth, predicted))
            if not 0 <= value <= (1 if bounded else 1e30):
                needed = (
                    "a certificate needs a loss in [0, 1]"
                    if bounded
                    else "a loss must be finite and not negative"
                )
                raise StructlatError(
                    f"{needed}, but it is {value} for {truth!r:.40} against {predicted!r:.40}"
                )
            return value

        return loss

    def _structure_of(
        self, examples: list[tuple[Any, Any]], bounded: bool = False
    ) -> Listed | Searched:
        loss = self._checked_loss(bounded)
        if (
            self._searches
            and hasattr(self.structure, "features")
            and hasattr(self.structure, "dimension")
        ):
            return Searched(self.structure, loss, examples)
        if self._searches or not callable(self.structure):
            raise StructlatError(
                "the structure must be a function that lists (y, z, features), "
                "or have `dimension`, `features` and `best`"
            )
        listing = [self._pairs(x) for x, _ in examples]
        shape, dimension = (len(listing), max(map(len, listing))), np.size(listing[0][0][2])
        check_cells(shape[0] * shape[1] * dimension, "examples times pairs times features")
        data = Listed(
            np.zeros((*shape, dimension)),
            np.zeros(shape, bool),
            np.zeros(shape),
            np.zeros(shape, bool),
        )
        for row, (pairs, (_, truth)) in enumerate(zip(listing, examples, strict=True)):
            for column, (y, _, features) in enumerate(pairs):
                data.features[row, column], data.present[row, column] = (
                    feature_vector(features, dimension),
                    True,
                )
                data.losses[row, column], data.correct[row, column] = (
                    loss(truth, y),
                    _same(truth, y),
                )
        return data

    def _examples(self, inputs: Any, outputs: Any) -> list[Any]:
        inputs, outputs = listed(inputs, "inputs"), listed(outputs, "outputs")
        if not inputs or len(inputs) != len(outputs):
            raise StructlatError(
                f"{len(inputs)} inputs and {len(outputs)} outputs: give as many of each, and some"
            )
        return list(zip(inputs, outputs, strict=True))

    def certify(self, inputs: Any, outputs: Any = None, **options: Any) -> Any:
        """As for the other tasks. Every loss that arises must lie in [0, 1]."""
        self._bounded = True
        try:
            self._dimension = self._structure_of(
                self._examples(inputs, outputs)[:1], bounded=True
            ).dimension
            return super().certify(inputs, outputs, **options)
        finally:
            self._bounded = False

    def _fit_prior(self, examples: list[Any], zero: bool) -> None:
        if zero:
            self.weights_, self.history_ = np.zeros(self._dimension, np.float32), []
        else:
            self.fit(*zip(*examples, strict=True))

    def _measured(self, examples: list[Any], guided: bool) -> Listed | Searched:
        return self._structure_of(examples, self._bounded)

    def _probit_estimator(self) -> str:
        return "probit-unbiased" if self._missing("probit") else "probit"

    def _loss_in_words(self) -> str:
        return (
            f"`{getattr(self.loss, '__name__', 'your own')}`"
            if self.loss
            else "1 for a wrong output"
        )

    def _vector(self) -> Array:
        return self.weights_

    def _set_vector(self, weights: Array) -> None:
        self.weights_ = weights

    def _export(self) -> Contents:
        raise StructlatError("a model file cannot hold your code: save `weights_`, or use pickle")
