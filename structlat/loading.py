"""Opening a model of any task."""

import os
from typing import TYPE_CHECKING, Any, TypeVar, cast

from structlat import registry
from structlat.errors import InputError, StructlatError
from structlat.io.models.model_file import damaged, read_model
from structlat.io.text import PathLike
from structlat.migrations.formats import upgrade

if TYPE_CHECKING:
    from structlat.estimator import Estimator
    from structlat.values.trained import Model

ModelT = TypeVar("ModelT", bound="Model")
EstimatorT = TypeVar("EstimatorT", bound="Estimator[Any]")


def find_model_file(path: PathLike) -> PathLike:
    """Return the file of this name if there is one, and otherwise any ready model of the name."""
    return path if os.path.isfile(path) else registry.READY_MODELS.get(os.fspath(path), path)


def load(path: PathLike) -> "Estimator[Any]":
    """Open a model that an estimator's `save` or `structlat train` wrote.

    Loading runs no code from the file.

    Args:
        path: The model file, or a ready model's name: "english-g2p", or "english" or "universal"
            for an aligner.

    Returns:
        A trained Tagger, G2P, Recognizer, Aligner or StructuredModel. Its `task` says which. A
        StructuredModel needs its structure again, which `set_params` gives it.

    Raises:
        InputError: If the file is not a model, is damaged, or needs a newer structlat.
    """
    contents = read_model(find_model_file(path))
    try:
        task = contents.header["task"]
        estimators = {name: entry.estimator for name, entry in registry.TASKS.items()}
        if (entry := (estimators | registry.PYTHON_TASKS).get(task)) is None:
            raise InputError(path, f"the model is for the unknown task {task!r}; upgrade structlat")
        return registry.resolve(entry)._from_contents(upgrade(contents))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise damaged(path, error) from None


def open_initial(init: "EstimatorT | PathLike | None") -> "EstimatorT | None":
    """Load the `init` of a `fit`, if it is a path. `initial_model` checks its task."""
    return cast("EstimatorT", load(init)) if isinstance(init, str | os.PathLike) else init


def initial_model(
    init: "Estimator[ModelT] | PathLike | None", estimator: "Estimator[ModelT]"
) -> ModelT | None:
    """Return the model that the `init` of this estimator's `fit` holds or names."""
    if (start := open_initial(init)) is None:
        return None
    if (found := getattr(start, "task", type(start).__name__)) != estimator.task:
        raise StructlatError(f"cannot start a {estimator.task} model from a {found} model")
    return start._model
