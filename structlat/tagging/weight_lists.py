"""A model's weights, listed by name for people to read."""

import numpy as np

from structlat.search.chain import START
from structlat.tagging.model import ChainModel
from structlat.tagging.partial_labels import Label


def list_transitions(model: ChainModel) -> dict[tuple[Label, Label], float]:
    states, labels = model.label_states, model.label_states.labels
    is_legal = states.constraints[:START] > -np.inf
    is_of_label = np.eye(len(labels))[states.label_of]
    sums = is_of_label.T @ (model.transitions[:START] * is_legal) @ is_of_label
    counts = is_of_label.T @ is_legal @ is_of_label
    return {
        (labels[source], labels[target]): float(sums[source, target] / counts[source, target])
        for source, target in np.argwhere(counts).tolist()
    }


def list_attributes(model: ChainModel) -> dict[tuple[str, Label], float]:
    label_of, labels = model.label_states.label_of, model.label_states.labels
    numbers, states, weights = model.nonzero()
    names = {number: model.encoder.name(number) for number in np.unique(numbers).tolist()}
    shares = weights / np.bincount(label_of)[label_of[states]]
    found: dict[tuple[str, Label], float] = {}
    for number, label, share in zip(
        numbers.tolist(), label_of[states].tolist(), shares.tolist(), strict=True
    ):
        key = names[number], labels[label]
        found[key] = found.get(key, 0.0) + share
    return found


def list_largest(
    model: ChainModel, count: int, label: Label | None
) -> list[tuple[str, str, float]]:
    label_states, (attributes, states, weights) = model.label_states, model.nonzero()
    order = np.argsort(-weights, kind="stable")
    if label is not None:
        order = order[label_states.label_of[states[order]] == label_states.number_of(label)]
    return [
        (model.encoder.name(attributes[i]), label_states.names[states[i]], float(weights[i]))
        for i in order[:count]
    ]
