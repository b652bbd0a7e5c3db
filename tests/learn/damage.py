"""Damaged models, for showing that one surrogate alone repairs them.

After a good warm start, a surrogate that did nothing would pass any test of accuracy.
"""

import copy

import numpy as np

from structlat import Stage


def damaged(model, *data, below=0.75, shrink=0.1):
    """A copy with enough noise to score under `below`.

    Its weights are shrunk too, since the ramp losses ignore errors that have a wide margin.
    """
    weights = model._get_weights()
    noise = np.random.default_rng(0).standard_normal(len(weights), np.float32)
    for sigma in np.geomspace(0.1, 100, 80) * np.abs(weights[weights != 0]).mean():
        broken = copy.copy(model)
        broken._set_weights(np.float32(shrink) * (weights + np.float32(sigma) * noise))
        if broken.score(*data) < below:
            return broken
    raise AssertionError("no noise damages this model")


def repair_stage(surrogate, rate, sigma):
    """One stage, with no warm start before it. The unbiased estimator needs several draws."""
    samples = 4 if surrogate == "probit-unbiased" else 1
    return [Stage(surrogate, 4, rate=rate, sigma=sigma, samples=samples, patience=None)]
