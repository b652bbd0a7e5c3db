"""What a speech model learns: its feature transforms, its HMM and its weights."""

import dataclasses
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structlat.io.models.model_file import Contents, all_of, require
from structlat.parallel import slices
from structlat.ragged import Floats
from structlat.speech.acoustic.gmm import Gmm
from structlat.speech.acoustic.hmm import Hmm
from structlat.speech.acoustic.transforms import FourierMap, splice

# The GMMs' scores are scaled to the size of the other features, so one step size suits all.
GMM_SCALE = 0.02
_BLOCK = 1024  # frames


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
    """Frames pass through CMVN, PCA, splicing and LDA, and then to both `fourier` and `gmm`."""

    hmm: Hmm
    global_stats: Floats  # for CMVN
    pca: Floats
    context: int  # frames spliced on each side
    lda: Floats
    fourier: FourierMap
    gmm: Gmm
    weights: Floats  # a row for each pdf, then the weight of the GMMs, then the graph weights

    @property
    def frame_width(self) -> int:
        return len(self.pca)

    @property
    def graph_weights(self) -> Floats:
        return self.weights[-self.hmm.num_graph_weights :]

    @property
    def dimension(self) -> int:
        return self.hmm.num_pdfs * self.fourier.width + 1 + self.hmm.num_graph_weights

    def project(self, frames: Floats) -> Floats:
        """Take normalised frames as far as the output of LDA."""
        frames = frames @ self.pca
        blocks = slices(len(frames), 8 * _BLOCK)
        return np.concatenate([splice(frames, self.context, rows) @ self.lda for rows in blocks])

    def frame_features(self, projected: Floats) -> FrameFeatures:
        return FrameFeatures(self.fourier(projected), GMM_SCALE * self.gmm.score(projected))

    def projected_emission(self, projected: Floats) -> Floats:
        return self.frame_features(projected).emission(self.weights)

    def emission(self, frames: Floats) -> Floats:
        """Return the scores of normalised frames, as an array (frames, pdfs)."""
        projected = self.project(frames)
        emission = np.empty((len(frames), self.hmm.num_pdfs), np.float32)
        for rows in slices(len(frames), _BLOCK):
            emission[rows] = self.projected_emission(projected[rows])
        return emission

    def with_gmm_alone(self, gmm: Gmm, graph_weights: Floats) -> "AcousticModel":
        """Return a model whose emission scores are those of these GMMs."""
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
