"""The classes that the pickles of releases before 0.3 name, and what stands for each of them.

A public class is found where it now lives. A private one is only a holder of values, which
`pickles.py` reads, so it may be renamed or removed freely: an empty class then stands in for it.
"""

import importlib
from collections import namedtuple
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

# Former modules of public classes, and the modules that have those classes now.
_MOVED = {
    "custom.model": "custom.estimator",
    "g2p.g2p": "g2p.estimator",
    "io.alignments": "io.speech.alignments",
    "io.documents": "io.spans.documents",
    "io.lexicon": "io.lexicons.lexicon",
    "io.recordings": "io.speech.recordings",
    "io.turns": "io.transcription.turns",
    "learn.certificate": "values.certificate",
    "learn.stage": "values.stage",
    "tagging.tagger": "tagging.estimator",
    "tasks.aligner": "speech.aligner",
    "tasks.custom": "custom.estimator",
    "tasks.g2p": "g2p.estimator",
    "tasks.recognizer": "speech.recognizer",
    "tasks.tagger": "tagging.estimator",
}

# The private classes of each module. A named tuple has its length after a slash.
_PRIVATE = {
    "features.boundary_features": "PhoneFacts",
    "features.encoders": "NamedEncoder VectorEncoder",
    "features.frames": "FourierMap",
    "features.label_states": "LabelStates",
    "features.mixtures": "Mixtures/1",
    "features.spelling": "Alphabet",
    "features.template_encoder": "TemplateEncoder",
    "features.token_templates": "Atom/5",
    "g2p.alphabet": "Alphabet",
    "g2p.model": "TransducerModel",
    "g2p.network": "Network",
    "g2p.probabilities": "Calibration/4",
    "g2p.rescoring": "Rescorer",
    "speech.acoustic_model": "AcousticModel",
    "speech.boundary_features": "PhoneStatistics",
    "speech.boundary_network": "BoundaryNetwork",
    "speech.frontend": "Fbank FlooredMfcc Mfcc PrecomputedFrames",
    "speech.gmm": "Gmm/1",
    "speech.hmm": "Hmm HmmGraph/4",
    "speech.transforms": "FourierMap",
    "structures.acoustic_model": "AcousticModel",
    "structures.chain_model": "ChainModel",
    "structures.graph": "Graph/6",
    "structures.hmm": "Hmm Network/4",
    "structures.transducer_model": "TransducerModel",
    "tagging.combined_encoder": "CombinedEncoder Part/3",
    "tagging.confidence": "Calibration/3",
    "tagging.encoders": "NamedEncoder VectorEncoder",
    "tagging.gazetteers": "GazetteerEncoder",
    "tagging.label_states": "LabelStates",
    "tagging.model": "ChainModel",
    "tagging.pretrained": "PretrainedEncoder Source/3",
    "tagging.template_encoder": "TemplateEncoder",
    "tagging.templates": "Atom/5",
    "tagging.tokenizer": "Tokenizer",
}
_PACKAGES = "features", "structures", "tasks"


def find_former_module(name: str) -> ModuleSpec | None:
    former = name.removeprefix("structlat.")
    if former in _PACKAGES:
        return ModuleSpec(name, None, is_package=True)
    return ModuleSpec(name, _FormerLoader()) if former in _MOVED or former in _PRIVATE else None


class _FormerLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        former = module.__name__.removeprefix("structlat.")
        if former in _PRIVATE:
            return _add_stand_ins(module)
        current = importlib.import_module(f"structlat.{_MOVED[former]}")
        vars(module).update({n: v for n, v in vars(current).items() if isinstance(v, type)})
        # A pickle names its estimator first, so its parts' modules can be made ready now.
        package = former.partition(".")[0]
        for name in (name for name in _PRIVATE if name.startswith(f"{package}.")):
            _add_stand_ins(importlib.import_module(f"structlat.{name}"))


def _add_stand_ins(module: ModuleType) -> None:
    for entry in _PRIVATE[module.__name__.removeprefix("structlat.")].split():
        name, _, length = entry.partition("/")
        fields = [f"field{number}" for number in range(int(length or 0))]
        vars(module).setdefault(name, namedtuple(name, fields) if fields else type(name, (), {}))
