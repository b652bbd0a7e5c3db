"""What a speech model learns: its features, its HMM and its weights."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structlat.errors import InputError
from structlat.features.frames import FourierMap, spliced
from structlat.features.hearing import Heard
from structlat.features.mixtures import Mixtures
from structlat.io.model_file import all_of, require
from structlat.ragged import Array
from structlat.structures.hmm import Hmm, Network, Variants
from structlat.structures.long_paths import FoundPath, best_path
from structlat.structures.speech import Observed

# The mixtures' scores are scaled to the size of the other features, so one step size suits all.
MIXTURE_SCALE = 0.02
_PAUSE_BONUS = 5.0
_BLOCK = 1024


def forced_network(hmm: Hmm, spelled: Sequence[Variants]) -> Network:
    """Silence is optional between all tokens; where transcripts spell it out, at bare ends only."""
    pauses: Iterable[int] = range(len(spelled) + 1)
    if spelled and not hmm.optional_silence:
        ends = [(0, spelled[0]), (len(spelled), spelled[-1])]
        pauses = [place for place, variants in ends if [hmm.silence] not in variants]
    return hmm.forced(spelled, pauses)


def force(hmm: Hmm, network: Network, links: Array, emission: Array, heard: Heard) -> FoundPath:
    """The forced alignment. Long quiet stretches lean toward silence, whatever the model says."""
    emission[heard.pauses, hmm.silence * hmm.substates : (hmm.silence + 1) * hmm.substates] += (
        _PAUSE_BONUS
    )
    path = best_path(network.weighted(links), emission)
    if path.score == -np.inf:
        cause = f"{heard.duration:.2f} s of audio is too short for its transcript"
        raise InputError(heard.recording.name, cause)
    return path


@dataclass(frozen=True)
class AcousticModel:
    hmm: Hmm
    typical: Array  # the corpus's moments, for CMVN
    axes: Array
    context: int  # frames spliced on each side
    projection: Array
    fourier: FourierMap
    mixtures: Mixtures
    weights: Array

    @property
    def links(self) -> Array:
        return self.weights[-self.hmm.link_count :]

    @property
    def dimension(self) -> int:
        return self.hmm.columns * self.fourier.width + 1 + self.hmm.link_count

    def inputs(self, frames: Array) -> Array:
        """Normalised frames, spliced and projected."""
        frames = frames @ self.axes
        blocks = (slice(start, start + 8 * _BLOCK) for start in range(0, len(frames), 8 * _BLOCK))
        return np.concatenate(
            [spliced(frames, self.context, rows) @ self.projection for rows in blocks]
        )

    def observe(self, inputs: Array) -> Observed:
        return Observed(self.fourier(inputs), MIXTURE_SCALE * self.mixtures(inputs))

    def emission(self, frames: Array) -> Array:
        inputs = self.inputs(frames)
        blocks = (inputs[start : start + _BLOCK] for start in range(0, len(inputs), _BLOCK))
        return np.concatenate([self.observe(block).emission(self.weights) for block in blocks])

    def parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {
            name: getattr(self, name) for name in ("typical", "axes", "projection", "weights")
        }
        arrays |= {**vars(self.fourier), "mixtures": self.mixtures.parameters}
        return {"hmm": dataclasses.asdict(self.hmm), "context": self.context}, arrays

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: dict[str, Array]) -> "AcousticModel":
        hmm, fourier = (
            Hmm(**header["hmm"]),
            FourierMap(*(arrays[field.name] for field in dataclasses.fields(FourierMap))),
        )
        model = cls(
            hmm,
            arrays["typical"],
            arrays["axes"],
            header["context"],
            arrays["projection"],
            fourier,
            Mixtures(arrays["mixtures"]),
            arrays["weights"],
        )
        phones = [hmm.silence, *(p for variants in hmm.variants for ps in variants for p in ps)]
        require(all_of(str, hmm.phones) and all_of(str, hmm.tokens), "symbols")
        require(
            all_of(
                int, [*phones, hmm.substates, *(token for pair in hmm.bigrams for token in pair)]
            ),
            "types",
        )
        require(all(own and all(own) for own in hmm.variants), "pronunciations")
        require(0 <= min(phones) <= max(phones) < len(hmm.phones) and hmm.substates > 0, "phones")
        require(len(hmm.variants) == len(hmm.tokens), "vocabulary")
        require(
            all(0 <= token <= len(hmm.tokens) for a, b in hmm.bigrams for token in (a, b)),
            "bigrams",
        )
        require(
            model.weights.shape == (model.dimension,) and 0 <= model.context < 100, "weight count"
        )
        require(all(np.isfinite(array).all() for array in arrays.values()), "numbers")
        width = len(model.axes)
        require(model.typical.shape == (3, width), "moments")
        require(
            model.emission(np.zeros((1, width), np.float32)).shape == (1, hmm.columns), "shapes"
        )
        return model
