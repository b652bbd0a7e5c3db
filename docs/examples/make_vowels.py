"""Synthesise a tiny speech corpus, in which each recording is a few of the vowels a, i and u."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 16000
FORMANTS = {"a": (750, 1200), "i": (300, 2300), "u": (320, 800)}  # in Hz
rng = np.random.default_rng(0)


def synthesise(vowel: str) -> np.ndarray:
    """Add up the harmonics of a random pitch, with the loudest ones near the vowel's formants."""
    times = np.arange(rng.integers(2000, 4000)) / RATE
    harmonics = rng.uniform(100, 140) * np.arange(1, 30)
    loudness = sum(1 / (1 + ((harmonics - formant) / 100) ** 2) for formant in FORMANTS[vowel])
    return 0.1 * loudness @ np.sin(2 * np.pi * np.outer(harmonics, times))


for folder, count in [("vowels/train", 20), ("vowels/test", 2)]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        vowels = rng.permutation(list(FORMANTS))[: rng.integers(2, 4)]
        pause = np.zeros(3000)
        audio = np.concatenate([pause, *map(synthesise, vowels), pause])
        soundfile.write(f"{folder}/{number}.wav", audio + rng.normal(0, 0.003, len(audio)), RATE)
        Path(f"{folder}/{number}.txt").write_text(" ".join(vowels) + "\n")
