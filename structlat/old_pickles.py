"""Opening the pickles of earlier releases, which name classes and attributes as they were then.

Whoever moves or renames a class that an estimator holds, or one of its attributes, adds a line.
"""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType

_MOVED_CLASSES = {
    "features.boundary_features.PhoneFacts": "speech.boundary_features.PhoneStatistics",
    "features.encoders.NamedEncoder": "tagging.encoders.NamedEncoder",
    "features.encoders.VectorEncoder": "tagging.encoders.VectorEncoder",
    "features.frames.FourierMap": "speech.transforms.FourierMap",
    "features.label_states.LabelStates": "tagging.label_states.LabelStates",
    "features.mixtures.Mixtures": "speech.gmm.Gmm",
    "features.spelling.Alphabet": "g2p.alphabet.Alphabet",
    "features.template_encoder.TemplateEncoder": "tagging.template_encoder.TemplateEncoder",
    "features.token_templates.Atom": "tagging.templates.Atom",
    "structures.acoustic_model.AcousticModel": "speech.acoustic_model.AcousticModel",
    "structures.chain_model.ChainModel": "tagging.model.ChainModel",
    "structures.graph.Graph": "search.graph.Graph",
    "structures.hmm.Hmm": "speech.hmm.Hmm",
    "structures.hmm.Network": "speech.hmm.HmmGraph",
    "structures.transducer_model.TransducerModel": "g2p.model.TransducerModel",
    "tasks.aligner.Aligner": "speech.aligner.Aligner",
    "tasks.custom.StructuredModel": "custom.model.StructuredModel",
    "tasks.g2p.G2P": "g2p.g2p.G2P",
    "tasks.recognizer.Recognizer": "speech.recognizer.Recognizer",
    "tasks.tagger.Tagger": "tagging.tagger.Tagger",
}

_RENAMED_ATTRIBUTES = {
    "Estimator": {"_interrupted": "interrupted_", "_stopped": "_stopped_by_user"},
    "Tagger": {"_field": "conllu_field", "_linked": "_has_transitions"},
    "G2P": {"_entries": "_entry_count", "_margin": "_beam_margin"},
    "SpeechEstimator": {"_alone": "_cmvn_per_recording", "_lexicon": "lexicon_"},
    "Aligner": {"_facts": "_phone_statistics", "_weights": "_boundary_weights"},
    "AcousticModel": {
        "axes": "pca",
        "mixtures": "gmm",
        "projection": "lda",
        "typical": "global_stats",
    },
    "ChainModel": {"space": "label_states"},
    "TransducerModel": {"chunks": "readings"},
}


class _FormerModule(ModuleType):
    """Stands where a module was, and imports a moved class only when a pickle asks for it."""

    def __getattr__(self, name: str) -> object:
        path = _MOVED_CLASSES.get(f"{self.__name__}.{name}".removeprefix("structlat."))
        if path is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, current_name = path.rpartition(".")
        return getattr(importlib.import_module(f"structlat.{module}"), current_name)


def install_aliases() -> None:
    for path in _MOVED_CLASSES:
        package, module, _ = path.split(".")
        for name in (f"structlat.{package}", f"structlat.{package}.{module}"):
            sys.modules.setdefault(name, _FormerModule(name))


def restore_state(instance: object, state: Mapping[str, object]) -> None:
    """The `__setstate__` of each class that has renamed attributes."""
    renamed: dict[str, str] = {}
    for base in type(instance).__mro__:
        renamed |= _RENAMED_ATTRIBUTES.get(base.__name__, {})
    vars(instance).update({renamed.get(name, name): value for name, value in state.items()})
