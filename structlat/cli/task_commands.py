"""What a task gives the command line."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from structlat.cli.report import Outcome
    from structlat.estimator import Estimator


class HeldOut(NamedTuple):
    """A trained model, and the arguments of its `evaluate`."""

    model: "Estimator[Any]"
    inputs: object
    outputs: object = None


class TaskCommands(NamedTuple):
    """Each function takes the model and a path, and then by keyword the flags that it knows.

    A parameter may gather several flags, as `options.take_arguments` says. Any other flag of the
    command is refused for this task. A function that takes `executor` shares out its own work with
    that. For any other, `jobs` and `scheduler` are set on the model.
    """

    train: click.Command
    predict: Callable[..., None]
    evaluate: Callable[..., "Outcome"]
    align: Callable[..., None] | None = None
    certify: click.Command | None = None
    read_held_out: Callable[..., HeldOut] | None = None  # for `certify model`
