"""From samples to frames. Frame i covers the times from i to i + 1 shifts."""

import numpy as np

from structlat.extras import optional
from structlat.io.audio import RATE
from structlat.ragged import Array

SHIFT = 0.01
FINE_SHIFT = 0.005
_PEAK = 8000.0
_BLOCK = 1 << 16


def levelled(samples: Array) -> Array:
    """At a standard loudness, over a faint fixed hiss: digital silence has no logarithm."""
    samples = samples - samples.mean(dtype=np.float32)
    loudest = np.sqrt(_power(samples).max(initial=0))
    samples *= np.float32(_PEAK / max(loudest, 1e-6))
    hiss = 2 * np.random.default_rng(0).standard_normal(min(len(samples), _BLOCK), np.float32)
    for start in range(0, len(samples), _BLOCK):
        samples[start : start + _BLOCK] += hiss[: len(samples) - start]
    return samples


def _power(samples: Array) -> Array:
    size = round(SHIFT * RATE)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return np.einsum("ij,ij->i", frames, frames) / size


def pauses(samples: Array, frames: int) -> Array:
    """Which frames lie in a quiet stretch of 0.3 s or more."""
    level = 10 * np.log10(np.convolve(_power(samples), np.ones(3) / 3, "same") + 1)
    peak, floor = level.max(), np.percentile(level, 10)
    quiet = level < max(peak - 50, min(floor + 5, peak - 20))
    edges = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2)
    for start, end in edges[edges[:, 1] - edges[:, 0] < 30]:
        quiet[start:end] = False
    return quiet[np.minimum(np.arange(frames), len(quiet) - 1)]


def spectra(samples: Array, kind: str) -> Array:
    """Kaldi's "mfcc" or "fbank" frames, or "fine" ones: short windows for placing boundaries."""
    kaldi = optional("kaldi_native_fbank", "speech")
    options = kaldi.MfccOptions() if kind == "mfcc" else kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, False
    options.use_energy = False
    if kind == "fine":
        options.frame_opts.frame_shift_ms, options.frame_opts.frame_length_ms = (
            1000 * FINE_SHIFT,
            10,
        )
        options.mel_opts.num_bins = 12
    computer = (kaldi.OnlineMfcc if kind == "mfcc" else kaldi.OnlineFbank)(options)
    blocks, done = [], 0
    for start in range(0, len(samples), _BLOCK):
        computer.accept_waveform(RATE, samples[start : start + _BLOCK].tolist())
        if start + _BLOCK >= len(samples):
            computer.input_finished()
        ready = range(done, computer.num_frames_ready)
        blocks += [np.array([computer.get_frame(i) for i in ready], np.float32)] * bool(ready)
        computer.pop(len(ready))
        done += len(ready)
    return np.concatenate(blocks)
