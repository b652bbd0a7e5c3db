"""The options of `Recognizer` and `Aligner`, and the reader of text that they ask for."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from structlat import losses
from structlat.errors import StructlatError
from structlat.estimator import Estimator
from structlat.io.lexicons.lexicon_forms import LexiconLike, as_lexicon, overlay_lexicons
from structlat.io.text import PathLike
from structlat.loading import load
from structlat.ragged import Seconds
from structlat.speech.model import SpeechModel
from structlat.text.reader import Reader
from structlat.text.spelling_out import check_language
from structlat.values.options import StackingOptions, TrainingOptions


@dataclass(kw_only=True, eq=False)
class SpeechOptions(TrainingOptions):
    """The options of both `Recognizer` and `Aligner`.

    Args:
        lexicon: Pronunciations, as `G2P.fit` takes them, which the model keeps. With a lexicon,
            transcripts are words. On a trained model, these entries win over those that it kept.
        g2p: A G2P or its path, for the words that the lexicon lacks. The model does not keep it.
        language: A code such as "en" or "de", for reading numbers aloud. "en" also brings CMUdict
            and a G2P, so that no lexicon is needed.
        features: "mfcc", "fbank", "floored-mfcc" or "floored-fbank".
        frame_shift: The seconds from one frame to the next, if recordings are your own frames and
            not audio.
        random_features: The size of the RBF kernel's approximation; 0 for a linear model.
        substates: The HMM states of each phone. The default is 3, or 2 if the frame shift is over
            12.5 ms.
    """

    lexicon: LexiconLike | None = None
    g2p: Estimator[Any] | PathLike | None = None
    language: str | None = None
    features: str = "mfcc"
    frame_shift: Seconds | None = None
    random_features: int = 3000
    substates: int | None = None


@dataclass(kw_only=True, eq=False)
class RecognizerOptions(SpeechOptions, StackingOptions):
    loss: str | losses.Loss[Hashable] | losses.LossFunction | None = None
    shards: PathLike | None = None
    all_weights: bool | None = None
    encoder: PathLike | None = None
    encoder_layer: int | None = None
    encoder_cache: PathLike | None = None


@dataclass(kw_only=True, eq=False)
class AlignerOptions(SpeechOptions):
    loss: str | losses.BoundaryLoss | None = None
    tau: Seconds | None = None
    flat_start: bool = False
    networks: bool | None = None


def make_reader(options: SpeechOptions, model: SpeechModel | None, **settings: bool) -> Reader:
    """Return a reader with the options' lexicon and language over those that `model` kept."""
    lexicon, language = (model.lexicon, model.language) if model else (None, None)
    if options.lexicon is not None:
        lexicon = overlay_lexicons(lexicon or {}, as_lexicon(options.lexicon))
    if (language := options.language or language) is not None:
        check_language(language)
    g2p = load(options.g2p) if isinstance(options.g2p, str | os.PathLike) else options.g2p
    if g2p is not None and getattr(g2p, "task", None) != "g2p":
        raise StructlatError("g2p must be a model from `structlat train g2p`")
    if language or g2p:
        lexicon = lexicon or {}
    if model:
        settings |= {"takes_ipa": model.takes_ipa, "spells": model.spells}
    return Reader(lexicon, g2p.predict if g2p else None, language, dictionary=None, **settings)
