"""The estimator for a structure and a task loss of the user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from structlat import registry
from structlat.arguments import as_list
from structlat.custom.encoding import BLOCK, encode, predict_pairs
from structlat.custom.features import FeatureSpace, Name
from structlat.custom.options import CustomOptions
from structlat.custom.problem import Input, Latent, Output, check_loss, pair_up
from structlat.custom.ready import ReadyStructure
from structlat.custom.weights import NamedWeights, Weights
from structlat.errors import StructlatError
from structlat.estimator import Estimator
from structlat.guarantees.evidence import Evidence, Measure
from structlat.io.text import PathLike
from structlat.loading import initial_model
from structlat.losses import LabelLoss, SequenceLoss
from structlat.ragged import Floats
from structlat.values.trained import Trained

if TYPE_CHECKING:
    from structlat.custom.training import CustomProblem


@dataclass(eq=False)
class StructuredModel(CustomOptions, Estimator[Weights]):
    """Trains on a problem of your own, with inputs x, outputs y and latent z of any types.

    See docs/custom.md.

    Args:
        structure: A function from x to every (y, z, features); a `LinearChain`, `SemiMarkov` or
            `MonotonicAlignment`; or an object that searches for itself. Features are dicts from
            names to numbers, lists of names, or vectors, which may be SciPy's sparse ones.
        loss: A function of (truth, prediction) that is never negative, or one of
            `structlat.losses`. By default it is 1 unless they are equal, but each ready structure
            has a default of its own.

    It also takes the options of every task, which docs/training.md lists. The last stage, the
    optimiser, its rate and the epochs are chosen on held-out data, unless you name them.

    Example:
        >>> signs = lambda x: [(y, None, [y * x]) for y in (1, -1)]
        >>> StructuredModel(signs).fit([2.0, -1.0], [1, -1]).predict([-3.0])
        [-1]
    """

    task = "custom"
    _model_class = Weights

    @property
    def weights_(self) -> Floats | Mapping[Name, float]:
        """The trained weights: by name if the features have names, and otherwise a vector.

        A name that training did not meet has the weight 0. You may also set the weights.
        """
        return NamedWeights(self._model) if self._model.space.width is None else self._model.weights

    @weights_.setter
    def weights_(self, weights: ArrayLike | Mapping[Name, float]) -> None:
        if isinstance(weights, Mapping):
            blank = FeatureSpace()
            if isinstance(self.structure, ReadyStructure):
                blank = self.structure._blank_space()
            model = Weights.of_names(weights, blank)
        else:
            model = Weights.of_vector(np.asarray(weights))
        self._trained = Trained(model, [])

    def fit(
        self,
        inputs: Iterable[Input],
        outputs: Iterable[Output],
        *,
        dev: tuple[Iterable[Input], Iterable[Output]] | None = None,
        init: "StructuredModel | PathLike | None" = None,
    ) -> Self:
        """Train on inputs and their true outputs.

        Args:
            inputs: Each example's x.
            outputs: Each example's true y.
            dev: A pair (inputs, outputs) that chooses the settings. By default, part of the data
                is held out for that, and the model is then trained on all of it.
            init: A StructuredModel to continue from, or its file.

        Returns:
            This estimator.
        """
        from structlat.custom.training import train_weights

        examples, dev_examples = pair_up(inputs, outputs), None if dev is None else pair_up(*dev)
        return self._keep(train_weights(self, examples, dev_examples, initial_model(init, self)))

    def predict(self, inputs: Iterable[Input]) -> list[Output]:
        """Return the best y for each of `inputs`."""
        return [y for y, _ in self.predict_latent(inputs)]

    def predict_latent(self, inputs: Iterable[Input]) -> list[tuple[Output, Latent]]:
        """Return the best (y, z) for each of `inputs`."""
        return predict_pairs(self, self._model, as_list(inputs, "inputs"))

    def _measure(self, inputs: Iterable[Input], outputs: Iterable[Output], bounded: bool) -> Floats:
        """Return (examples, 2): the two terms of a ratio, whose sums give the mean loss."""
        from structlat.learn.trainer import prediction_losses

        examples, model = pair_up(inputs, outputs), self._model
        if not isinstance(self.structure, ReadyStructure):
            loss, found = check_loss(self.loss, bounded), self.predict(x for x, _ in examples)
            return np.array(
                [(loss(y, ours), 1) for (_, y), ours in zip(examples, found, strict=True)]
            )
        data = encode(self, examples, model.space, bounded)
        terms = prediction_losses(data, model.weights, BLOCK, self.jobs)
        if bounded and isinstance(
            self.structure._resolve_loss(self.loss), LabelLoss | SequenceLoss
        ):
            terms[:, 0] = np.minimum(terms[:, 0] / data.loss_limits(), 1)
        return terms

    def score(self, inputs: Iterable[Input], outputs: Iterable[Output]) -> float:
        """Return 1 minus the mean task loss, or the F of all the examples if that is the loss.

        The arguments are those of `fit`.
        """
        errors, size = self._measure(inputs, outputs, bounded=False).sum(0)
        return 1 - float(errors / size if size else 0)

    def _saved_params(self) -> dict[str, object]:
        loss = self.loss
        is_code = callable(loss) and getattr(loss, "name", None) not in registry.LOSSES
        return self.get_params() | {"structure": None, "loss": "Function" if is_code else loss}

    def _judge(
        self, inputs: Iterable[Input], outputs: Iterable[Output], accept: str | None, spans: bool
    ) -> Evidence:
        errors, sizes = self._measure(inputs, outputs, bounded=True).T
        shares = errors / np.where(sizes > 0, sizes, 1)
        if shares.max() > 1:
            raise StructlatError(
                f"a guarantee needs a loss in [0, 1], but it reaches {shares.max()}"
            )
        found = ((share, 1.0) for share in shares.tolist())
        return Evidence("example", [Measure.of_shares("the mean loss", found)])

    def _problem(
        self, inputs: Iterable[Input], outputs: Iterable[Output], model: Weights | None
    ) -> "CustomProblem":
        from structlat.custom.training import describe_problem

        return describe_problem(self, pair_up(inputs, outputs), bounded=model is None)
