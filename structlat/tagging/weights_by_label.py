"""A model's weights as sklearn-crfsuite lists them: by label, with a label's states averaged."""

import numpy as np

from structlat.search.chain import START
from structlat.tagging.model import ChainModel
from structlat.tagging.partial_labels import Label


def transitions(model: ChainModel) -> dict[tuple[Label, Label], float]:
    states, labels = model.label_states, model.label_states.labels
    is_legal = states.constraints[:START] > -np.inf
    is_of_label = np.eye(len(labels))[states.label_of]
    sums = is_of_label.T @ (model.transitions[:START] * is_legal) @ is_of_label
    counts = is_of_label.T @ is_legal @ is_of_label
    return {
        (labels[source], labels[target]): float(sums[source, target] / counts[source, target])
        for source, target in np.argwhere(counts).tolist()
    }


def attributes(model: ChainModel) -> dict[tuple[str, Label], float]:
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
