"""The TIMIT sample again, on frozen hidden layers of wav2vec 2.0. Needs the `wav2vec` extra."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import structlat
from corpora import data_home, timit
from recipes.timit import phone_errors, show

MODEL = "facebook/wav2vec2-base-960h"
LAYER, FRAME_SHIFT = 5, 0.02


def as_frames(splits: timit.Splits, layers: list[int], cache: Path) -> timit.Splits:
    """Recordings whose sources are .npy files, as a user's own features would be."""
    cache /= "-".join(map(str, layers))

    def path(recording: structlat.Recording) -> Path:
        return cache / f"{recording.speaker}-{Path(recording.name).stem}.npy"

    if missing := [r for split in splits.values() for r in split if not path(r).exists()]:
        import torch
        from transformers import Wav2Vec2Model

        network = Wav2Vec2Model.from_pretrained(MODEL).eval()
        network.encoder.layers = network.encoder.layers[: max(layers)]
        cache.mkdir(parents=True, exist_ok=True)
        for recording in missing:
            samples = soundfile.read(recording.source, dtype="float32")[0]
            # The padding centres frame i on the times from i to i + 1 shifts.
            samples = np.pad((samples - samples.mean()) / samples.std(), (40, 200))
            with torch.no_grad():
                hidden = network(
                    torch.from_numpy(samples)[None], output_hidden_states=True
                ).hidden_states
            np.save(path(recording), np.hstack([hidden[layer][0].numpy() for layer in layers]))
    return {
        split: [replace(r, source=path(r)) for r in recordings]
        for split, recordings in splits.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, nargs="+", default=[LAYER])
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--cache", type=Path, default=data_home() / "wav2vec")
    options = parser.parse_args()
    splits = timit.with_48_phones(timit.sample())
    splits = as_frames(splits, options.layers, options.cache)
    show(
        f"layers {options.layers}",
        [phone_errors(splits | {"test": splits[options.split]}, frame_shift=FRAME_SHIFT)],
    )


if __name__ == "__main__":
    main()
