"""Labelled sentences as a problem to certify a tagger on, or to measure the paper's losses on."""

from dataclasses import replace

from structlat import losses
from structlat.errors import StructlatError
from structlat.io.spans.span_records import as_documents
from structlat.io.tags.sentences import Token
from structlat.learn.certifying import Problem, check_countable
from structlat.tagging.inputs import CorpusLike, LabelledSentences, TargetsLike
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Reference, allowed_by
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.corpus import TaggedCorpus, read_corpus
from structlat.tagging.training.encoding import EncodedCorpus
from structlat.tagging.training.feature_choice import choose_start
from structlat.tagging.training.fitting import given_loss, train_on_corpus
from structlat.tagging.training.weight_choice import blank_chain
from structlat.values.trained import Trained

LabelledSentence = tuple[list[Token], list[Reference]]
TaggingProblem = Problem[LabelledSentence, TaggerModel]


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
