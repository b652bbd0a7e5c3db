"""Phone and word recognition."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from structlat import losses
from structlat.errors import StructlatError
from structlat.io.speech.recordings import OnError, Recording, leave_out_of_training
from structlat.io.text import PathLike
from structlat.learn.certifiable import Certifiable, check_countable
from structlat.learn.checkpoint import EpochRecord
from structlat.learn.estimator import interruptible
from structlat.learn.stackable import Stackable, StackingPlan, can_fold
from structlat.learn.trainer import mean_loss
from structlat.learn.training_set import InMemory, TrainingSet
from structlat.metrics.edits import ErrorRates, error_rates
from structlat.metrics.folding import Fold
from structlat.ragged import Array
from structlat.speech import bootstrap, defaults, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.base import NothingUsable, SpeechEstimator, try_each
from structlat.speech.idle_options import changed_stage_options, refuse_idle
from structlat.speech.inputs import RecordingsLike, Transcripts
from structlat.speech.pronouncing import Pronouncer
from structlat.speech.stacking_terms import recogniser_terms
from structlat.speech.structure import SpeechExample, SpeechLoss, SpeechStructure
from structlat.speech.training_sets import AlignedSpeech, ShardedSpeech, examples_of
from structlat.values.predictions import Predictions
from structlat.values.stage import TunedStages

_SHARD_SECONDS = 3600.0


@dataclass(kw_only=True, eq=False)
class Recognizer(SpeechEstimator, Certifiable[RecordingsLike, Transcripts, Recording], Stackable):
    """Turns audio into phones or, with a lexicon, into words. See docs/speech.md.

    Args:
        loss: "edit" (the default); "hamming", for frames whose phone differs from that of a first
            alignment; an object of `structlat.losses`; or a function of (reference, prediction).
        lexicon: Pronunciations, as `G2P.fit` takes them. With them, transcripts are words.
        shards: A folder for the encoded corpus, which then stays on disk.
        all_weights: Whether a stage trains every weight on the loss, between the warm start and
            stacking. By default it runs only where stacking cannot do its work. `surrogate`,
            `epochs` and the like set that stage if it runs, and otherwise the stacking stage.

    It also takes the other options of speech, which docs/speech.md lists, and those of every task,
    in docs/training.md.
    """

    loss: str | losses.Loss[Hashable] | losses.LossFunction | None = None
    shards: PathLike | None = None
    all_weights: bool | None = None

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
            dev: A folder or a list of Recording that chooses when to stop, and joins the folds of
                the stacking stage.
            init: A Recognizer or its path, to continue from. Its features and sub-states are used,
                whatever this one's parameters say.

        Returns:
            This estimator.
        """
        self._cmvn_per_recording = False
        start = self._begin_fit(init)
        loss = defaults.RECOGNIZER_LOSSES.resolve(self.loss)
        pronouncer = self._pronouncer(start.lexicon_ if start else None)
        words = pronouncer.takes_words
        is_plain = not (start or self.shards or self.scheduler)
        stacks = self._stacks(is_plain and not isinstance(loss, losses.LabelLoss))
        all_weights = self._trains_all_weights(loss, start is not None, stacks)
        stages = self._plan_stages(self._tuned_stages(words), stacks)
        if stacks and self.shards:
            raise StructlatError("a recogniser is stacked in memory, and so takes no shards")

        given = self._recordings(recordings, transcripts, words, leave_out_of_training)
        given = inputs.cut_at_turns(given, words) if any(r.turns for r in given) else given
        first, *later = [given] if self.shards is None else self._in_shards(given)
        old = start._acoustic if start else None
        model, utterances = self._first_alignment(first, pronouncer, old, sum(later, []))
        if old is None:
            model = bootstrap.with_gmm_of(model, utterances)
        aligned = AlignedSpeech(model, utterances, words, old is None, self.seed, self.jobs)
        examples = self._training_set(aligned, later, pronouncer)
        has_folds = can_fold(examples, aligned.groups)
        if all_weights is None:
            all_weights = not has_folds
        if not all_weights and not (stacks and (dev is not None or has_folds and self.folds != 0)):
            refuse_idle(
                "when training ends at the warm start. Turn on stacking, or all the weights",
                loss=not isinstance(loss, losses.SequenceLoss),
                **changed_stage_options(self, self._tuned_stages(words)),
            )
        dev_data = None
        if dev is not None:
            dev_data = self._for_scoring(model, pronouncer, dev, leave_out_of_training)
            dev_data = dev_data if dev_data.size else None

        if all_weights:
            weights = self._train(stages, examples, dev_data)
        else:
            weights = aligned.warm_start(np.arange(examples.size))
            stages, self.history_, self.certificate_ = [], [], None
        if stacks:
            plan = self._stacking_plan(aligned, takes_options=not all_weights)
            weights = self._stack(plan, weights, stages, examples, dev_data)
        if dev_data is not None and not (self.history_ or self._stopped_by_user):
            self.history_ = [self._record_of_warm_start(dev_data, weights)]
        self._acoustic = replace(model, weights=weights)
        self.lexicon_ = pronouncer.lexicon_to_keep(model.hmm.tokens)
        return self

    def _record_of_warm_start(self, dev: SpeechStructure, weights: Array) -> EpochRecord:
        """With no stage to stop, `dev` still measures the model, for a curve or a sweep."""
        loss = mean_loss(dev, weights, defaults.BATCH_SIZE, self.jobs)
        return EpochRecord(
            stage=0,
            surrogate="warm start",
            epoch=0,
            objective=loss,
            exact=1.0,
            dev_loss=loss,
            best=True,
        )

    def _tuned_stages(self, words: bool) -> TunedStages:
        """Return the defaults of the stage that trains every weight."""
        stage = defaults.WORD_STAGE if words else defaults.PHONE_STAGE
        if isinstance(defaults.RECOGNIZER_LOSSES.resolve(self.loss), losses.LabelLoss):
            stage = replace(stage, loss_scale=1.0)  # an error is one frame, and not one token
        return TunedStages(None, stage, stage.rate)

    def _trains_all_weights(self, loss: SpeechLoss, continues: bool, stacks: bool) -> bool | None:
        """Say whether the stage of every weight runs. None means only if there are no folds."""
        beyond_stacking = {
            "shards": self.shards,
            "scheduler": self.scheduler,
            "loss": isinstance(loss, losses.LabelLoss),
            "stages": self.stages,
            "cccp": self.cccp,
            "l2": self.l2 == "theorem",
            "init": continues and not stacks,
        }
        if self.all_weights is not None:
            if not self.all_weights:
                refuse_idle("unless all the weights are trained", **beyond_stacking)
            return bool(self.all_weights)
        # By edit distance, training every weight gains no more than stacking, and takes longer.
        if any(beyond_stacking.values()) or continues or not isinstance(loss, losses.SequenceLoss):
            return True
        return None

    def _stacking_plan(self, aligned: AlignedSpeech, takes_options: bool) -> StackingPlan:
        tuned = defaults.WORD_STACKING if aligned.words else defaults.PHONE_STACKING
        terms = partial(recogniser_terms, aligned.model, aligned.words, tuned.stage.loss_scale)
        if takes_options:
            [stage] = self._plan_stages(TunedStages(None, tuned.stage, tuned.stage.rate), True)
            tuned = tuned._replace(stage=stage)
        loss = defaults.RECOGNIZER_LOSSES.resolve(self.loss)
        fold = partial(aligned.fold, loss, self._scoring_loss())
        return StackingPlan(tuned, terms, aligned.groups, fold)

    def _training_set(
        self, first: AlignedSpeech, later: list[list[Recording]], pronouncer: Pronouncer
    ) -> TrainingSet:
        """With `later` shards, the model's transforms and the warm start come from the first."""
        model, examples = first.model, first.examples
        data = model.structure(examples, defaults.RECOGNIZER_LOSSES.resolve(self.loss))
        for_scoring = model.structure(examples, self._scoring_loss())
        if self.shards is None or not later:
            refit = sum(len(example.frames) for example in examples) < defaults.SMALL_CORPUS
            return InMemory(data, first.warm_start, defaults.BATCH_SIZE, refit, for_scoring)
        align_later = partial(self._align_shards, later, pronouncer, model)
        return ShardedSpeech(first, data, for_scoring, align_later, self.shards)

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
                yield examples_of(*self._first_alignment(recordings, pronouncer, model))[1]
            except NothingUsable:
                continue

    def _scoring_loss(self) -> losses.SequenceLoss | losses.Function:
        """The loss on held-out recordings, which have no first alignment to count frames by."""
        loss = defaults.RECOGNIZER_LOSSES.resolve(self.loss)
        return losses.Edit() if isinstance(loss, losses.LabelLoss) else loss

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
            frames, name = model.project(features.frames), features.recording.name
            examples.append(SpeechExample(frames, numbers, name=name, written=tokens))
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

    def _check_measurable(self) -> None:
        check_countable(self._scoring_loss())

    def _fit_prior(self, examples: list[Recording], zero: bool) -> None:
        if zero:
            words = self._pronouncer(None).takes_words
            changed = changed_stage_options(self, self._tuned_stages(words))
            changed.pop("epochs")  # the certified weights are trained for that many
            stages = {
                "stacking": self.stacking,
                "folds": self.folds,
                "all_weights": self.all_weights,
            }
            refuse_idle("on a zero prior, which is not trained", **changed, **stages)
        # Normalising by speaker would make one recording's output depend on others.
        self.fit([replace(recording, speaker=None) for recording in examples])
        self._cmvn_per_recording = True

    def _measurable(self, examples: list[Recording], keep_references: bool) -> SpeechStructure:
        return self._for_scoring(self._acoustic, Pronouncer(self.lexicon_), examples, None)

    def _loss_in_words(self) -> str:
        tokens = "words" if self.lexicon_ else "phones"
        loss = self._scoring_loss()
        assert isinstance(loss, losses.SequenceLoss)
        return f"its {loss._UNITS} over its {tokens}, capped at 1"

    def _loss_scale(self) -> float:
        return (defaults.WORD_STAGE if self.lexicon_ else defaults.PHONE_STAGE).loss_scale

    def _get_weights(self) -> Array:
        return self._acoustic.weights

    def _set_weights(self, weights: Array) -> None:
        self._acoustic = replace(self._acoustic, weights=weights)
