"""CTC loss beside PyTorch's, and forced alignment beside torchaudio's."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torchaudio.functional import forced_align

from recipes.benchmark.measure import heading, interleaved, row, run
from structlat import decode
from structlat.torch import ctc_loss

_TRIALS = 50
# An hour of wav2vec 2.0's frames, and the letters of an hour's speech.
_ALIGN_AN_HOUR = """
import numpy as np
from structlat import decode
rng = np.random.default_rng(0)
log_probs = -rng.standard_exponential((180_000, 32), np.float32)
assert len(decode.ctc_align(log_probs, rng.integers(1, 32, 54_000)).segments) == 54_000
"""


def train_step(
    loss: Callable[..., torch.Tensor], log_probs: torch.Tensor, targets: torch.Tensor
) -> None:
    frames, (batch, size) = len(log_probs), targets.shape
    log_probs.grad = None
    loss(log_probs, targets, [frames] * batch, [size] * batch).backward()


def compare_losses() -> None:
    heading("CTC loss of 16 sequences, forward and backward, in ms", "PyTorch")
    for frames, labels, size in [
        (50, 32, 10),
        (150, 40, 40),
        (500, 32, 150),
        (200, 1024, 40),
        (200, 5000, 30),
    ]:
        log_probs = torch.randn(frames, 16, labels).log_softmax(2).requires_grad_()
        targets = torch.randint(1, labels, (16, size))
        functions = ctc_loss, torch.nn.functional.ctc_loss
        ours, theirs = interleaved(
            *(partial(train_step, f, log_probs, targets) for f in functions),
            rounds=30 if frames * labels < 10_000 else 9,
        )
        row(f"{frames} frames, {labels} labels, targets of {size}", 1e3 * ours, 1e3 * theirs)


def compare_alignments() -> None:
    heading("Forced alignment of one sequence, in ms", "torchaudio")
    for frames, labels, size in [
        (150, 32, 40),
        (1000, 32, 300),
        (1000, 1024, 100),
        (10_000, 32, 3000),
    ]:
        same = 0
        for _ in range(_TRIALS):
            log_probs, target = (
                torch.randn(frames, labels).log_softmax(1),
                torch.randint(1, labels, (size,)),
            )
            ours_call = partial(decode.ctc_align, log_probs, target)
            their_call = partial(forced_align, log_probs[None], target[None])
            found, (path, scores) = ours_call(), their_call()
            same += np.array_equal(found.path, path[0])
            assert found.score > scores.double().sum() - 0.01  # where they differ, it is by a tie
        ours, theirs = interleaved(ours_call, their_call, rounds=10, repeats=1 + 3000 // frames)
        row(f"{frames} frames, {labels} labels, a target of {size}", 1e3 * ours, 1e3 * theirs)
        row("the same path, of so many", same, _TRIALS, None)
    done = run([sys.executable, "-c", _ALIGN_AN_HOUR])
    print(f"\nAn hour's frames and letters: {done.seconds:.1f} s, {done.mebibytes:.0f} MiB")


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", "torchaudio")
    compare_losses()
    compare_alignments()
