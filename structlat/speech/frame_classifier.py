"""A warm start for speech: log loss on single frames, by Adam with averaging."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from structlat.parallel import thread_map
from structlat.ragged import Array
from structlat.speech.transforms import softmax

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
    jobs: int,
) -> Array:
    """(classes, features): weights whose softmax predicts each frame's label."""
    steps = max(min(_EPOCHS * len(inputs), max(_FRAME_VISITS, 2 * len(inputs))) // _BATCH, 200)
    weights = np.zeros((classes, expand(inputs[:1]).shape[1]), np.float32)
    momentum, mean = np.zeros_like(weights), np.zeros_like(weights)
    squares = np.zeros((classes, 1), np.float32)
    jitter = np.float32(_JITTER) * inputs[:: len(inputs) // 10_000 + 1].std(0)

    def gradient_of(noisy: Array, wanted: Array) -> Array:
        features = expand(noisy)
        errors = softmax(features @ weights.T)
        errors[np.arange(len(wanted)), wanted] -= 1
        return errors.T @ features

    def move(step: int, gradients: list[Array], share: slice) -> None:
        gradient = reduce(np.add, (part[share] for part in gradients))
        # One step size for each class keeps the kernel's geometry, which regularises.
        mean_square = np.square(gradient).mean(1, keepdims=True)
        squares[share] += (mean_square - squares[share]) / min(step, 100)
        momentum[share] *= 0.9
        momentum[share] += gradient
        weights[share] -= momentum[share] * (0.1 * _RATE / np.sqrt(squares[share] + 1e-12))
        if step > steps // 2:
            mean[share] += weights[share]

    # Each thread finds the gradient of some frames, and then moves the weights of some classes.
    shares = [slice(classes * n // jobs, classes * (n + 1) // jobs) for n in range(jobs)]
    with thread_map(jobs) as mapper:
        for step in range(1, steps + 1):
            rows = rng.integers(len(inputs), size=_BATCH)
            noisy = inputs[rows] + jitter * rng.standard_normal((_BATCH, len(jitter)), np.float32)
            parts = (np.array_split(whole, jobs) for whole in (noisy, labels[rows]))
            gradients = list(mapper(gradient_of, *parts))
            list(mapper(partial(move, step, gradients), shares))
    return mean / (steps - steps // 2)
