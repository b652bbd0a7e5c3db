"""Training the networks that score the candidates for a boundary."""

from functools import partial

import numpy as np

from structlat.errors import note
from structlat.losses import BoundaryLoss
from structlat.parallel import thread_map
from structlat.ragged import Floats, Ints, Seconds
from structlat.speech.acoustic.transforms import softmax_rows
from structlat.speech.boundaries.segmental import BoundaryNetwork
from structlat.speech.boundaries.structure import Candidates
from structlat.values.options import TrainingOptions

_NETWORKS = 4
_HIDDEN = 128
_EPOCHS, _BATCH, _FEWEST_STEPS, _MOST_STEPS = 6, 64, 200, 6000
_RATE, _DECAY = 0.002, 0.05
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.35
_TARGET_WIDTH = 0.003  # seconds; a candidate's target falls by a factor of e over this


def fit_networks(
    examples: list[Candidates], loss: BoundaryLoss, block_count: int, options: TrainingOptions
) -> BoundaryNetwork:
    """Train several networks, and return one wide network that gives the mean of their scores."""
    note("Training a network on the boundaries.")
    features, blocks, errors = (
        np.concatenate([getattr(example, name) for example in examples])
        for name in ("features", "blocks", "errors")
    )
    fit = partial(_fit_layers, features, blocks, errors - _find_best_error(loss), block_count)
    seeds = range(_NETWORKS * options.seed, _NETWORKS * (options.seed + 1))
    with thread_map(options.jobs) as mapper:
        inputs, biases, outputs = map(np.hstack, zip(*mapper(fit, seeds), strict=True))
    return BoundaryNetwork(inputs, biases, outputs / np.float32(_NETWORKS))


def _find_best_error(loss: BoundaryLoss) -> Seconds:
    """Return the smallest error that costs least. It is 0, unless the loss leans to one side."""
    errors = np.array(sorted(range(-50, 51), key=abs)) / 1000
    return float(errors[loss.cost(errors).argmin()])


def _fit_layers(
    features: Floats, blocks: Ints, errors: Floats, block_count: int, seed: int
) -> list[Floats]:
    """Run AdamW on the log loss of the candidates whose `errors` in seconds are least."""
    rng, width = np.random.default_rng(seed), features.shape[2]
    sample = features[:: len(features) // 5000 + 1]
    mean, deviation = sample.mean((0, 1)), sample.std((0, 1)) + np.float32(0.05)
    targets = softmax_rows(-np.abs(errors).astype(np.float32) / np.float32(_TARGET_WIDTH))
    layers = [(width, (3 * width) ** -0.5), (block_count, 0.1), (block_count, 0.02)]
    weights = [rng.standard_normal((n, _HIDDEN), np.float32) * np.float32(s) for n, s in layers]
    network = BoundaryNetwork(*weights)  # which sees each change to them
    moments = [np.zeros((2, *array.shape), np.float32) for array in weights]
    steps = int(np.clip(_EPOCHS * len(features) // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    for step in range(1, steps + 1):
        rows = rng.integers(len(features), size=_BATCH)
        inputs = (features[rows] - mean) * (_draw_dropout(rng, width, _INPUT_DROPOUT) / deviation)
        kept = _draw_dropout(rng, _HIDDEN, _HIDDEN_DROPOUT)
        gradients = find_gradients(network, inputs, blocks[rows], targets[rows], kept)
        rate = _RATE * (1 - step / steps)
        for array, gradient, (first, second) in zip(weights, gradients, moments, strict=True):
            first += (gradient - first) * (0.1 / (1 - 0.9**step))
            second += (np.square(gradient) - second) * (0.001 / (1 - 0.999**step))
            array -= rate * (first / (np.sqrt(second) + 1e-8) + _DECAY * array)
    # The standardisation is folded in. Block 0 belongs to every boundary.
    weights[0] /= deviation[:, None]
    weights[1][0] -= mean @ weights[0]
    return weights


def find_gradients(
    network: BoundaryNetwork, features: Floats, blocks: Ints, targets: Floats, kept: Floats
) -> list[Floats]:
    """Return the mean log loss's gradient for each field. `kept` scales the hidden units."""
    selects = np.eye(len(network.biases), dtype=features.dtype)[blocks].sum(1)
    flat = features.reshape(-1, features.shape[2])
    hidden = (flat @ network.inputs).reshape(*targets.shape, -1)
    hidden = np.maximum(hidden + (selects @ network.biases)[:, None], 0) * kept
    outputs = (selects @ network.outputs)[:, None]
    slopes = (softmax_rows((hidden * outputs).sum(2)) - targets)[:, :, None] / len(targets)
    hidden_slopes = slopes * (outputs * kept) * (hidden > 0)
    return [
        flat.T @ hidden_slopes.reshape(len(flat), -1),
        selects.T @ hidden_slopes.sum(1),
        selects.T @ (slopes * hidden).sum(1),
    ]


def _draw_dropout(rng: np.random.Generator, width: int, share: float) -> Floats:
    """Draw a mask that all the candidates of a boundary share."""
    return (rng.random((_BATCH, 1, width)) > share) / np.float32(1 - share)
