"""Gaussian mixtures with diagonal covariances, one for each pdf, and their adaptation."""

from typing import NamedTuple

import numpy as np

from structlat.parallel import slices
from structlat.ragged import Floats, Ints

ABSENT = -1e9  # the log weight of a component that a pdf lacks
_MAP_PRIOR = 10.0  # frames, for each Gaussian
_FMLLR_PRIOR = 200.0  # frames that hold a speaker's transform to the identity
_FMLLR_SWEEPS = 2


def sufficient_statistics(frames: Floats) -> Floats:
    return np.hstack([frames, np.square(frames), np.ones((len(frames), 1), np.float32)])


def rows_by_pdf(pdfs: Ints, num_pdfs: int) -> list[Ints]:
    order = np.argsort(pdfs, kind="stable")
    return np.split(order, pdfs[order].searchsorted(np.arange(1, num_pdfs)))


class Gmm(NamedTuple):
    parameters: Floats  # (terms, components, pdfs)

    @property
    def width(self) -> int:
        return len(self.parameters) // 2

    @classmethod
    def from_moments(cls, weights: Floats, means: Floats, variances: Floats) -> "Gmm":
        constant = np.log(weights + 1e-300) - (means**2 / variances + np.log(variances)).sum(0) / 2
        constant = np.where(weights > 0, constant, ABSENT)
        return cls(np.concatenate([means / variances, -0.5 / variances, [constant]], dtype="f4"))

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """Return weights (components, pdfs), and means and variances (width, components, pdfs)."""
        scaled_means, halves = np.split(self.parameters[:-1].astype(np.float64), 2)
        variances = -0.5 / np.where(halves < 0, halves, -0.5)
        means = scaled_means * variances
        log_weights = self.parameters[-1] + (means**2 / variances + np.log(variances)).sum(0) / 2
        return np.exp(log_weights), means, variances

    def responsibilities(self, frames: Floats, pdfs: Ints) -> Floats:
        """Return the posterior within each frame's own pdf, as an array (frames, components)."""
        scores = np.empty((len(frames), self.parameters.shape[1]), np.float32)
        for pdf, rows in enumerate(rows_by_pdf(pdfs, self.parameters.shape[2])):
            scores[rows] = sufficient_statistics(frames[rows]) @ self.parameters[:, :, pdf]
        gaps = scores - scores.max(1, keepdims=True)
        powers = np.exp(np.maximum(gaps, -30)) * (gaps > -30)
        return powers / powers.sum(1, keepdims=True)

    def expected_terms(self, pdfs: Ints, responsibilities: Floats) -> tuple[Floats, Floats]:
        """Return each frame's expected 1 / variance and mean / variance."""
        terms = np.empty((len(pdfs), len(self.parameters) - 1), np.float32)
        for pdf, rows in enumerate(rows_by_pdf(pdfs, self.parameters.shape[2])):
            terms[rows] = responsibilities[rows] @ self.parameters[:-1, :, pdf].T
        scaled_means, halves = np.split(terms, 2, 1)
        return -2 * halves, scaled_means

    def score(self, frames: Floats) -> Floats:
        """Return (frames, pdfs): the best component's log density, less that of the best pdf.

        If the frames are wider than those that it was fitted to, their first values are read.
        """
        terms, components, num_pdfs = self.parameters.shape
        scores = np.empty((len(frames), num_pdfs), np.float32)
        for rows in slices(len(frames), 512):
            statistics = sufficient_statistics(frames[rows, : terms // 2])
            densities = statistics @ self.parameters.reshape(terms, -1)
            scores[rows] = densities.reshape(-1, components, num_pdfs).max(1)
        return np.maximum(scores - scores.max(1, keepdims=True), -60)

    def collect(self, frames: Floats, pdfs: Ints) -> Floats:
        """Return the sums of the frames' sufficient statistics, as (terms, components, pdfs)."""
        responsibilities = self.responsibilities(frames, pdfs)
        sums = np.zeros(self.parameters.shape)
        for pdf, rows in enumerate(rows_by_pdf(pdfs, self.parameters.shape[2])):
            sums[:, :, pdf] = sufficient_statistics(frames[rows]).T @ responsibilities[rows]
        return sums

    def adapted(self, statistics: Floats) -> "Gmm":
        """Return the MAP mixtures of Gauvain and Lee (1994), given what `collect` gave."""
        weights, means, variances = self.moments()
        (sums, squares), counts = np.split(statistics[:-1], 2), statistics[-1]
        total = counts + _MAP_PRIOR
        new_means = (sums + _MAP_PRIOR * means) / total
        new_variances = (squares + _MAP_PRIOR * (variances + means**2)) / total - new_means**2
        new_weights = counts + 4 * _MAP_PRIOR * weights
        new_variances = np.maximum(new_variances, 0.1 * variances)
        return Gmm.from_moments(new_weights / new_weights.sum(0), new_means, new_variances)


def fit_fmllr(frames: Floats, precisions: Floats, scaled_means: Floats, count: float) -> Floats:
    """Return the affine map (width + 1, width) under which a speaker's frames are most likely.

    This is the row-by-row update of Gales (1998). For each frame, `precisions` sums 1 / variance
    over its Gaussians, and `scaled_means` sums mean / variance, each times its responsibility.
    """
    width = frames.shape[1]
    inputs = np.hstack([frames, np.ones((len(frames), 1), np.float32)])
    transform = np.eye(width, width + 1)
    prior = _FMLLR_PRIOR * np.outer(precisions.mean(0), np.square(inputs).mean(0)) + 1e-3
    linear = scaled_means.T @ inputs + prior * transform
    quadratic = np.array([(inputs.T * column) @ inputs for column in precisions.T])
    inverses = np.linalg.inv(quadratic + prior[:, :, None] * np.eye(width + 1))
    for row in list(range(width)) * _FMLLR_SWEEPS:
        cofactors = np.append(np.linalg.solve(transform[:, :width], np.eye(width)[row]), 0)
        a, b = cofactors @ inverses[row] @ cofactors, cofactors @ inverses[row] @ linear[row]
        step = (np.sqrt(b * b + 4 * a * count) - b) / (2 * a)
        transform[row] = (step * cofactors + linear[row]) @ inverses[row]
    return transform.T.astype(np.float32)


def apply_fmllr(frames: Floats, transform: Floats) -> Floats:
    """Transform the values that the GMMs read, and keep any that follow them."""
    width, adapted = transform.shape[1], frames.copy()
    adapted[:, :width] = frames[:, :width] @ transform[:-1] + transform[-1]
    return adapted
