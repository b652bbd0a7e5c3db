"""The TIMIT sample again, on frozen hidden layers of wav2vec 2.0. Needs the `wav2vec` extra."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import structlat
from corpora import data_home, timit
from recipes import word_edges
from recipes.timit import phone_errors, show

MODEL = "facebook/wav2vec2-base-960h"
LAYER = 5  # the one that the recogniser chooses on dev


def recognise(cache: Path) -> None:
    splits = timit.with_48_phones(timit.sample())
    show("wav2vec 2.0", [phone_errors(splits, encoder=MODEL, encoder_cache=cache / "frames")])


def align_in_noise(cache: Path) -> None:
    """Both models learn from the training speakers' untimed words in noise, and align them."""
    words = [r for r in timit.sample_words() if r.speaker not in timit.SAMPLE_TEST]
    noisy = word_edges.degraded(words, word_edges.in_noise)
    untimed = [replace(recording, times=None) for recording in noisy]
    options = {"encoder": MODEL, "encoder_layer": LAYER, "encoder_cache": cache / "frames"}
    for name, model in [
        ("english", structlat.Aligner(language="en")),
        ("wav2vec 2.0", structlat.Recognizer(language="en", stacking=False).set_params(**options)),
    ]:
        found = model.fit(untimed).align(untimed, verbatim=True)
        errors = [
            1000 * np.abs(word_edges.word_times(a) - np.array(r.times)).ravel()
            for a, r in zip(found, noisy, strict=True)
        ]
        print(f"{name}: {word_edges.summary(errors)}", flush=True)


def main() -> None:
    jobs = {"recognise": recognise, "align-in-noise": align_in_noise}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=list(jobs))
    parser.add_argument("--cache", type=Path, default=data_home() / "wav2vec")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    jobs[options.job](options.cache)


if __name__ == "__main__":
    main()
