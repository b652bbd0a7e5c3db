"""A refiner that has learned where labellers put boundaries: a segmental model, and a network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from structlat.io.models.model_file import Contents, require
from structlat.ragged import Array, Floats, Ints
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.audio.front_ends import FINE_SHIFT
from structlat.speech.boundaries import features
from structlat.speech.boundaries.features import PhoneStatistics
from structlat.speech.boundaries.refiner import FirstPass, Refined, Refiner
from structlat.speech.boundaries.structure import Candidates, ScoredBoundaries

_TEMPERATURE = 0.7  # of the posterior whose medians are predicted
_LINEAR_SHARE, _NETWORK_SHARE = 0.1, 0.9  # of that posterior's scores, where there is a network
_RUN = 200  # boundaries searched at a time


@dataclass(frozen=True)
class BoundaryNetwork:
    """A small neural network that scores the candidates for a boundary, beside the linear model.

    A boundary's blocks, which stand for its two phones, select the hidden biases and the output
    weights. So one hidden layer serves every kind of boundary.
    """

    inputs: Floats  # (features, hidden)
    biases: Floats  # (blocks, hidden)
    outputs: Floats  # (blocks, hidden)

    def score(self, features: Floats, blocks: Ints) -> Floats:
        """Reduce features (boundaries, candidates, width) to scores (boundaries, candidates)."""
        hidden = np.tensordot(features, self.inputs, 1)  # `@` makes a product for each boundary
        hidden += self.biases[blocks].sum(1)[:, None]
        np.maximum(hidden, 0, out=hidden)
        return (hidden @ self.outputs[blocks].sum(1)[:, :, None])[:, :, 0]


@dataclass(frozen=True)
class SegmentalRefiner(Refiner):
    statistics: PhoneStatistics
    weights: Floats  # as `structure.py` lays them out
    network: BoundaryNetwork | None

    name = "segmental"
    needs_fine_frames = True

    def refine(self, first: FirstPass) -> Refined:
        times, network = first.segment_times(first.path.starts), self.network
        weights = self.weights / _TEMPERATURE
        if network is not None:
            weights[1:] = _LINEAR_SHARE * self.weights[1:]
        for run, found in find_candidates(first, self.statistics, times):
            bonus = _NETWORK_SHARE * network.score(found.features, found.blocks) if network else 0
            times[run] = ScoredBoundaries(found, weights, bonus).median_times(bool(network))
        return Refined(times)

    def to_arrays(self) -> dict[str, Array]:
        layers = vars(self.network) if self.network else {}
        arrays = {f"network_{name}": array for name, array in layers.items()}
        return arrays | vars(self.statistics) | {"boundary_weights": self.weights}

    @classmethod
    def from_contents(cls, contents: Contents, model: AcousticModel) -> Self:
        arrays, network = contents.arrays, None
        classes, durations, phones = arrays["classes"], arrays["durations"], len(model.hmm.phones)
        require(classes.shape == (phones,) and durations.shape == (phones, 2), "phones")
        require(classes.dtype.kind == "i", "phone classes")
        require(0 <= classes.min() <= classes.max() < features.CLASSES, "phone classes")
        require((durations[:, 1] > 0).all(), "durations")
        statistics = PhoneStatistics(classes, durations)
        weights, blocks = arrays["boundary_weights"], statistics.block_count
        require(weights.ndim == 1 and len(weights) % blocks == 1, "weight count")
        if "network_inputs" in arrays:
            names = "inputs", "biases", "outputs"
            network = BoundaryNetwork(*(arrays[f"network_{name}"] for name in names))
            hidden = network.inputs.shape[-1]
            require(network.inputs.shape == (len(weights) // blocks, hidden), "network")
            require(network.biases.shape == network.outputs.shape == (blocks, hidden), "network")
        return cls(statistics, weights, network)


def find_candidates(
    first: FirstPass, statistics: PhoneStatistics, times: Floats
) -> Iterator[tuple[slice, Candidates]]:
    """Yield runs of inner boundaries. Each run sees the caller's changes to `times` so far."""
    hmm, shift, utterance = first.model.hmm, first.frame_shift, first.utterance
    phones = first.phones[first.path.opens_segment()]
    phones = np.where(phones < len(hmm.phones), phones, hmm.silence)
    fine = features.fine_frames(utterance.features, utterance.projected, shift)
    cepstra = (utterance.features.frames @ first.model.pca)[:, :13]
    for start in range(1, len(phones), _RUN):
        run = slice(start, min(start + _RUN, len(phones)))
        places = features.candidate_places(times[run])
        run_phones, edges = phones[start - 1 : run.stop], times[start - 1 : run.stop + 1]
        groups = [
            features.spectral_features(fine, places),
            features.transition_features(fine, FINE_SHIFT, edges, places),
            features.transition_features(cepstra, shift, edges, places),
            features.phone_features(first.posteriors, hmm.substates, run_phones, places, shift),
        ]
        candidates = Candidates(
            times=places * FINE_SHIFT,
            features=np.concatenate(groups, 2, dtype=np.float32),
            blocks=statistics.blocks(run_phones),
            edges=(edges[0], edges[-1]),
            durations=statistics.durations[run_phones],
            losses=np.zeros(places.shape),
        )
        yield run, candidates
