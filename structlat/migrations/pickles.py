"""Converting an estimator that a release before 0.3 pickled into the contents of a model file.

This reads the private objects of those releases only as holders of values, and gives format 6. So
it never changes when a model's classes do.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from structlat.io.models.model_file import Contents

State = Mapping[str, Any]  # an object's attributes

# The first release's names for attributes, and the second's.
_RENAMED = {
    "_alone": "_cmvn_per_recording",
    "_entries": "_entry_count",
    "_facts": "_phone_statistics",
    "_field": "conllu_field",
    "_interrupted": "interrupted_",
    "_lexicon": "lexicon_",
    "_linked": "_has_transitions",
    "_margin": "_beam_margin",
    "_weights": "_boundary_weights",
    "axes": "pca",
    "chunks": "readings",
    "mixtures": "gmm",
    "projection": "lda",
    "space": "label_states",
    "typical": "global_stats",
}
_FRONT_ENDS = {"Mfcc": "mfcc", "Fbank": "fbank", "FlooredMfcc": "floored-mfcc"}


def convert_state(task: str, released: State) -> State:
    """Return what `Estimator.__getstate__` would give for the released estimator."""
    state = _rename(released)
    attributes = {n: v for n, v in state.items() if not (n.startswith("_") or n.endswith("_"))}
    if "history_" not in state:
        return {"attributes": attributes}
    header, arrays = _CONVERTERS[task](state)
    if state.get("_fitted_encoder") and state["_fitted_encoder"] == state["encoder"]:
        # The parameter may be a relative path, where the model has the whole one.
        attributes["encoder"] = next(p["name"] for p in header["encoder"]["parts"] if "name" in p)
    certificate = state.get("certificate_")
    header |= {
        "format": 6,
        "task": task,
        "history": state["history_"],
        "interrupted": state.get("interrupted_", False),
        "certificate": certificate and vars(certificate),
    }
    stored = {"header": json.dumps(header), "arrays": arrays, "sweep": state.get("sweep_")}
    return {"attributes": attributes} | stored


def _rename(state: State) -> State:
    return {_RENAMED.get(name, name): value for name, value in state.items()}


def _pick(holder: object, names: str) -> dict[str, Any]:
    return {name: vars(holder)[name] for name in names.split()}


def _as_bytes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def _convert_tagger(state: State) -> Contents:
    model, tokenizer = _rename(vars(state["_model"])), state.get("_tokenizer")
    encoder, arrays = _convert_encoder(model["encoder"])
    weights, (_, full_rows, row_start, row_states) = model["weights"], model["layout"]
    header = {
        "params": {},
        "encoder": encoder,
        "space": _pick(model["label_states"], "labels scheme chunk_ends substates"),
        "full_rows": full_rows,
        "linked": state.get("_has_transitions", True),
        "temperature": state.get("_temperature", 1.0),
        "field": state.get("conllu_field", ""),
        "span_calibration": state.get("_span_calibration"),
        "tokenizer": tokenizer and _pick(tokenizer, "token sentence_end"),
    }
    arrays |= {"row_lengths": np.diff(row_start), "row_states": row_states}
    arrays |= {"nonzero": np.packbits(weights != 0), "weights": weights[weights != 0]}
    return Contents(header, arrays)


def _convert_encoder(encoder: object) -> Contents:
    state, name = vars(encoder), type(encoder).__name__
    if name == "TemplateEncoder":
        header = {"kind": "tokens", "identifiers": state.get("identifiers")}
        header |= _pick(encoder, "templates columns strings")
        return Contents(header, _pick(encoder, "keys origins"))
    if name == "VectorEncoder":
        return Contents({"kind": "vectors"} | _pick(encoder, "width scale"), {})
    if name == "NamedEncoder":
        names, lengths = _as_bytes("".join(state["names"])), list(map(len, state["names"]))
        return Contents({"kind": "features"}, {"names": names, "name_lengths": np.array(lengths)})
    if name == "GazetteerEncoder":
        keys, (types, offsets) = _as_bytes("\n".join(state["keys"])), state["types_of"]
        arrays = {"keys": keys, "types": types, "type_counts": np.diff(offsets)}
        return Contents({"kind": "gazetteers", "types": state["types"]}, arrays)
    if name == "PretrainedEncoder":
        header = {"kind": "pretrained", "name": state["source"][0], "bands": state["bands"]}
        return Contents(header, _pick(encoder, "probe means scales"))
    parts, arrays = [], {}
    for index, (features, item, numbers) in enumerate(state["parts"]):
        header, own = _convert_encoder(features)
        parts.append(header | {"item": item})
        arrays |= {f"{index}.{key}": array for key, array in (own | {"numbers": numbers}).items()}
    return Contents({"kind": "combined", "parts": parts} | _pick(encoder, "strings items"), arrays)


def _convert_g2p(state: State) -> Contents:
    model = _rename(vars(state["_model"]))
    header = _pick(model["alphabet"], "letters phones cased mark") | {
        "chunks": model["readings"],
        "slots": model["slots"],
        "shared_size": model["shared_size"],
        "summary": {"entries": state["_entry_count"]},
        "margin": state["_beam_margin"],
        "calibration": state.get("_calibration"),
    }
    shared_weights, row_weights = np.split(model["weights"], [model["shared_size"]])
    shared = np.flatnonzero(shared_weights)
    buckets = model["table"].reshape(-1, 16)  # 5 keys, their starts, their masks and a zero
    keys, masks = buckets[:, :5], buckets[:, 10:15]
    arrays = _pick(model["alphabet"], "letter_facts phone_facts") | {
        "templates": model["templates"],
        "keys": keys[keys != 0],
        "masks": masks[keys != 0],
        "shared": shared,
        "weights": np.concatenate([shared_weights[shared], row_weights]),
    }
    if rescorer := state.get("_rescorer"):
        for way, network in zip(("from_end", "from_start"), rescorer.networks, strict=True):
            arrays |= {f"{way}.{name}": weights for name, weights in network.weights.items()}
        units = arrays["from_end.decoder.weight_hh_l0"].shape[1]
        header["rescorer"] = {"shares": rescorer.shares.tolist(), "units": units}
    return Contents(header, arrays)


def _convert_speech(state: State) -> Contents:
    model, lexicon = _rename(vars(state["_acoustic"])), state["lexicon_"]
    params = {name: state.get(name) for name in ("features", "frame_shift", "language")}
    if front_end := state.get("_front_end"):  # that of the initial model, if there was one
        params["features"] = _FRONT_ENDS.get(type(front_end).__name__, params["features"])
        params["frame_shift"] = vars(front_end).get("frame_shift")
    hmm = "phones silence optional_silence substates skips tokens variants bigrams"
    header = {
        "params": params,
        "hmm": _pick(model["hmm"], hmm),
        "context": model["context"],
        "lexicon": lexicon,
        "probabilities": getattr(lexicon, "probabilities", None),
        "alone": state.get("_cmvn_per_recording", False),
    }
    arrays = _pick(model["fourier"], "frequencies phases centre") | {
        "typical": model["global_stats"],
        "axes": model["pca"],
        "projection": model["lda"],
        "mixtures": model["gmm"][0],
        "weights": model["weights"],
    }
    if "_boundary_weights" in state and not state.get("_trained_on_words"):
        arrays["boundary_weights"] = state["_boundary_weights"]
        arrays |= _pick(state["_phone_statistics"], "classes durations")
        if network := state.get("_network"):
            arrays |= {f"network_{name}": array for name, array in vars(network).items()}
    return Contents(header, arrays)


_CONVERTERS = {
    "aligner": _convert_speech,
    "custom": lambda state: Contents({}, {"weights": state["weights_"]}),
    "g2p": _convert_g2p,
    "speech": _convert_speech,
    "tag": _convert_tagger,
}
