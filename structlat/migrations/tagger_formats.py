"""What a tagger's file of formats 1 to 6 lacks, or holds under another name."""

from typing import Any

from structlat.io.models.model_file import Contents

_MISSING_FROM_ENCODERS: dict[str, dict[str, object]] = {
    "tokens": {"identifiers": None, "tokenizer": None, "hashes_rare_attributes": False},
    "features": {"hashes_rare_attributes": False},
    "pretrained": {"revision": None},
}


def upgrade_tagger(contents: Contents) -> None:
    """Change the contents in place."""
    header = contents.header
    header["label_states"], header["has_transitions"] = header.pop("space"), header.pop("linked")
    header["params"]["conllu_field"] = header.pop("field")
    header.setdefault("span_calibration", None)
    header.setdefault("tokenizer", None)
    encoders: list[dict[str, Any]] = header["encoder"].get("parts", [header["encoder"]])
    for encoder in encoders:
        encoder |= _MISSING_FROM_ENCODERS.get(encoder["kind"], {}) | encoder
