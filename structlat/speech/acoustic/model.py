"""What a speech model learns: its feature transforms, its HMM and its weights."""

import dataclasses
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structlat.io.models.model_file import Contents, all_of, require
from structlat.parallel import slices
from structlat.ragged import Floats
from structlat.speech.acoustic.gmm import Gmm
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.network import PhoneNetwork
from structlat.speech.acoustic.phone_sets import as_ipa
from structlat.speech.acoustic.transforms import FourierMap, splice
from structlat.text import ipa

# The GMMs' scores are scaled to the size of the other features, so one step size suits all.
GMM_SCALE = 0.02
_BLOCK = 1024  # frames
# Beside each other, a network and GMMs are scaled to give scores of about the size of GMMs' alone.
NETWORK_SHARE, GMM_SHARE = 2.8, 1.0
_SILENT_CLOSURE_COST = 4.0  # for each frame


class FrameFeatures(NamedTuple):
    """What the linear model sees of an utterance."""

    expanded: Floats  # (frames, width)
    gmm_scores: Floats  # (frames, pdfs)

    def emission(self, weights: Floats) -> Floats:
        """Return the scores, as an array (frames, pdfs)."""
        pdfs = self.gmm_scores.shape[1]
        size = pdfs * self.expanded.shape[1]
        return self.expanded @ weights[:size].reshape(pdfs, -1).T + weights[size] * self.gmm_scores


@dataclass(frozen=True)
class AcousticModel:
    """Frames pass through CMVN, PCA, splicing and LDA, and then to both `fourier` and `gmm`.

    A `network` reads the normalised frames, and scores them in place of `fourier`.
    """

    hmm: Hmm
    global_stats: Floats  # for CMVN
    pca: Floats
    context: int  # frames spliced on each side
    lda: Floats
    fourier: FourierMap
    gmm: Gmm
    weights: Floats  # a row for each pdf, then the weight of the GMMs, then the graph weights
    network: PhoneNetwork | None = None

    @property
    def frame_width(self) -> int:
        return len(self.pca)

    @property
    def graph_weights(self) -> Floats:
        return self.weights[-self.hmm.num_graph_weights :]

    @cached_property
    def _closures(self) -> list[int]:
        """The middle pdf of each stop, which may be as silent as a pause until its release."""
        size, sounds = self.hmm.substates, as_ipa(self.hmm.phones)
        return [size * n + size // 2 for n, sound in enumerate(sounds) if ipa.is_stop(sound or "")]

    @cached_property
    def phone_frames(self) -> Floats:
        """The mean length of each phone, in an aligner of words."""
        return self.hmm.expected_frames(self.graph_weights).reshape(-1, self.hmm.substates).sum(1)

    @property
    def dimension(self) -> int:
        return self.hmm.num_pdfs * self.fourier.width + 1 + self.hmm.num_graph_weights

    def project(self, frames: Floats) -> Floats:
        """Take normalised frames as far as the output of LDA, and add any network's bottleneck."""
        reduced, blocks = frames @ self.pca, slices(len(frames), 8 * _BLOCK)
        projected = np.concatenate([splice(reduced, self.context, r) @ self.lda for r in blocks])
        return np.hstack([projected, self.network.embed(frames)]) if self.network else projected

    def score_with(self, gmm: Gmm, projected: Floats) -> Floats:
        """Return the scores (frames, pdfs) of an aligner of words, given its adapted GMMs."""
        scores = gmm.score(projected)
        if self.network:
            scores *= GMM_SHARE
            scores += NETWORK_SHARE * self.network.score(projected)
            closed = scores[:, -1:] - _SILENT_CLOSURE_COST
            scores[:, self._closures] = np.maximum(scores[:, self._closures], closed)
            scores -= scores.max(1, keepdims=True)
        return scores

    def frame_features(self, projected: Floats) -> FrameFeatures:
        return FrameFeatures(self.fourier(projected), GMM_SCALE * self.gmm.score(projected))

    def projected_emission(self, projected: Floats) -> Floats:
        if self.network:
            return self.score_with(self.gmm, projected)
        return self.frame_features(projected).emission(self.weights)

    def emission(self, frames: Floats) -> Floats:
        """Return the scores of normalised frames, as an array (frames, pdfs)."""
        projected = self.project(frames)
        emission = np.empty((len(frames), self.hmm.num_pdfs), np.float32)
        for rows in slices(len(frames), _BLOCK):
            emission[rows] = self.projected_emission(projected[rows])
        return emission

    def with_gmm(self, gmm: Gmm, graph_weights: Floats) -> "AcousticModel":
        """Return a model whose emission scores are those of these GMMs, and of any network."""
        weights = np.zeros(self.dimension, np.float32)
        weights[-len(graph_weights) - 1 :] = np.append(1 / GMM_SCALE, graph_weights)
        return replace(self, gmm=gmm, weights=weights)

    def to_contents(self) -> Contents:
        arrays = {
            "global_stats": self.global_stats,
            "pca": self.pca,
            "lda": self.lda,
            **vars(self.fourier),
            "gmm": self.gmm.parameters,
            "weights": self.weights,
            **(self.network.to_arrays() if self.network else {}),
        }
        return Contents({"hmm": dataclasses.asdict(self.hmm), "context": self.context}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> "AcousticModel":
        header, arrays = contents
        model = cls(
            hmm=Hmm(**header["hmm"]),
            global_stats=arrays["global_stats"],
            pca=arrays["pca"],
            context=header["context"],
            lda=arrays["lda"],
            fourier=FourierMap(arrays["frequencies"], arrays["phases"], arrays["centre"]),
            gmm=Gmm(arrays["gmm"]),
            weights=arrays["weights"],
            network=PhoneNetwork.from_arrays(arrays),
        )
        _check_hmm(model.hmm)
        require(model.weights.shape == (model.dimension,), "weight count")
        require(0 <= model.context < 100, "context")
        require(all(np.isfinite(array).all() for array in arrays.values()), "numbers")
        require(model.global_stats.shape == (3, model.frame_width), "moments")
        one_frame = np.zeros((1, model.frame_width), np.float32)
        scores = model.projected_emission(model.project(one_frame))
        require(scores.shape == (1, model.hmm.num_pdfs), "shapes")
        return model


def _check_hmm(hmm: Hmm) -> None:
    phones = [hmm.silence, *(p for variants in hmm.variants for ps in variants for p in ps)]
    tokens = [token for before, after in hmm.bigrams for token in (before, after)]
    require(all_of(str, hmm.phones) and all_of(str, hmm.tokens), "symbols")
    require(all_of(int, [*phones, *tokens, hmm.substates]), "types")
    require(all(variants and all(variants) for variants in hmm.variants), "pronunciations")
    require(0 <= min(phones) <= max(phones) < len(hmm.phones) and hmm.substates > 0, "phones")
    require(len(hmm.variants) == len(hmm.tokens), "vocabulary")
    require(all(0 <= token <= len(hmm.tokens) for token in tokens), "bigrams")
