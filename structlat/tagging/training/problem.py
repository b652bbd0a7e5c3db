"""Labelled sentences as a problem to certify a tagger on, or to measure the paper's losses on."""

from dataclasses import replace

from structlat import losses
from structlat.errors import StructlatError
from structlat.io.spans.span_records import as_documents
from structlat.io.tags.sentences import Token
from structlat.learn.certifying import Problem, check_countable
from structlat.tagging.inputs import LabelledSentences, LabelsLike, Pairs, SentencesLike
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Label, Reference, allowed_by
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.corpus import Corpus, read_corpus
from structlat.tagging.training.feature_choice import choose_encoder
from structlat.tagging.training.fitting import encode_corpus, given_loss, train_on_corpus
from structlat.tagging.training.weight_choice import blank_model
from structlat.values.trained import Trained

LabelledSentence = tuple[list[Token], list[Reference]]
TaggingProblem = Problem[LabelledSentence, TaggerModel]


def describe_tagging(
    options: TaggerOptions, sentences: SentencesLike | Pairs, labels: LabelsLike | None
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
        declared = frozenset[Label]()
        if isinstance(loss, losses.Costs):
            # The costs declare these labels, so the prior may have them without having seen them.
            written = {label for row in data.labels for x in row for label in allowed_by(x)}
            declared = frozenset(loss._named_among(written))
        if not zero:
            corpus = read_corpus(examples, None, None, options.shards)
            return train_on_corpus(options, corpus, loss, more_labels=declared)
        corpus = Corpus.in_memory(LabelledSentences.of(examples, None))
        features = choose_encoder(options, corpus, None, few_features=True)
        few_states = replace(options, chunk_ends=False)
        encoded = encode_corpus(few_states, corpus, loss, *features, None, declared)
        return Trained(TaggerModel(blank_model(encoded.model, encoded.saving_order)), [])

    def measurable(model: TaggerModel, examples: list[LabelledSentence], _: bool) -> ChainStructure:
        chain = model.with_network(options.encoder, options.encoder_cache).chain
        return chain.structure(chain.encode(LabelledSentences.of(examples, None)), loss)

    def describe_loss(model: TaggerModel) -> str:
        if isinstance(loss, losses.LabelLoss):
            return loss._in_words(model.chain.label_states.labels)
        assert isinstance(loss, losses.SequenceLoss)
        return f"{loss._UNITS} over tokens"

    return Problem(list(zip(*data, strict=True)), "sentence", fit_prior, measurable, describe_loss)
