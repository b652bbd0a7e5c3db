"""What a speech model learns: its feature transforms, its HMM and its weights."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from structlat.io.models.model_file import Contents, all_of, require
from structlat.parallel import slices
from structlat.ragged import Array
from structlat.speech.gmm import Gmm
from structlat.speech.hmm import Hmm
from structlat.speech.structure import FrameFeatures, SpeechExample, SpeechLoss, SpeechStructure
from structlat.speech.transforms import FourierMap, spliced

# The GMMs' scores are scaled to the size of the other features, so one step size suits all.
GMM_SCALE = 0.02
_BLOCK = 1024  # frames


@dataclass(frozen=True)
class AcousticModel:
    """Frames pass through CMVN, PCA, splicing and LDA, and then to both `fourier` and `gmm`."""

    hmm: Hmm
    global_stats: Array  # for CMVN
    pca: Array
    context: int  # frames spliced on each side
    lda: Array
    fourier: FourierMap
    gmm: Gmm
    weights: Array  # as `structure.py` lays them out

    @property
    def frame_width(self) -> int:
        return len(self.pca)

    @property
    def graph_weights(self) -> Array:
        return self.weights[-self.hmm.num_graph_weights :]

    @property
    def dimension(self) -> int:
        return self.hmm.num_pdfs * self.fourier.width + 1 + self.hmm.num_graph_weights

    def project(self, frames: Array) -> Array:
        """From normalised frames to the output of LDA."""
        frames = frames @ self.pca
        blocks = slices(len(frames), 8 * _BLOCK)
        return np.concatenate([spliced(frames, self.context, rows) @ self.lda for rows in blocks])

    def frame_features(self, projected: Array) -> FrameFeatures:
        return FrameFeatures(self.fourier(projected), GMM_SCALE * self.gmm(projected))

    def projected_emission(self, projected: Array) -> Array:
        return self.frame_features(projected).emission(self.weights)

    def emission(self, frames: Array) -> Array:
        """(frames, pdfs): the scores of normalised frames."""
        projected = self.project(frames)
        emission = np.empty((len(frames), self.hmm.num_pdfs), np.float32)
        for rows in slices(len(frames), _BLOCK):
            emission[rows] = self.projected_emission(projected[rows])
        return emission

    def structure(self, examples: Sequence[SpeechExample], loss: SpeechLoss) -> SpeechStructure:
        return SpeechStructure(self.hmm, self.frame_features, self.dimension, examples, loss)

    def to_contents(self) -> Contents:
        arrays = {
            "typical": self.global_stats,
            "axes": self.pca,
            "projection": self.lda,
            **vars(self.fourier),
            "mixtures": self.gmm.parameters,
            "weights": self.weights,
        }
        return Contents({"hmm": dataclasses.asdict(self.hmm), "context": self.context}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> "AcousticModel":
        header, arrays = contents
        model = cls(
            hmm=Hmm(**header["hmm"]),
            global_stats=arrays["typical"],
            pca=arrays["axes"],
            context=header["context"],
            lda=arrays["projection"],
            fourier=FourierMap(arrays["frequencies"], arrays["phases"], arrays["centre"]),
            gmm=Gmm(arrays["mixtures"]),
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
