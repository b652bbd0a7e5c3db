"""Phone and word recognition."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from structlat import losses
from structlat.errors import note
from structlat.io.recordings import OnError, Recording, leave_out_of_training
from structlat.io.spool import Spool
from structlat.io.text import PathLike
from structlat.learn.certifiable import Certifiable
from structlat.learn.estimator import interruptible
from structlat.learn.predictions import Predictions
from structlat.learn.shards import Part, Shards
from structlat.learn.stage import Defaults
from structlat.learn.training_set import InMemory, Split, TrainingSet
from structlat.metrics.edits import ErrorRates, error_rates
from structlat.metrics.folding import Fold
from structlat.ragged import Array
from structlat.speech import bootstrap, defaults, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.base import NothingUsable, SpeechEstimator, try_each
from structlat.speech.bootstrap import Utterance
from structlat.speech.inputs import RecordingsLike, Transcripts
from structlat.speech.pronouncing import Pronouncer
from structlat.speech.structure import SpeechExample, SpeechStructure

_PIECE = 800  # frames; a longer recording is trained on in pieces of about this length
_SHARD_SECONDS = 3600.0


@dataclass(kw_only=True, eq=False)
class Recognizer(SpeechEstimator, Certifiable[RecordingsLike, Transcripts, Recording]):
    """Turns audio into phones or, with a lexicon, into words. See docs/speech.md.

    Args:
        loss: "edit" (the default); "hamming", for frames whose phone differs from that of a first
            alignment; or an object of `structlat.losses`.
        lexicon: Pronunciations, as `G2P.fit` takes them. With them, transcripts are words.
        shards: A folder for the encoded corpus, which then stays on disk.

    It also takes the other options of speech, which docs/speech.md lists, and those of every task,
    in docs/training.md.
    """

    loss: str | losses.Loss[Hashable] | None = None
    shards: PathLike | None = None

    task = "speech"
    _EXAMPLE_NAME = "recording"

    # Training.

    @interruptible
    def fit(
        self,
        recordings: RecordingsLike,
        transcripts: Transcripts | None = None,
        *,
        dev: RecordingsLike | None = None,
        init: "Recognizer | PathLike | None" = None,
    ) -> Self:
        """Train.

        Args:
            recordings: A folder, or a list of Recording. With `transcripts`, the list may also hold
                paths or arrays. One that cannot be used is left out, with a warning.
            transcripts: For each recording, a string, a list of tokens, or a list of
                (token, start, end) in seconds.
            dev: A folder or a list of Recording that chooses when to stop. By default, part of the
                data.
            init: A Recognizer or its path, to continue from. Its features and sub-states are used,
                whatever this one's parameters say.

        Returns:
            This estimator.
        """
        self._cmvn_per_recording = False
        start = self._begin_fit(init)
        loss = defaults.RECOGNIZER_LOSSES.resolve(self.loss)
        pronouncer = self._pronouncer(start.lexicon_ if start else None)
        stage = defaults.WORD_STAGE if pronouncer.takes_words else defaults.PHONE_STAGE
        if isinstance(loss, losses.LabelLoss):  # an error is then one frame, and not one token
            stage = replace(stage, loss_scale=1.0)
        stages = self._plan_stages(Defaults(None, stage, stage.rate))

        words = pronouncer.takes_words
        given = self._recordings(recordings, transcripts, words, leave_out_of_training)
        model, examples = self._training_set(given, pronouncer, start._acoustic if start else None)
        dev_data = None
        if dev is not None:
            dev_data = self._for_scoring(model, pronouncer, dev, leave_out_of_training)
        weights = self._train(stages, examples, dev_data if dev_data and dev_data.size else None)
        self._acoustic, self.lexicon_ = replace(model, weights=weights), pronouncer.lexicon
        return self

    def _training_set(
        self, recordings: list[Recording], pronouncer: Pronouncer, start: AcousticModel | None
    ) -> tuple[AcousticModel, TrainingSet]:
        """With shards, the model's transforms and the warm start come from the first alone."""
        first, *later = [recordings] if self.shards is None else self._in_shards(recordings)
        model, utterances = self._first_alignment(first, pronouncer, start, sum(later, []))
        origins, examples = _examples_of(model, utterances)
        if start is None:
            model = bootstrap.with_gmm_of(model, utterances)

        def warm_start(chosen_examples: Array) -> Array:
            weights = model.weights
            if start is None:
                note("Training the frame classifier.")
                allowed = set(origins[chosen_examples].tolist())
                chosen = [u for u in utterances if u.origin in allowed]
                weights = bootstrap.warm_weights(
                    model, chosen, pronouncer.takes_words, self.seed, self.jobs
                )
            if later:
                utterances.clear()  # makes room for the other shards
            return weights

        data = model.structure(examples, defaults.RECOGNIZER_LOSSES.resolve(self.loss))
        for_scoring = model.structure(examples, self._scoring_loss())
        if self.shards is None or not later:
            refit = sum(len(example.frames) for example in examples) < defaults.SMALL_CORPUS
            return model, InMemory(data, warm_start, defaults.BATCH_SIZE, refit, for_scoring)
        align_later = partial(self._align_shards, later, pronouncer, model)
        return model, _ShardedSpeech(data, for_scoring, warm_start, align_later, self.shards)

    def _in_shards(self, recordings: list[Recording]) -> list[list[Recording]]:
        """Whole speakers at random, in parts of about _SHARD_SECONDS."""
        rng = np.random.default_rng(self.seed)
        sample = [recordings[index] for index in rng.permutation(len(recordings))[:16]]
        seconds = try_each(lambda r: self._extract(r).duration, sample, self.jobs, lambda _: None)
        recordings_per_shard = round(_SHARD_SECONDS * len(seconds) / max(sum(seconds), 1e-3))
        groups = inputs.group_by_speaker(recordings, recordings_per_shard, rng)
        return [[recordings[index] for index in group] for group in groups] or [[]]

    def _align_shards(
        self,
        shards: list[list[Recording]],
        pronouncer: Pronouncer,
        model: AcousticModel,
        weights: Array,
    ) -> Iterator[list[SpeechExample]]:
        model = replace(model, weights=weights)
        for recordings in shards:
            try:
                yield _examples_of(*self._first_alignment(recordings, pronouncer, model))[1]
            except NothingUsable:
                continue

    def _scoring_loss(self) -> losses.SequenceLoss:
        """The loss on held-out recordings, which have no first alignment to count frames by."""
        loss = defaults.RECOGNIZER_LOSSES.resolve(self.loss)
        return loss if isinstance(loss, losses.SequenceLoss) else losses.Edit()

    def _for_scoring(
        self,
        model: AcousticModel,
        pronouncer: Pronouncer,
        recordings: RecordingsLike,
        on_error: OnError,
    ) -> SpeechStructure:
        """A token that the model lacks stays in the reference, as an error."""
        given = self._recordings(recordings, None, pronouncer.takes_words, on_error)
        examples = []
        for features in self._normalised_features(model, given, self.jobs, on_error):
            tokens = pronouncer.as_in_lexicon(features.recording.tokens or [])
            numbers = np.array(inputs.token_numbers(model.hmm, tokens), int)
            examples.append(SpeechExample(model.project(features.frames), numbers))
        return model.structure(examples, self._scoring_loss())

    # Prediction.

    def predict(self, recordings: RecordingsLike) -> list[list[str]]:
        """Recognise speech.

        Args:
            recordings: A folder, or a list of paths, arrays of samples at 16 kHz, or Recording.

        Returns:
            The phones or words of each recording.
        """
        return Predictions(tokens for _, tokens in self.transcribe(recordings))

    def references(self, recordings: Iterable[Recording]) -> list[list[str]]:
        """The transcripts of these recordings, as `evaluate` compares them with `predict`.

        Returns:
            The tokens of each, spelled as in the model's lexicon and without punctuation.
        """
        self._check_fitted()
        pronouncer = Pronouncer(self.lexicon_)
        return [pronouncer.as_in_lexicon(recording.tokens or []) for recording in recordings]

    def evaluate(
        self,
        recordings: RecordingsLike,
        transcripts: Transcripts | None = None,
        *,
        fold: Fold | None = None,
    ) -> ErrorRates:
        """Score the predictions against known transcripts.

        Args:
            recordings: As for `fit`.
            transcripts: As for `fit`.
            fold: A map of phones to apply first, such as "timit39".

        Returns:
            What `structlat.metrics.error_rates` gives. Its `rate` is the PER or WER.
        """
        self._check_fitted()
        given = self._recordings(recordings, transcripts, self.lexicon_ is not None, None)
        return error_rates(self.references(given), self.predict(given), fold=fold)

    def score(self, recordings: RecordingsLike, transcripts: Transcripts | None = None) -> float:
        """1 - the error rate. The arguments are as for `fit`."""
        return 1 - self.evaluate(recordings, transcripts)["rate"]

    # What `Certifiable` needs.

    def _examples(self, inputs: RecordingsLike, outputs: Transcripts | None) -> list[Recording]:
        return self._recordings(inputs, outputs, self._pronouncer(self.lexicon_).takes_words, None)

    def _examples_to_certify(
        self, inputs: RecordingsLike, outputs: Transcripts | None
    ) -> list[Recording]:
        self._begin_fit(None)
        return self._recordings(inputs, outputs, self._pronouncer(None).takes_words, None)

    def _fit_prior(self, examples: list[Recording], zero: bool) -> None:
        # Normalising by speaker would make one recording's output depend on others.
        self.fit([replace(recording, speaker=None) for recording in examples])
        self._cmvn_per_recording = True

    def _measurable(self, examples: list[Recording], keep_references: bool) -> SpeechStructure:
        return self._for_scoring(self._acoustic, Pronouncer(self.lexicon_), examples, None)

    def _loss_in_words(self) -> str:
        tokens = "words" if self.lexicon_ else "phones"
        return f"its {self._scoring_loss()._UNITS} over its {tokens}, capped at 1"

    def _loss_scale(self) -> float:
        return (defaults.WORD_STAGE if self.lexicon_ else defaults.PHONE_STAGE).loss_scale

    def _get_weights(self) -> Array:
        return self._acoustic.weights

    def _set_weights(self, weights: Array) -> None:
        self._acoustic = replace(self._acoustic, weights=weights)


@dataclass(frozen=True)
class _ShardedSpeech:
    """The `TrainingSet` of a corpus on disk. Only its first shard has examples to hold out."""

    first_shard: SpeechStructure
    for_scoring: SpeechStructure
    warm_start: Callable[[Array], Array]
    align_later_shards: Callable[[Array], Iterable[list[SpeechExample]]]  # under given weights
    folder: PathLike

    refit = False

    @property
    def size(self) -> int:
        return self.first_shard.size

    def split(self, held_out: Array, kept: Array) -> Split:
        stored, size = Spool[Part](self.folder), len(kept)
        stored.append(Part({"examples": self.first_shard.examples}, kept))
        weights = self.warm_start(kept)
        for examples in self.align_later_shards(weights):
            stored.append(Part({"examples": examples}, np.arange(len(examples))))
            size += len(examples)
        shards = Shards(replace(self.first_shard, examples=[]), stored, size)
        dev_examples = [self.for_scoring.examples[index] for index in held_out]
        dev = replace(self.for_scoring, examples=dev_examples) if dev_examples else None
        return Split(shards, dev, weights, defaults.BATCH_SIZE)


def _examples_of(
    model: AcousticModel, utterances: Sequence[Utterance]
) -> tuple[Array, list[SpeechExample]]:
    """The origin of each example, and the examples. Perturbed copies are for the warm start."""
    origins, examples = [], []
    for utterance in utterances:
        if utterance.features.speed == 1:
            pieces = _pieces(model, utterance)
            origins += [utterance.origin] * len(pieces)
            examples += pieces
    return np.array(origins), examples


def _pieces(model: AcousticModel, utterance: Utterance) -> list[SpeechExample]:
    """The utterance, cut where tokens start, since edit distance costs frames times tokens."""
    frames, tokens = model.project(utterance.features.frames), np.array(utterance.tokens, int)
    phones = utterance.pdfs // model.hmm.substates
    cuts = [(0, 0)]  # each is (token, frame)
    for token, frame in enumerate(utterance.token_starts.tolist()):
        if frame - cuts[-1][1] > _PIECE and len(frames) - frame > _PIECE // 4:
            cuts.append((token, frame))
    return [
        SpeechExample(frames[start:end], tokens[first:last], phones[start:end])
        for (first, start), (last, end) in pairwise([*cuts, (len(tokens), len(frames))])
    ]
