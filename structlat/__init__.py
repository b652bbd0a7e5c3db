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
    from structlat import bounds as bounds
    from structlat import decode as decode
    from structlat import losses as losses
    from structlat import metrics as metrics
    from structlat.custom.estimator import StructuredModel as StructuredModel
    from structlat.custom.linear_chain import LinearChain as LinearChain
    from structlat.custom.monotonic_alignment import MonotonicAlignment as MonotonicAlignment
    from structlat.custom.semi_markov import SemiMarkov as SemiMarkov
    from structlat.g2p.estimator import G2P as G2P
    from structlat.io.lexicons.lexicon import read_lexicon as read_lexicon
    from structlat.io.spans.documents import Document as Document
    from structlat.io.spans.documents import Span as Span
    from structlat.io.spans.span_files import read_spans as read_spans
    from structlat.io.speech.alignments import Alignment as Alignment
    from structlat.io.speech.recordings import Recording as Recording
    from structlat.io.speech.recordings import read_recordings as read_recordings
    from structlat.io.tags.columns import read_columns as read_columns
    from structlat.io.transcription.turns import Turn as Turn
    from structlat.loading import load as load
    from structlat.speech.aligner import Aligner as Aligner
    from structlat.speech.recognizer import Recognizer as Recognizer
    from structlat.sweeps import sweep as sweep
    from structlat.tagging.estimator import Tagger as Tagger
    from structlat.text.arpabet import arpabet_to_ipa as arpabet_to_ipa
    from structlat.values.certificate import Certificate as Certificate
    from structlat.values.doubted_annotation import DoubtedAnnotation as DoubtedAnnotation
    from structlat.values.guarantee import Guarantee as Guarantee
    from structlat.values.stage import Stage as Stage

__version__ = "0.3.0"

_MODULE_OF = {
    "G2P": "g2p.estimator",
    "Aligner": "speech.aligner",
    "Alignment": "io.speech.alignments",
    "Certificate": "values.certificate",
    "DoubtedAnnotation": "values.doubted_annotation",
    "Document": "io.spans.documents",
    "Guarantee": "values.guarantee",
    "LinearChain": "custom.linear_chain",
    "MonotonicAlignment": "custom.monotonic_alignment",
    "Recognizer": "speech.recognizer",
    "Recording": "io.speech.recordings",
    "SemiMarkov": "custom.semi_markov",
    "Span": "io.spans.documents",
    "Stage": "values.stage",
    "StructuredModel": "custom.estimator",
    "Tagger": "tagging.estimator",
    "Turn": "io.transcription.turns",
    "arpabet_to_ipa": "text.arpabet",
    "load": "loading",
    "read_columns": "io.tags.columns",
    "read_lexicon": "io.lexicons.lexicon",
    "read_recordings": "io.speech.recordings",
    "read_spans": "io.spans.span_files",
    "sweep": "sweeps",
}
_MODULES = "bounds", "decode", "losses", "metrics"
__all__ = ["InputError", "NotFittedError", "StructlatError", "StructlatWarning"]
__all__ += [*_MODULE_OF, *_MODULES]

migrations.install_finder()


def __getattr__(name: str) -> object:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"structlat.{_MODULE_OF[name]}"), name)
    if name in (*_MODULES, "torch"):
        return importlib.import_module(f"structlat.{name}")
    raise AttributeError(f"module 'structlat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
