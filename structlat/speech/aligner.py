"""Forced alignment, trained on words or on marked boundaries."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self, cast

import numpy as np

from structlat import losses, registry
from structlat.arguments import as_list
from structlat.errors import InputError, StructlatError, note
from structlat.io.models.model_file import Contents, require
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import (
    OnError,
    Recording,
    leave_out_of_training,
    report_or_raise,
    timed_phones,
)
from structlat.io.text import PathLike
from structlat.io.transcription.transcripts import TranscriptOptions
from structlat.learn.estimator import initial_model, interruptible
from structlat.learn.stackable import deal
from structlat.learn.training_set import InMemory
from structlat.metrics.boundaries import boundary_scores, segment_scores
from structlat.parallel import Map, thread_map
from structlat.ragged import Array
from structlat.speech import bootstrap, defaults, english, inputs, word_training
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.aligning import Take
from structlat.speech.alignment_run import takes_of
from structlat.speech.base import NothingUsable, SpeechEstimator, try_each
from structlat.speech.bootstrap import Utterance
from structlat.speech.borrowing import CannotBorrow, from_borrowed
from structlat.speech.boundaries import BoundaryStructure, Candidates
from structlat.speech.boundary_features import PhoneStatistics
from structlat.speech.boundary_network import BoundaryNetwork
from structlat.speech.cmvn import apply_cmvn
from structlat.speech.frontend import Features, FlooredMfcc
from structlat.speech.idle_options import changed_stage_options, refuse_idle
from structlat.speech.inputs import RecordingsLike, Transcripts
from structlat.speech.marked_boundaries import SecondPass, fit_network, phone_statistics
from structlat.speech.marked_words import MarkedSearch, MarkedWord, excerpts_with_marks
from structlat.speech.phone_sets import without_case_or_stress
from structlat.speech.pronouncing import Pronouncer
from structlat.speech.readings import Reader, Script
from structlat.speech.spelling_out import is_english

_FEWEST_TO_HALVE = 6  # speakers, or else recordings
_PHONES_AS_WRITTEN = Pronouncer(None)


@dataclass(kw_only=True, eq=False)
class Aligner(SpeechEstimator):
    """Times the words and phones of a transcript. See docs/alignment.md.

    Trained on words, it is a set of GMMs that adapts to each speaker that it aligns. Trained on
    phones with marked times, it has a second pass that learns where those times are put.
    `structlat.load("english")` gives one that is ready to use.

    Args:
        loss: "tau-insensitive" (the default), the time by which a boundary is off beyond `tau`;
            "tau-alignment", the count of boundaries off by more than `tau`; or a
            `losses.BoundaryLoss`.
        tau: In seconds, for a loss given by its name. By default 0.005 and 0.01 for the two.
        lexicon: Pronunciations, which the model keeps.
        language: A code such as "en" or "de", for reading numbers aloud. "en" also brings CMUdict
            and a G2P, so that no lexicon is needed.
        flat_start: Train on words from nothing, and not from the nearest phones of "english".
        networks: On marked phones, whether four small networks score each boundary beside the
            linear model that the stages train. They do unless `init` has none.
        features: On words, the default becomes "floored-mfcc", which "english" was trained on.

    It also takes the other options of speech, which docs/speech.md lists, and those of every task,
    in docs/training.md.
    """

    loss: str | losses.BoundaryLoss | None = None
    tau: float | None = None
    language: str | None = None
    flat_start: bool = False
    networks: bool | None = None

    task = "aligner"
    _network = cast(BoundaryNetwork | None, None)

    @property
    def trained_on_words_(self) -> bool:
        """False if it was trained on phones with marked times."""
        self._check_fitted()
        return self._trained_on_words

    @property
    def _needs_fine_frames(self) -> bool:
        return not self._trained_on_words

    # Training.

    @interruptible
    def fit(
        self,
        recordings: RecordingsLike,
        transcripts: Transcripts | None = None,
        *,
        dev: RecordingsLike | None = None,
        init: "Aligner | PathLike | None" = None,
    ) -> Self:
        """Train on phones with marked times or, if there are none, on words.

        The arguments are as for `Recognizer.fit`. On marked phones, `init` keeps its first pass as
        it is, and only the second is trained. On words it takes the place of "english" as the
        model to start from. A word that has marked times is kept within them. Words train no
        loss and no stages, so `dev` and the options of those are refused.

        Returns:
            This estimator.
        """
        if not isinstance(recordings, str | os.PathLike | np.ndarray):
            recordings = as_list(recordings, "recordings")  # they are read twice
        transcripts = None if transcripts is None else as_list(transcripts, "transcripts")
        start = self._begin_fit(init)
        on_words = self.reads_words(self._timed_labels(recordings, transcripts), start)
        if start and start._trained_on_words != on_words:
            kinds = ("words", "marked phones") if on_words else ("marked phones", "words")
            raise StructlatError("an aligner of {} cannot start from one of {}".format(*kinds))
        self._trained_on_words = on_words
        if on_words:
            self._check_options_on_words(dev, start)
            self._fit_on_words(recordings, transcripts, start)
        else:
            self._fit_on_marks(recordings, transcripts, dev, start)
        return self

    def reads_words(self, timed_labels: Sequence[str], init: "Aligner | None" = None) -> bool:
        """Whether `fit` takes transcripts as words, given a sample of their labels that have times.

        It does if it has pronunciations, unless those labels are phones.
        """
        lexicon = self._pronouncer(init.lexicon_ if init else None).lexicon
        if lexicon is None and not (init and init.language):
            return False
        phones = {p for variants in (lexicon or {}).values() for own in variants for p in own}
        phones = set(map(without_case_or_stress, phones or english.PHONES))
        labels = [label.strip(".,?!").casefold() for label in timed_labels]
        has_cmudict = is_english(self.language or (init and init.language) or "")
        words = {word.casefold() for word in lexicon or {}}
        as_words = sum(w in words or (has_cmudict and bool(english.look_up(w))) for w in labels)
        as_phones = sum(without_case_or_stress(label) in phones for label in labels)
        return not labels or (2 * as_words > len(labels) and 2 * as_phones < len(labels))

    def _timed_labels(self, given: RecordingsLike, transcripts: Transcripts | None) -> list[str]:
        if isinstance(given, str | os.PathLike) and transcripts is None:
            return timed_phones(given, True, TranscriptOptions(words=False))
        recordings = self._recordings(given, transcripts, False, None)
        return [token for r in recordings if r.times for token in r.tokens or []]

    def _check_options_on_words(self, dev: RecordingsLike | None, start: Self | None) -> None:
        refuse_idle(
            "on an aligner of words. It is for phones with marked times",
            dev=dev is not None,
            tau=self.tau is not None and not self._has_default_loss,
            loss=not self._has_default_loss,
            networks=self.networks,
            random_features=self.random_features not in (0, Aligner.random_features),
            **changed_stage_options(self, defaults.ALIGNER_STAGES),
        )
        refuse_idle("with an initial model to start from", flat_start=self.flat_start and start)

    def _fit_on_words(
        self, recordings: RecordingsLike, transcripts: Transcripts | None, start: Self | None
    ) -> None:
        if start is None and self._front_end.name == "mfcc":
            self._front_end = FlooredMfcc()
        self.language = self.language or (start.language if start else None)
        pronouncer = self._pronouncer(start.lexicon_ if start else None)
        phones = [p for own in (pronouncer.lexicon or {}).values() for ps in own for p in ps]
        phones += english.PHONES if is_english(self.language or "") else ()
        hmm = word_training.phone_loop(phones, *self._topology(start._acoustic if start else None))
        given = self._recordings(recordings, transcripts, True, leave_out_of_training)
        model, takes = self._takes_to_train_on(given, Reader(hmm, pronouncer, self.language))
        with thread_map(self.jobs) as mapper:
            borrowed = None if self.flat_start else self._borrowed(model, takes, start, mapper)
            self._acoustic = borrowed or word_training.from_flat_start(model, takes, mapper)
        self.lexicon_, self.history_, self._network = pronouncer.lexicon, [], None

    def _takes_to_train_on(
        self, recordings: list[Recording], reader: Reader
    ) -> tuple[AcousticModel, list[Take]]:
        """Return a model that has its transforms and no GMMs yet, and the excerpts for it."""
        hmm, shift = reader.hmm, self._front_end.frame_shift

        def read(
            item: tuple[Recording, list[MarkedWord]],
        ) -> tuple[Features, Script, MarkedSearch | None]:
            excerpt, marks = item
            script = reader.read(excerpt.name, excerpt.tokens or [])
            features = self._extract(excerpt)
            inputs.check_trainable(
                features, script.fewest_phones, 1 if hmm.skips else hmm.substates
            )
            words = [
                (round(start / shift), round(end / shift), reader.read(excerpt.name, [token]))
                for start, end, token in marks
            ]
            search = MarkedSearch(hmm, script, words, len(features.frames)) if words else None
            return features, script, search

        note(f"Reading {len(recordings):,} recordings.")
        excerpts = list(excerpts_with_marks(recordings))
        found = try_each(read, excerpts, self.jobs, leave_out_of_training)
        if not any(script.slots for _, script, _ in found):
            raise NothingUsable("none of the recordings can be used")
        extracted, scripts, searches = zip(*found, strict=True)
        word_training.report_unknown(scripts)
        for features in extracted:
            features.check_width(extracted[0].frames.shape[1])
        normalised, global_stats = apply_cmvn(list(extracted))
        model = word_training.untrained(hmm, [f.frames for f in normalised], global_stats)
        takes = takes_of(model, list(zip(normalised, scripts, strict=True)), True, quick=True)
        for take, search in zip(takes, searches, strict=True):
            take.search = search or take.search
        if any(searches):
            note("Keeping each word that has marked times within them.")
        return model, takes

    def _borrowed(
        self, model: AcousticModel, takes: list[Take], start: Self | None, mapper: Map
    ) -> AcousticModel | None:
        """Train from `start`, or else from "english". Return None if that one is of no use."""
        lender = start or initial_model(registry.READY_MODELS["english"], type(self))
        try:
            if self._front_end.name != lender._front_end.name:
                raise CannotBorrow(f"its features are {lender._front_end.name}")
            if model.hmm.substates != lender._acoustic.hmm.substates:
                raise CannotBorrow(f"its phones have {lender._acoustic.hmm.substates} sub-states")
            return from_borrowed(model, takes, lender._acoustic, mapper)
        except CannotBorrow as reason:
            if start:
                raise StructlatError(f"cannot start from the initial model: {reason}") from None
            note(f"Borrowing nothing from english: {reason}.")
            return None

    def _fit_on_marks(
        self,
        recordings: RecordingsLike,
        transcripts: Transcripts | None,
        dev: RecordingsLike | None,
        start: Self | None,
    ) -> None:
        refuse_idle("on marked phones, which borrow nothing anyway", flat_start=self.flat_start)
        stages, loss = self._plan_stages(defaults.ALIGNER_STAGES), self._task_loss()
        self.lexicon_ = self._pronouncer(start.lexicon_ if start else None).lexicon
        given = self._timed_recordings(recordings, transcripts, leave_out_of_training)
        model, utterances = self._first_alignment(
            given, _PHONES_AS_WRITTEN, start._acoustic if start else None
        )
        self._phone_statistics: PhoneStatistics
        if start is None:
            self._phone_statistics = phone_statistics(model, utterances)
            self._acoustic = self._train_first_pass(model, utterances)
            folds = self._cross_fitted(model, utterances)
        else:
            self._phone_statistics, self._acoustic = start._phone_statistics, model
            folds = iter([(model, utterances)])

        examples: list[Candidates] = []
        for first_pass, unseen in folds:
            examples += self._examples(first_pass, [u.features for u in unseen], loss)
        if not examples:
            raise StructlatError("the transcripts have no boundaries to learn from")
        dimension = 1 + self._phone_statistics.block_count * examples[0].features.shape[2]
        initial = start._boundary_weights if start else np.zeros(dimension, np.float32)
        data = InMemory(BoundaryStructure(dimension, examples), initial, defaults.BATCH_SIZE, True)
        dev_examples = [] if dev is None else self._dev_examples(dev, loss)
        dev_data = BoundaryStructure(dimension, dev_examples) if dev_examples else None
        self._boundary_weights: Array = self._train(stages, data, dev_data)
        self._network = None if self._stopped_by_user else self._networks_for(examples, start)

    def _networks_for(
        self, examples: list[Candidates], start: Self | None
    ) -> BoundaryNetwork | None:
        kept = start._network if start else None
        by_default = start is None or kept is not None
        if not (by_default if self.networks is None else self.networks):
            return None
        blocks = self._phone_statistics.block_count
        return kept or fit_network(examples, self._task_loss(), blocks, self.seed, self.jobs)

    @property
    def _has_default_loss(self) -> bool:
        return self._task_loss() == defaults.ALIGNER_LOSSES.resolve(None)

    def _task_loss(self) -> losses.BoundaryLoss:
        loss = defaults.ALIGNER_LOSSES.resolve(self.loss)
        if self.tau is None:
            return loss
        if loss is self.loss or not hasattr(loss, "tau"):
            raise StructlatError("tau applies only to a tau loss that is given by its name")
        return replace(loss, tau=self.tau)

    def _timed_recordings(
        self, recordings: RecordingsLike, transcripts: Transcripts | None, on_error: OnError
    ) -> list[Recording]:
        given = self._recordings(recordings, transcripts, False, on_error)
        if not any(recording.times for recording in given):
            raise StructlatError(
                "an aligner needs phones with marked times, or else words and a lexicon. For "
                "untimed phones, `train speech` gives a model that aligns"
            )
        for recording in given:
            if not recording.times:
                report_or_raise(InputError(recording.name, "its transcript has no times"), on_error)
        return [recording for recording in given if recording.times]

    def _train_first_pass(self, model: AcousticModel, utterances: list[Utterance]) -> AcousticModel:
        note("Training a frame classifier.")
        model = bootstrap.with_gmm_of(model, utterances)
        weights = bootstrap.warm_weights(model, utterances, False, self.seed, self.jobs)
        return replace(model, weights=weights)

    def _cross_fitted(
        self, model: AcousticModel, utterances: list[Utterance]
    ) -> Iterator[tuple[AcousticModel, list[Utterance]]]:
        """Each half with a first pass trained on the other, whose mistakes are then realistic."""
        groups: list[str | int | None] = [u.features.recording.speaker for u in utterances]
        if len(set(groups)) < _FEWEST_TO_HALVE:
            groups = [u.origin for u in utterances]
        if len(set(groups)) < _FEWEST_TO_HALVE:
            yield self._acoustic, utterances
            return
        halves: list[list[Utterance]] = [[], []]
        for utterance, half in zip(utterances, deal(groups, 2), strict=True):
            halves[half].append(utterance)
        yield self._train_first_pass(model, halves[1]), halves[0]
        yield self._train_first_pass(model, halves[0]), halves[1]

    def _dev_examples(self, dev: RecordingsLike, loss: losses.BoundaryLoss) -> list[Candidates]:
        given = self._timed_recordings(dev, None, leave_out_of_training)
        extracted = self._extract_features(given, _PHONES_AS_WRITTEN, 1, perturb=False)
        normalised, _ = apply_cmvn([e.features for e in extracted], self._acoustic.global_stats)
        return self._examples(self._acoustic, normalised, loss)

    def _examples(
        self, first_pass: AcousticModel, utterances: list[Features], loss: losses.BoundaryLoss
    ) -> list[Candidates]:
        second_pass = SecondPass(first_pass, self._phone_statistics, self._front_end.frame_shift)
        examples_of = partial(second_pass.examples, loss)
        return list(chain(*try_each(examples_of, utterances, self.jobs, leave_out_of_training)))

    # Prediction.

    def _refine_boundaries(
        self, features: Features, posteriors: Array, phones: Array, times: Array
    ) -> Array:
        second_pass = SecondPass(
            self._acoustic, self._phone_statistics, self._front_end.frame_shift
        )
        return second_pass.refined(
            self._boundary_weights, self._network, features, posteriors, phones, times
        )

    def predict(
        self, recordings: RecordingsLike, transcripts: Transcripts | None = None
    ) -> list[Alignment]:
        """The same as `align`."""
        return self.align(recordings, transcripts)

    def evaluate(
        self, recordings: RecordingsLike, transcripts: Transcripts | None = None
    ) -> dict[str, float]:
        """Score against marked times. The arguments are as for `fit`.

        What is scored is the start of each phone or, if `trained_on_words_`, both ends of a word.

        Returns:
            What `structlat.metrics.boundary_scores` gives, such as `within_20ms`.
        """
        if self.trained_on_words_:
            return self._evaluate_words(self._recordings(recordings, transcripts, True, None))
        given = self._timed_recordings(recordings, transcripts, None)
        reader = Reader(self._acoustic.hmm, _PHONES_AS_WRITTEN, spoken_noise=False)
        found = self._align_each(given, reader, None)
        marked = [[start for start, _ in recording.times or []] for recording in given]
        return boundary_scores(marked, [[s.start for s in a.phones if s.label] for a in found])

    def _evaluate_words(self, given: list[Recording]) -> dict[str, float]:
        marked, untimed = [], []
        for recording in given:
            if not recording.times:
                raise InputError(
                    recording.name, "its transcript needs a start and end for each word"
                )
            timed = zip(recording.tokens or [], recording.times, strict=True)
            marked.append([(word, *time) for word, time in timed])
            # Turns would give the marked times away, but nothing else tells speakers apart.
            has_speakers = any(turn.speaker for turn in recording.turns or [])
            turns = recording.turns if has_speakers else None
            untimed.append(replace(recording, times=None, turns=turns))
        found = ([s[:3] for s in one.words if s.label] for one in self.align(untimed))
        return segment_scores(list(zip(marked, found, strict=True)), ends=True)

    def score(self, recordings: RecordingsLike, transcripts: Transcripts | None = None) -> float:
        """The share of boundaries within 20 ms. The arguments are as for `fit`."""
        return self.evaluate(recordings, transcripts)["within_20ms"]

    # Model files.

    def _export(self) -> Contents:
        header, arrays = super()._export()
        if self._trained_on_words:
            return Contents(header | {"format": 5}, arrays)
        if self._network is not None:
            header["format"] = 5
            arrays |= {f"network_{name}": array for name, array in vars(self._network).items()}
        arrays["boundary_weights"] = self._boundary_weights
        arrays["classes"] = self._phone_statistics.classes
        arrays["durations"] = self._phone_statistics.durations
        return Contents(header, arrays)

    def _import(self, contents: Contents) -> None:
        super()._import(contents)
        self._trained_on_words = "boundary_weights" not in contents.arrays
        if self._trained_on_words:
            require(
                len(self._acoustic.gmm.parameters) == 2 * self._acoustic.lda.shape[1] + 1, "GMMs"
            )
            return
        self._boundary_weights = weights = contents.arrays["boundary_weights"]
        statistics = PhoneStatistics(contents.arrays["classes"], contents.arrays["durations"])
        statistics.check(len(self._acoustic.hmm.phones))
        require(weights.ndim == 1 and len(weights) % statistics.block_count == 1, "weight count")
        self._phone_statistics = statistics
        if "network_inputs" in contents.arrays:
            names = "inputs", "biases", "outputs"
            self._network = BoundaryNetwork(*(contents.arrays[f"network_{name}"] for name in names))
            self._network.check(len(weights) // statistics.block_count, statistics.block_count)
