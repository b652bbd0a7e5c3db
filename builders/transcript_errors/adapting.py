"""Taking spoiled recordings as far as the last search of `english`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from recipes.transcript_errors.spoiling import Spoiled
from recipes.word_edges import english
from structlat import InputError
from structlat.io.transcription.typed import TypedText
from structlat.ragged import Floats
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.graph import Latitude
from structlat.speech.align.parts import PartAligner
from structlat.speech.align.pipeline import cut_up
from structlat.speech.align.speakers import Scorers
from structlat.speech.align.utterance import Utterance
from structlat.speech.options import make_reader

_TOGETHER = 150  # recordings, of whole speakers


class Adapted(NamedTuple):
    spoiled: Spoiled
    typed: TypedText
    utterance: Utterance
    scorers: Scorers


def true_times(spoiled: Spoiled) -> Floats:
    """Return (tokens, 2): the start and end of each, or NaN if it was not said."""
    return np.array([time or (np.nan, np.nan) for time in spoiled.times], float).reshape(-1, 2)


def make_aligner() -> PartAligner:
    model = (estimator := english())._model
    numbers = PhoneNumbers(model.acoustic.hmm)
    return PartAligner(model, make_reader(estimator, model), numbers, Latitude.UNSPOKEN)


def adapt(corpora: Iterable[list[Spoiled]]) -> Iterator[Adapted]:
    """Leave out the few recordings in which a token is not just one word."""
    aligner = make_aligner()
    for group in (group for corpus in corpora for group in _group_speakers(corpus)):
        cuts = [cut_up(aligner, (key, spoiled.recording)) for key, spoiled in enumerate(group)]
        utterances, scorers = aligner.prepare([cut.parts[0] for cut in cuts], map)
        for spoiled, cut, utterance in zip(group, cuts, utterances, strict=True):
            assert cut.recording.typed and not isinstance(utterance, InputError)
            tokens = utterance.search.transcript.tokens
            if len(tokens) == len(spoiled.times) and all(len(r) == 1 for t in tokens for r in t):
                silent = replace(cut.parts[0].excerpt, source=np.zeros(0))  # to free the audio
                utterance.features = utterance.features._replace(recording=silent)
                yield Adapted(
                    spoiled._replace(recording=silent), cut.recording.typed, utterance, scorers
                )


def _group_speakers(corpus: list[Spoiled]) -> Iterator[list[Spoiled]]:
    """Users align one recording, one speaker or many, and the model adapts to all of them."""
    group: list[Spoiled] = []
    for number, (speaker, run) in enumerate(groupby(corpus, lambda s: s.recording.speaker)):
        if number % 2:
            yield from [list(run)] if speaker else ([spoiled] for spoiled in run)
        elif len(group := [*group, *run]) >= _TOGETHER:
            yield group
            group = []
    yield group
