"""Every loss, surrogate, task, encoder and front end that has a name: one line for each.

An entry is `module:attribute`, imported on first use. See "Extending" in docs/internals.md.
"""

import functools
import importlib
from pathlib import Path
from typing import Any, NamedTuple


class Task(NamedTuple):
    estimator: str  # a subclass of `Estimator`
    commands: str  # a `TaskCommands`


TASKS = {
    "g2p": Task("g2p.estimator:G2P", "cli.g2p:COMMANDS"),
    "tag": Task("tagging.estimator:Tagger", "cli.tag:COMMANDS"),
    "speech": Task("speech.recognizer:Recognizer", "cli.speech:RECOGNIZER_COMMANDS"),
    "aligner": Task("speech.aligner:Aligner", "cli.speech:ALIGNER_COMMANDS"),
}

# A model of these tasks needs its user's code, and so has no commands.
PYTHON_TASKS = {"custom": "custom.estimator:StructuredModel"}

LOSSES = {
    "hamming": "losses:Hamming",
    "costs": "losses:Costs",
    "edit": "losses:Edit",
    "f1": "losses:ChunkF",
    "f2": "losses:ChunkF",
    "f0.5": "losses:ChunkF",
    "tau-insensitive": "losses:TauInsensitive",
    "tau-alignment": "losses:TauAlignment",
}

SURROGATES = {
    "perceptron": "learn.surrogates:PERCEPTRON",
    "hinge": "learn.surrogates:HINGE",
    "log": "learn.surrogates:LOG",
    "ramp": "learn.surrogates:RAMP",
    "ramp-good": "learn.surrogates:RAMP_GOOD",
    "ramp-both": "learn.surrogates:RAMP_BOTH",
    "direct": "learn.surrogates:DIRECT",
    "orbit": "learn.surrogates:ORBIT",
    "probit": "learn.probit:PROBIT",
    "probit-unbiased": "learn.probit:PROBIT_UNBIASED",
}

# A tagger takes the first of these that accepts its tokens.
ENCODERS = {
    "vectors": "tagging.features.encoders:VectorEncoder",
    "tokens": "tagging.features.template_encoder:TemplateEncoder",
    "features": "tagging.features.encoders:NamedEncoder",
}

# What may be added to those, and what joins them.
FEATURES = {
    "gazetteers": "tagging.features.gazetteers:GazetteerEncoder",
    "pretrained": "tagging.features.pretrained:PretrainedEncoder",
    "word-vectors": "tagging.features.word_vectors:WordVectorEncoder",
    "combined": "tagging.features.combined_encoder:CombinedEncoder",
}

FRONT_ENDS = {
    "mfcc": "speech.audio.front_ends:Mfcc",
    "fbank": "speech.audio.front_ends:Fbank",
    "floored-mfcc": "speech.audio.front_ends:FlooredMfcc",
    "floored-fbank": "speech.audio.front_ends:FlooredFbank",
}

_MODELS = Path(__file__).parent / "models"
READY_MODELS = {name: _MODELS / f"{name}.model" for name in ("english", "universal", "english-g2p")}


@functools.cache
def resolve(entry: str) -> Any:
    module, attribute = entry.split(":")
    return getattr(importlib.import_module(f"structlat.{module}"), attribute)
