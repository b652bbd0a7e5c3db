"""Training an aligner on phones with marked times: a first pass, and a refiner over it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.io.speech.recordings import leave_out_of_training
from structlat.learn.folds import cross_fit, deal_groups
from structlat.learn.planning import plan_stages
from structlat.learn.training import calibrate, train
from structlat.learn.training_set import InMemory
from structlat.losses import BoundaryLoss
from structlat.ragged import Floats, Ints, Seconds
from structlat.speech import defaults
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.graph import Latitude
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.align.utterance import Utterance
from structlat.speech.audio.front_ends import FINE_SHIFT, AudioFeatures
from structlat.speech.batches import try_each
from structlat.speech.boundaries.features import CLASSES, PhoneStatistics
from structlat.speech.boundaries.refiner import FirstPass
from structlat.speech.boundaries.segmental import SegmentalRefiner, find_candidates
from structlat.speech.boundaries.structure import BoundaryStructure, Candidates
from structlat.speech.inputs import RecordingsLike, TranscriptsLike, keep_timed
from structlat.speech.model import SpeechModel
from structlat.speech.options import AlignerOptions
from structlat.speech.training.boundary_network import fit_networks
from structlat.speech.training.corpus import Setup
from structlat.speech.training.first_alignment import align_first, path_of, refit_gmm
from structlat.speech.training.warm_start import fit_warm_weights
from structlat.text.reader import Reader
from structlat.values.trained import Trained

_FEWEST_TO_HALVE = 6  # speakers, or else recordings
_SHORTEST_SILENCE = 0.02  # seconds between marked phones

Half = tuple[AcousticModel, Sequence[AudioFeatures]]  # a first pass, and what it did not train on


def train_on_marks(
    options: AlignerOptions,
    setup: Setup,
    loss: BoundaryLoss,
    recordings: RecordingsLike,
    transcripts: TranscriptsLike | None,
    dev: RecordingsLike | None,
) -> Trained[SpeechModel]:
    stages = plan_stages(options, defaults.ALIGNER_STAGES)
    lexicon, language = setup.reader.lexicon, setup.reader.language
    setup = setup._replace(reader=Reader(None, language=language))
    given = keep_timed(setup.gather(recordings, transcripts), leave_out_of_training)
    acoustic, utterances = align_first(setup, given, fine=True)
    start = setup.start.refiner if setup.start else None
    assert isinstance(start, SegmentalRefiner | None)
    if start is None:
        statistics = _fit_phone_statistics(acoustic, utterances)
        acoustic = replace(acoustic, weights=fit_warm_weights(acoustic, utterances, setup))
    else:
        statistics = start.statistics
    model = SpeechModel(setup.front_end, acoustic, lexicon, language)

    def make_examples(
        first_pass: AcousticModel, unseen: Sequence[AudioFeatures]
    ) -> list[Candidates]:
        work = partial(_list_candidates, first_pass, setup.front_end.frame_shift, statistics, loss)
        return list(chain(*try_each(work, unseen, options.jobs, leave_out_of_training)))

    halves = _cross_fit_first_passes(setup, acoustic, utterances)
    if not (examples := [example for half in halves for example in make_examples(*half)]):
        raise StructlatError("the transcripts have no boundaries to learn from")
    dimension = 1 + statistics.block_count * examples[0].features.shape[2]
    initial = start.weights if start else np.zeros(dimension, np.float32)
    data = InMemory(BoundaryStructure(dimension, examples), initial, defaults.BATCH_SIZE, True)
    dev_examples = []
    if dev is not None:
        given = keep_timed(setup.gather(dev, None), leave_out_of_training)
        corpus = setup._replace(start=model).read_corpus(given, fine=True)
        dev_examples = make_examples(acoustic, corpus.features)
    dev_data = BoundaryStructure(dimension, dev_examples) if dev_examples else None
    run, network = train(options, stages, data, dev_data), None

    by_default = start is None or start.network is not None
    if (by_default if options.networks is None else options.networks) and not run.interrupted:
        fit = partial(fit_networks, examples, loss, statistics.block_count, options)
        run, network = calibrate(run, lambda _: (start.network if start else None) or fit())
    refiner = SegmentalRefiner(statistics, run.weights, network)
    return Trained(replace(model, refiner=refiner), run.history, run.interrupted)


def _cross_fit_first_passes(
    setup: Setup, model: AcousticModel, utterances: list[Utterance]
) -> Iterable[Half]:
    """Pair each half with a first pass of the other half, whose mistakes are then realistic."""

    def fit(held_out: Ints, kept: Ints) -> Half:
        seen = [utterances[index] for index in kept]
        first_pass = refit_gmm(model, seen)
        first_pass = replace(first_pass, weights=fit_warm_weights(first_pass, seen, setup))
        return first_pass, [utterances[index].features for index in held_out]

    groups: list[str | int | None] = [u.features.recording.speaker for u in utterances]
    if len(set(groups)) < _FEWEST_TO_HALVE:
        groups = [utterance.origin for utterance in utterances]
    if len(set(groups)) < _FEWEST_TO_HALVE or setup.start:
        return [(model, [utterance.features for utterance in utterances])]
    return cross_fit(deal_groups(groups, 2), fit, "for the second pass")


def _list_candidates(
    model: AcousticModel,
    shift: Seconds,
    statistics: PhoneStatistics,
    loss: BoundaryLoss,
    features: AudioFeatures,
) -> list[Candidates]:
    """Return the candidates around the first pass's boundaries, each with its loss."""
    numbers = PhoneNumbers(model.hmm)
    phones, marked_times = _read_marked_phones(numbers, features)
    transcript = Reader(None).read("", [model.hmm.phones[phone] for phone in phones])
    search = TranscriptSearch(numbers, transcript, Latitude.NONE)
    utterance = Utterance(features, search, projected=model.project(features.frames))
    scores, utterance.path = utterance.find_path(model.projected_emission, model.graph_weights)
    first, examples = FirstPass(model, shift, utterance, path_of(utterance), scores.emission), []
    for run, found in find_candidates(first, statistics, first.segment_times(first.path.starts)):
        errors = found.times - marked_times[run, None]
        costs = loss.cost(errors)
        # The loss is counted beyond the best candidate's, so that a path of no loss exists.
        examples.append(found._replace(losses=costs - costs.min(1, keepdims=True), errors=errors))
    return examples


def _read_marked_phones(numbers: PhoneNumbers, features: AudioFeatures) -> tuple[Ints, Floats]:
    """Return the marked phones, with silence in the gaps, and the times of their edges."""
    silence, recording = numbers.hmm.silence, features.recording
    segments, previous_end = [], 0.0  # each segment is (phone, start)
    times = np.array(recording.times) / features.speed
    for label, (start, end) in zip(recording.tokens or [], times, strict=True):
        if not 0 <= (phone := numbers.find(label)) < numbers.noise:
            raise InputError(recording.name, f"the model was not trained on the phone {label!r}")
        if start - previous_end > _SHORTEST_SILENCE:
            segments.append((silence, previous_end))
        segments.append((phone, start))
        previous_end = end
    if features.duration - previous_end > _SHORTEST_SILENCE and segments[-1][0] != silence:
        segments.append((silence, previous_end))
    phones, starts = zip(*segments, strict=True)
    return np.array(phones), np.array([0.0, *starts[1:], features.duration])


def _fit_phone_statistics(model: AcousticModel, utterances: list[Utterance]) -> PhoneStatistics:
    from scipy.cluster import hierarchy

    size = len(model.hmm.phones)
    sums, frames = np.zeros((size, model.lda.shape[1])), np.ones(size)
    for utterance in utterances:
        one_hot = np.eye(size, dtype=np.float32)[path_of(utterance).pdfs // model.hmm.substates]
        sums += one_hot.T @ utterance.projected
        frames += one_hot.sum(0)
    classes, means = np.zeros(size, int), (sums / frames[:, None])[:, :10]
    if size > 1:
        classes = hierarchy.fcluster(hierarchy.ward(means), CLASSES, "maxclust") - 1

    marked = [_read_marked_phones(u.search.numbers, u.features) for u in utterances]
    phones = np.concatenate([phones for phones, _ in marked])
    logs = np.log(np.maximum(np.concatenate([np.diff(edges) for _, edges in marked]), FINE_SHIFT))
    # Each phone gets three more segments like the average one, so rare phones stay sane.
    counts = np.bincount(phones, minlength=size) + 3
    mean = (np.bincount(phones, logs, size) + 3 * logs.mean()) / counts
    variance = (np.bincount(phones, (logs - mean[phones]) ** 2, size) + 3 * 0.25) / counts
    return PhoneStatistics(classes, np.stack([mean, np.sqrt(variance)], 1))
