"""Training a tagger, from the arguments of `Tagger.fit` or `certify` to a `TaggerModel`."""

from dataclasses import replace
from functools import partial

from structlat import losses
from structlat.chunk_tags import scheme_of, tag_counts
from structlat.errors import StructlatError, warn
from structlat.io.spans.span_records import as_documents
from structlat.io.tags.sentences import Token
from structlat.learn.certifying import Problem, check_countable
from structlat.learn.planning import plan_stages
from structlat.learn.stacking import stack
from structlat.learn.training import Run, calibrate, train
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.confidence import SpanCalibration, fit_temperature
from structlat.tagging.features.combined_encoder import find_features
from structlat.tagging.features.encoders import NamedEncoder
from structlat.tagging.features.pretrained import PretrainedEncoder
from structlat.tagging.inputs import CorpusLike, DevLike, LabelledSentences, TargetsLike
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Reference, allowed_by
from structlat.tagging.raw_text.span_labels import tag_documents, tokenizer_for
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.corpus import TaggedCorpus, read_corpus, read_dev
from structlat.tagging.training.encoding import EncodedCorpus
from structlat.tagging.training.feature_choice import Start, choose_start
from structlat.tagging.training.stacking_terms import plan_stacking
from structlat.tagging.training.tying import tie_weights, untie_weights
from structlat.tagging.training.unmarked import fill_gaps
from structlat.tagging.training.weight_choice import blank_chain, compact_chain
from structlat.values.options import wants_stacking
from structlat.values.trained import Trained

LabelledSentence = tuple[list[Token], list[Reference]]
TaggingProblem = Problem[LabelledSentence, TaggerModel]


def train_tagger(
    options: TaggerOptions,
    sentences: CorpusLike,
    labels: TargetsLike,
    dev: DevLike | None,
    init: TaggerModel | None,
) -> Trained[TaggerModel]:
    if options.incomplete and options.shards is not None:
        raise StructlatError("incomplete labels are filled in in memory, and so take no shards")
    tokenizer, texts = init.tokenizer if init else None, None
    if (documents := as_documents(sentences, labels)) is not None:
        made = tokenizer_for(documents)
        tokenizer = init.text_tokenizer() if init and made else tokenizer or made
        sentences, labels, sources = tag_documents(documents, tokenizer)
        texts = sources if made else None  # a row of tokens is one sentence
    chain, unknown = init.chain if init else None, options.unknown_label
    learned = chain.label_states.labels if chain else []
    dev_data = None if dev is None else read_dev(dev, tokenizer, unknown, learned)
    corpus = read_corpus(sentences, labels, unknown, options.shards, learned)._replace(texts=texts)
    loss = _default_loss(options, corpus, chain) if options.loss is None else given_loss(options)
    trained = train_on_corpus(options, corpus, choose_start(options, corpus, chain), loss, dev_data)
    return replace(trained, model=replace(trained.model, tokenizer=tokenizer))


def train_on_corpus(
    options: TaggerOptions,
    corpus: TaggedCorpus,
    start: Start,
    loss: ChainLoss,
    dev: LabelledSentences | None,
) -> Trained[TaggerModel]:
    stacks = wants_stacking(options, isinstance(loss, losses.ChunkF | losses.Function))
    is_tied = _ties_weights(options, corpus, start)
    stages = plan_stages(options, defaults.TIED_STAGES if is_tied else defaults.STAGES, stacks)
    if options.incomplete:
        corpus = fill_gaps(options, EncodedCorpus(options, corpus, start, loss), dev)
    encoded = EncodedCorpus(options, corpus, start, loss)
    model = tie_weights(encoded.model) if is_tied else encoded.model
    examples = encoded.training_set(model, defaults.TOKEN_SHARE if stacks else 0.0)
    dev_data = model.structure_of(dev, loss, "dev sentence") if dev and dev.labels else None

    run = train(options, stages, examples, dev_data)
    if stacks and start.has_transitions:
        run = stack(options, plan_stacking(model.label_states), run, stages, examples, dev_data)
    elif stacks and (options.loss is not None or wants_stacking(options, by_default=False)):
        warn("left out the stacking stage, whose biases are transitions: add B to the template")
    run, confidences = calibrate(run, partial(_fit_confidences, options.jobs))
    chain = compact_chain(untie_weights(model, run.weights), encoded.saving_order)
    return Trained(TaggerModel(chain, *confidences or ()), run.history, run.interrupted)


def given_loss(options: TaggerOptions) -> ChainLoss:
    """Return the loss that the options ask for, whatever the corpus is."""
    if options.loss is None and options.incomplete:
        return losses.ChunkF()
    if options.loss is None or isinstance(options.loss, str) or callable(options.loss):
        return defaults.LOSSES.resolve(options.loss)
    return losses.Costs(options.loss)


def _default_loss(
    options: TaggerOptions, corpus: TaggedCorpus, init: ChainModel | None
) -> ChainLoss:
    """Choose F1 for chunk tags, except in a large corpus whose chunks cover most of its tokens.

    There Hamming loss gave the same F1 on dev data, in a third of the time.
    """
    scheme = init.label_states.scheme if init else options.scheme
    counts = tag_counts(corpus.bigrams)
    is_large_and_dense = counts.total() >= max(defaults.FEW_TOKENS, 2 * counts["O"])
    if scheme and scheme_of(corpus.bigrams) and (options.encoder or not is_large_and_dense):
        return losses.ChunkF()
    return given_loss(options)


def _ties_weights(options: TaggerOptions, corpus: TaggedCorpus, start: Start) -> bool:
    """By default, weights are tied where that helped on dev data."""
    is_small = len(corpus.shards[0].sentences.tokens) < defaults.FEW_TOKENS
    has_network = find_features(start.encoder, PretrainedEncoder) is not None
    helps = has_network or (is_small and isinstance(start.encoder, NamedEncoder))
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
    unseen = run.folds or ([run.dev] if run.dev else [])
    temperature = fit_temperature(*run.dev) if run.dev else 1.0
    return temperature, SpanCalibration.fit(unseen, jobs) if unseen else None


def describe_tagging(
    options: TaggerOptions, sentences: CorpusLike, labels: TargetsLike
) -> TaggingProblem:
    if options.incomplete:
        raise StructlatError("incomplete labels cannot measure a loss: give complete ones")
    check_countable(loss := given_loss(options))
    if as_documents(sentences, labels) is not None:
        raise StructlatError(
            "certificates and `losses` are over independent sentences: give tokens and tags"
        )
    data = LabelledSentences.of(sentences, labels, options.unknown_label)

    def fit_prior(examples: list[LabelledSentence], zero: bool) -> Trained[TaggerModel]:
        if zero:
            corpus = TaggedCorpus.in_memory(LabelledSentences.of(examples, None))
        else:
            corpus = read_corpus(examples, None, None, options.shards)
        start = choose_start(options, corpus, None, few_features=zero)
        if isinstance(loss, losses.Costs):
            # The costs declare these labels, so the prior may have them without having seen them.
            written = {label for row in data.labels for x in row for label in allowed_by(x)}
            start = start._replace(labels=frozenset(loss._named_among(written)))
        if not zero:
            return train_on_corpus(options, corpus, start, loss, None)
        encoded = EncodedCorpus(replace(options, chunk_ends=False), corpus, start, loss)
        return Trained(TaggerModel(blank_chain(encoded.model, encoded.saving_order)), [])

    def measurable(model: TaggerModel, examples: list[LabelledSentence], _: bool) -> ChainStructure:
        chain = model.with_network(options.encoder, options.encoder_cache).chain
        return chain.structure_of(LabelledSentences.of(examples, None), loss)

    def describe_loss(model: TaggerModel) -> str:
        if isinstance(loss, losses.LabelLoss):
            return loss._in_words(model.chain.label_states.labels)
        assert isinstance(loss, losses.SequenceLoss)
        return f"{loss._UNITS} over tokens"

    return Problem(list(zip(*data, strict=True)), "sentence", fit_prior, measurable, describe_loss)
