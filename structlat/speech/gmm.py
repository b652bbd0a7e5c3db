"""Gaussian mixtures with diagonal covariances, one for each pdf of the HMM."""

from typing import NamedTuple

import numpy as np

from structlat.parallel import slices
from structlat.ragged import Array
from structlat.speech.transforms import softmax

# The Gaussians for each pdf, in each round of Viterbi training from nothing.
FLAT_START_ROUNDS = (1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 4)
_FRAMES_PER_COMPONENT = 60
_PRIOR_FRAMES = 8
_ABSENT = -1e9  # a log weight


def _sufficient_statistics(frames: Array) -> Array:
    return np.hstack([frames, np.square(frames), np.ones((len(frames), 1), np.float32)])


def _natural_parameters(counts: Array, means: Array, variances: Array) -> Array:
    """(terms, components), such that terms @ this is each component's log density."""
    constant = np.log(counts / counts.sum()) - (means**2 / variances + np.log(variances)).sum(1) / 2
    return np.hstack([means / variances, -0.5 / variances, constant[:, None]]).T.astype(np.float32)


def _fit_one(frames: Array, most: int, mean: Array, variance: Array) -> Array:
    """EM, splitting the largest components in two until there are enough."""
    terms, width = _sufficient_statistics(frames), frames.shape[1]
    goal = int(np.clip(len(frames) // _FRAMES_PER_COMPONENT, 1, most))
    responsibilities = np.ones((len(frames), 1), np.float32)
    rounds = 0  # of EM, left before the next split
    while True:
        sums = (responsibilities.T @ terms).astype(np.float64)
        counts = sums[:, -1] + 0.01
        means = (sums[:, :width] + 0.01 * mean) / counts[:, None]
        scatter = np.maximum(sums[:, width:-1] - counts[:, None] * means**2, 0)
        variances = (scatter + _PRIOR_FRAMES * variance) / (counts[:, None] + _PRIOR_FRAMES)
        variances = np.maximum(variances, 0.05 * variance)
        if rounds == 0 and len(counts) == goal:
            return _natural_parameters(counts, means, variances)
        if rounds == 0:
            split, rounds = np.argsort(-counts)[: goal - len(counts)], 3
            nudge = 0.2 * np.sqrt(variances[split])
            counts[split] /= 2
            counts = np.append(counts, counts[split])
            variances = np.vstack([variances, variances[split]])
            means = np.vstack([means, means[split] + nudge])
            means[split] -= nudge
        rounds -= 1
        responsibilities = softmax(terms @ _natural_parameters(counts, means, variances))


def rows_by_pdf(pdfs: Array, num_pdfs: int) -> list[Array]:
    order = np.argsort(pdfs, kind="stable")
    return np.split(order, pdfs[order].searchsorted(np.arange(1, num_pdfs)))


class Gmm(NamedTuple):
    parameters: Array  # (terms, components, pdfs)

    @classmethod
    def fit(cls, frames: Array, pdfs: Array, num_pdfs: int, components: int) -> "Gmm":
        """Each pdf's mixture, from the frames that are aligned with it."""
        mean, variance = frames.mean(0), 0.5 * frames.var(0) + 1e-4
        mixtures = []
        for rows in rows_by_pdf(pdfs, num_pdfs):
            sample = frames[rows[:: len(rows) // 4000 + 1]]
            # A pdf with no frames gets the density of them all.
            prior_variance = variance if len(rows) else 2 * variance
            mixtures.append(_fit_one(sample, components, mean, prior_variance))
        most_components = max(mixture.shape[1] for mixture in mixtures)
        parameters = np.zeros((len(mixtures[0]), most_components, num_pdfs), np.float32)
        parameters[-1] = _ABSENT  # the components that a pdf lacks never win
        for pdf, mixture in enumerate(mixtures):
            parameters[:, : mixture.shape[1], pdf] = mixture
        return cls(parameters)

    @classmethod
    def of(cls, weights: Array, means: Array, variances: Array) -> "Gmm":
        """The inverse of `moments`."""
        constant = np.log(weights + 1e-300) - (means**2 / variances + np.log(variances)).sum(0) / 2
        constant = np.where(weights > 0, constant, _ABSENT)
        return cls(np.concatenate([means / variances, -0.5 / variances, [constant]], dtype="f4"))

    def moments(self) -> tuple[Array, Array, Array]:
        """Weights (components, pdfs), and means and variances (width, components, pdfs)."""
        scaled_means, halves = np.split(self.parameters[:-1].astype(np.float64), 2)
        variances = -0.5 / np.where(halves < 0, halves, -0.5)
        means = scaled_means * variances
        log_weights = self.parameters[-1] + (means**2 / variances + np.log(variances)).sum(0) / 2
        return np.exp(log_weights), means, variances

    def responsibilities(self, frames: Array, pdfs: Array) -> Array:
        """(frames, components): the posterior within each frame's own pdf."""
        scores = np.empty((len(frames), self.parameters.shape[1]), np.float32)
        for pdf, rows in enumerate(rows_by_pdf(pdfs, self.parameters.shape[2])):
            scores[rows] = _sufficient_statistics(frames[rows]) @ self.parameters[:, :, pdf]
        gaps = scores - scores.max(1, keepdims=True)
        powers = np.exp(np.maximum(gaps, -30)) * (gaps > -30)
        return powers / powers.sum(1, keepdims=True)

    def expected_terms(self, pdfs: Array, responsibilities: Array) -> tuple[Array, Array]:
        """For each frame, 1 / variance and mean / variance, summed under its responsibilities."""
        terms = np.empty((len(pdfs), len(self.parameters) - 1), np.float32)
        for pdf, rows in enumerate(rows_by_pdf(pdfs, self.parameters.shape[2])):
            terms[rows] = responsibilities[rows] @ self.parameters[:-1, :, pdf].T
        scaled_means, halves = np.split(terms, 2, 1)
        return -2 * halves, scaled_means

    def __call__(self, frames: Array) -> Array:
        """(frames, pdfs): the best component's log density, less the best pdf's, floored.

        Frames may be wider than those that it was fitted to. Their first values are read.
        """
        terms, components, num_pdfs = self.parameters.shape
        scores = np.empty((len(frames), num_pdfs), np.float32)
        for rows in slices(len(frames), 512):
            statistics = _sufficient_statistics(frames[rows, : terms // 2])
            densities = statistics @ self.parameters.reshape(terms, -1)
            scores[rows] = densities.reshape(-1, components, num_pdfs).max(1)
        return np.maximum(scores - scores.max(1, keepdims=True), -60)
