"""Importing the libraries that only some users need."""

import importlib
from types import ModuleType

from structlat.errors import StructlatError


def optional(module: str, extra: str) -> ModuleType:
    """Import the module, or raise an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise StructlatError(
            f"this needs structlat's `{extra}` extra ({error}): "
            f'in the checkout, run pip install ".[{extra}]"'
        ) from None
