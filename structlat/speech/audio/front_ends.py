"""From a recording to frames. Frame i covers the times from i to i + 1 frame shifts."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structlat import registry
from structlat.arguments import check_choice
from structlat.errors import InputError, StructlatError
from structlat.extras import optional
from structlat.io.models.model_file import Contents
from structlat.io.sound.audio import load_audio, load_frames, resample, rows_within
from structlat.io.sound.sounds import RATE
from structlat.io.speech.recordings import Recording, channel_of, span_of
from structlat.parallel import slices
from structlat.ragged import Bools, Floats, Seconds

if TYPE_CHECKING:
    from kaldi_native_fbank import FbankOptions, MfccOptions

FRAME_SHIFT = 0.01  # seconds
FINE_SHIFT = 0.005  # of the frames that place boundaries
AS_RECORDED = Fraction(1)  # a speed
_PEAK_LEVEL = 8000.0
_BLOCK = 1 << 16  # samples
_FFT_SIZE = 512
FREQUENCIES = np.fft.rfftfreq(_FFT_SIZE, 1 / RATE)  # Hz
PRE_EMPHASIS = 0.97
CEPSTRA = 13
_CEPSTRAL_BANDS, _CEPSTRAL_FLOOR = 23, 1000
NETWORK_BANDS, NETWORK_FLOOR = 40, 10_000
_SHORTEST_PAUSE = 30  # frames


class AudioFeatures(NamedTuple):
    """One recording's frames."""

    recording: Recording
    frames: Floats  # (frames, values)
    pauses: Bools  # (frames,): True in a long quiet stretch
    duration: Seconds
    speed: float = 1.0  # of a perturbed copy; its times are the recording's divided by this
    fine: Floats | None = None  # short-window spectra, every FINE_SHIFT

    def too_short(self) -> InputError:
        cause = f"{self.duration:.2f} s of audio is too short for its transcript"
        return InputError(self.recording.name, cause)

    def check_width(self, width: int) -> None:
        if self.frames.shape[1] != width:
            cause = f"expected {width} values a frame but found {self.frames.shape[1]}"
            raise InputError(self.recording.name, cause)


class FrontEnd(ABC):
    """A feature extractor. List a new one in `registry.FRONT_ENDS`, under its `name`."""

    name: str
    frame_shift: Seconds = FRAME_SHIFT
    reads_audio = True  # if False, its recordings are frames already
    may_fork = True
    gains_from_speeds = True  # whether to train on copies of the audio at other speeds

    @abstractmethod
    def extract(self, recording: Recording, speed: Fraction, fine: bool) -> AudioFeatures:
        """Return the frames of the recording, played at `speed`. `fine` asks for that field."""

    def to_contents(self) -> Contents:
        """Return what a model file must hold of it, beyond its name and its frame shift."""
        return Contents({"encoder": None}, {})


@dataclass(frozen=True)
class PrecomputedFrames(FrontEnd):
    """The user's own features."""

    frame_shift: Seconds

    name = "frames"
    reads_audio = gains_from_speeds = False

    def extract(self, recording: Recording, speed: Fraction, fine: bool) -> AudioFeatures:
        frames = load_frames(recording.name, recording.source)
        frames = frames[rows_within(span_of(recording), 1 / self.frame_shift, len(frames))]
        if not len(frames):
            raise InputError(recording.name, "the frames end before this")
        no_pauses = np.zeros(len(frames), bool)
        return AudioFeatures(recording, frames, no_pauses, len(frames) * self.frame_shift)


class AudioFrontEnd(FrontEnd):
    """Reads, resamples and levels the audio. A subclass makes the frames."""

    @abstractmethod
    def compute(self, samples: Floats) -> Floats:
        """Return an array (frames, values), given mono samples at RATE."""

    def extract(self, recording: Recording, speed: Fraction, fine: bool) -> AudioFeatures:
        samples, duration = read_samples(recording, speed)
        frames = self.compute(samples)
        return AudioFeatures(
            recording,
            frames,
            _find_pauses(samples, len(frames), self.frame_shift),
            duration,
            float(speed),
            _fine_spectra(samples) if fine else None,
        )


def read_samples(recording: Recording, speed: Fraction = AS_RECORDED) -> tuple[Floats, Seconds]:
    """Return the samples at RATE and at a standard level, and their duration."""
    name, span, channel = recording.name, span_of(recording), channel_of(recording)
    samples, duration = load_audio(name, recording.source, recording.rate, span, channel)
    return _level(resample(samples, 1 / speed)), duration / speed


class Mfcc(AudioFrontEnd):
    """Kaldi's 13 cepstra."""

    name = "mfcc"

    def compute(self, samples: Floats) -> Floats:
        kaldi = optional("kaldi_native_fbank", "speech")
        return _run_kaldi(kaldi.OnlineMfcc, kaldi.MfccOptions(), samples)


class Fbank(AudioFrontEnd):
    """Kaldi's 23 log mel energies."""

    name = "fbank"

    def compute(self, samples: Floats) -> Floats:
        kaldi = optional("kaldi_native_fbank", "speech")
        return _run_kaldi(kaldi.OnlineFbank, kaldi.FbankOptions(), samples)


class FlooredMfcc(AudioFrontEnd):
    """13 cepstra of 20 ms windows, over a floor 30 dB below the mean spectrum of the speech.

    The floor makes the pauses of a studio and of a kitchen look alike.
    """

    name = "floored-mfcc"

    def compute(self, samples: Floats) -> Floats:
        return _cepstra(_floored_energies(samples, mel_filters(_CEPSTRAL_BANDS), _CEPSTRAL_FLOOR))


class FlooredFbank(AudioFrontEnd):
    """Those cepstra for GMMs, followed by 40 log mel energies over a lower floor, for a network."""

    name = "floored-fbank"

    def compute(self, samples: Floats) -> Floats:
        filters = np.hstack([mel_filters(_CEPSTRAL_BANDS), mel_filters(NETWORK_BANDS)])
        floors = np.repeat([_CEPSTRAL_FLOOR, NETWORK_FLOOR], [_CEPSTRAL_BANDS, NETWORK_BANDS])
        energies = _floored_energies(samples, filters, floors.astype(np.float32))
        return np.hstack([_cepstra(energies[:, :_CEPSTRAL_BANDS]), energies[:, _CEPSTRAL_BANDS:]])


def power_spectra(samples: Floats) -> Iterator[Floats]:
    """Yield blocks (frames, FREQUENCIES) of the spectra of 20 ms windows, after pre-emphasis."""
    step = round(FRAME_SHIFT * RATE)
    fft = optional("scipy.fft", "speech")  # three times as quick as NumPy's on float32
    taper = (np.hanning(2 * step) ** 0.85).astype(np.float32)
    frames = (len(samples) + step // 2) // step
    for rows in slices(frames, 1024):
        first, end = rows.start * step - step // 2 - 1, min(rows.stop, frames) * step + step // 2
        padding = max(-first, 0), max(end - len(samples), 0)
        part = np.pad(samples[max(first, 0) : end], padding, "reflect")
        emphasised = part[1:] - np.float32(PRE_EMPHASIS) * part[:-1]
        windows = np.lib.stride_tricks.sliding_window_view(emphasised, 2 * step)[::step]
        spectra = fft.rfft(windows * taper, _FFT_SIZE)
        yield np.square(spectra.real) + np.square(spectra.imag)


def _floored_energies(samples: Floats, filters: Floats, floor: Floats | float) -> Floats:
    """Return the log energies, after adding the mean of the speech divided by `floor`."""
    energies = np.concatenate([spectra @ filters for spectra in power_spectra(samples)])
    is_speech = ~_find_pauses(samples, len(energies))
    energies += energies[is_speech if is_speech.any() else slice(None)].mean(0) / floor
    return np.log(energies, out=energies)


def _cepstra(log_energies: Floats) -> Floats:
    bands = log_energies.shape[1]
    angles = np.outer(np.arange(bands) + 0.5, np.arange(CEPSTRA)) * np.pi / bands
    return log_energies @ np.cos(angles).astype(np.float32)


@functools.cache
def mel_filters(bands: int, warp: float = 1.0) -> Floats:
    """Return triangular filters from 20 Hz up, as an array (FREQUENCIES, bands).

    They see each frequency up to 5 kHz as `warp` times itself, as from another vocal tract.
    """
    warped = np.interp(FREQUENCIES, [0, 5000, RATE / 2], [0, 5000 * warp, RATE / 2])
    mels = np.log1p(warped / 700)[:, None]
    centres, width = np.linspace(np.log1p(20 / 700), mels.max(), bands + 2, retstep=True)
    return np.maximum(1 - np.abs(mels - centres[1:-1]) / width, 0).astype(np.float32)


def make_front_end(features: str, frame_shift: Seconds | None) -> FrontEnd:
    """Return the front end that an estimator's parameters name."""
    check_choice("features", features, registry.FRONT_ENDS)
    if frame_shift is None:
        return registry.resolve(registry.FRONT_ENDS[features])()
    if not 0.001 <= frame_shift <= 1:
        raise StructlatError(f"frame_shift is in seconds, from 0.001 to 1, not {frame_shift}")
    return PrecomputedFrames(frame_shift)


def _fine_spectra(samples: Floats) -> Floats:
    kaldi = optional("kaldi_native_fbank", "speech")
    options = kaldi.FbankOptions()
    options.frame_opts.frame_shift_ms = 1000 * FINE_SHIFT
    options.frame_opts.frame_length_ms = 10
    options.mel_opts.num_bins = 12
    return _run_kaldi(kaldi.OnlineFbank, options, samples)


def _run_kaldi(
    extractor_class: type, options: "MfccOptions | FbankOptions", samples: Floats
) -> Floats:
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.use_energy = False
    extractor, blocks, done = extractor_class(options), [], 0
    for start in range(0, len(samples), _BLOCK):
        # It holds the GIL while it reads the samples, and reads a memoryview the quickest.
        extractor.accept_waveform(RATE, samples[start : start + _BLOCK].data)
        if start + _BLOCK >= len(samples):
            extractor.input_finished()
        if ready := range(done, extractor.num_frames_ready):
            blocks.append(np.array([extractor.get_frame(i) for i in ready], np.float32))
            extractor.pop(len(ready))
            done += len(ready)
    return np.concatenate(blocks)


def _level(samples: Floats) -> Floats:
    """Set the loudness in place, and add a faint hiss, since digital silence has no logarithm."""
    samples -= samples.mean(dtype=np.float32)
    loudest = np.sqrt(_frame_power(samples).max(initial=0))
    samples *= np.float32(_PEAK_LEVEL / max(loudest, 1e-6))
    hiss = 2 * np.random.default_rng(0).standard_normal(min(len(samples), _BLOCK), np.float32)
    for start in range(0, len(samples), _BLOCK):
        samples[start : start + _BLOCK] += hiss[: len(samples) - start]
    return samples


def _frame_power(samples: Floats) -> Floats:
    size = round(FRAME_SHIFT * RATE)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return np.einsum("ij,ij->i", frames, frames) / size


def _find_pauses(samples: Floats, frames: int, shift: Seconds = FRAME_SHIFT) -> Bools:
    """Say of each frame whether it lies in a long quiet stretch."""
    decibels = 10 * np.log10(np.convolve(_frame_power(samples), np.ones(3) / 3, "same") + 1)
    peak, floor = decibels.max(), np.percentile(decibels, 10)
    quiet = decibels < max(peak - 50, min(floor + 5, peak - 20))
    stretches = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2)
    for start, end in stretches[stretches[:, 1] - stretches[:, 0] < _SHORTEST_PAUSE]:
        quiet[start:end] = False
    return quiet.take(((np.arange(frames) + 0.5) * shift / FRAME_SHIFT).astype(int), mode="clip")
