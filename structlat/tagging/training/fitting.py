"""Training a tagger, from the arguments of `Tagger.fit` to a `TaggerModel`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from structlat import losses
from structlat.arguments import check_count
from structlat.chunk_tags import are_chunk_tags, scheme_of, tag_counts
from structlat.errors import StructlatError, warn
from structlat.io.spans.span_records import as_documents
from structlat.learn.planning import plan_stages
from structlat.learn.stacking import stack
from structlat.learn.training import Run, calibrate, train
from structlat.limits import MAX_STATES
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.confidence import SpanCalibration, fit_temperature
from structlat.tagging.features.combined_encoder import find_features
from structlat.tagging.features.encoders import Encoder, NamedEncoder
from structlat.tagging.features.pretrained import PretrainedEncoder
from structlat.tagging.inputs import (
    DevLike,
    DocumentLike,
    LabelledSentences,
    LabelsLike,
    Pairs,
    SentencesLike,
    SpansLike,
)
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Label
from structlat.tagging.raw_text.span_labels import tag_documents, tokenizer_for
from structlat.tagging.training import unmarked
from structlat.tagging.training.corpus import Corpus, read_corpus, read_dev
from structlat.tagging.training.encoding import EncodedCorpus, OnDisk, in_memory
from structlat.tagging.training.feature_choice import choose_encoder
from structlat.tagging.training.stacking_terms import plan_stacking
from structlat.tagging.training.tying import tie_weights, untie_weights
from structlat.tagging.training.weight_choice import compact_model
from structlat.values.options import wants_stacking
from structlat.values.trained import Trained


def train_tagger(
    options: TaggerOptions,
    sentences: SentencesLike | Pairs | Sequence[DocumentLike],
    labels: LabelsLike | SpansLike | None,
    dev: DevLike | None,
    start: TaggerModel | None,
) -> Trained[TaggerModel]:
    if options.incomplete and options.shards is not None:
        raise StructlatError("incomplete labels are filled in in memory, and so take no shards")
    tokenizer, texts = start.tokenizer if start else None, None
    if (documents := as_documents(sentences, labels)) is not None:
        made = tokenizer_for(documents)
        tokenizer = start.text_tokenizer() if start and made else tokenizer or made
        sentences, labels, sources = tag_documents(documents, tokenizer)
        texts = sources if made else None  # a row of tokens is one sentence
    chain, unknown = start.chain if start else None, options.unknown_label
    learned = chain.label_states.labels if chain else []
    dev_data = None if dev is None else read_dev(dev, tokenizer, unknown, learned)
    given = cast(SentencesLike | Pairs, sentences), cast(LabelsLike | None, labels)
    corpus = read_corpus(*given, unknown, options.shards, learned)._replace(texts=texts)
    loss = _default_loss(options, corpus, chain) if options.loss is None else given_loss(options)
    trained = train_on_corpus(options, corpus, loss, dev_data, chain)
    return replace(trained, model=replace(trained.model, tokenizer=tokenizer))


def train_on_corpus(
    options: TaggerOptions,
    corpus: Corpus,
    loss: ChainLoss,
    dev: LabelledSentences | None = None,
    start: ChainModel | None = None,
    more_labels: frozenset[Label] = frozenset(),
) -> Trained[TaggerModel]:
    encoder, has_transitions = choose_encoder(options, corpus, start)
    stacks = wants_stacking(options, isinstance(loss, losses.ChunkF | losses.Function))
    is_tied = _ties_weights(options, corpus, encoder, start)
    stages = plan_stages(options, defaults.TIED_STAGES if is_tied else defaults.STAGES, stacks)
    if options.incomplete:
        corpus = _fill_gaps(options, corpus, dev, encoder, has_transitions, start)
    encoded = encode_corpus(options, corpus, loss, encoder, has_transitions, start, more_labels)
    if is_tied:
        encoded.model = tie_weights(encoded.model)
    model, token_share = encoded.model, defaults.TOKEN_SHARE if stacks else 0.0
    examples = (in_memory if corpus.folder is None else OnDisk)(encoded, loss, token_share)
    dev_data = None
    if dev is not None and dev.labels:
        dev_data = replace(model.structure(model.encode(dev), loss), example_name="dev sentence")

    run = train(options, stages, examples, dev_data)
    if stacks and has_transitions:
        run = stack(options, plan_stacking(model.label_states), run, stages, examples, dev_data)
    elif stacks and (options.loss is not None or wants_stacking(options, by_default=False)):
        warn("left out the stacking stage, whose biases are transitions: add B to the template")
    run, confidences = calibrate(run, partial(_fit_confidences, options.jobs))
    chain = compact_model(untie_weights(model, run.weights), encoded.saving_order)
    return Trained(TaggerModel(chain, *confidences or ()), run.history, run.interrupted)


def encode_corpus(
    options: TaggerOptions,
    corpus: Corpus,
    loss: ChainLoss,
    encoder: Encoder,
    has_transitions: bool,
    start: ChainModel | None,
    more_labels: frozenset[Label] = frozenset(),
) -> EncodedCorpus:
    """Encode the corpus, check that the loss suits its labels, and give sub-states a start."""
    check_count("substates", options.substates, 1, MAX_STATES)
    encoded = EncodedCorpus(options, corpus, encoder, has_transitions, start, more_labels)
    states, weights = encoded.model.label_states, encoded.model.weights
    if isinstance(loss, losses.LabelLoss):
        loss.matrix(states.labels)  # refuses bad costs before the training
    if isinstance(loss, losses.ChunkF) and not are_chunk_tags(states.labels):
        raise StructlatError(
            f"the loss {loss.name} counts chunks, so it needs tags such as B-PER, I-PER and O"
        )
    if states.substates > 1 and start is None:  # sub-states that start alike would stay alike
        rng = np.random.default_rng(options.seed)
        weights[:] = 0.002 * rng.standard_normal(len(weights), np.float32)
    return encoded


def given_loss(options: TaggerOptions) -> ChainLoss:
    """Return the loss that the options ask for, whatever the corpus is."""
    if options.loss is None and options.incomplete:
        return losses.ChunkF()
    if options.loss is None or isinstance(options.loss, str) or callable(options.loss):
        return defaults.LOSSES.resolve(options.loss)
    return losses.Costs(options.loss)


def _default_loss(options: TaggerOptions, corpus: Corpus, start: ChainModel | None) -> ChainLoss:
    """Choose F1 for chunk tags, except in a large corpus whose chunks cover most of its tokens.

    There Hamming loss gave the same F1 on dev data, in a third of the time.
    """
    scheme = start.label_states.scheme if start else options.scheme
    counts = tag_counts(corpus.bigrams)
    is_large_and_dense = counts.total() >= max(defaults.FEW_TOKENS, 2 * counts["O"])
    if scheme and scheme_of(corpus.bigrams) and (options.encoder or not is_large_and_dense):
        return losses.ChunkF()
    return given_loss(options)


def _ties_weights(
    options: TaggerOptions, corpus: Corpus, encoder: Encoder, start: ChainModel | None
) -> bool:
    """By default, weights are tied where that helped on dev data."""
    is_small = len(corpus.shards[0].sentences.tokens) < defaults.FEW_TOKENS
    has_network = find_features(encoder, PretrainedEncoder) is not None
    helps = has_network or (is_small and isinstance(encoder, NamedEncoder))
    if not (helps if options.tied is None else options.tied):
        return False
    names = [stage.surrogate for stage in options.stages or ()] or [options.surrogate or ""]
    obstacle = None
    if not (start.label_states.scheme if start else options.scheme and scheme_of(corpus.bigrams)):
        obstacle = "needs chunk tags, such as B-PER, I-PER and O"
    elif unfit := {"log", "probit-unbiased"}.intersection(names):
        obstacle = f"is for the surrogates that compare two paths, and not for {min(unfit)}"
    if options.tied and obstacle:
        raise StructlatError(f"tying weights {obstacle}")
    return not obstacle


def _fill_gaps(
    options: TaggerOptions,
    corpus: Corpus,
    dev: LabelledSentences | None,
    encoder: Encoder,
    has_transitions: bool,
    start: ChainModel | None,
) -> Corpus:
    """Return the corpus with the entities that nobody marked, as far as they can be found."""
    [given] = corpus.shards
    share = unmarked.missed_share(options.incomplete, given.labels, dev.labels if dev else None)
    encoded = encode_corpus(options, corpus, given_loss(options), encoder, has_transitions, start)
    labels = unmarked.fill_in(
        in_memory(encoded, losses.ChunkF()), share, options.seed, options.jobs
    )
    return Corpus.in_memory(given._replace(labels=labels))._replace(texts=corpus.texts)


def _fit_confidences(jobs: int, run: Run) -> tuple[float, SpanCalibration | None]:
    """Return the temperature for labels and the calibration for spans, from unseen sentences."""
    unseen = run.folds or ([run.dev] if run.dev else [])
    temperature = fit_temperature(*run.dev) if run.dev else 1.0
    return temperature, SpanCalibration.fit(unseen, jobs) if unseen else None
