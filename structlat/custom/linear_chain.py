"""The ready chain: the tagger's own structure, over a user's features."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from structlat.arguments import as_list, check_count
from structlat.custom.features import Features, FeatureSpace, Name, RowBuilder
from structlat.custom.problem import Input, Latent, Output, Pair
from structlat.custom.ready import AFTER, ReadyStructure, add_features, check_labels
from structlat.custom.weights import dimension_of
from structlat.errors import StructlatError
from structlat.kernels.tagging import Layout
from structlat.ragged import Floats, Ragged
from structlat.search.structure import Answer
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.defaults import LOSSES
from structlat.tagging.features.encoders import sparse_tokens
from structlat.tagging.label_states import LabelStates
from structlat.tagging.partial_labels import Label, as_references
from structlat.tagging.structure import ChainStructure

_FIRST, _LAST = "<first>", "<last>"


class LinearChain(ReadyStructure[ChainStructure]):
    """A label for each step of a sequence, with a weight for each pair of neighbouring labels.

    An input x is a sequence, y is a list of labels, and z is each step's sub-state. In a true y,
    None stands for a label that is unknown, and a set for one of several.

    Args:
        labels: The labels that a step may have.
        step_features: A function of (x, t) that gives the features of step t. By default they are
            `x[t]`. Each feature has a weight for each label.
        substates: The number of latent states that each label is split into.

    Example:
        >>> LinearChain(["noun", "verb"]).best({("runs", "verb"): 1}, [["Ann"], ["runs"]])
        (['noun', 'verb'], [0, 0])
    """

    def __init__(
        self,
        labels: Iterable[Label],
        step_features: Callable[[Input, int], Features] | None = None,
        *,
        substates: int = 1,
    ) -> None:
        check_count("substates", substates)
        self.labels = cast(list[Label], check_labels(labels))
        self.step_features, self.substates = step_features, substates
        if None in self.labels:
            raise StructlatError("a chain cannot have the label None, which means unknown")

    def _state(self, label: Label, substate: int) -> Name:
        return label if self.substates == 1 else (label, substate)

    def _steps(self, x: Input) -> Iterable[Features]:
        if self.step_features is None:
            return x
        return (self.step_features(x, step) for step in range(len(x)))

    def features(self, x: Input, y: Output, z: Latent) -> dict[Name, float]:
        states, total = list(map(self._state, y, z or [0] * len(y))), dict[Name, float]()
        for features, state in zip(self._steps(x), states, strict=True):
            add_features(total, features, state)
        for before, state in pairwise(states):
            add_features(total, [(AFTER, before)], state)
        for name, state in zip((_FIRST, _LAST), states[:1] + states[-1:], strict=False):
            add_features(total, [name], state)
        return total

    def _blank_space(self) -> FeatureSpace:
        states = [self._state(label, n) for label in self.labels for n in range(self.substates)]
        return FeatureSpace([*((AFTER, state) for state in states), _FIRST, _LAST], states)

    def _resolve_loss(self, loss: object) -> ChainLoss:
        return LOSSES.resolve(loss)

    def _first_weights(self, dimension: int, seed: int) -> Floats:
        if self.substates == 1:
            return super()._first_weights(dimension, seed)
        # Sub-states that start alike would stay alike.
        return 0.002 * np.random.default_rng(seed).standard_normal(dimension, np.float32)

    def _encode(
        self,
        space: FeatureSpace,
        inputs: Sequence[Input],
        outputs: Sequence[Output] | None,
        loss: object,
        bounded: bool = False,
    ) -> ChainStructure:
        rows, own_rows = RowBuilder(space), space.columns + 2
        for x in inputs:
            for features in self._steps(x):
                rows.add(features)
        offsets, indices, values = rows.finish()
        space.refuse_own_names(indices, own_rows)
        states = LabelStates(self.labels, substates=self.substates)
        gold, others = states.encode(as_references(self._check_outputs(inputs, outputs), None))
        no_rows = np.zeros(1, np.int64), np.zeros(0, np.uint16)
        return ChainStructure(
            *(states, gold, self._resolve_loss(loss), others),
            example_name="example",
            layout=Layout(space.columns, space.rows - own_rows, *no_rows),
            dimension=dimension_of(space),
            tokens=sparse_tokens(
                offsets, indices - own_rows, () if (values == 1).all() else values
            ),
        )

    def _check_outputs(
        self, inputs: Sequence[Input], outputs: Sequence[Output] | None
    ) -> list[list[Label]]:
        if outputs is None:
            return [self.labels[:1] * len(x) for x in inputs]
        for number, (x, y) in enumerate(zip(inputs, outputs, strict=True)):
            if len(x) != len(y):
                raise StructlatError(f"example {number} has {len(x)} steps and {len(y)} labels")
        return [list(y) if isinstance(y, str) else as_list(y, "labels") for y in outputs]

    def _decode(self, data: ChainStructure, inputs: Sequence[Input], answer: Answer) -> list[Pair]:
        numbers, substates = np.divmod(answer.parts, self.substates)
        labellings = Ragged(numbers, data.gold.offsets).lists()
        outputs = ([self.labels[number] for number in row] for row in labellings)
        return list(zip(outputs, Ragged(substates, data.gold.offsets).lists(), strict=True))
