"""Phone and word recognition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from structlat.features.hearing import by_voice
from structlat.features.pronouncing import Pronouncer
from structlat.io.recordings import OnError, Recording
from structlat.learn import bootstrap
from structlat.learn.bootstrap import Utterance
from structlat.learn.stage import Defaults, Stage
from structlat.metrics.edits import Compared, compare_each, summarise
from structlat.ragged import Array
from structlat.structures.acoustic_model import AcousticModel
from structlat.structures.speech import Example, Speech
from structlat.tasks.certifiable import Certifiable
from structlat.tasks.estimator import interruptible
from structlat.tasks.speech import SpeechEstimator, skip

_PIECE = 800  # frames; a longer recording is trained on in pieces of about this length
_SMALL = 60_000  # frames; below this, held-out recordings are trained on in a second run


_PHONES = Stage("ramp-both", 3, "adagrad", 0.02, loss_scale=4.0, patience=2)
_WORDS = replace(_PHONES, epochs=2, loss_scale=20.0)


@dataclass(kw_only=True, eq=False)
class Recognizer(SpeechEstimator, Certifiable):
    """Turns audio into phones or, with a lexicon, into words. See docs/speech.md.

    `loss` is "edit", or "hamming" for frames whose phone differs from a first alignment's.
    """

    _TASK = "speech"
    _EXAMPLE = "recording"
    _LOSSES = ("edit", "hamming")

    @interruptible
    def fit(
        self, recordings: Any, transcripts: Any = None, *, dev: Any = None, init: Any = None
    ) -> Self:
        """`recordings` and `dev` are each a folder or a list of Recording. With `transcripts`,
        recordings may be paths or arrays. `init` is a Recognizer or its path, to continue from."""
        self._alone = False
        start, hamming = self._continued(init), self._loss_name() == "hamming"
        pronouncer = self._pronouncer(start and start._lexicon)
        words = pronouncer.lexicon is not None
        last = _WORDS if words else _PHONES
        last = replace(last, loss_scale=1.0) if hamming else last
        stages = self._plan(Defaults(None, last, last.rate))
        given = self._recordings(recordings, transcripts, words, skip)
        model, utterances = self._first_alignment(given, pronouncer, start and start._acoustic)
        pieces = [
            (u.origin, piece)
            for u in utterances
            if u.heard.speed == 1
            for piece in _pieces(model, u)
        ]
        examples = [piece for _, piece in pieces]
        if not start:
            model = bootstrap.with_mixtures(model, utterances)

        def warm_start(chosen: Array) -> Array:
            self._say("Training the frame classifier.")
            origins = {pieces[index][0] for index in chosen}
            own = [u for u in utterances if u.origin in origins]
            return bootstrap.warm_weights(model, own, words, np.random.default_rng(self.seed))

        plain = Speech(
            model.hmm, model.observe, model.dimension, [e._replace(phones=None) for e in examples]
        )
        weights = self._learn(
            stages,
            replace(plain, examples=examples) if hamming else plain,
            model.weights if start else warm_start,
            batch=2 * self.jobs,
            dev=None
            if dev is None
            else replace(plain, examples=self._held(model, pronouncer, dev, skip)),
            unguided=plain,
            refit=sum(len(example.frames) for example in examples) < _SMALL,
        )
        self._acoustic, self._lexicon = replace(model, weights=weights), pronouncer.lexicon
        return self

    def _held(
        self, model: AcousticModel, pronouncer: Pronouncer, recordings: Any, on_error: OnError
    ) -> list[Example]:
        """Examples to score. A token that the model lacks stays in the reference, as an error."""
        given = self._recordings(recordings, None, pronouncer.lexicon is not None, on_error)
        heard, _ = by_voice(self._each(self._hearing(model), given, on_error), model.typical)
        number = {token: index for index, token in enumerate(model.hmm.tokens)}
        references = (_as_in_lexicon(pronouncer, item.recording.tokens or []) for item in heard)
        return [
            Example(
                model.inputs(item.frames),
                np.array([number.get(t, len(number)) for t in tokens], int),
            )
            for item, tokens in zip(heard, references, strict=True)
        ]

    def predict(self, recordings: Any) -> list[list[str]]:
        """The tokens of each recording: a folder, or a list of paths, arrays or Recording."""
        return [tokens for _, tokens in self._transcribe(recordings, None)]

    def evaluate(
        self, recordings: Any, transcripts: Any = None, *, fold: Any = None
    ) -> dict[str, Any]:
        """What `structlat.metrics.error_rates` gives; `rate` is the PER or WER."""
        self._check_fitted()
        given = self._recordings(recordings, transcripts, self._lexicon is not None, None)
        return summarise(self._compared(given, fold))

    def _compared(self, recordings: list[Recording], fold: Any) -> list[Compared]:
        pronouncer = Pronouncer(self._lexicon)
        references = [[_as_in_lexicon(pronouncer, r.tokens or [])] for r in recordings]
        return list(compare_each(zip(references, self.predict(recordings), strict=True), fold=fold))

    def score(self, recordings: Any, transcripts: Any = None) -> float:
        """1 - the error rate."""
        return 1 - self.evaluate(recordings, transcripts)["rate"]

    def _examples(self, recordings: Any, transcripts: Any) -> list[Any]:
        words = self._pronouncer(getattr(self, "_lexicon", None)).lexicon is not None
        return self._recordings(recordings, transcripts, words, None)

    def _fit_prior(self, examples: list[Any], zero: bool) -> None:
        # Normalising by speaker would make one recording's output depend on others.
        self.fit([replace(recording, speaker=None) for recording in examples])
        self._alone = True

    def _measured(self, examples: list[Any], guided: bool) -> Speech:
        model = self._acoustic
        held = self._held(model, Pronouncer(self._lexicon), examples, None)
        return Speech(model.hmm, model.observe, model.dimension, held)

    def _loss_in_words(self) -> str:
        return f"its edits over its {'words' if self._lexicon else 'phones'}, capped at 1"

    def _error_score(self) -> float:
        return (_WORDS if self._lexicon else _PHONES).loss_scale

    def _vector(self) -> Array:
        return self._acoustic.weights

    def _set_vector(self, weights: Array) -> None:
        self._acoustic = replace(self._acoustic, weights=weights)


def _as_in_lexicon(pronouncer: Pronouncer, tokens: Sequence[str]) -> list[str]:
    return [entry or token for token in tokens if (entry := pronouncer.entry(token)) != ""]


def _pieces(model: AcousticModel, utterance: Utterance) -> list[Example]:
    """The utterance, cut where tokens start, since edit distance costs frames times tokens."""
    inputs, tokens = model.inputs(utterance.heard.frames), np.array(utterance.tokens, int)
    cuts = [(0, 0)]
    for place, frame in enumerate(utterance.starts.tolist()):
        if frame - cuts[-1][1] > _PIECE and len(inputs) - frame > _PIECE // 4:
            cuts.append((place, frame))
    return [
        Example(
            inputs[start:end],
            tokens[first:last],
            utterance.columns[start:end] // model.hmm.substates,
        )
        for (first, start), (last, end) in pairwise([*cuts, (len(tokens), len(inputs))])
    ]
