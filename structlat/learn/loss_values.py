"""The values of the paper's losses for given weights."""

from collections.abc import Iterable, Iterator

import numpy as np

from structlat.arguments import check_choice, check_count
from structlat.learn.surrogates import surrogate_named
from structlat.parallel import index_blocks, thread_map
from structlat.ragged import Floats, Ints
from structlat.search.structure import Measurable, Noise, Structure
from structlat.values.options import TrainingOptions

_NAMES = ("task", "log", "hinge", "ramp", "ramp-good", "probit")
_TIE = 1e-4  # scores closer than this for each error count as tied


def noisy_losses(
    data: Structure, weights: Floats, sigma: float, draws: int, seed: int, jobs: int
) -> Floats:
    """Return the task loss under weights + sigma * noise, as (examples, draws).

    Only the noise that an example has read is drawn again. The rest is still fresh, so all the
    losses are independent, as a Monte Carlo confidence term needs.
    """

    def losses(examples: Ints) -> Floats:
        rng = np.random.default_rng([seed, examples[0]])
        noise = Noise(rng.standard_normal(data.dimension, np.float32), sigma)
        found = np.empty((len(examples), draws))
        for row, draw in np.ndindex(found.shape):
            scored = data.score(examples[row : row + 1], weights, noise)
            found[row, draw] = scored.best().losses[0]
            used = scored.touched().indices
            noise.draws[used] = rng.standard_normal(len(used), np.float32)
        return found

    blocks = index_blocks(data.size, max(data.size // 8, 256))
    with thread_map(jobs) as mapper:
        return np.concatenate(list(mapper(losses, blocks)))


def surrogate_values(
    data: Structure, weights: Floats, name: str, scales: Floats
) -> Iterator[float]:
    """Yield each example's value of the named loss, with its task loss multiplied by its scale.

    Where outputs tie for the best score, "task" counts the worst of them.
    """
    for example, scale in zip(index_blocks(data.size, 1), scales.tolist(), strict=True):
        scored = data.score(example, weights)
        if name == "task":
            yield scale * max(scored.best().losses[0], scored.best(_TIE).losses[0])
        else:
            yield max(surrogate_named(name).value(scored, scale)[0], 0.0)


def mean_losses(
    options: TrainingOptions,
    data: Measurable,
    weights: Floats,
    names: Iterable[str],
    sigma: float,
    draws: int,
    normalise: bool,
) -> dict[str, float]:
    """Return the mean of each named loss. `Estimator.losses` describes the arguments."""
    check_count("draws", draws)
    scales, means = 1 / data.loss_limits() if normalise else np.ones(data.size), {}
    for name in names:
        check_choice("loss", name, _NAMES)
        if name == "probit":
            drawn = noisy_losses(data, weights, float(sigma), draws, options.seed, options.jobs)
            values = drawn.mean(1) * scales
        else:
            values = np.fromiter(surrogate_values(data, weights, name, scales), float)
        means[name] = float(values.mean())
    return means
