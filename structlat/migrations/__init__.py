"""Reading what earlier releases stored: older formats of the model file, and their pickles."""

import sys
from importlib.machinery import ModuleSpec


class _FormerModuleFinder:
    """Python asks this last, so it is met only by an import of a module that does not exist."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("structlat."):
            return None
        from structlat.migrations.former_modules import find_former_module

        return find_former_module(name)


def install_finder() -> None:
    """Let `pickle` import the modules that released pickles name."""
    sys.meta_path.append(_FormerModuleFinder())
