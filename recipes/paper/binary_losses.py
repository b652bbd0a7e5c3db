"""The four binary losses against the margin, by the general code, beside their closed forms."""

from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import structlat
from recipes.paper.output import publish

CLOSED_FORMS = {
    "log": lambda m: np.log1p(np.exp(-m)),
    "hinge": lambda m: max(0.0, 1 - m),
    "ramp": lambda m: min(1.0, max(0.0, 1 - m)),
    "probit": lambda m: NormalDist().cdf(-m),
}


def binary(x: float) -> list[Any]:
    return [(y, None, [y * x / 2]) for y in (1, -1)]


def main() -> None:
    model, margins, found = (
        structlat.StructuredModel(binary).fit([1.0], [1]),
        np.arange(-3, 3.1, 0.5),
        [],
    )
    for margin in margins:
        model.weights_ = np.array([margin], np.float32)
        found.append(model.losses([1.0], [1], names=CLOSED_FORMS, draws=5000))
    figure, fine = Figure(layout="constrained"), np.linspace(-3, 3, 200)
    axes = figure.subplots()
    for name, form in CLOSED_FORMS.items():
        [line] = axes.plot(fine, [form(m) for m in fine], label=name)
        axes.plot(margins, [row[name] for row in found], "o", color=line.get_color())
        worst = max(abs(row[name] - form(m)) for m, row in zip(margins, found, strict=True))
        print(f"{name}: at most {worst:.1e} from the closed form")
        if worst > (0.03 if name == "probit" else 1e-6):
            raise SystemExit(f"{name} does not match its closed form")
    axes.set(xlabel="margin", ylabel="loss", title="Lines: closed forms. Dots: the general code.")
    axes.legend()
    rows = [[float(m), *row.values()] for m, row in zip(margins, found, strict=True)]
    publish("binary_losses", ["margin", *CLOSED_FORMS], rows, figure)


if __name__ == "__main__":
    main()
