"""Phone and word recognition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from structlat.features.hearing import by_voice
from structlat.features.pronouncing import Pronouncer
from structlat.io.recordings import OnError, Recording
from structlat.io.spool import Spool
from structlat.io.text import PathLike
from structlat.learn import bootstrap
from structlat.learn.bootstrap import Utterance
from structlat.learn.shards import Part, Shards
from structlat.learn.stage import Defaults, Stage
from structlat.metrics.edits import Compared, compare_each, summarise
from structlat.ragged import Array
from structlat.structures.acoustic_model import AcousticModel
from structlat.structures.speech import Example, Speech
from structlat.tasks import speech_data
from structlat.tasks.certifiable import Certifiable
from structlat.tasks.estimator import interruptible
from structlat.tasks.speech import NothingUsable, SpeechEstimator, skip

_PIECE = 800  # frames; a longer recording is trained on in pieces of about this length
_SMALL = 60_000  # frames; below this, held-out recordings are trained on in a second run
_SHARD_SECONDS = 3600.0

_PHONES = Stage("ramp-both", 3, "adagrad", 0.02, loss_scale=4.0, patience=2)
_WORDS = replace(_PHONES, epochs=2, loss_scale=20.0)


@dataclass(kw_only=True, eq=False)
class Recognizer(SpeechEstimator, Certifiable):
    """Turns audio into phones or, with a lexicon, into words. See docs/speech.md.

    `loss` is "edit", or "hamming" for frames whose phone differs from a first alignment's.
    """

    shards: PathLike | None = None  # a folder for the encoded corpus, which then stays on disk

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
        first, *later = [given] if self.shards is None else self._in_parts(given)
        acoustic, unread = start and start._acoustic, [r for part in later for r in part]
        model, utterances = self._first_alignment(first, pronouncer, acoustic, unread)
        origins, examples = _examples_of(model, utterances)
        if not start:
            model = bootstrap.with_mixtures(model, utterances)

        def warm_start(chosen: Array) -> Array:
            if start:
                return model.weights
            self._say("Training the frame classifier.")
            seen = set(origins[chosen].tolist())
            own = [u for u in utterances if u.origin in seen]
            return bootstrap.warm_weights(model, own, words, self.seed, self.jobs)

        def judged(examples: list[Example]) -> list[Example]:
            return examples if hamming else [e._replace(phones=None) for e in examples]

        plain = [example._replace(phones=None) for example in examples]
        empty = Speech(model.hmm, model.observe, model.dimension, [])
        held = None if dev is None else self._held(model, pronouncer, dev, skip)
        data: Speech | Shards = replace(empty, examples=judged(examples))
        initial: Any = warm_start
        if later:
            assert self.shards is not None
            left_out, kept = self._held_out(stages if held is None else [], len(examples))
            held, stored = held or [plain[index] for index in left_out], Spool(self.shards)
            stored.append(Part({"examples": judged(examples)}, kept))
            initial, size = warm_start(kept), len(kept)
            utterances.clear()
            for own in self._later_examples(replace(model, weights=initial), pronouncer, later):
                stored.append(Part({"examples": judged(own)}, np.arange(len(own))))
                size += len(own)
            data = Shards(empty, stored, size)
        weights = self._learn(
            stages,
            data,
            initial,
            batch=2,
            dev=replace(empty, examples=held) if held else None,
            unguided=replace(empty, examples=plain),
            refit=sum(len(example.frames) for example in examples) < _SMALL,
        )
        self._acoustic, self._lexicon = replace(model, weights=weights), pronouncer.lexicon
        return self

    def _in_parts(self, recordings: list[Recording]) -> list[list[Recording]]:
        """Whole speakers at random, in parts of about _SHARD_SECONDS."""
        rng = np.random.default_rng(self.seed)
        sample = [recordings[index] for index in rng.permutation(len(recordings))[:16]]
        seconds = self._each(lambda r: self._ear().hear(r).duration, sample, lambda _: None)
        least = round(_SHARD_SECONDS * len(seconds) / max(sum(seconds), 1e-3))
        groups = speech_data.whole_speakers(recordings, least, rng)
        return [[recordings[place] for place in group] for group in groups] or [[]]

    def _later_examples(
        self, model: AcousticModel, pronouncer: Pronouncer, parts: list[list[Recording]]
    ) -> Iterator[list[Example]]:
        for part in parts:
            try:
                yield _examples_of(*self._first_alignment(part, pronouncer, model))[1]
            except NothingUsable:
                continue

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


def _examples_of(model: AcousticModel, utterances: list[Utterance]) -> tuple[Array, list[Example]]:
    """The origin of each example, and the examples. Perturbed copies are for the warm start."""
    pieces = [(u.origin, p) for u in utterances if u.heard.speed == 1 for p in _pieces(model, u)]
    return np.array([origin for origin, _ in pieces]), [piece for _, piece in pieces]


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
