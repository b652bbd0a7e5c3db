"""A second pass that learns from marked times: its candidates, its examples and its network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from structlat.errors import note
from structlat.losses import BoundaryLoss
from structlat.parallel import thread_map
from structlat.ragged import Array
from structlat.speech import boundary_features, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.bootstrap import Utterance
from structlat.speech.boundaries import Candidates, ScoredBoundaries
from structlat.speech.boundary_features import PhoneStatistics
from structlat.speech.boundary_network import BoundaryNetwork
from structlat.speech.forced_alignment import force, pdf_posteriors
from structlat.speech.frontend import FINE_SHIFT, Features

_TEMPERATURE = 0.7  # of the posterior whose medians are predicted
_LINEAR_SHARE, _NETWORK_SHARE = 0.1, 0.9  # of that posterior's scores, where there is a network
_NETWORKS = 4
_RUN = 200  # boundaries searched at a time
_SHORTEST_SILENCE = 0.02  # seconds between marked phones


@dataclass(frozen=True)
class SecondPass:
    first_pass: AcousticModel
    statistics: PhoneStatistics
    shift: float  # of the first pass's frames

    def examples(self, loss: BoundaryLoss, features: Features) -> list[Candidates]:
        """The candidates around the first pass's boundaries, each with its loss."""
        model = self.first_pass
        emission = model.emission(features.frames)
        phones, marked_times = _marked_phones(model, features)
        graph = model.hmm.alignment_graph([[[phone]] for phone in phones.tolist()], pauses=[])
        path = force(model.hmm, graph, model.graph_weights, emission, features)
        times = np.append(path.starts * self.shift, features.duration)
        examples = []
        for run, candidates in self._candidates(features, pdf_posteriors(emission), phones, times):
            errors = candidates.times - marked_times[run, None]
            costs = loss.cost(errors)
            # Counted beyond the best candidate's, so that a path of no loss exists.
            costs = costs - costs.min(1, keepdims=True)
            examples.append(candidates._replace(losses=costs, errors=errors))
        return examples

    def refined(
        self,
        linear: Array,
        network: BoundaryNetwork | None,
        features: Features,
        posteriors: Array,
        phones: Array,
        times: Array,
    ) -> Array:
        """The final times of the phones' edges, given those of the first pass."""
        weights = linear / _TEMPERATURE
        if network is not None:
            weights[1:] = _LINEAR_SHARE * linear[1:]
        for run, found in self._candidates(features, posteriors, phones, times):
            bonus = _NETWORK_SHARE * network(found.features, found.blocks) if network else 0
            times[run] = ScoredBoundaries(found, weights, bonus).median_times(bool(network))
        return times

    def _candidates(
        self, features: Features, posteriors: Array, phones: Array, times: Array
    ) -> Iterator[tuple[slice, Candidates]]:
        """Runs of inner boundaries. Each is made when asked for, between `times` as they are."""
        model, shift, substates = self.first_pass, self.shift, self.first_pass.hmm.substates
        fine = boundary_features.fine_frames(features, model.project(features.frames), shift)
        cepstra = (features.frames @ model.pca)[:, :13]
        for first in range(1, len(phones), _RUN):
            run = slice(first, min(first + _RUN, len(phones)))
            places = boundary_features.candidate_places(times[run])
            run_phones, edges = phones[first - 1 : run.stop], times[first - 1 : run.stop + 1]
            groups = [
                boundary_features.spectral_features(fine, places),
                boundary_features.transition_features(fine, FINE_SHIFT, edges, places),
                boundary_features.transition_features(cepstra, shift, edges, places),
                boundary_features.phone_features(posteriors, substates, run_phones, places, shift),
            ]
            candidates = Candidates(
                times=places * FINE_SHIFT,
                features=np.concatenate(groups, 2, dtype=np.float32),
                blocks=self.statistics.blocks(run_phones),
                edges=(edges[0], edges[-1]),
                durations=self.statistics.durations[run_phones],
                losses=np.zeros(places.shape),
            )
            yield run, candidates


def fit_network(
    examples: list[Candidates], loss: BoundaryLoss, block_count: int, seed: int, jobs: int
) -> BoundaryNetwork:
    note("Training a network on the boundaries.")
    features, blocks, errors = (
        np.concatenate([getattr(example, name) for example in examples])
        for name in ("features", "blocks", "errors")
    )
    fit = partial(BoundaryNetwork.fit, features, blocks, errors - _best_error(loss), block_count)
    seeds = range(_NETWORKS * seed, _NETWORKS * (seed + 1))
    with thread_map(jobs) as mapper:
        return BoundaryNetwork.mean_of(list(mapper(fit, seeds)))


def _best_error(loss: BoundaryLoss) -> float:
    """Return the smallest error that costs least. It is 0, unless the loss leans to one side."""
    errors = np.array(sorted(range(-50, 51), key=abs)) / 1000
    return float(errors[loss.cost(errors).argmin()])


def _marked_phones(model: AcousticModel, features: Features) -> tuple[Array, Array]:
    """The marked phones, with silence in the gaps, and the times of their edges."""
    hmm, recording = model.hmm, features.recording
    numbered = inputs.phone_numbers(hmm, recording.name, recording.tokens or [])
    segments, previous_end = [], 0.0  # each segment is (phone, start)
    for phone, (start, end) in zip(
        numbered, np.array(recording.times) / features.speed, strict=True
    ):
        if start - previous_end > _SHORTEST_SILENCE:
            segments.append((hmm.silence, previous_end))
        segments.append((phone, start))
        previous_end = end
    if features.duration - previous_end > _SHORTEST_SILENCE and segments[-1][0] != hmm.silence:
        segments.append((hmm.silence, previous_end))
    phones, starts = zip(*segments, strict=True)
    return np.array(phones), np.array([0.0, *starts[1:], features.duration])


def phone_statistics(model: AcousticModel, utterances: list[Utterance]) -> PhoneStatistics:
    phone_count = len(model.hmm.phones)
    sums, counts = np.zeros((phone_count, model.lda.shape[1])), np.ones(phone_count)
    for utterance in utterances:
        one_hot = np.eye(phone_count, dtype=np.float32)[utterance.pdfs // model.hmm.substates]
        sums += one_hot.T @ model.project(utterance.features.frames)
        counts += one_hot.sum(0)
    marked = [_marked_phones(model, utterance.features) for utterance in utterances]
    phones = np.concatenate([phones for phones, _ in marked])
    seconds = np.concatenate([np.diff(edges) for _, edges in marked])
    return PhoneStatistics.fit((sums / counts[:, None])[:, :10], phones, seconds)
