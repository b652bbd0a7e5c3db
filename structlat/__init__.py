"""Sequence labelling with latent alignments, trained on the loss that it is judged by.

The public interface is what `__all__` lists, here, in the modules that it names, and in
`structlat.nltk`, `structlat.spacy` and `structlat.torch`. Names load on first use, so that commands
which need no kernel do not wait for LLVM.
"""

import importlib
from typing import TYPE_CHECKING

from structlat import old_pickles
from structlat.errors import InputError, NotFittedError, StructlatError, StructlatWarning

if TYPE_CHECKING:
    from structlat import bounds, decode, losses, metrics
    from structlat.custom.model import StructuredModel
    from structlat.g2p.g2p import G2P
    from structlat.io.alignments import Alignment
    from structlat.io.columns import read_columns
    from structlat.io.documents import Document, Span
    from structlat.io.lexicon import read_lexicon
    from structlat.io.recordings import Recording, read_recordings
    from structlat.io.span_files import read_spans
    from structlat.io.turns import Turn
    from structlat.learn.certificate import Certificate
    from structlat.learn.loading import load
    from structlat.learn.stage import Stage
    from structlat.learn.sweeps import sweep
    from structlat.speech.aligner import Aligner
    from structlat.speech.recognizer import Recognizer
    from structlat.tagging.tagger import Tagger

__version__ = "0.3.0"
__all__ = [
    "G2P",
    "Aligner",
    "Alignment",
    "Certificate",
    "Document",
    "InputError",
    "NotFittedError",
    "Recognizer",
    "Recording",
    "Span",
    "Stage",
    "StructlatError",
    "StructlatWarning",
    "StructuredModel",
    "Tagger",
    "Turn",
    "bounds",
    "decode",
    "load",
    "losses",
    "metrics",
    "read_columns",
    "read_lexicon",
    "read_recordings",
    "read_spans",
    "sweep",
]

_MODULE_OF = {
    "G2P": "g2p.g2p",
    "Aligner": "speech.aligner",
    "Alignment": "io.alignments",
    "Certificate": "learn.certificate",
    "Document": "io.documents",
    "Recognizer": "speech.recognizer",
    "Recording": "io.recordings",
    "Span": "io.documents",
    "Stage": "learn.stage",
    "StructuredModel": "custom.model",
    "Tagger": "tagging.tagger",
    "Turn": "io.turns",
    "load": "learn.loading",
    "read_columns": "io.columns",
    "read_lexicon": "io.lexicon",
    "read_recordings": "io.recordings",
    "read_spans": "io.span_files",
    "sweep": "learn.sweeps",
}

old_pickles.install_aliases()


def __getattr__(name: str) -> object:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"structlat.{_MODULE_OF[name]}"), name)
    if name in (*__all__, "torch"):
        return importlib.import_module(f"structlat.{name}")
    raise AttributeError(f"module 'structlat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
