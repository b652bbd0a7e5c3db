"""Running a training command: checkpoints, Ctrl-C, saving, and the learning curve."""

import json
import sys
from collections.abc import Callable
from typing import Any

import click

from structlat.cli.options import emit
from structlat.extras import optional
from structlat.io.atomic import write_atomically


def _draw_curve(history: list[dict[str, Any]], path: str) -> None:
    figure = optional("matplotlib.figure", "plot").Figure((9, 4), layout="constrained")
    for axes, key in zip(figure.subplots(1, 2), ("objective", "dev_loss"), strict=True):
        for stage, name in {record["stage"]: record["surrogate"] for record in history}.items():
            own = [
                (n, r[key])
                for n, r in enumerate(history, 1)
                if r["stage"] == stage and r[key] is not None
            ]
            axes.plot([n for n, _ in own], [value for _, value in own], "o-", label=name)
        axes.set(xlabel="epoch", ylabel=f"{key.replace('_', ' ')}, an example")
        if history:
            axes.legend()
    figure.savefig(path)


def _swept(model: Any, grid: dict[str, list[Any]], fit: Callable[[Any], object]) -> Any:
    from structlat.tasks.sweeps import best_of, described  # imports numba, which `--help` must not

    best = best_of(model, grid, fit)
    ranked = sorted(best.sweep_, key=lambda row: row[1])
    emit(f"{loss:.4f}\t{described(setting)}" for setting, loss in ranked)
    return best


def train_and_save(
    kind: Any,
    fit: Callable[[Any], object],
    output: str,
    curve: str | None,
    curve_plot: str | None,
    sweep: dict[str, list[Any]] | None = None,
    **params: Any,
) -> Any:
    """Make an estimator, let `fit` train it, and write what was asked for."""
    if curve_plot:
        optional("matplotlib", "plot")
    model, interrupted = kind(checkpoint=f"{output}.checkpoint", **params), False
    try:
        if sweep:
            model = _swept(model, sweep, fit)
            interrupted = model._interrupted
        else:
            fit(model)
    except KeyboardInterrupt:
        if not model._interrupted:
            click.echo("Interrupted before there was a model to save.", err=True)
            sys.exit(130)
        interrupted = True
    model.save(output)
    if curve:
        write_atomically(
            curve, "".join(json.dumps(record) + "\n" for record in model.history_).encode()
        )
    if curve_plot:
        _draw_curve(model.history_, curve_plot)
    if interrupted:
        click.echo(f"Interrupted: saved the best model so far as {output}", err=True)
        sys.exit(130)
    return model
