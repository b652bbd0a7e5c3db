"""Audio of any common format, rate, width and channel count, as mono at RATE."""

import functools
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from operator import itemgetter

import numpy as np

from structlat.errors import InputError, StructlatError, note
from structlat.extras import optional
from structlat.io.sound.sounds import RATE, SOUND_ONLY_SUFFIXES, VIDEO_SUFFIXES, Sound, open_sound
from structlat.io.text import PathLike
from structlat.ragged import Array, Floats, Seconds

AUDIO_SUFFIXES = (*SOUND_ONLY_SUFFIXES, *VIDEO_SUFFIXES)
_BLOCK = 1 << 20  # samples
_OPPOSITE_PHASE = -0.5  # a channel that correlates less with the loudest one would cancel it
_PHASE_STRIDE = 7  # samples; a sample of them is enough to find the correlation

TimeSpan = tuple[Seconds, Seconds]  # a start and an end


def rows_within(span: TimeSpan | None, rate: float, count: int) -> slice:
    """Return the rows that a span covers, among `count` samples or frames."""
    first, end = (round(min(max(time * rate, 0), count)) for time in span or (0, float("inf")))
    return slice(first, end)


def blocks_of(name: str, sound: Sound, rows: slice, size: int) -> Iterator[Floats]:
    """Yield those rows as (samples, channels), so that a file is never held whole."""
    for first in range(rows.start, rows.stop, size):
        if not len(block := sound.read(first, min(size, rows.stop - first))):
            break
        if not np.abs(block).max() < 1e12:
            raise InputError(name, "the audio holds NaN or infinite samples")
        yield block


def _average_channels(covariance: Floats, block: Floats) -> Floats:
    """Mix a block down, and add to the `covariance` that will show whether its channels cancel."""
    sample = np.array(block[::_PHASE_STRIDE].T, np.float64, order="C")
    sample -= sample.mean(1, keepdims=True)
    covariance += np.einsum("it,jt->ij", sample, sample)
    # Adding whole channels is several times quicker than `mean` along a short axis.
    return functools.reduce(np.add, block.T) / block.shape[1]


def _signs_against_cancelling(covariance: Floats) -> Floats | None:
    """Return -1 for each channel that cancels the loudest and 1 for the rest, if any cancels it."""
    powers = covariance.diagonal()
    is_opposite = covariance[powers.argmax()] < _OPPOSITE_PHASE * np.sqrt(powers * powers.max())
    cancels = is_opposite.any() and covariance.mean() < 0.25 * powers.mean()
    return np.where(is_opposite, -1, 1).astype(np.float32) if cancels else None


def mix_down(block: Floats) -> Floats:
    """Average the channels of (samples, channels), first inverting any that would cancel."""
    covariance = np.zeros((block.shape[1], block.shape[1]))
    mixed = _average_channels(covariance, block)
    signs = _signs_against_cancelling(covariance)
    return mixed if signs is None else _average_channels(covariance, block * signs)


def _mono(
    name: str, sound: Sound, rows: slice, mix: Callable[[Floats], Floats]
) -> tuple[Floats, Seconds]:
    count = 0

    def blocks() -> Iterator[Floats]:
        nonlocal count
        for block in blocks_of(name, sound, rows, _BLOCK // sound.channels):
            count += len(block)
            yield mix(block)

    samples = bytearray()  # grows in place, where joining blocks would need twice the room
    for block in _resampled_blocks(blocks(), Fraction(RATE, sound.rate)):
        samples += block.tobytes()
    return np.frombuffer(samples, np.float32), count / sound.rate


@functools.lru_cache(maxsize=64)
def _note_opposite_phase(name: str) -> None:
    """Say so only once, however many turns the recording has."""
    note(f"{name}: its channels are in opposite phase, so one was inverted before mixing.")


def _resampled_blocks(blocks: Iterable[Floats], ratio: Fraction) -> Iterator[Floats]:
    """Resample a block at a time, with the same result as `resample` gives for the whole."""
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
            filtered = resample(pending[: ready + 2 * margin], ratio)
            yield filtered[margin * up // down : (margin + ready) * up // down]
            pending = pending[ready:]
    yield resample(pending, ratio)[margin * up // down :]


def resample(samples: Floats, ratio: Fraction) -> Floats:
    """Resample by an exact ratio with a symmetric filter, so that times do not drift."""
    if ratio == 1 or not len(samples):
        return samples
    signal = optional("scipy.signal", "speech")
    converted = signal.resample_poly(samples, ratio.numerator, ratio.denominator)
    return converted.astype(np.float32, copy=False)


def load_audio(
    name: str,
    source: PathLike | Array,
    rate: int,
    span: TimeSpan | None = None,
    channel: int | None = None,
) -> tuple[Floats, Seconds]:
    """Return a new array of mono samples at RATE, and the true duration.

    `source` is a file, or an array (samples, channels) at `rate`. Its channels are mixed, unless
    `channel` names one, counting from 0.
    """
    if isinstance(source, np.ndarray) and (source.ndim > 2 or source.shape[1:] > (16,)):
        raise StructlatError(f"{name}: for frames in place of samples, set frame_shift")
    with open_sound(name, source, rate) as sound:
        rows = rows_within(span, sound.rate, sound.samples)
        if not 0 <= (channel or 0) < sound.channels:
            cause = f"the audio has no channel {channel}: it has {sound.channels}, counted from 0"
            raise InputError(name, cause)
        if channel is not None or sound.channels == 1:
            samples, duration = _mono(name, sound, rows, itemgetter(np.s_[:, channel or 0]))
        else:
            covariance = np.zeros((sound.channels, sound.channels))
            average = functools.partial(_average_channels, covariance)
            samples, duration = _mono(name, sound, rows, average)
            if (signs := _signs_against_cancelling(covariance)) is not None:
                _note_opposite_phase(name if isinstance(source, np.ndarray) else str(source))
                samples, duration = _mono(name, sound, rows, lambda block: average(block * signs))
    if duration < 0.02:
        has_ended = span is not None and span[1] - span[0] > 0.021
        raise InputError(
            name, f"the audio {'ends before this' if has_ended else 'is shorter than 20 ms'}"
        )
    return samples, duration


def load_frames(name: str, source: PathLike | Array) -> Floats:
    """Return a user's own features as (frames, values), from a .npy file or an array."""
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
