"""What the stacking stage may change in a recogniser: its constants and, for words, some biases."""

import numpy as np

from structlat.learn.stack import Term
from structlat.ragged import Floats
from structlat.speech.acoustic.model import AcousticModel

_MOST_BONUSES = 200  # past this, a bonus for each word is no longer a few weights
# What a coefficient of 1 adds: as a share of the bigram scores, in errors, and to a frame's score.
_LANGUAGE_MODEL_STEP, _BONUS_STEP, _BIAS_STEP = 0.4, 0.5, 0.5


def recogniser_terms(
    model: AcousticModel, words: bool, error_score: float, weights: Floats
) -> list[Term]:
    """Return terms for the GMMs, the transitions and the bigrams, and the insertion bonus.

    Words also get a bonus for each word and a bias for each pdf, which do not help phones.
    `error_score` is the score that one error is worth.
    """
    hmm, width = model.hmm, model.fourier.width
    gmm = hmm.num_pdfs * width
    transitions, language_model = np.split(weights[gmm + 1 :], [hmm.silence_index + 1])
    written, bonus = hmm.tokens_written(), _BONUS_STEP * error_score
    terms = [
        Term.of(weights[gmm : gmm + 1], gmm),
        Term.of(transitions, gmm + 1),
        Term.of(_LANGUAGE_MODEL_STEP * language_model, gmm + 1 + len(transitions)),
        Term.of(bonus * hmm.insertion_weights(), gmm + 1),
    ]
    if not words:
        return terms
    if len(hmm.tokens) <= _MOST_BONUSES:
        terms += [Term.of(bonus * (written == token), gmm + 1) for token in range(len(hmm.tokens))]
    # The last feature of a frame is a constant.
    bias = _BIAS_STEP / model.fourier(np.zeros((1, model.lda.shape[1]), np.float32))[0, -1:]
    return terms + [Term.of(bias, (pdf + 1) * width - 1) for pdf in range(hmm.num_pdfs)]
