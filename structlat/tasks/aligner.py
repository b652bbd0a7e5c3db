"""Forced alignment, trained on marked boundaries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.features import boundary_features as local
from structlat.features.boundary_features import PhoneFacts
from structlat.features.hearing import Heard, by_voice
from structlat.features.pronouncing import Pronouncer
from structlat.features.spectra import FINE_SHIFT
from structlat.io.alignments import Alignment
from structlat.io.model_file import Contents, require
from structlat.io.recordings import Recording, report
from structlat.learn import bootstrap
from structlat.learn.bootstrap import Utterance
from structlat.learn.stage import Defaults, Stage
from structlat.metrics.boundaries import boundary_scores
from structlat.ragged import Array
from structlat.structures.acoustic_model import AcousticModel, force
from structlat.structures.boundaries import Boundaries, Choices, ScoredBoundaries
from structlat.structures.hmm import WITHIN
from structlat.tasks import speech_data
from structlat.tasks.estimator import interruptible
from structlat.tasks.speech import SpeechEstimator, skip, state_chances

_DEFAULTS = Defaults(
    warm=Stage("hinge", 4, "adagrad", 0.02),
    final=Stage("ramp-both", 4, "adagrad", 0.01, loss_scale=2.0, noise=0.5),
    gradient_rate=0.02,
)
_TEMPERATURE = 0.7
_RUN = 200  # boundaries searched at a time
_GAP = 0.02  # seconds between marked phones that count as a silence
_ERROR = 0.01  # seconds past tau that count as one error


@dataclass(kw_only=True, eq=False)
class Aligner(SpeechEstimator):
    """Times the phones of a transcript. See docs/speech.md.

    `loss` is "tau-insensitive", the time by which a boundary is off beyond `tau` seconds, or
    "tau-alignment", the count of boundaries off by more than `tau`.
    """

    tau: float | None = None  # 0.005 and 0.01 for the two losses

    _TASK = "aligner"
    _LOSSES = ("tau-insensitive", "tau-alignment")
    _FINE = True

    @interruptible
    def fit(
        self, recordings: Any, transcripts: Any = None, *, dev: Any = None, init: Any = None
    ) -> Self:
        """As `Recognizer.fit`, on timed phones. A lexicon is kept for aligning words later."""
        start, stages = self._continued(init), self._plan(_DEFAULTS)
        self._losses(np.zeros((1, 1)))
        self._lexicon = self._pronouncer(start and start._lexicon).lexicon
        given = self._timed(recordings, transcripts)
        model, utterances = self._first_alignment(
            given, Pronouncer(None), start and start._acoustic
        )
        self._facts: PhoneFacts = start._facts if start else self._phone_facts(model, utterances)
        self._acoustic = model if start else self._trained(model, utterances)
        examples = [
            choices
            for judge, own in (
                [(model, utterances)] if start else self._unseen_halves(model, utterances)
            )
            for runs in self._each(partial(self._examples, judge), [u.heard for u in own], skip)
            for choices in runs
        ]
        if not examples:
            raise StructlatError("the transcripts have no boundaries to learn from")
        dimension, held = 1 + self._facts.block_count * examples[0].features.shape[2], []
        if dev is not None:
            found = self._listen(self._timed(dev, None), Pronouncer(None), 1, perturb=False)
            heard, _ = by_voice([item for item, *_ in found], model.typical)
            held = [
                c
                for own in self._each(lambda h: self._examples(self._acoustic, h), heard, skip)
                for c in own
            ]
        self._weights: Array = self._learn(
            stages,
            Boundaries(dimension, examples),
            start._weights if start else np.zeros(dimension, np.float32),
            batch=2,
            dev=Boundaries(dimension, held) if held else None,
            refit=True,
        )
        return self

    def _timed(self, recordings: Any, transcripts: Any, on_error: Any = skip) -> list[Recording]:
        given = self._recordings(recordings, transcripts, False, on_error)
        if not any(recording.times for recording in given):
            raise StructlatError(
                "an aligner needs phones with marked times. For untimed transcripts, "
                "`train speech` gives a model that aligns"
            )
        for recording in (r for r in given if not r.times):
            report(InputError(recording.name, "its transcript has no times"), on_error)
        return [recording for recording in given if recording.times]

    def _phone_facts(self, model: AcousticModel, utterances: list[Utterance]) -> PhoneFacts:
        hmm = model.hmm
        sums, counts = (
            np.zeros((len(hmm.phones), model.projection.shape[1])),
            np.ones(len(hmm.phones)),
        )
        for utterance in utterances:
            member = np.eye(len(counts), dtype=np.float32)[utterance.columns // hmm.substates]
            sums, counts = (
                sums + member.T @ model.inputs(utterance.heard.frames),
                counts + member.sum(0),
            )
        marks = [self._marks(model, utterance.heard) for utterance in utterances]
        phones, seconds = (
            np.concatenate([p for p, _ in marks]),
            np.concatenate([np.diff(t) for _, t in marks]),
        )
        return PhoneFacts.of((sums / counts[:, None])[:, :10], phones, seconds)

    def _trained(self, model: AcousticModel, utterances: list[Utterance]) -> AcousticModel:
        self._say("Training a frame classifier.")
        model = bootstrap.with_mixtures(model, utterances)
        return replace(
            model,
            weights=bootstrap.warm_weights(model, utterances, False, self.seed, self.jobs),
        )

    def _unseen_halves(
        self, model: AcousticModel, utterances: list[Utterance]
    ) -> Iterator[tuple[AcousticModel, list[Utterance]]]:
        """Each half with a first pass trained on the other, whose mistakes are then realistic."""
        keys: list[Any] = [u.heard.recording.speaker for u in utterances]
        keys = keys if len(set(keys)) >= 6 else [u.origin for u in utterances]
        side = {key: rank % 2 for rank, key in enumerate(dict.fromkeys(keys))}
        if len(side) < 6:
            yield self._acoustic, utterances
            return
        halves = [
            [u for u, key in zip(utterances, keys, strict=True) if side[key] == n] for n in (0, 1)
        ]
        for own, other in (halves, halves[::-1]):
            yield self._trained(model, other), own

    def _marks(self, model: AcousticModel, heard: Heard) -> tuple[Array, Array]:
        """The marked phones, with silence in the gaps, and the times of their edges."""
        recording, reached = heard.recording, 0.0
        phones: list[int] = []
        times: list[float] = []
        spelled = speech_data.spell(
            model.hmm, Pronouncer(None), recording.name, recording.tokens or []
        )
        for [[phone]], (start, end) in zip(
            spelled, np.array(recording.times) / heard.speed, strict=True
        ):
            if start - reached > _GAP:
                phones, times = [*phones, model.hmm.silence], [*times, reached]
            phones.append(phone)
            times.append(start)
            reached = end
        if heard.duration - reached > _GAP and phones[-1] != model.hmm.silence:
            phones, times = [*phones, model.hmm.silence], [*times, reached]
        return np.array(phones), np.array([0.0, *times[1:], heard.duration])

    def _examples(self, model: AcousticModel, heard: Heard) -> list[Choices]:
        phones, marked = self._marks(model, heard)
        network, emission = (
            model.hmm.forced([[[p]] for p in phones.tolist()], []),
            model.emission(heard.frames),
        )
        arcs = force(model.hmm, network, model.links, emission, heard).arcs
        times = np.append(
            np.flatnonzero(network.opens[arcs] != WITHIN) * self._ear().shift, heard.duration
        )
        return [
            choices._replace(losses=self._losses(choices.times - marked[run, None]))
            for run, choices in self._runs(model, heard, state_chances(emission), phones, times)
        ]

    def _losses(self, errors: Array) -> Array:
        """Each candidate's loss over the best candidate's, so that a path of no loss exists."""
        counting = self._loss_name() == "tau-alignment"
        tau = self.tau if self.tau is not None else 0.01 if counting else 0.005
        if not 0 <= tau <= 0.05:
            raise StructlatError(f"tau is in seconds, from 0 to 0.05, not {tau}")
        excess = np.maximum(np.abs(errors) - tau - 1e-9, 0)
        losses = (excess > 0) * 1.0 if counting else excess / _ERROR
        return losses - losses.min(1, keepdims=True)

    def _runs(
        self, model: AcousticModel, heard: Heard, chances: Array, phones: Array, times: Array
    ) -> Iterator[tuple[slice, Choices]]:
        """Runs of inner boundaries. Each is made when asked for, between `times` as they are."""
        shift = self._ear().shift
        fine = local.fine_frames(heard, model.inputs(heard.frames), shift)
        frames = (heard.frames @ model.axes)[:, :13]
        for first in range(1, len(phones), _RUN):
            run = slice(first, min(first + _RUN, len(phones)))
            places, own = local.candidates(times[run]), phones[first - 1 : run.stop]
            edges = times[first - 1 : run.stop + 1]
            features = [
                local.spectral_features(fine, places),
                local.transition_features(fine, FINE_SHIFT, edges, places),
                local.transition_features(frames, shift, edges, places),
                local.phone_features(chances, model.hmm.substates, own, places, shift),
            ]
            yield (
                run,
                Choices(
                    times=places * FINE_SHIFT,
                    features=np.concatenate(features, 2, dtype=np.float32),
                    blocks=self._facts.blocks(own),
                    edges=(edges[0], edges[-1]),
                    typical=self._facts.durations[own],
                    losses=np.zeros(places.shape),
                ),
            )

    def _boundaries(self, heard: Heard, chances: Array, phones: Array, times: Array) -> Array:
        for run, choices in self._runs(self._acoustic, heard, chances, phones, times):
            times[run] = ScoredBoundaries(choices, self._weights / _TEMPERATURE).median_times()
        return times

    def predict(self, recordings: Any, transcripts: Any = None) -> list[Alignment]:
        """The same as `align`."""
        return self.align(recordings, transcripts)

    def evaluate(self, recordings: Any, transcripts: Any = None) -> dict[str, Any]:
        """What `structlat.metrics.boundary_scores` gives, for the starts of the marked phones."""
        self._check_fitted()
        given = self._timed(recordings, transcripts, None)
        found = self._over(given, lambda heard: self._aligned(heard, Pronouncer(None)), None)
        marked = [[start for start, _ in recording.times or []] for recording in given]
        return boundary_scores(marked, [[s.start for s in a.phones if s.label] for a in found])

    def score(self, recordings: Any, transcripts: Any = None) -> float:
        """The share of boundaries within 20 ms."""
        return self.evaluate(recordings, transcripts)["within_20ms"]

    def _export(self) -> Contents:
        header, arrays = super()._export()
        own = {
            "boundary_weights": self._weights,
            "classes": self._facts.classes,
            "durations": self._facts.durations,
        }
        return Contents(header, arrays | own)

    def _import(self, contents: Contents) -> None:
        super()._import(contents)
        arrays, phones = contents.arrays, len(self._acoustic.hmm.phones)
        self._weights, self._facts = (
            arrays["boundary_weights"],
            PhoneFacts(arrays["classes"], arrays["durations"]),
        )
        require(
            arrays["classes"].shape == (phones,) and arrays["durations"].shape == (phones, 2),
            "phone facts",
        )
        require(self._facts.is_valid(), "phone classes")
        require((self._facts.durations[:, 1] > 0).all(), "durations")
        require(
            self._weights.ndim == 1 and len(self._weights) % self._facts.block_count == 1,
            "weight count",
        )
