"""The score of a candidate at high effort: a weighted sum of the linear model's and networks'."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from structlat.g2p.candidates import CandidateBatch, CandidateList, by_length
from structlat.g2p.model import TransducerModel
from structlat.g2p.network import ReadingNetwork, allowed_readings, weight_shapes
from structlat.io.models.model_file import Contents, require
from structlat.ragged import Bools, Floats

_WAYS = {"from_end": False, "from_start": True}  # as a model file names the networks
_CELLS = 1 << 14  # letters times candidates that a network scores at once


@dataclass(frozen=True)
class Rescorer:
    networks: Sequence[ReadingNetwork]  # one for each reading direction
    shares: Floats  # of the linear model, and then of each network
    allowed: Bools  # (letters, readings)

    def features(self, lists: Sequence[CandidateList]) -> list[Floats]:
        """Return each model's score of each word's candidates, as (candidates, models)."""
        found = [np.outer(c.scores, np.eye(len(self.shares))[0]) for c in lists]
        for alike in by_length(lists):
            cells = sum(lists[word].readings.size for word in alike)
            for words in np.array_split(alike, min(cells // _CELLS + 1, len(alike))):
                batch = CandidateBatch.of([lists[word] for word in words])
                scores = np.transpose(
                    [network.log_probabilities(batch, self.allowed) for network in self.networks]
                )
                for row, word in enumerate(words):
                    found[word][:, 1:] = scores[batch.word_of == row]
        return found

    def rescore(self, lists: Sequence[CandidateList]) -> list[CandidateList]:
        """Return the same lists, in the same order, with the combined scores."""
        pairs = zip(lists, self.features(lists), strict=True)
        return [candidates._replace(scores=scores @ self.shares) for candidates, scores in pairs]

    def to_contents(self) -> Contents:
        arrays = {
            f"{way}.{name}": weights.astype(np.float16)
            for way, network in zip(_WAYS, self.networks, strict=True)
            for name, weights in network.weights.items()
        }
        header = {"shares": self.shares.tolist(), "units": self.networks[0].units}
        return Contents(header, arrays)

    @classmethod
    def from_contents(cls, contents: Contents, model: TransducerModel) -> "Rescorer":
        header, networks = contents.header, []
        shapes = weight_shapes(len(model.slots), len(model.readings), header["units"])
        for way, from_start in _WAYS.items():
            weights = {name: contents.arrays[f"{way}.{name}"].astype(np.float32) for name in shapes}
            for name, shape in shapes.items():
                require(weights[name].shape == shape and np.isfinite(weights[name]).all(), name)
            networks.append(ReadingNetwork(weights, from_start))
        shares = np.array(header["shares"], np.float32)
        require(shares.shape == (1 + len(networks),) and np.isfinite(shares).all(), "shares")
        return cls(networks, shares, allowed_readings(model.slots, len(model.readings)))
