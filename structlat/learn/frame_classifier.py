"""A warm start for speech: log loss on single frames, by Adam with averaging."""

from collections.abc import Callable

import numpy as np

from structlat.ragged import Array

_BATCH = 512
_FRAME_VISITS = 2_000_000
_RATE = 0.13
_EPOCHS = 6
_JITTER = 0.1  # noise on the inputs, as a share of their deviation


def fit_frames(
    expand: Callable[[Array], Array],
    inputs: Array,
    labels: Array,
    classes: int,
    rng: np.random.Generator,
) -> Array:
    """(classes, features): weights whose softmax predicts each frame's label."""
    steps = max(min(_EPOCHS * len(inputs), max(_FRAME_VISITS, 2 * len(inputs))) // _BATCH, 200)
    weights = np.zeros((classes, expand(inputs[:1]).shape[1]), np.float32)
    momentum, mean, squares = (
        np.zeros_like(weights),
        np.zeros_like(weights),
        np.zeros((classes, 1), np.float32),
    )
    jitter = np.float32(_JITTER) * inputs[:: len(inputs) // 10_000 + 1].std(0)
    for step in range(1, steps + 1):
        rows = rng.integers(len(inputs), size=_BATCH)
        features = expand(
            inputs[rows] + jitter * rng.standard_normal((_BATCH, len(jitter)), np.float32)
        )
        errors = features @ weights.T
        errors = np.exp(np.maximum(errors - errors.max(1, keepdims=True), -30))
        errors /= errors.sum(1, keepdims=True)
        errors[np.arange(_BATCH), labels[rows]] -= 1
        gradient = errors.T @ features
        # One step size for each class keeps the kernel's geometry, which regularises.
        squares += (np.square(gradient).mean(1, keepdims=True) - squares) / min(step, 100)
        momentum *= 0.9
        momentum += gradient
        weights -= momentum * (0.1 * _RATE / np.sqrt(squares + 1e-12))
        if step > steps // 2:
            mean += weights
    return mean / (steps - steps // 2)
