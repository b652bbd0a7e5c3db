"""Bringing the contents of a model file of formats 1 to 6 up to the format that is written.

Each of those formats only added keys to the one before, so one step serves for them all.
"""

from typing import Any

import numpy as np

from structlat.io.models.model_file import FORMAT, Contents

_SPEECH_ARRAYS = {"typical": "global_stats", "axes": "pca", "projection": "lda", "mixtures": "gmm"}
_MISSING_FROM_ENCODERS: dict[str, dict[str, object]] = {
    "tokens": {"identifiers": None, "tokenizer": None, "hashes_rare_attributes": False},
    "features": {"hashes_rare_attributes": False},
    "pretrained": {"revision": None, "int8": False},
}


def upgrade(contents: Contents) -> Contents:
    """Change the contents in place, and return them."""
    if contents.header["format"] == FORMAT:
        return contents
    contents.header.setdefault("interrupted", False)
    contents.header.setdefault("certificate", None)
    _UPGRADES[contents.header["task"]](contents)
    return contents


def _upgrade_g2p(contents: Contents) -> None:
    contents.header.setdefault("calibration", None)
    contents.header.setdefault("rescorer", None)


def _upgrade_speech(contents: Contents) -> None:
    header, arrays = contents
    for old, new in _SPEECH_ARRAYS.items():
        arrays[new] = arrays.pop(old)
    header |= {name: header["params"].get(name) for name in ("features", "frame_shift", "language")}
    header.setdefault("probabilities", None)
    header |= {"takes_ipa": False, "spells": False, "encoder": None}
    header["cmvn_per_recording"] = header.pop("alone")
    # An aligner with no weights for its boundaries was trained on words.
    is_segmental = "boundary_weights" in arrays
    header["adapts"] = adapts = header["task"] == "aligner" and not is_segmental
    header["refiner"] = "segmental" if is_segmental else "medians" if adapts else "viterbi"


def _upgrade_tagger(contents: Contents) -> None:
    header = contents.header
    header["label_states"], header["has_transitions"] = header.pop("space"), header.pop("linked")
    header["params"]["conllu_field"] = header.pop("field")
    header.setdefault("span_calibration", None)
    header.setdefault("tokenizer", None)
    encoders: list[dict[str, Any]] = header["encoder"].get("parts", [header["encoder"]])
    for name in [name for name in contents.arrays if name.endswith("origins")]:
        none = np.zeros(len(contents.arrays[name]), bool)
        contents.arrays[name.replace("origins", "is_derived")] = np.packbits(none)
    for encoder in encoders:
        encoder |= _MISSING_FROM_ENCODERS.get(encoder["kind"], {}) | encoder


_UPGRADES = {
    "aligner": _upgrade_speech,
    "custom": lambda contents: None,
    "g2p": _upgrade_g2p,
    "speech": _upgrade_speech,
    "tag": _upgrade_tagger,
}
