"""The `train` and `certify` commands of any task: Ctrl-C, sweeps, saving and the learning curve."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from structlat.cli import options
from structlat.cli.options import Decorator
from structlat.cli.outputs import checkpoint_of
from structlat.cli.terminal import emit, emit_json, tell
from structlat.extras import optional
from structlat.io.atomic import figure_path, write_atomically, write_figure

if TYPE_CHECKING:  # `--help` need not wait for these
    from structlat.estimator import Estimator
    from structlat.values.trained import EpochRecord

_INTERRUPTED = 130  # the exit status
_OUTPUTS = "output", "curve", "curve_plot"


class Job(NamedTuple):
    """An untrained estimator, and the arguments of its `fit`."""

    model: "Estimator[Any]"
    data: tuple[object, ...]
    dev: object = None
    init: object = None
    more: Mapping[str, object] = {}  # keywords that only this task's `fit` takes


# Reads a task's files. It takes `data`, `dev`, `init`, `encoding` and the task's own flags, as
# `options.take_arguments` gives them. The other keywords are parameters of the estimator.
Prepare = Callable[..., Job]

_certificate_options = options.combined(
    click.option(
        "--delta", type=float, default=0.05, show_default=True, help="The bound's chance to fail."
    ),
    click.option(
        "--prior", type=click.Choice(["trained", "zero"]), default="trained", show_default=True
    ),
    click.option(
        "--prior-share", type=float, help="Its share of DATA.  [default: 0.6; zero prior 0.05]"
    ),
    click.option(
        "--draws", type=options.positive, default=20_000, show_default=True, help="Draws of noise."
    ),
    options.as_json,
)


def train_command(
    prepare: Prepare,
    loss_names: Sequence[str],
    *flags: Decorator,
    help: str,
    default_loss: str | None = None,
) -> click.Command:
    @click.command(help=help)
    @options.combined(options.training(loss_names, default_loss), *flags, options.sweep)
    def train(sweep: dict[str, list[object]], **given: Any) -> None:
        model, data, dev, init, more = _prepare_job(prepare, given)
        with _until_ctrl_c(model):
            if sweep:
                from structlat.sweeps import best_so_far, describe

                model = best_so_far(model, sweep, *data, dev=dev, init=init, **more)
                ranked = sorted(model.sweep_ or [], key=lambda result: result[1])
                emit(f"{loss:.4f}\t{describe(setting)}" for setting, loss in ranked)
            else:
                model.fit(*data, dev=dev, init=init, **more)
        _write_results(model, given)

    return train


def certify_command(
    prepare: Prepare, loss_names: Sequence[str], *flags: Decorator, help: str
) -> click.Command:
    @click.command(help=help)
    @options.combined(options.training(loss_names), *flags, _certificate_options)
    def certify(as_json: bool, **given: Any) -> None:
        # `dev` and `init` go to `certify` unread, for it to refuse with its reason.
        names = "delta", "prior", "prior_share", "draws", "dev", "init"
        settings = {name: given.pop(name) for name in names}
        model, data, *_ = _prepare_job(prepare, given | {"dev": None, "init": None})
        with _until_ctrl_c(model):
            certificate = model.certify(*data, **settings)
        _write_results(model, given)
        if as_json:
            emit_json({**certificate.as_dict(), "statement": str(certificate)})
        else:
            emit([str(certificate)])

    return certify


def _prepare_job(prepare: Prepare, given: dict[str, Any]) -> Job:
    if given["curve_plot"]:
        optional("matplotlib", "plot")  # fails now, and not after the training
    params = {name: value for name, value in given.items() if name not in _OUTPUTS}
    arguments = options.take_arguments(prepare, params)
    return prepare(**arguments, **params, checkpoint=checkpoint_of(given["output"]))


@contextmanager
def _until_ctrl_c(model: "Estimator[Any]") -> Iterator[None]:
    """Go on after Ctrl-C only if it left a model to save."""
    try:
        yield
    except KeyboardInterrupt:
        if not model.interrupted_:
            tell("Interrupted before there was a model to save.")
            sys.exit(_INTERRUPTED)


def _write_results(model: "Estimator[Any]", given: dict[str, Any]) -> None:
    def place(path: str, keep_suffix: bool) -> str:
        """Return where to write. An interrupted run replaces nothing."""
        if not (model.interrupted_ and os.path.isfile(path) and os.path.getsize(path)):
            return path
        stem, suffix = os.path.splitext(path) if keep_suffix else (path, "")
        names = (f"{stem}.partial{number or ''}{suffix}" for number in chain([0], count(2)))
        return next(name for name in names if not os.path.lexists(name))

    output, curve, plot = (given[name] for name in _OUTPUTS)
    model.save(saved := place(output, keep_suffix=False))
    if curve:
        lines = (json.dumps(record) + "\n" for record in model.history_)
        write_atomically(place(curve, keep_suffix=True), "".join(lines).encode())
    if plot:
        _draw_curve(model.history_, place(os.fspath(figure_path(plot)), keep_suffix=True))
    if model.interrupted_:
        kept = "" if saved == output else f", and left {output} as it was"
        tell(f"Interrupted: saved the best model so far as {saved}{kept}")
        sys.exit(_INTERRUPTED)


def _draw_curve(history: "list[EpochRecord]", path: str) -> None:
    figure = optional("matplotlib.figure", "plot").Figure((9, 4), layout="constrained")
    objective_axes, loss_axes = figure.subplots(1, 2)
    for stage, surrogate in {record["stage"]: record["surrogate"] for record in history}.items():
        epochs = [epoch for epoch, record in enumerate(history, 1) if record["stage"] == stage]
        records = [history[epoch - 1] for epoch in epochs]
        objective_axes.plot(epochs, [r["objective"] for r in records], "o-", label=surrogate)
        loss_axes.plot(epochs, [r["dev_loss"] for r in records], "o-", label=surrogate)
    for axes, name in [(objective_axes, "objective"), (loss_axes, "dev loss")]:
        axes.set(xlabel="epoch", ylabel=f"{name}, an example")
        if history:
            axes.legend()
    write_figure(path, figure)
