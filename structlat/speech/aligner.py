"""Forced alignment, trained on marked boundaries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from structlat import losses
from structlat.errors import InputError, StructlatError, note
from structlat.io.alignments import Alignment
from structlat.io.model_file import Contents, require
from structlat.io.recordings import OnError, Recording, leave_out_of_training, report
from structlat.io.text import PathLike
from structlat.learn.estimator import interruptible
from structlat.learn.stacking import deal
from structlat.learn.training_set import InMemory
from structlat.metrics.boundaries import boundary_scores
from structlat.ragged import Array
from structlat.speech import bootstrap, boundary_features, defaults, inputs
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.base import SpeechEstimator, try_each
from structlat.speech.bootstrap import Utterance
from structlat.speech.boundaries import BoundaryStructure, Candidates, ScoredBoundaries
from structlat.speech.boundary_features import PhoneStatistics
from structlat.speech.cmvn import apply_cmvn
from structlat.speech.forced_alignment import force, pdf_posteriors
from structlat.speech.frontend import FINE_SHIFT, Features
from structlat.speech.inputs import RecordingsLike, Transcripts
from structlat.speech.pronouncing import Pronouncer

_TEMPERATURE = 0.7  # of the posterior whose medians are predicted
_RUN = 200  # boundaries searched at a time
_SHORTEST_SILENCE = 0.02  # seconds between marked phones
_FEWEST_TO_HALVE = 6  # speakers, or else recordings
_PHONES_AS_WRITTEN = Pronouncer(None)


@dataclass(kw_only=True, eq=False)
class Aligner(SpeechEstimator):
    """Times the phones of a transcript. See docs/speech.md.

    A first pass aligns by an HMM. A second, trained on the loss, then moves each boundary.

    Args:
        loss: "tau-insensitive" (the default), the time by which a boundary is off beyond `tau`;
            "tau-alignment", the count of boundaries off by more than `tau`; or a
            `losses.BoundaryLoss`.
        tau: In seconds, for a loss given by its name. By default 0.005 and 0.01 for the two.
        lexicon: Pronunciations, which are kept for aligning words later.

    It also takes the other options of speech, which docs/speech.md lists, and those of every task,
    in docs/training.md.
    """

    loss: str | losses.BoundaryLoss | None = None
    tau: float | None = None

    task = "aligner"
    _NEEDS_FINE_FRAMES = True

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
        """Train on phones with marked times. The arguments are as for `Recognizer.fit`.

        With `init`, the first pass stays as it is, and only the second is trained.

        Returns:
            This estimator.
        """
        start = self._begin_fit(init)
        stages, loss = self._plan_stages(defaults.ALIGNER_STAGES), self._task_loss()
        self.lexicon_ = self._pronouncer(start.lexicon_ if start else None).lexicon
        given = self._timed_recordings(recordings, transcripts, leave_out_of_training)
        model, utterances = self._first_alignment(
            given, _PHONES_AS_WRITTEN, start._acoustic if start else None
        )
        self._phone_statistics: PhoneStatistics
        if start is None:
            self._phone_statistics = _phone_statistics(model, utterances)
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
        return self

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
                "an aligner needs phones with marked times. For untimed transcripts, "
                "`train speech` gives a model that aligns"
            )
        for recording in given:
            if not recording.times:
                report(InputError(recording.name, "its transcript has no times"), on_error)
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
        """The candidates around the first pass's boundaries, each with its loss."""

        def examples_of(features: Features) -> list[Candidates]:
            hmm, emission = first_pass.hmm, first_pass.emission(features.frames)
            phones, marked_times = _marked_phones(first_pass, features)
            graph = hmm.alignment_graph([[[phone]] for phone in phones.tolist()], pauses=[])
            path = force(hmm, graph, first_pass.graph_weights, emission, features)
            times = np.append(path.starts * self._front_end.frame_shift, features.duration)
            posteriors, examples = pdf_posteriors(emission), []
            for run, candidates in self._candidates(
                first_pass, features, posteriors, phones, times
            ):
                costs = loss.cost(candidates.times - marked_times[run, None])
                # Counted beyond the best candidate's, so that a path of no loss exists.
                examples.append(candidates._replace(losses=costs - costs.min(1, keepdims=True)))
            return examples

        return list(chain(*try_each(examples_of, utterances, self.jobs, leave_out_of_training)))

    def _candidates(
        self,
        model: AcousticModel,
        features: Features,
        posteriors: Array,
        phones: Array,
        times: Array,
    ) -> Iterator[tuple[slice, Candidates]]:
        """Runs of inner boundaries. Each is made when asked for, between `times` as they are."""
        shift, substates = self._front_end.frame_shift, model.hmm.substates
        fine = boundary_features.fine_frames(features, model.project(features.frames), shift)
        cepstra = (features.frames @ model.pca)[:, :13]
        for first in range(1, len(phones), _RUN):
            run = slice(first, min(first + _RUN, len(phones)))
            places = boundary_features.candidate_places(times[run])
            run_phones, edges = phones[first - 1 : run.stop], times[first - 1 : run.stop + 1]
            groups = [
                boundary_features.spectral_features(fine, places),
                boundary_features.transition_features(fine, FINE_SHIFT, edges, places),
                boundary_features.transition_features(cepstra, shift, edges, places),
                boundary_features.phone_features(posteriors, substates, run_phones, places, shift),
            ]
            candidates = Candidates(
                times=places * FINE_SHIFT,
                features=np.concatenate(groups, 2, dtype=np.float32),
                blocks=self._phone_statistics.blocks(run_phones),
                edges=(edges[0], edges[-1]),
                durations=self._phone_statistics.durations[run_phones],
                losses=np.zeros(places.shape),
            )
            yield run, candidates

    # Prediction.

    def _refine_boundaries(
        self, features: Features, posteriors: Array, phones: Array, times: Array
    ) -> Array:
        weights = self._boundary_weights / _TEMPERATURE
        for run, candidates in self._candidates(
            self._acoustic, features, posteriors, phones, times
        ):
            times[run] = ScoredBoundaries(candidates, weights).median_times()
        return times

    def predict(
        self, recordings: RecordingsLike, transcripts: Transcripts | None = None
    ) -> list[Alignment]:
        """The same as `align`."""
        return self.align(recordings, transcripts)

    def evaluate(
        self, recordings: RecordingsLike, transcripts: Transcripts | None = None
    ) -> dict[str, float]:
        """Score the starts of the phones against marked times. The arguments are as for `fit`.

        Returns:
            What `structlat.metrics.boundary_scores` gives, such as `within_20ms`.
        """
        self._check_fitted()
        given = self._timed_recordings(recordings, transcripts, None)
        found = self._predict_each(given, partial(self._align_one, _PHONES_AS_WRITTEN), None)
        marked = [[start for start, _ in recording.times or []] for recording in given]
        return boundary_scores(marked, [[s.start for s in a.phones if s.label] for a in found])

    def score(self, recordings: RecordingsLike, transcripts: Transcripts | None = None) -> float:
        """The share of boundaries within 20 ms. The arguments are as for `fit`."""
        return self.evaluate(recordings, transcripts)["within_20ms"]

    # Model files.

    def _export(self) -> Contents:
        header, arrays = super()._export()
        arrays["boundary_weights"] = self._boundary_weights
        arrays["classes"] = self._phone_statistics.classes
        arrays["durations"] = self._phone_statistics.durations
        return Contents(header, arrays)

    def _import(self, contents: Contents) -> None:
        super()._import(contents)
        self._boundary_weights = weights = contents.arrays["boundary_weights"]
        statistics = PhoneStatistics(contents.arrays["classes"], contents.arrays["durations"])
        statistics.check(len(self._acoustic.hmm.phones))
        require(weights.ndim == 1 and len(weights) % statistics.block_count == 1, "weight count")
        self._phone_statistics = statistics


def _marked_phones(model: AcousticModel, features: Features) -> tuple[Array, Array]:
    """The marked phones, with silence in the gaps, and the times of their edges."""
    hmm, recording = model.hmm, features.recording
    numbered = inputs.as_model_phones(
        hmm, _PHONES_AS_WRITTEN, recording.name, recording.tokens or []
    )
    segments, previous_end = [], 0.0  # each segment is (phone, start)
    for [[phone]], (start, end) in zip(
        numbered, np.array(recording.times) / features.speed, strict=True
    ):
        if start - previous_end > _SHORTEST_SILENCE:
            segments.append((hmm.silence, previous_end))
        segments.append((phone, start))
        previous_end = end
    if features.duration - previous_end > _SHORTEST_SILENCE and segments[-1][0] != hmm.silence:
        segments.append((hmm.silence, previous_end))
    phones, starts = zip(*segments, strict=True)
    return np.array(phones), np.array([0.0, *starts[1:], features.duration])


def _phone_statistics(model: AcousticModel, utterances: list[Utterance]) -> PhoneStatistics:
    phone_count = len(model.hmm.phones)
    sums, counts = np.zeros((phone_count, model.lda.shape[1])), np.ones(phone_count)
    for utterance in utterances:
        one_hot = np.eye(phone_count, dtype=np.float32)[utterance.pdfs // model.hmm.substates]
        sums += one_hot.T @ model.project(utterance.features.frames)
        counts += one_hot.sum(0)
    marked = [_marked_phones(model, utterance.features) for utterance in utterances]
    phones = np.concatenate([phones for phones, _ in marked])
    seconds = np.concatenate([np.diff(edges) for _, edges in marked])
    return PhoneStatistics.fit((sums / counts[:, None])[:, :10], phones, seconds)
