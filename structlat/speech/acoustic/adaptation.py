"""Fitting GMMs to new speakers, from frames that are aligned with their pdfs."""

import numpy as np

from structlat.ragged import Floats, Ints
from structlat.speech.acoustic.gmm import Gmm, rows_by_pdf

_MAP_PRIOR = 10.0  # frames, for each Gaussian
_FMLLR_PRIOR = 200.0  # frames that hold a speaker's transform to the identity
_FMLLR_SWEEPS = 2


def adapt_gmm(prior: Gmm, frames: Floats, pdfs: Ints, responsibilities: Floats) -> Gmm:
    """Return the maximum a posteriori mixtures of Gauvain and Lee (1994)."""
    weights, means, variances = prior.moments()
    counts, sums, squares = np.zeros(weights.shape), np.zeros(means.shape), np.zeros(means.shape)
    for pdf, rows in enumerate(rows_by_pdf(pdfs, weights.shape[1])):
        own, shares = frames[rows].T, responsibilities[rows]
        counts[:, pdf] = shares.sum(0)
        sums[:, :, pdf], squares[:, :, pdf] = own @ shares, np.square(own) @ shares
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
    return frames @ transform[:-1] + transform[-1]
