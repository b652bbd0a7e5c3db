"""Damaged models, for showing that one surrogate alone repairs them.

After a good warm start, a surrogate that did nothing would pass any test of accuracy.
"""

from dataclasses import replace

import numpy as np

from structlat import Stage
from structlat.values.trained import Trained


def damaged(model, *data, below=0.75, shrink=0.1, seed=0):
    """A copy with enough noise to score under `below`.

    Its weights are shrunk too, since the ramp losses ignore errors that have a wide margin.
    """
    weights = model._model.weights
    noise = np.random.default_rng(seed).standard_normal(len(weights), np.float32)
    for sigma in np.geomspace(0.1, 100, 80) * np.abs(weights[weights != 0]).mean():
        noisy = np.float32(shrink) * (weights + np.float32(sigma) * noise)
        broken = replace(model)._keep(Trained(model._model.with_weights(noisy), model.history_))
        if broken.score(*data) < below:
            return broken
    raise AssertionError("no noise damages this model")


def repair_stage(surrogate, rate, sigma):
    """One stage, with no warm start before it. The unbiased estimator needs several draws."""
    samples = 4 if surrogate == "probit-unbiased" else 1
    return [Stage(surrogate, 4, rate=rate, sigma=sigma, samples=samples, patience=None)]
