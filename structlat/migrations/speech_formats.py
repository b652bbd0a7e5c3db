"""What a recogniser's or an aligner's file of formats 1 to 6 lacks, or holds under another name."""

from structlat.io.models.model_file import Contents

_RENAMED_ARRAYS = {"typical": "global_stats", "axes": "pca", "projection": "lda", "mixtures": "gmm"}


def upgrade_speech(contents: Contents) -> None:
    """Change the contents in place."""
    header, arrays = contents
    for old, new in _RENAMED_ARRAYS.items():
        arrays[new] = arrays.pop(old)
    header |= {name: header["params"].get(name) for name in ("features", "frame_shift", "language")}
    header.setdefault("probabilities", None)
    header["cmvn_per_recording"] = header.pop("alone")
    # An aligner with no weights for its boundaries was trained on words.
    is_segmental = "boundary_weights" in arrays
    header["adapts"] = adapts = header["task"] == "aligner" and not is_segmental
    header["refiner"] = "segmental" if is_segmental else "medians" if adapts else "viterbi"
