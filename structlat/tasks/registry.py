"""Opening a model of any task."""

import importlib
from typing import Any

from structlat.errors import InputError
from structlat.io.model_file import damaged, read_model
from structlat.io.text import PathLike

_CLASSES = {
    "g2p": ("g2p", "G2P"),
    "tag": ("tagger", "Tagger"),
    "speech": ("recognizer", "Recognizer"),
    "aligner": ("aligner", "Aligner"),
}


def load(path: PathLike) -> Any:
    """The estimator that a model file holds. Loading runs no code from the file."""
    contents = read_model(path)
    try:
        task = contents.header["task"]
        if task not in _CLASSES:
            raise InputError(path, f"the model is for the unknown task {task!r}; upgrade structlat")
        module, name = _CLASSES[task]
        return getattr(importlib.import_module(f"structlat.tasks.{module}"), name)._from(contents)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise damaged(path, error) from None
