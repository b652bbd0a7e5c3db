"""Training a recogniser: a first alignment, a warm start, perhaps every weight, and stacking."""

from dataclasses import replace
from functools import partial

import numpy as np

from structlat import losses
from structlat.arguments import check_count
from structlat.errors import StructlatError, note
from structlat.io.speech.recordings import OnError, Recording, leave_out_of_training
from structlat.learn.planning import plan_stages
from structlat.learn.stack import Term
from structlat.learn.stacking import StackingPlan, can_fold, stack
from structlat.learn.trainer import mean_loss
from structlat.learn.training import Run, train
from structlat.learn.training_set import InMemory, TrainingSet
from structlat.pretrained.cache import TEMPORARY
from structlat.pretrained.hub import NetworkSource
from structlat.ragged import Floats
from structlat.speech import defaults
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.audio.encoder import EncoderFrames
from structlat.speech.audio.front_ends import AS_RECORDED
from structlat.speech.batches import group_by_speaker, try_each
from structlat.speech.inputs import RecordingsLike, TranscriptsLike
from structlat.speech.model import SpeechModel
from structlat.speech.options import RecognizerOptions, make_reader
from structlat.speech.training.corpus import Setup, cut_keeping_times, set_up
from structlat.speech.training.encoder_layer import choose_layer
from structlat.speech.training.first_alignment import align_first
from structlat.speech.training.idle_options import changed_stage_options, refuse_idle
from structlat.speech.training.structure import SpeechExample, SpeechLoss, SpeechStructure
from structlat.speech.training.training_sets import AlignedSpeech, ShardedSpeech
from structlat.speech.training.vocabulary import add_guessed_words
from structlat.values.options import wants_stacking
from structlat.values.stage import TunedStages
from structlat.values.trained import EpochRecord, Trained

_SHARD_SECONDS = 3600.0
_MOST_BONUSES = 200  # past this, a bonus for each word is no longer a few weights
# What a stacked coefficient of 1 adds: a share of the bigram scores, errors, and a frame's score.
_LANGUAGE_MODEL_STEP, _BONUS_STEP, _BIAS_STEP = 0.4, 0.5, 0.5


def train_recognizer(
    options: RecognizerOptions,
    recordings: RecordingsLike,
    transcripts: TranscriptsLike | None = None,
    dev: RecordingsLike | None = None,
    start: SpeechModel | None = None,
) -> Trained[SpeechModel]:
    loss = defaults.RECOGNIZER_LOSSES.resolve(options.loss)
    reader = make_reader(options, start, spoken_noise=False, for_recognition=True)
    _check_encoder_options(options, start)
    cache = options.encoder_cache or TEMPORARY  # so that a sweep encodes each recording once
    start = start and start.with_encoder(options.encoder, cache)
    setup, words = set_up(options, reader, start), reader.takes_words
    is_plain = not (start or options.shards or options.scheduler)
    stacks = wants_stacking(options, is_plain and not isinstance(loss, losses.LabelLoss))
    all_weights = _trains_all_weights(options, loss, start is not None, stacks)
    stages = plan_stages(options, tuned_stages(options, words), stacks)
    if stacks and options.shards:
        raise StructlatError("a recogniser is stacked in memory, and so takes no shards")

    given = cut_keeping_times(setup.gather(recordings, transcripts), words)
    if options.encoder and not start:
        dev = None if dev is None else setup.gather(dev, None)
        setup = _add_encoder(setup, NetworkSource.of(options.encoder, cache), given, dev or [])
    first, *later = [given] if options.shards is None else _deal_shards(setup, given)
    acoustic, utterances = align_first(setup, first, sum(later, []))
    lexicon = None if reader.lexicon is None else add_guessed_words(reader.lexicon, acoustic.hmm)
    model = SpeechModel(setup.front_end, acoustic, lexicon, reader.language)
    aligned = AlignedSpeech(setup, acoustic, utterances, loss, held_out_loss(options))
    if options.shards is not None and later:
        examples: TrainingSet = ShardedSpeech(aligned, later, model, options.shards)
    else:
        refit = sum(len(example.frames) for example in aligned.examples) < defaults.SMALL_CORPUS
        examples = InMemory(
            aligned.data, aligned.warm_start, defaults.BATCH_SIZE, refit, aligned.for_scoring
        )
    has_folds = can_fold(examples, aligned.groups)
    if all_weights is None:
        all_weights = not has_folds
    if not all_weights and not (stacks and (dev is not None or has_folds and options.folds != 0)):
        refuse_idle(
            "when training ends at the warm start. Turn on stacking, or all the weights",
            loss=not isinstance(loss, losses.SequenceLoss),
            **changed_stage_options(options, tuned_stages(options, words)),
        )
    dev_data = None
    if dev is not None:
        dev_data = prepare_scoring(options, model, dev, leave_out_of_training)
        dev_data = dev_data if dev_data.size else None

    if all_weights:
        run = train(options, stages, examples, dev_data)
    else:
        run, stages = Run(aligned.warm_start(np.arange(examples.size)), []), []
    if stacks:
        plan = _plan_stacking(options, aligned, takes_options=not all_weights)
        run = stack(options, plan, run, stages, examples, dev_data)
    history = run.history
    if dev_data is not None and not (history or run.interrupted):
        history = [_record_warm_start(dev_data, run.weights, options.jobs)]
    return Trained(model.with_weights(run.weights), history, run.interrupted)


def _check_encoder_options(options: RecognizerOptions, start: SpeechModel | None) -> None:
    front_end = start.front_end if start else None
    if isinstance(front_end, EncoderFrames):
        is_other = options.encoder_layer not in (None, *front_end.layers)
        refuse_idle("with an initial model, which keeps its own", encoder_layer=is_other)
    elif not options.encoder:
        given = {"encoder_layer": options.encoder_layer, "encoder_cache": options.encoder_cache}
        refuse_idle("without an encoder", **given)
    elif start:
        refuse_idle("with an initial model, which keeps its own features", encoder=True)
    else:
        reason, has_features = "with an encoder, which makes the frames", options.features != "mfcc"
        refuse_idle(reason, features=has_features, frame_shift=options.frame_shift)


def _add_encoder(
    setup: Setup, source: NetworkSource, train: list[Recording], dev: list[Recording]
) -> Setup:
    options = setup.options
    assert isinstance(options, RecognizerOptions)
    if (layer := options.encoder_layer) is None:
        layer = choose_layer(setup, source, train, cut_keeping_times(dev, setup.reader.takes_words))
    check_count("encoder_layer", layer)
    note(f"Encoding the speech with layer {layer} of {source.given_name}.")
    return set_up(options, setup.reader, None, EncoderFrames.of(source, (layer,)))


def tuned_stages(options: RecognizerOptions, words: bool) -> TunedStages:
    """Return the defaults of the stage that trains every weight."""
    stage = defaults.WORD_STAGE if words else defaults.PHONE_STAGE
    if isinstance(defaults.RECOGNIZER_LOSSES.resolve(options.loss), losses.LabelLoss):
        stage = replace(stage, loss_scale=1.0)  # an error is one frame, and not one token
    return TunedStages(None, stage, stage.rate)


def held_out_loss(options: RecognizerOptions) -> losses.SequenceLoss | losses.Function:
    """Held-out recordings have no first alignment, so their errors are not counted in frames."""
    loss = defaults.RECOGNIZER_LOSSES.resolve(options.loss)
    return losses.Edit() if isinstance(loss, losses.LabelLoss) else loss


def prepare_scoring(
    options: RecognizerOptions, model: SpeechModel, recordings: RecordingsLike, on_error: OnError
) -> SpeechStructure:
    """Make examples of held-out recordings. A token that the model lacks stays, as an error."""
    given = model.gather(recordings, None, model.lexicon is not None, model.language, on_error)
    normalised, examples = model.extract_normalised(given, options.jobs, on_error), []
    references = model.read_references(features.recording for features in normalised)
    for features, tokens in zip(normalised, references, strict=True):
        frames, name = model.acoustic.project(features.frames), features.recording.name
        examples.append(SpeechExample(frames, tokens, name=name))
    return SpeechStructure(model.acoustic, examples, held_out_loss(options))


def _trains_all_weights(
    options: RecognizerOptions, loss: SpeechLoss, continues: bool, stacks: bool
) -> bool | None:
    """Say whether the stage of every weight runs. None means only if there are no folds."""
    beyond_stacking = {
        "shards": options.shards,
        "scheduler": options.scheduler,
        "loss": isinstance(loss, losses.LabelLoss),
        "stages": options.stages,
        "cccp": options.cccp,
        "l2": options.l2 == "theorem",
        "init": continues and not stacks,
    }
    if options.all_weights is not None:
        if not options.all_weights:
            refuse_idle("unless all the weights are trained", **beyond_stacking)
        return bool(options.all_weights)
    # By edit distance, training every weight gains no more than stacking, and takes longer.
    if any(beyond_stacking.values()) or continues or not isinstance(loss, losses.SequenceLoss):
        return True
    return None


def _record_warm_start(dev: SpeechStructure, weights: Floats, jobs: int) -> EpochRecord:
    """With no stage to stop, `dev` still measures the model, for a curve or a sweep."""
    loss = mean_loss(dev, weights, defaults.BATCH_SIZE, jobs)
    return EpochRecord(
        stage=0,
        surrogate="warm start",
        epoch=0,
        objective=loss,
        exact=1.0,
        dev_loss=loss,
        best=True,
    )


def _plan_stacking(
    options: RecognizerOptions, aligned: AlignedSpeech, takes_options: bool
) -> StackingPlan:
    words = aligned.setup.reader.takes_words
    tuned = defaults.WORD_STACKING if words else defaults.PHONE_STACKING
    terms = partial(_make_stacking_terms, aligned.model, words, tuned.stage.loss_scale)
    if takes_options:
        [stage] = plan_stages(options, TunedStages(None, tuned.stage, tuned.stage.rate), True)
        tuned = tuned._replace(stage=stage)
    return StackingPlan(tuned, terms, aligned.groups, aligned.fold)


def _make_stacking_terms(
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


def _deal_shards(setup: Setup, excerpts: list[Recording]) -> list[list[Recording]]:
    """Deal whole speakers at random into parts of about _SHARD_SECONDS."""
    rng = np.random.default_rng(setup.options.seed)
    sample = [excerpts[index] for index in rng.permutation(len(excerpts))[:16]]
    read = partial(setup.front_end.extract, speed=AS_RECORDED, fine=False)
    found = try_each(read, sample, setup.options.jobs, lambda _: None)
    typical = sum(features.duration for features in found) / max(len(found), 1)
    groups = group_by_speaker(excerpts, [typical] * len(excerpts), _SHARD_SECONDS, rng)
    return [[excerpts[index] for index in group] for group in groups] or [[]]
