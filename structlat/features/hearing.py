"""A recording as frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from structlat.errors import InputError
from structlat.features import spectra
from structlat.features.frames import moments, normalised
from structlat.io.audio import load_audio, load_frames, resampled
from structlat.io.recordings import Recording
from structlat.ragged import Array


class Heard(NamedTuple):
    recording: Recording
    frames: Array
    pauses: Array  # by frame
    duration: float
    speed: float = 1.0  # of a perturbed copy; its times are the recording's divided by this
    fine: Array | None = None

    @property
    def voice(self) -> object:
        """What it shares with the recordings that it is normalised with."""
        return self.recording.speaker or id(self.recording), self.speed


@dataclass(frozen=True)
class Ear:
    kind: str  # "mfcc", "fbank", or "frames" for the user's own
    shift: float
    fine: bool = False  # whether to add frames at FINE_SHIFT

    def hear(self, recording: Recording, speed: Fraction = Fraction(1)) -> Heard:
        if self.kind == "frames":
            frames = load_frames(recording.name, recording.source)
            return Heard(recording, frames, np.zeros(len(frames), bool), len(frames) * self.shift)
        samples, duration = load_audio(recording.name, recording.source, recording.rate)
        samples = spectra.levelled(resampled(samples, 1 / speed))
        frames, fine = (
            spectra.spectra(samples, self.kind),
            spectra.spectra(samples, "fine") if self.fine else None,
        )
        return Heard(
            recording,
            frames,
            spectra.pauses(samples, len(frames)),
            duration / speed,
            float(speed),
            fine,
        )


def check_width(heard: Heard, width: int) -> None:
    if heard.frames.shape[1] != width:
        cause = f"expected {width} values a frame but found {heard.frames.shape[1]}"
        raise InputError(heard.recording.name, cause)


def by_voice(heard: Sequence[Heard], typical: Array | None = None) -> tuple[list[Heard], Array]:
    """Frames normalised for each speaker (CMVN), and the corpus's moments unless they are given."""
    voices: dict[object, Array] = {}
    for item in heard:
        voices[item.voice] = voices.get(item.voice, 0) + moments(item.frames, item.pauses)
    prior = np.sum(list(voices.values()), 0) if typical is None else typical
    return [
        item._replace(frames=normalised(item.frames, voices[item.voice], prior)) for item in heard
    ], prior
