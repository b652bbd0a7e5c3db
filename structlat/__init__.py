"""Sequence labelling with latent alignments, trained on the loss that it is judged by.

The public interface is what `__all__` lists, here, in the modules that it names, and in
`structlat.nltk`, `structlat.spacy` and `structlat.torch`. Names load on first use, so that a
command waits only for the modules that it needs.
"""

import importlib
from typing import TYPE_CHECKING

from structlat import migrations
from structlat.errors import InputError, NotFittedError, StructlatError, StructlatWarning

if TYPE_CHECKING:
    from structlat import bounds, decode, losses, metrics
    from structlat.custom.estimator import StructuredModel
    from structlat.g2p.estimator import G2P
    from structlat.io.lexicons.lexicon import read_lexicon
    from structlat.io.spans.documents import Document, Span
    from structlat.io.spans.span_files import read_spans
    from structlat.io.speech.alignments import Alignment
    from structlat.io.speech.recordings import Recording, read_recordings
    from structlat.io.tags.columns import read_columns
    from structlat.io.transcription.turns import Turn
    from structlat.loading import load
    from structlat.speech.aligner import Aligner
    from structlat.speech.recognizer import Recognizer
    from structlat.sweeps import sweep
    from structlat.tagging.estimator import Tagger
    from structlat.values.certificate import Certificate
    from structlat.values.stage import Stage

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
    "G2P": "g2p.estimator",
    "Aligner": "speech.aligner",
    "Alignment": "io.speech.alignments",
    "Certificate": "values.certificate",
    "Document": "io.spans.documents",
    "Recognizer": "speech.recognizer",
    "Recording": "io.speech.recordings",
    "Span": "io.spans.documents",
    "Stage": "values.stage",
    "StructuredModel": "custom.estimator",
    "Tagger": "tagging.estimator",
    "Turn": "io.transcription.turns",
    "load": "loading",
    "read_columns": "io.tags.columns",
    "read_lexicon": "io.lexicons.lexicon",
    "read_recordings": "io.speech.recordings",
    "read_spans": "io.spans.span_files",
    "sweep": "sweeps",
}

migrations.install_finder()


def __getattr__(name: str) -> object:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"structlat.{_MODULE_OF[name]}"), name)
    if name in (*__all__, "torch"):
        return importlib.import_module(f"structlat.{name}")
    raise AttributeError(f"module 'structlat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
