"""Training a tagger, from the arguments of `Tagger.fit` or `certify` to a `TaggerModel`."""

from dataclasses import replace
from functools import cache

from structlat import losses
from structlat.chunk_tags import scheme_of, tag_counts
from structlat.errors import StructlatError, note, option
from structlat.io.models.packing import pack
from structlat.io.spans.given_documents import as_documents
from structlat.io.tags.sentences import Sentences, Token
from structlat.learn.budget import Budget
from structlat.learn.certifying import Problem, check_countable
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.features.combined_encoder import find_features
from structlat.tagging.features.word_table import WordTable
from structlat.tagging.features.word_vectors import WordVectorEncoder
from structlat.tagging.inputs import CorpusLike, DevLike, LabelledSentences, TargetsLike
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Reference, allowed_by
from structlat.tagging.raw_text.span_labels import tag_documents, tokenizer_for
from structlat.tagging.raw_text.tokenizer import Tokenizer
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.chain_training import TrainedChain, train_chain
from structlat.tagging.training.corpus import TaggedCorpus, read_corpus, read_dev
from structlat.tagging.training.encoding import EncodedCorpus
from structlat.tagging.training.feature_choice import choose_start
from structlat.tagging.training.nesting import find_overlaps, join_layers
from structlat.tagging.training.teaching import (
    Unlabelled,
    add_taught,
    label_sentences,
    read_unlabelled,
)
from structlat.tagging.training.unmarked import fill_gaps
from structlat.tagging.training.weight_choice import blank_chain
from structlat.values.trained import Trained

LabelledSentence = tuple[list[Token], list[Reference]]
TaggingProblem = Problem[LabelledSentence, TaggerModel]


def train_tagger(
    options: TaggerOptions,
    sentences: CorpusLike,
    labels: TargetsLike,
    dev: DevLike | None,
    init: TaggerModel | None,
    unlabelled: Unlabelled | None = None,
    budget: Budget[TaggerModel] | None = None,
) -> Trained[TaggerModel]:
    _check_options(options, unlabelled)
    tokenizer, texts, layers = init.tokenizer if init else None, None, list[list[list[str]]]()
    starts: list[ChainModel | None] = [*init.layers] if init else [None]
    if (documents := as_documents(sentences, labels)) is not None:
        made = tokenizer_for(documents)
        tokenizer = init.text_tokenizer() if init and made else tokenizer or made
        sentences, layers, sources = tag_documents(documents, tokenizer, len(starts))
        labels, texts = layers[0], sources if made else None  # a row of tokens is one sentence
    elif len(starts) > 1:
        raise StructlatError(
            "the initial model finds nested spans: continue it on texts with spans"
        )
    count, unknown = len(layers) or 1, options.unknown_label
    starts += starts[-1:] * (count - len(starts))
    learned = init.chain.label_states.labels if init else []
    devs = [None] * count if dev is None else read_dev(dev, tokenizer, unknown, learned, count)
    corpora = [
        read_corpus(sentences, own, unknown, options.shards, learned)._replace(texts=texts)
        for own in [labels, *layers[1:]]
    ]
    raw = None if unlabelled is None else read_unlabelled(unlabelled, corpora[0], tokenizer)
    loss = _choose_loss(options, corpora[0], starts[0])
    if budget:
        budget = _share_budget(budget, count, tokenizer)

    chains: list[TrainedChain] = []
    for number, (corpus, start, held_out) in enumerate(zip(corpora, starts, devs, strict=True)):
        if count > 1:
            note(f"Some spans overlap. Training layer {number + 1} of {count}.")
        own = _options_of_inner_layer(options, start) if number else options
        try:
            chains.append(_train_layer(own, corpus, start, loss, held_out, raw, budget, count > 1))
        except KeyboardInterrupt:
            if not chains:
                raise
        if len(chains) == number or chains[-1].trained.interrupted:
            outer = chains[0].trained
            return replace(outer, model=replace(outer.model, tokenizer=tokenizer), interrupted=True)
    model = chains[0].trained.model
    if count > 1:
        overlaps = find_overlaps(layers)
        if init and init.nesting:
            overlaps.update(init.nesting.overlaps)
        scored = [chain.held_out for chain in chains]
        beta = loss.beta if isinstance(loss, losses.ChunkF) else 1.0
        model = join_layers([chain.trained.model for chain in chains], scored, overlaps, beta)
    return replace(chains[0].trained, model=replace(model, tokenizer=tokenizer))


def _check_options(options: TaggerOptions, unlabelled: Unlabelled | None) -> None:
    if options.incomplete and options.shards is not None:
        raise StructlatError("incomplete labels are filled in in memory, and so take no shards")
    if (options.teacher is None) != (unlabelled is None):
        raise StructlatError(f"{option('teacher')} and {option('unlabelled')} need each other")
    if options.teacher is not None and (options.shards is not None or options.encoder):
        raise StructlatError("a teacher is for a tagger that has no encoder, and takes no shards")


def _options_of_inner_layer(options: TaggerOptions, init: ChainModel | None) -> TaggerOptions:
    """A CRF errs elsewhere than the outer layer does, so the two are right more often together.

    Log loss cannot tie weights, which matters more with vectors. A checkpoint holds only one run.
    """
    chosen = options.surrogate, options.stages, options.optimiser, options.rate, options.l2
    others = options.cccp, options.tied, options.vectors, options.encoder, init
    is_default = options.loss is None and not any([*chosen, *others, options.stacking is False])
    return replace(options, checkpoint=None, surrogate="log" if is_default else options.surrogate)


def _share_budget(
    budget: Budget[TaggerModel], layers: int, tokenizer: Tokenizer | None
) -> Budget[TaggerModel]:
    """Measure one layer as if all were its size. The file holds their table of vectors once."""

    @cache
    def least_size(table: WordTable) -> int:
        return len(pack({}, table.to_contents().arrays))

    def measure(trained: Trained[TaggerModel]) -> int:
        size = budget.measure(replace(trained, model=replace(trained.model, tokenizer=tokenizer)))
        vectors = find_features(trained.model.chain.encoder, WordVectorEncoder)
        shared = least_size(vectors.table) if vectors and layers > 1 else 0
        return shared + layers * (size - shared)

    return replace(budget, measure=measure)


def _train_layer(
    options: TaggerOptions,
    corpus: TaggedCorpus,
    init: ChainModel | None,
    loss: ChainLoss,
    dev: LabelledSentences | None,
    unlabelled: tuple[Sentences, list[int]] | None,
    budget: Budget[TaggerModel] | None,
    is_nested: bool,
) -> TrainedChain:
    start = choose_start(options, corpus, init)
    if options.incomplete:
        corpus = fill_gaps(options, EncodedCorpus(options, corpus, start, loss), dev)
    if unlabelled:
        note("Training the teacher.")
        slow = replace(options, encoder=options.teacher, vectors=None, checkpoint=None)
        teacher = train_chain(slow, corpus, choose_start(slow, corpus, None), loss, dev).trained
        sentences, texts = unlabelled
        taught = label_sentences(teacher.whole_model(), sentences, options.jobs)
        corpus = add_taught(corpus, sentences, taught, texts)
    return train_chain(options, corpus, start, loss, dev, budget, is_nested)


def given_loss(options: TaggerOptions) -> ChainLoss:
    """Return the loss that the options ask for, whatever the corpus is."""
    if options.loss is None and options.incomplete:
        return losses.ChunkF()
    return defaults.LOSSES.resolve(options.loss)


def _choose_loss(
    options: TaggerOptions, corpus: TaggedCorpus, init: ChainModel | None
) -> ChainLoss:
    """By default, take F1 for chunk tags, unless a large corpus's chunks cover most of its tokens.

    There Hamming loss gave the same F1 on dev data, in a third of the time.
    """
    if options.loss is not None:
        return given_loss(options)
    scheme = init.label_states.scheme if init else options.scheme
    counts = tag_counts(corpus.bigrams)
    is_large_and_dense = counts.total() >= max(defaults.FEW_TOKENS, 2 * counts["O"])
    if scheme and scheme_of(corpus.bigrams) and (options.encoder or not is_large_and_dense):
        return losses.ChunkF()
    return given_loss(options)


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
            return train_chain(options, corpus, start, loss, None).trained
        encoded = EncodedCorpus(replace(options, chunk_ends=False), corpus, start, loss)
        return Trained(TaggerModel(blank_chain(encoded.model, encoded.saving_order)), [])

    def measurable(model: TaggerModel, examples: list[LabelledSentence], _: bool) -> ChainStructure:
        chain = model.with_network(options).chain
        return chain.structure_of(LabelledSentences.of(examples, None), loss)

    def describe_loss(model: TaggerModel) -> str:
        if isinstance(loss, losses.LabelLoss):
            return loss._in_words(model.chain.label_states.labels)
        assert isinstance(loss, losses.SequenceLoss)
        return f"{loss._UNITS} over tokens"

    return Problem(list(zip(*data, strict=True)), "sentence", fit_prior, measurable, describe_loss)
