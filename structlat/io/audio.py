"""Audio of any common rate, width and channel count, as mono at RATE."""

import io
import sys
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.extras import optional
from structlat.io.text import PathLike
from structlat.limits import MAX_AUDIO_SECONDS
from structlat.ragged import Array

RATE = 16_000
_BLOCK = 1 << 20  # samples
AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".ogg", ".opus", ".mp3")

Span = tuple[float, float]  # a start and an end, in seconds


def rows_within(span: Span | None, rate: float, count: int) -> slice:
    """Of `count` samples or frames."""
    first, end = (round(min(max(time * rate, 0), count)) for time in span or (0, float("inf")))
    return slice(first, end)


def _unreadable(path: PathLike, error: Exception) -> InputError:
    cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or error
    hint = "; convert compressed SPHERE with sph2pipe" if "unimplemented" in str(cause) else ""
    return InputError(path, f"cannot read the audio ({str(cause).rstrip('.')}){hint}")


class AudioSize(NamedTuple):
    samples: int
    rate: int


def audio_size(path: PathLike) -> AudioSize:
    try:
        with open(path, "rb") as file:
            facts = optional("soundfile", "speech").info(file)
            return AudioSize(facts.frames, facts.samplerate)
    except (RuntimeError, OSError) as error:
        raise _unreadable(path, error) from None


def _read_audio(path: PathLike, span: Span | None) -> tuple[Array, float]:
    """As `load_audio`. The file is never held whole at its own rate."""
    soundfile, count = optional("soundfile", "speech"), 0

    def blocks(file: Any) -> Iterator[Array]:
        nonlocal count
        rows = rows_within(span, file.samplerate, file.frames)
        if rows.start:
            file.seek(rows.start)
        size, wanted = _BLOCK // file.channels, rows.stop - rows.start
        while len(block := file.read(min(size, wanted - count), "float32", always_2d=True)):
            count += len(block)
            _check_finite(path, block)
            yield block.mean(1) if file.channels > 1 else block[:, 0]

    try:
        with (
            io.BytesIO(sys.stdin.buffer.read()) if path == "-" else open(path, "rb") as raw,
            soundfile.SoundFile(raw) as file,
        ):
            _check_size(path, file.frames, file.samplerate)
            samples = bytearray()  # grows in place, where joining blocks would need twice the room
            for block in _resampled_blocks(blocks(file), Fraction(RATE, file.samplerate)):
                samples += block.tobytes()
            return np.frombuffer(samples, np.float32), count / file.samplerate
    except (RuntimeError, OSError) as error:
        raise _unreadable(path, error) from None


def _resampled_blocks(blocks: Iterable[Array], ratio: Fraction) -> Iterator[Array]:
    """The same samples as `resampled` gives for the whole."""
    if ratio == 1:
        yield from blocks
        return
    up, down = ratio.numerator, ratio.denominator
    # Each block is filtered with this much on either side, which is past the filter's reach.
    margin = down * (10 * max(up, down) // (up * down) + 2)
    pending = np.zeros(margin, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block])
        if len(pending) >= _BLOCK and (ready := (len(pending) - 2 * margin) // down * down) > 0:
            filtered = resampled(pending[: ready + 2 * margin], ratio)
            yield filtered[margin * up // down : (margin + ready) * up // down]
            pending = pending[ready:]
    yield resampled(pending, ratio)[margin * up // down :]


def _check_finite(name: object, samples: Array) -> None:
    if not np.abs(samples).max(initial=0) < 1e12:
        raise InputError(name, "the audio holds NaN or infinite samples")


def _check_size(name: object, samples: int, rate: int) -> None:
    if not 2000 <= rate <= 768_000:
        raise InputError(name, f"a sample rate of {rate} Hz is outside 2,000 to 768,000")
    if samples > MAX_AUDIO_SECONDS * rate:
        raise InputError(
            name, f"the audio is over the limit of {MAX_AUDIO_SECONDS / 3600:g} hours; split it"
        )


def resampled(samples: Array, ratio: Fraction) -> Array:
    """The ratio is exact and the filter symmetric, so times do not drift."""
    if ratio == 1 or not len(samples):
        return samples
    signal = optional("scipy.signal", "speech")
    converted = signal.resample_poly(samples, ratio.numerator, ratio.denominator)
    return converted.astype(np.float32, copy=False)


def load_audio(
    name: str, source: PathLike | Array, rate: int, span: Span | None = None
) -> tuple[Array, float]:
    """A new array of mono samples at RATE, and the true duration.

    `source` is a file, or an array (samples, channels) at `rate`.
    """
    if isinstance(source, np.ndarray):
        if source.ndim > 2 or source.shape[1:] > (16,):
            raise StructlatError(f"{name}: for frames in place of samples, set frame_shift")
        _check_size(name, len(source), rate)
        samples = source[rows_within(span, rate, len(source))].astype(np.float32)
        _check_finite(name, samples)
        samples = samples.mean(1) if samples.ndim == 2 else samples
        samples, duration = resampled(samples, Fraction(RATE, int(rate))), len(samples) / rate
    else:
        samples, duration = _read_audio(source, span)
    if duration < 0.02:
        has_ended = span is not None and span[1] - span[0] > 0.021
        raise InputError(
            name, f"the audio {'ends before this' if has_ended else 'is shorter than 20 ms'}"
        )
    return samples, duration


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
