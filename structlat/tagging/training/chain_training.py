"""Training one chain on a corpus: its stages, stacking, pruning and confidences."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from structlat import losses
from structlat.chunk_tags import scheme_of
from structlat.errors import StructlatError, warn
from structlat.learn.budget import Budget
from structlat.learn.planning import plan_stages
from structlat.learn.stacking import stack
from structlat.learn.training import Run, calibrate, train, train_for_pruning
from structlat.learn.training_set import TrainingSet
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.confidence import SpanCalibration, fit_temperature, score_held_out
from structlat.tagging.features.combined_encoder import find_features
from structlat.tagging.features.encoders import NamedEncoder
from structlat.tagging.features.pretrained import PretrainedEncoder
from structlat.tagging.features.word_vectors import WordVectorEncoder
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.structure import ScoredSentences
from structlat.tagging.training.corpus import TaggedCorpus
from structlat.tagging.training.encoding import EncodedCorpus
from structlat.tagging.training.feature_choice import Start
from structlat.tagging.training.pruning import COUNT_POWER, PrunableTagger
from structlat.tagging.training.stacking_terms import plan_stacking
from structlat.tagging.training.tying import tie_weights, untie_weights
from structlat.tagging.training.weight_choice import compact_chain
from structlat.values.options import wants_stacking
from structlat.values.trained import Trained


class TrainedChain(NamedTuple):
    trained: Trained[TaggerModel]
    held_out: list[ScoredSentences]  # by weights that were not trained on them, if it is a layer


def train_chain(
    options: TaggerOptions,
    corpus: TaggedCorpus,
    start: Start,
    loss: ChainLoss,
    dev: LabelledSentences | None,
    budget: Budget[TaggerModel] | None = None,
    is_layer: bool = False,
) -> TrainedChain:
    training = _ChainTraining(options, corpus, start, loss, dev)
    chain, order = training.encoded.model, training.encoded.saving_order
    if budget:
        whole = PrunableTagger(TaggerModel(chain), training.encoded.measure_usage(COUNT_POWER))
        if pruned := budget.prune(training.retrain(whole), training.retrain):
            chain = pruned.restarted(chain)  # a fold's model must not know its own sentences
    trained, held_out = training.train(chain, is_layer)
    if budget:
        return TrainedChain(budget.finish(replace(whole, tagger=trained.model), trained), held_out)
    del training  # the encoded corpus, to keep the peak of memory down
    chain = _round_to_halves(compact_chain(trained.model.chain, order))
    return TrainedChain(replace(trained, model=replace(trained.model, chain=chain)), held_out)


class _ChainTraining:
    """An encoded corpus, and the plan for training any model that numbers its attributes so."""

    def __init__(
        self,
        options: TaggerOptions,
        corpus: TaggedCorpus,
        start: Start,
        loss: ChainLoss,
        dev: LabelledSentences | None,
    ) -> None:
        self._options, self._dev = options, dev if dev and dev.labels else None
        self._stacks = wants_stacking(options, isinstance(loss, losses.ChunkF | losses.Function))
        self._is_tied = _ties_weights(options, corpus, start)
        self._tuned = defaults.TIED_STAGES if self._is_tied else defaults.STAGES
        self._stages = plan_stages(options, self._tuned, self._stacks)
        self.encoded = EncodedCorpus(options, corpus, start, loss)

    def _prepare(self, chain: ChainModel) -> tuple[ChainModel, TrainingSet]:
        model = tie_weights(chain) if self._is_tied else chain
        return model, self.encoded.training_set(model, defaults.TOKEN_SHARE * self._stacks)

    def retrain(self, candidate: PrunableTagger) -> PrunableTagger:
        (model, examples), has_dev = self._prepare(candidate.chain), self._dev is not None
        stage = replace(self._tuned.warm or self._tuned.final, epochs=defaults.PRUNING_EPOCHS)
        weights = train_for_pruning(self._options, self._stages, examples, has_dev, stage)
        return candidate.with_chain(untie_weights(model, weights))

    def train(self, chain: ChainModel, scores_held_out: bool) -> TrainedChain:
        (model, examples), options, stages = self._prepare(chain), self._options, self._stages
        dev = (
            model.structure_of(self._dev, self.encoded.loss, "dev sentence") if self._dev else None
        )
        run = train(options, stages, examples, dev)
        if self._stacks and chain.has_transitions:
            run = stack(options, plan_stacking(model.label_states), run, stages, examples, dev)
        elif self._stacks and (options.loss is not None or wants_stacking(options, False)):
            warn("left out the stacking stage, whose biases are transitions: add B to the template")
        run, confidences = calibrate(run, partial(_fit_confidences, options.jobs))
        tagger = TaggerModel(untie_weights(model, run.weights), *confidences or ())
        held_out = score_held_out(run.unseen) if scores_held_out else []
        return TrainedChain(Trained(tagger, run.history, run.interrupted), held_out)


def _round_to_halves(chain: ChainModel) -> ChainModel:
    """Let the file hold 16 bits a weight. A user's own values may need a wider range."""
    if find_features(chain.encoder, NamedEncoder) or np.ptp(chain.weights) > 6e4:
        return chain
    chain.weights[:] = chain.weights.astype(np.float16)
    return chain


def _ties_weights(options: TaggerOptions, corpus: TaggedCorpus, start: Start) -> bool:
    """By default, weights are tied where that helped on dev data."""
    is_small = len(corpus.shards[0].sentences.tokens) < defaults.FEW_TOKENS
    has_vectors = any(
        find_features(start.encoder, k) for k in (PretrainedEncoder, WordVectorEncoder)
    )
    helps = has_vectors or (is_small and isinstance(start.encoder, NamedEncoder))
    if not (helps if options.tied is None else options.tied):
        return False
    names = [stage.surrogate for stage in options.stages or ()] or [options.surrogate or ""]
    obstacle, old = None, start.model
    if not (old.label_states.scheme if old else options.scheme and scheme_of(corpus.bigrams)):
        obstacle = "needs chunk tags, such as B-PER, I-PER and O"
    elif unfit := {"log", "probit-unbiased"}.intersection(names):
        obstacle = f"is for the surrogates that compare two paths, and not for {min(unfit)}"
    if options.tied and obstacle:
        raise StructlatError(f"tying weights {obstacle}")
    return not obstacle


def _fit_confidences(jobs: int, run: Run) -> tuple[float, SpanCalibration | None]:
    """Return the temperature for labels and the calibration for spans, from unseen sentences."""
    temperature = fit_temperature(*run.dev) if run.dev else 1.0
    return temperature, SpanCalibration.fit(run.unseen, jobs) if run.unseen else None
