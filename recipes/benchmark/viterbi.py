"""Viterbi beside librosa's and pytorch-crf's, each through its public function."""

import warnings
from pathlib import Path

import librosa
import numpy as np
import torch
import torchcrf
from scipy.special import softmax

from recipes.benchmark.measure import interleaved
from structlat import decode

SHAPES = ((1, 20), (1, 1000), (64, 100))  # (sequences, steps)


def peak_cells() -> float:
    """The most (source, target) pairs a second that this core's vector units allow.

    A float32 matrix product runs near the peak, at one instruction for two operations. A pair
    takes two instructions, an add and a max.
    """
    matrix = np.ones((1024, 1024), np.float32)
    [seconds] = interleaved(lambda: matrix @ matrix, rounds=20)
    return 1024**3 / seconds / 2


def compare(labels: int, sequences: int, steps: int) -> list[float]:
    """The seconds of one call: ours, librosa's and pytorch-crf's. All find the same paths."""
    rng = np.random.default_rng(0)
    # With transitions as spread as emissions, our decoder can skip almost no source.
    chances = softmax(rng.standard_normal((sequences, steps, labels)), 2).astype(np.float32)
    moves = softmax(rng.standard_normal((labels, labels)), 1)
    emissions, transitions = np.log(chances), np.log(moves, dtype=np.float32)
    by_label, tensor = chances.transpose(0, 2, 1).copy(), torch.from_numpy(emissions)
    crf = torchcrf.CRF(labels, batch_first=True).requires_grad_(False)
    crf.transitions[:] = torch.from_numpy(transitions)
    crf.start_transitions[:] = crf.end_transitions[:] = 0
    calls = (
        lambda: decode.viterbi(emissions if sequences > 1 else emissions[0], transitions),
        lambda: librosa.sequence.viterbi(by_label if sequences > 1 else by_label[0], moves),
        lambda: crf.decode(tensor),
    )
    found = calls[0]()
    ours = np.ravel([item.path for item in found] if sequences > 1 else found.path)
    theirs = [np.ravel(call()) for call in calls[1:]]
    assert all(np.mean(ours == peer) > 0.99 for peer in theirs)  # rounding can flip a near tie
    cells = sequences * steps * labels
    return interleaved(*calls, rounds=3 if cells > 100_000 else 20, repeats=1 + 10_000 // cells)


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="torchcrf")
    peak = peak_cells()
    print("\n| labels | sequences × steps | ms | over librosa | over pytorch-crf | of the peak |")
    print("| --- | --- | --- | --- | --- | --- |")
    for labels in (10, 50, 300):
        for sequences, steps in SHAPES:
            ours, *theirs = compare(labels, sequences, steps)
            share = sequences * (steps - 1) * labels**2 / ours / peak
            ratios = " | ".join(f"{peer / ours:.1f}x" for peer in theirs)
            print(
                f"| {labels} | {sequences} × {steps} | {1e3 * ours:.3g} | {ratios} | {share:.0%} |"
            )
    print(f"\nThe peak is {peak / 1e9:.1f} billion pairs of labels a second.")
