"""Gaussian mixtures with diagonal covariances, one for each HMM state."""

from typing import NamedTuple

import numpy as np

from structlat.ragged import Array

_FRAMES_A_COMPONENT = 60
_PRIOR_FRAMES = 8


def _terms(frames: Array) -> Array:
    return np.hstack([frames, np.square(frames), np.ones((len(frames), 1), np.float32)])


def _natural(counts: Array, means: Array, variances: Array) -> Array:
    """(terms, components), such that terms @ this is each component's log density."""
    constant = np.log(counts / counts.sum()) - (means**2 / variances + np.log(variances)).sum(1) / 2
    return np.hstack([means / variances, -0.5 / variances, constant[:, None]]).T.astype(np.float32)


def _fit_one(frames: Array, most: int, mean: Array, variance: Array) -> Array:
    """EM, splitting the largest components in two until there are enough."""
    terms, width = _terms(frames), frames.shape[1]
    goal = int(np.clip(len(frames) // _FRAMES_A_COMPONENT, 1, most))
    shares, rounds = np.ones((len(frames), 1), np.float32), 0
    while True:
        sums = (shares.T @ terms).astype(np.float64)
        counts = sums[:, -1] + 0.01
        means = (sums[:, :width] + 0.01 * mean) / counts[:, None]
        scatter = np.maximum(sums[:, width:-1] - counts[:, None] * means**2, 0)
        variances = (scatter + _PRIOR_FRAMES * variance) / (counts[:, None] + _PRIOR_FRAMES)
        variances = np.maximum(variances, 0.05 * variance)
        if rounds == 0 and len(counts) == goal:
            return _natural(counts, means, variances)
        if rounds == 0:
            split, rounds = np.argsort(-counts)[: goal - len(counts)], 3
            nudge = 0.2 * np.sqrt(variances[split])
            counts[split] /= 2
            counts, variances = (
                np.append(counts, counts[split]),
                np.vstack([variances, variances[split]]),
            )
            means = np.vstack([means, means[split] + nudge])
            means[split] -= nudge
        scores, rounds = terms @ _natural(counts, means, variances), rounds - 1
        shares = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
        shares /= shares.sum(1, keepdims=True)


class Mixtures(NamedTuple):
    parameters: Array  # (terms, components, states)

    @classmethod
    def fit(cls, frames: Array, states: Array, count: int, components: int) -> "Mixtures":
        order, variance = np.argsort(states, kind="stable"), 0.5 * frames.var(0) + 1e-4
        groups, mean = (
            np.split(order, states[order].searchsorted(np.arange(1, count))),
            frames.mean(0),
        )
        # A state with no frames gets the density of them all.
        fitted = [
            _fit_one(
                frames[own[:: len(own) // 4000 + 1]],
                components,
                mean,
                variance * (1 if len(own) else 2),
            )
            for own in groups
        ]
        parameters = np.zeros(
            (len(fitted[0]), max(own.shape[1] for own in fitted), count), np.float32
        )
        parameters[-1] = -1e9
        for state, own in enumerate(fitted):
            parameters[:, : own.shape[1], state] = own
        return cls(parameters)

    def __call__(self, frames: Array) -> Array:
        """(frames, states): the best component's log density, less the best state's, floored."""
        terms, *shape = self.parameters.shape
        scores = np.empty((len(frames), shape[1]), np.float32)
        for start in range(0, len(frames), 512):
            block = _terms(frames[start : start + 512, : terms // 2]) @ self.parameters.reshape(
                terms, -1
            )
            scores[start : start + 512] = block.reshape(-1, *shape).max(1)
        return np.maximum(scores - scores.max(1, keepdims=True), -60)
