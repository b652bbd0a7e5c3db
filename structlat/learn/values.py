"""The values of the paper's losses for given weights."""

from collections.abc import Iterator

import numpy as np

from structlat.learn.surrogates import surrogate_named
from structlat.parallel import Map, index_blocks
from structlat.ragged import Array
from structlat.search.structure import Noise, Structure

_TIE = 1e-4  # scores closer than this for each error count as tied


def noisy_losses(
    data: Structure, weights: Array, sigma: float, draws: int, seed: int, mapper: Map = map
) -> Array:
    """(examples, draws): the task loss under weights + sigma * noise, each with noise of its own.

    Only the noise that an example has read is drawn again. The rest is still fresh, so all the
    losses are independent, as a Monte Carlo confidence term needs.
    """

    def losses(examples: Array) -> Array:
        rng = np.random.default_rng([seed, examples[0]])
        noise = Noise(rng.standard_normal(data.dimension, np.float32), sigma)
        found = np.empty((len(examples), draws))
        for row, draw in np.ndindex(found.shape):
            scored = data.score(examples[row : row + 1], weights, noise)
            found[row, draw] = scored.best().losses[0]
            used = scored.touched().indices
            noise.draws[used] = rng.standard_normal(len(used), np.float32)
        return found

    return np.concatenate(list(mapper(losses, index_blocks(data.size, max(data.size // 8, 256)))))


def surrogate_values(data: Structure, weights: Array, name: str, scales: Array) -> Iterator[float]:
    """Each example's value with its loss times its scale. "task" breaks ties for the worse."""
    for example, scale in zip(index_blocks(data.size, 1), scales.tolist(), strict=True):
        scored = data.score(example, weights)
        if name == "task":
            yield scale * max(scored.best().losses[0], scored.best(_TIE).losses[0])
        else:
            yield max(surrogate_named(name).value(scored, scale)[0], 0.0)
