"""Random stretches of the training speech, as if from other speakers, rooms and microphones.

Every change is made to the power spectra, which is far quicker than making it to the samples.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from builders.aligners.speech import SILENCE, Source, Timed
from structlat.io.sound.audio import load_audio
from structlat.io.sound.sounds import RATE
from structlat.ragged import Floats, Ints
from structlat.speech.audio import front_ends
from structlat.speech.audio.front_ends import FRAME_SHIFT, NETWORK_BANDS, NETWORK_FLOOR

SUBSTATES = 3
_FRAMES, _STRETCHES = 200, 16  # of a batch
_ABSENT = -1e4  # the log prior of a phone that a source does not have


class Labelled(NamedTuple):
    """A recording's pdfs. Each phone is cut into equal thirds, and silence is pdf 0."""

    pdfs: Ints
    starts: Floats  # in frames

    @classmethod
    def of(cls, timed: Timed, numbers: Mapping[str, int], frames: int) -> "Labelled":
        pdfs = [
            0 if phone == SILENCE else SUBSTATES * numbers[phone] + substate
            for phone in timed.phones
            for substate in range(SUBSTATES)
        ]
        edges = np.append(np.array(timed.starts) / FRAME_SHIFT, frames).clip(0, frames)
        return cls(
            np.array(pdfs), np.interp(np.arange(len(pdfs)) / SUBSTATES, range(len(edges)), edges)
        )

    def at(self, times: Floats) -> Ints:
        return self.pdfs[(self.starts.searchsorted(times) - 1).clip(0)]


Speaker = list[tuple[Tensor, Labelled]]  # the spectra of each recording, and its pdfs


def _read_speakers(source: Source, numbers: Mapping[str, int]) -> list[Speaker]:
    speakers: dict[str | None, Speaker] = {}
    for timed in source.utterances:
        recording = timed.recording
        samples, _ = load_audio(recording.name, recording.source, recording.rate)
        spectra = np.concatenate(list(front_ends.power_spectra(samples - samples.mean())))
        heard = torch.tensor(spectra / spectra.mean()).bfloat16()
        speakers.setdefault(recording.speaker, []).append(
            (heard, Labelled.of(timed, numbers, len(spectra)))
        )
    return list(speakers.values())


def _count_priors(speakers: list[Speaker], pdfs: int) -> Tensor:
    labels = [own.at(np.arange(len(spectra)) + 0.5) for one in speakers for spectra, own in one]
    counts = torch.tensor(np.bincount(np.concatenate(labels), minlength=pdfs))
    return (counts / counts.sum()).log().clamp(min=_ABSENT).float()


def _uniform(low: float, high: float) -> Tensor:
    """Draw a value for each stretch of a batch."""
    return torch.empty(_STRETCHES, 1, 1).uniform_(low, high)


def _sometimes(share: float) -> Tensor:
    return _uniform(0, 1) < share


def _smooth_curve() -> Tensor:
    """Draw a gain for each band of each stretch, which changes slowly from band to band."""
    bands = torch.linspace(0, torch.pi, NETWORK_BANDS)
    return sum(torch.randn(_STRETCHES, 1, 1) * torch.cos(k * bands) / k for k in range(1, 7))


class Batches:
    def __init__(self, sources: Sequence[Source], phones: Sequence[str]) -> None:
        numbers = {phone: number for number, phone in enumerate(phones)}
        self._speakers = [_read_speakers(source, numbers) for source in sources]
        pdfs = SUBSTATES * len(phones)
        self._priors = torch.stack([_count_priors(own, pdfs) for own in self._speakers])
        weights = [source.weight for source in sources]
        self._shares, self._rng = np.divide(weights, sum(weights)), np.random.default_rng(0)
        warps = np.linspace(0.84, 1.19, 15)
        self._filters = [torch.tensor(front_ends.mel_filters(NETWORK_BANDS, w)) for w in warps]
        filters = torch.tensor(front_ends.mel_filters(NETWORK_BANDS))
        hertz, emphasis = torch.tensor(front_ends.FREQUENCIES).float(), front_ends.PRE_EMPHASIS
        self._widths = filters.sum(0)
        self._centres = hertz @ filters / self._widths
        gains = 1 + emphasis**2 - 2 * emphasis * torch.cos(2 * torch.pi * hertz / RATE)
        self._emphasis = gains @ filters / self._widths
        # The power of noise in a band varies less from frame to frame if the band is wide.
        freedom = (self._widths / 1.6).clamp(min=1)
        self._flicker = torch.distributions.Gamma(freedom, freedom).sample((100 * _FRAMES,))

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return normalised frames, their pdfs, and the log priors of each stretch's source."""
        sources = self._rng.choice(len(self._shares), _STRETCHES, p=self._shares)
        energies, pdfs = map(torch.stack, zip(*map(self._draw_stretch, sources), strict=True))
        energies = self._narrow(self._add_noise(self._reverberate(energies)))
        return self._normalise(energies, pdfs == 0), pdfs, self._priors[sources][:, None]

    def _draw_stretch(self, source: int) -> tuple[Tensor, Tensor]:
        """Join some of one speaker's recordings, at another pace and with another vocal tract."""
        rng, speakers = self._rng, self._speakers[source]
        speaker, pace = speakers[rng.integers(len(speakers))], np.exp(rng.uniform(-0.45, 0.2))
        spectra, pdfs, left = list[Tensor](), list[Ints](), _FRAMES
        while left:
            own, labelled = speaker[rng.integers(len(speaker))]
            spare = max(len(own) - int(_FRAMES * pace), -38)
            start = 0 if spectra else max(int(rng.integers(-20, spare + 20)), 0)
            times = start + (np.arange(min(left, int((len(own) - start) / pace))) + 0.5) * pace
            spectra.append(own[torch.from_numpy(times.astype(int))])
            pdfs.append(labelled.at(times))
            left -= len(times)
        filters = self._filters[rng.integers(len(self._filters))]
        return torch.cat(spectra).float() @ filters, torch.tensor(np.concatenate(pdfs))

    def _draw_flicker(self) -> Tensor:
        return self._flicker[torch.randint(99 * _FRAMES, (_STRETCHES, 1)) + torch.arange(_FRAMES)]

    def _reverberate(self, energies: Tensor) -> Tensor:
        lags = torch.arange(_FRAMES)[:, None] - torch.arange(_FRAMES)
        decay = 13.8 / _uniform(12, 70)  # so many frames take the power down by 60 dB
        echoes = ((lags > 0) * decay * torch.exp(-decay * lags.clamp(min=0))) @ energies
        return (
            energies + _sometimes(0.35) * 10 ** _uniform(-1.8, -0.2) * echoes * self._draw_flicker()
        )

    def _add_noise(self, energies: Tensor) -> Tensor:
        shape = _smooth_curve().exp() * (self._centres + 100) ** -_uniform(0, 2) * self._widths
        swell = torch.sin(torch.arange(_FRAMES)[:, None] * _uniform(0, 0.3) + _uniform(0, 6))
        noise = (
            shape / shape.sum(2, True) * self._draw_flicker() * (_sometimes(0.3) * swell / 2).exp()
        )
        power = (energies / self._emphasis).sum(2, True).mean(1, True)
        decibels = torch.where(_sometimes(0.45), _uniform(4, 22), _uniform(22, 50))
        return energies + noise * self._emphasis * power * 10 ** (-decibels / 10)

    def _narrow(self, energies: Tensor) -> Tensor:
        """Cut off the high or the low frequencies, as a telephone or an old tape does."""
        energies = energies / (1 + _sometimes(0.3) * (self._centres / _uniform(3200, 7000)) ** 24)
        energies = energies / (1 + _sometimes(0.2) * (_uniform(100, 400) / self._centres) ** 6)
        return energies + 1e-6 * energies.mean((1, 2), True) * self._draw_flicker()

    def _normalise(self, energies: Tensor, is_silence: Tensor) -> Tensor:
        """Do roughly as the front end and CMVN do, and then hide a few bands."""
        weights = torch.where(is_silence[..., None], 0.7 * _uniform(0, 1) ** 2 + 0.01, 1.0)
        weights = weights / weights.sum(1, True)
        logs = (energies + (energies * weights).sum(1, True) / NETWORK_FLOOR).log()
        logs = logs - (logs * weights).sum(1, True)
        logs = logs / ((logs**2 * weights).sum(1, True).sqrt() + 0.05)
        above = torch.arange(NETWORK_BANDS) - _uniform(-4, NETWORK_BANDS)
        is_shown = (above < 0) | (above > _uniform(0, 7))
        return (logs * _uniform(0.85, 1.15) + 0.12 * _smooth_curve()) * is_shown
