"""Audio of any common rate, width and channel count, as mono at RATE."""

import io
import sys
from fractions import Fraction

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.extras import optional
from structlat.io.text import PathLike
from structlat.limits import MAX_AUDIO_SECONDS
from structlat.ragged import Array

RATE = 16_000
AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".ogg", ".opus", ".mp3")


def _unreadable(path: PathLike, error: Exception) -> InputError:
    cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or error
    hint = "; convert compressed SPHERE with sph2pipe" if "unimplemented" in str(cause) else ""
    return InputError(path, f"cannot read the audio ({str(cause).rstrip('.')}){hint}")


def sample_rate(path: PathLike) -> int:
    try:
        with open(path, "rb") as file:
            return optional("soundfile", "speech").info(file).samplerate
    except (RuntimeError, OSError) as error:
        raise _unreadable(path, error) from None


def read_audio(path: PathLike) -> tuple[Array, int]:
    """Samples, mixed down, and their rate."""
    try:
        soundfile = optional("soundfile", "speech")
        with (
            io.BytesIO(sys.stdin.buffer.read()) if path == "-" else open(path, "rb") as raw,
            soundfile.SoundFile(raw) as file,
        ):
            _check_size(path, file.frames, file.samplerate)
            blocks = [np.zeros(0, np.float32)]
            while len(block := file.read((1 << 20) // file.channels, "float32", always_2d=True)):
                blocks.append(block.mean(1) if file.channels > 1 else block[:, 0])
            return np.concatenate(blocks), file.samplerate
    except (RuntimeError, OSError) as error:
        raise _unreadable(path, error) from None


def _check_size(name: object, samples: int, rate: int) -> None:
    if not 2000 <= rate <= 768_000:
        raise InputError(name, f"a sample rate of {rate} Hz is outside 2,000 to 768,000")
    if samples > MAX_AUDIO_SECONDS * rate:
        raise InputError(
            name, f"the audio is over the limit of {MAX_AUDIO_SECONDS / 3600:g} hours; split it"
        )


def resampled(samples: Array, ratio: Fraction) -> Array:
    """The ratio is exact and the filter symmetric, so times do not drift."""
    if ratio == 1:
        return samples
    signal = optional("scipy.signal", "speech")
    converted = signal.resample_poly(samples, ratio.numerator, ratio.denominator)
    return converted.astype(np.float32, copy=False)


def load_audio(name: str, source: PathLike | Array, rate: int) -> tuple[Array, float]:
    """Samples at RATE, and the true duration, of a file or of an array (samples, channels)."""
    if isinstance(source, np.ndarray):
        if source.ndim > 2 or source.shape[1:] > (16,):
            raise StructlatError(f"{name}: for frames in place of samples, set frame_shift")
        _check_size(name, len(source), rate)
        samples = source.astype(np.float32)
        samples = samples.mean(1) if samples.ndim == 2 else samples
    else:
        samples, rate = read_audio(source)
    if len(samples) < rate // 50:
        raise InputError(name, "the audio is shorter than 20 ms")
    if not np.abs(samples).max() < 1e12:
        raise InputError(name, "the audio holds NaN or infinite samples")
    return resampled(samples, Fraction(RATE, int(rate))), len(samples) / rate


def load_frames(name: str, source: PathLike | Array) -> Array:
    """A user's own features, (frames, values), from a .npy file or an array."""
    try:
        frames = source if isinstance(source, np.ndarray) else np.load(source, mmap_mode="r")
        frames = np.array(frames, np.float32)
    except Exception as error:  # numpy's header parser fails in many ways
        raise InputError(name, f"not a .npy array of numbers ({error})") from None
    if frames.ndim != 2 or not frames.size:
        raise InputError(name, f"expected an array of (frames, values), not {frames.shape}")
    if not np.abs(frames).max() < 1e12:
        raise InputError(name, "the frames hold NaN or infinite values")
    return frames
