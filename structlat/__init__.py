"""Sequence labelling with latent alignments, trained on the loss that it is judged by.

The public interface is what `__all__` lists, here, in the modules that it names, and in
`structlat.nltk`. Names load on first use, so that commands which need no kernel do not
wait for numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from structlat.errors import InputError, NotFittedError, StructlatError, StructlatWarning

if TYPE_CHECKING:
    from structlat import bounds, decode, metrics
    from structlat.io.alignments import Alignment
    from structlat.io.columns import read_columns
    from structlat.io.lexicon import read_lexicon
    from structlat.io.recordings import Recording, read_recordings
    from structlat.learn.certificate import Certificate
    from structlat.learn.stage import Stage
    from structlat.tasks.aligner import Aligner
    from structlat.tasks.custom import StructuredModel
    from structlat.tasks.g2p import G2P
    from structlat.tasks.recognizer import Recognizer
    from structlat.tasks.registry import load
    from structlat.tasks.sweeps import sweep
    from structlat.tasks.tagger import Tagger

__version__ = "0.1.0"
__all__ = [
    "G2P",
    "Aligner",
    "Alignment",
    "Certificate",
    "InputError",
    "NotFittedError",
    "Recognizer",
    "Recording",
    "Stage",
    "StructlatError",
    "StructlatWarning",
    "StructuredModel",
    "Tagger",
    "bounds",
    "decode",
    "load",
    "metrics",
    "read_columns",
    "read_lexicon",
    "read_recordings",
    "sweep",
]

_HOMES = {
    "G2P": "tasks.g2p",
    "Stage": "learn.stage",
    "Tagger": "tasks.tagger",
    "read_columns": "io.columns",
    "Aligner": "tasks.aligner",
    "Alignment": "io.alignments",
    "Recognizer": "tasks.recognizer",
    "Recording": "io.recordings",
    "read_recordings": "io.recordings",
    "Certificate": "learn.certificate",
    "StructuredModel": "tasks.custom",
    "load": "tasks.registry",
    "sweep": "tasks.sweeps",
    "read_lexicon": "io.lexicon",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"structlat.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"structlat.{name}")
    raise AttributeError(f"module 'structlat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
