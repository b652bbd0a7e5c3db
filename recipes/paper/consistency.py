"""Ramp and probit approach the best linear loss L* on a source with outliers; hinge and log do not.

The source has a few kinds of point, so true losses are sums. It is in the spirit of Long and
Servedio's: labels follow the first coordinate, but 10% are flipped, so L* = 0.1. A convex loss pays
so much for the flipped far points that it turns away from the near ones. In the latent version the
point comes in a bag with a shrunken copy, and z says which of the two is looked at.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import structlat
from recipes.paper.output import publish
from structlat import Stage, bounds

POINTS = np.array([[1.0, 0.0], [0.16, -0.48], [0.16, 0.5]])  # each times its label
SHARES = np.array([0.5, 0.1, 0.4])
FLIPPED = 0.1
SIZES = (30, 100, 300, 1000, 3000, 10_000, 30_000)
SEEDS = 3
STARTS = [(6 * np.cos(angle), 6 * np.sin(angle)) for angle in 0.2 + np.arange(16) * np.pi / 8]


class Source:
    # No predictor does better than the flips allow, and w = (1, 0) does as well.
    best_loss = FLIPPED

    def __init__(self, latent: bool) -> None:
        self.latent = latent

    def __call__(self, x: Any) -> list[Any]:
        views = [x, x * [0.5, 0.8]] if self.latent else [x]
        return [(y, z, y * view / 2) for y in (1, -1) for z, view in enumerate(views)]

    def draw(self, n: int, seed: int) -> tuple[Any, Any]:
        rng = np.random.default_rng([seed, n])
        signs = rng.choice([-1, 1], n)
        return POINTS[rng.choice(3, n, p=SHARES)] * signs[:, None], np.where(
            rng.random(n) < FLIPPED, -signs, signs
        )

    def true_loss(self, weights: Any, sigma: float = 0.0) -> float:
        noisy = weights + sigma * np.random.default_rng(0).standard_normal(
            (20_000 if sigma else 1, 2)
        )
        total = 0.0
        for point, share in zip(POINTS, SHARES, strict=True):
            labels, _, features = zip(*self(point), strict=True)
            right = (np.array(labels)[(noisy @ np.transpose(features)).argmax(1)] == 1).mean()
            total += share * (right * FLIPPED + (1 - right) * (1 - FLIPPED))
        return total

    def train(self, surrogate: str, n: int, seed: int) -> structlat.StructuredModel:
        """The regularised minimiser, by SGD. A non-convex loss starts from the best of STARTS."""
        inputs, outputs = self.draw(n, seed)
        convex, epochs = surrogate in ("hinge", "log"), max(8, 3000 // n)
        l2 = bounds.ramp_schedule(n) if surrogate == "ramp" else bounds.probit_schedule(n)
        stage = Stage(
            surrogate,
            epochs,
            rate=0.2 if surrogate == "ramp" else 1.0,  # a long step strands ramp where it is flat
            l2=l2,
            sigma=1.0,
            loss_scale=0.3 if surrogate == "probit" else 1,
            patience=None,
        )
        start = structlat.StructuredModel(self, epochs=1).fit(inputs[:1], outputs[:1])

        def ramp_loss(weights: tuple[float, float]) -> float:
            start.weights_ = np.array(weights, np.float32)
            return self.mean(start, "ramp", inputs, outputs)

        start.weights_ = np.array((0, 0) if convex else min(STARTS, key=ramp_loss), np.float32)
        return structlat.StructuredModel(self, stages=[stage], seed=seed).fit(
            inputs, outputs, init=start
        )

    def mean(self, model: structlat.StructuredModel, name: str, inputs: Any, outputs: Any) -> float:
        """A training loss, computed once for each kind of example."""
        kinds, counts = np.unique(inputs * outputs[:, None], axis=0, return_counts=True)
        return float(
            np.average(
                [model.losses([x], [1], names=[name], draws=100)[name] for x in kinds],
                weights=counts,
            )
        )

    def bounds_and_truths(self, ramp: structlat.StructuredModel, n: int, seed: int) -> list[float]:
        inputs, outputs = self.draw(n, seed)
        model = structlat.StructuredModel(self, seed=seed, epochs=max(8, 3000 // n))
        corollary = model.certify(inputs, outputs, prior="zero", draws=max(n, 2000)).others[
            "corollary_1"
        ]
        given = (
            min(self.mean(ramp, "ramp", inputs, outputs), 1),
            float(np.linalg.norm(np.asarray(ramp.weights_))),
            np.log(4 if self.latent else 2),
            n,
        )
        truths = (
            self.true_loss(model.weights_, 1.0),
            self.true_loss(ramp.weights_, bounds.best_sigma(*given)),
        )
        return [corollary, truths[0], bounds.theorem_4(*given), truths[1]]


def main() -> None:
    names = ["ramp", "probit", "hinge", "log"]
    columns = [*names, "Corollary 1", "its true loss", "Theorem 4", "its true loss "]
    figure, rows = Figure((10, 7), layout="constrained"), []
    for latent, (left, right) in zip((False, True), figure.subplots(2, 2), strict=True):
        source, table = Source(latent), []
        for n in SIZES:
            models = [[source.train(name, n, seed) for name in names] for seed in range(SEEDS)]
            losses = np.mean([[source.true_loss(m.weights_) for m in row] for row in models], 0)
            table.append([*losses.tolist(), *source.bounds_and_truths(models[0][0], n, 0)])
            rows.append(["yes" if latent else "no", n, *map(float, table[-1])])
        for axes, part in [(left, slice(4)), (right, slice(4, None))]:
            axes.semilogx(SIZES, np.array(table)[:, part], "o-", label=columns[part])
            axes.axhline(source.best_loss, color="grey", linestyle=":", label="L*")
            axes.set(xlabel="n", ylabel="loss", title="with latent labels" if latent else "without")
            axes.legend()
    publish("consistency", ["latent", "n", *columns], rows, figure)


if __name__ == "__main__":
    main()
