import numpy as np

from structlat.search.structure import Answer, Directions


class Binary:
    """phi(x, y) = y x / 2. Rows of `points` are y* x, and an answer's parts are E[y y*]."""

    def __init__(self, points, margins=None):
        self.points, self.margins = np.asarray(points, float), margins
        self.size, self.dimension = self.points.shape

    def score(self, examples, weights, noise=None):
        noisy = weights + (noise.sigma * noise.draws if noise else 0)
        return Binary(self.points[examples], self.points[examples] @ noisy)

    def _answer(self, signs):
        return Answer(signs * self.margins / 2, (1 - signs) / 2, signs)

    def best(self, scale=0.0):
        return self._answer(np.where(self.margins > scale, 1.0, -1.0))

    def best_given(self):
        return self._answer(np.ones(self.size))

    def total(self, given):
        half = self.margins / 2
        return (
            self.best_given()
            if given
            else Answer(np.logaddexp(half, -half), 0 * half, np.tanh(half))
        )

    def _rows(self, values):
        offsets, indices = np.arange(self.size + 1), np.tile(np.arange(self.dimension), self.size)
        return Directions(offsets * self.dimension, indices, values.ravel().astype(np.float32))

    def difference(self, up, down):
        return self._rows(self.points * (up.parts - down.parts)[:, None] / 2)

    def touched(self):
        return self._rows(self.points)


def noisy_problem(seed=0, flipped=0.0, size=300):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((size, 5))
    signs = np.sign(points @ [2, -1, 1, 0, 0]) * np.where(rng.random(size) < flipped, -1, 1)
    return Binary(points * signs[:, None])
