"""Tagging: a label for each token."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from structlat import losses
from structlat.arguments import check_count
from structlat.chunk_tags import are_chunk_tags, scheme_of, tag_bigrams, tag_counts
from structlat.errors import StructlatError, warn
from structlat.io.models.model_file import Contents, require
from structlat.io.spans.span_records import as_documents
from structlat.io.spool import Spool
from structlat.io.tags.sentences import Token
from structlat.io.text import PathLike
from structlat.learn.certifiable import Certifiable, check_countable
from structlat.learn.estimator import initial_model, interruptible
from structlat.learn.stackable import Stackable
from structlat.learn.training_set import TrainingSet
from structlat.limits import MAX_STATES
from structlat.ragged import Array
from structlat.search.structure import Structure
from structlat.tagging import confidence, defaults, unmarked
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.combined_encoder import built_in_features, gazetteers_in, located, source_of
from structlat.tagging.confidence import Calibration
from structlat.tagging.corpus import EncodedCorpus, LabelOptions, Parts, ShardedCorpus, spooled
from structlat.tagging.encoders import Encoder, NamedEncoder
from structlat.tagging.gazetteers import Gazetteer
from structlat.tagging.inputs import (
    DocumentLike,
    LabelledSentences,
    LabelsLike,
    Pairs,
    SentencesLike,
    SpansLike,
    as_corpus,
    dev_sentences,
    encoder_for,
    in_shards,
)
from structlat.tagging.model import ChainModel
from structlat.tagging.partial_labels import Label, Reference, allowed_by, plain_bigrams
from structlat.tagging.pretrained import TEMPORARY, Source
from structlat.tagging.saved_gazetteer import SavedGazetteer
from structlat.tagging.span_labels import tagged_sentences, tokenizer_for
from structlat.tagging.stacking_terms import stacking_plan
from structlat.tagging.structure import ChainStructure
from structlat.tagging.templates import is_template_text, written_templates
from structlat.tagging.tokenizer import Tokenizer
from structlat.tagging.trained import TrainedTagger

Example = tuple[list[Token], list[Reference]]


@dataclass(kw_only=True, eq=False)
class Tagger(Certifiable[SentencesLike | Pairs, LabelsLike, Example], Stackable, TrainedTagger):
    """Labels sequences of tokens. See docs/tagging.md.

    A token is a string, a tuple of strings (the word and further columns), a dict or list of
    features as sklearn-crfsuite takes them, or a vector. A tuple may end in dicts and vectors,
    which add to its word's features. Labels are all strings or all numbers. For raw text and
    character spans, see docs/entities.md.

    Args:
        loss: "hamming"; "f1", "f2" or "f0.5" over chunks; "edit"; an object of `structlat.losses`;
            a function of (reference, prediction); or a table of costs. The default is "f1" for
            entities and other chunks, and "hamming" for plain labels. It is also "hamming" for a
            corpus of 100,000 tokens or more whose chunks cover most of them.
        unknown_label: A label that means "not known", as None and -100 always do.
        incomplete: True if an O may be an entity that nobody marked. Without a complete `dev`, give
            instead the rough share of entities that were missed.
        template: CRF++ templates in place of the default features: a path, or their text.
        substates: The latent states of each label.
        scheme: Of chunk tags: "auto", "iob2", "iob1", "ioe2", "ioe1", "bioes", or None for plain
            labels. Sequences that break it are never predicted.
        chunk_ends: Learn IOB2 tags as BIOES.
        tied: Whether chunk states share weights in training, by their type and by their role. By
            default they do with an encoder, and with your own features on a small corpus.
        shards: A folder for the encoded corpus, which then stays on disk.
        gazetteers: Lists of names, whose matches become features: files with one on each line, or
            mappings from a type to its names. The model keeps them.
        encoder: A frozen transformer whose vectors become features: its name in the model hub, or
            its folder. It needs the `encoder` extra.
        encoder_cache: A file that keeps the encoder's vectors from run to run.
        conllu_field: The field of CoNLL-U that `structlat predict` fills. By default, UPOS.

    It also takes the options of every task, which docs/training.md lists.

    Example:
        >>> tagger = Tagger().fit([["Ada", "left"], ["left"]], [["B-PER", "O"], ["O"]])
        >>> tagger.predict([["Ada", "left"]])
        [['B-PER', 'O']]
    """

    loss: str | losses.Loss[Hashable] | losses.LossFunction | losses.CostTable | None = None
    incomplete: bool | float = False
    template: PathLike | None = None
    substates: int = 1
    scheme: str | None = "auto"
    chunk_ends: bool = True
    tied: bool | None = None
    shards: PathLike | None = None
    gazetteers: Sequence[Gazetteer] | None = None
    conllu_field: str = ""

    task = "tag"
    _EXAMPLE_NAME = "sentence"
    _labels_in_costs = frozenset[Label]()  # while a prior is made from part of the data

    # Training.

    @interruptible
    def fit(
        self,
        sentences: SentencesLike | Pairs | Sequence[DocumentLike],
        labels: LabelsLike | SpansLike | None = None,
        *,
        dev: tuple[SentencesLike, LabelsLike | SpansLike] | Sequence[DocumentLike] | None = None,
        init: "Tagger | PathLike | None" = None,
    ) -> Self:
        """Train.

        Args:
            sentences: Lists of tokens; or, without `labels`, pairs (tokens, labels). With `shards`,
                iterators are read once and never held whole. Or raw text: a list of Documents, of
                records as in a JSONL file, or of strings.
            labels: For each sentence, a label for each token; or None if it is unknown; or the set
                of labels that it may be. For each string, its spans as (start, end, label).
            dev: A pair (sentences, labels), or documents. It chooses when to stop, calibrates
                confidences, and joins any stacking stage's folds. By default, part of the data.
            init: A Tagger or its path, to continue from. It is left as it is.

        Returns:
            This tagger.
        """
        start = None if init is None else initial_model(init, type(self))
        tokenizer, texts = start._tokenizer if start else None, None
        if (documents := as_documents(sentences, labels)) is not None:
            made = tokenizer_for(documents)
            tokenizer = start._text_tokenizer() if start and made else tokenizer or made
            sentences, labels, sources = tagged_sentences(documents, tokenizer)
            texts = sources if made else None  # a row of tokens is one sentence
        dev_given = None if dev is None else dev_sentences(dev, tokenizer, self.unknown_label)
        parts, size = self._parts(sentences, labels)  # type: ignore[arg-type]
        loss = self._default_loss(parts, start) if self.loss is None else self._task_loss()
        self._fit_parts(parts, size, dev_given, start, loss, texts)
        self._tokenizer = tokenizer
        return self

    def _parts(
        self, sentences: SentencesLike | Pairs, labels: LabelsLike | None
    ) -> tuple[Parts, int]:
        """The corpus, in memory or on disk, and the number of its sentences."""
        if self.shards is None:
            given = as_corpus(LabelledSentences.of(sentences, labels, self.unknown_label))
            return [given], len(given.labels)
        if self.incomplete:
            raise StructlatError("incomplete labels are filled in in memory, and so take no shards")
        return spooled(in_shards(sentences, labels, self.unknown_label), self.shards)

    def _default_loss(self, parts: Parts, start: "Tagger | None") -> ChainLoss:
        """F1 for chunk tags, except in a large corpus whose chunks cover most of its tokens.

        There Hamming loss gave the same F1 on dev data, in a third of the time.
        """
        bigrams = plain_bigrams(tag_bigrams(row for part in parts for row in part.labels))
        scheme = start._model.label_states.scheme if start else self.scheme
        if not (scheme and scheme_of(bigrams)):
            return self._task_loss()
        counts = tag_counts(bigrams)
        is_large_and_dense = counts.total() >= max(defaults.FEW_TOKENS, 2 * counts["O"])
        return self._task_loss() if is_large_and_dense and not self.encoder else losses.ChunkF()

    def _ties_weights(self, encoder: Encoder, part: LabelledSentences) -> bool:
        """By default, weights are tied where that helped on dev data."""
        is_small = len(part.sentences.tokens) < defaults.FEW_TOKENS
        helps = source_of(encoder) or (is_small and isinstance(encoder, NamedEncoder))
        if not (helps if self.tied is None else self.tied):
            return False
        names = (
            [stage.surrogate for stage in self.stages] if self.stages else [self.surrogate or ""]
        )
        obstacle = None
        if not (self.scheme and scheme_of(plain_bigrams(tag_bigrams(part.labels)))):
            obstacle = "needs chunk tags, such as B-PER, I-PER and O"
        elif unfit := {"log", "probit-unbiased"}.intersection(names):
            obstacle = f"is for the surrogates that compare two paths, and not for {min(unfit)}"
        if self.tied and obstacle:
            raise StructlatError(f"tying weights {obstacle}")
        return not obstacle

    def _fit_parts(
        self,
        parts: Parts,
        size: int,
        dev: LabelledSentences | None,
        start: "Tagger | None",
        loss: ChainLoss,
        texts: list[int] | None = None,
    ) -> None:
        encoder = self._first_encoder(parts, start)
        stacks = self._stacks(isinstance(loss, losses.ChunkF | losses.Function))
        is_tied = self._ties_weights(encoder, parts[0])
        stages = self._plan_stages(defaults.TIED_STAGES if is_tied else defaults.STAGES, stacks)
        if self.incomplete:
            parts = [self._with_unmarked_entities(parts[0], dev, encoder, start)]
        corpus = self._encode(parts, encoder, start, loss, texts=texts)
        if is_tied and corpus.model.label_states.scheme:
            corpus.model = corpus.model.tied()
        model, dev_data = corpus.model, None
        structure_of = partial(self._structure_of, model, loss=loss)
        token_share = defaults.TOKEN_SHARE if stacks else 0.0
        examples: TrainingSet
        if self.shards is None:
            examples = corpus.in_memory(loss, self._has_transitions, token_share)
        else:
            examples = ShardedCorpus(parts, corpus, size, structure_of, self.shards, token_share)
        if dev is not None and dev.labels:
            dev_data = replace(structure_of(dev), example_name="dev sentence")
        weights = self._train(stages, examples, dev_data)
        if stacks and self._has_transitions:
            plan = stacking_plan(model.label_states)
            weights = self._stack(plan, weights, stages, examples, dev_data)
        elif stacks and (self.loss is not None or self._stacks(by_default=False)):
            warn("left out the stacking stage, whose biases are transitions: add B to the template")
        self._model = model.compacted(weights, corpus.saving_order)
        self._fitted_encoder = self.encoder

    def _with_unmarked_entities(
        self,
        given: LabelledSentences,
        dev: LabelledSentences | None,
        encoder: Encoder,
        start: "Tagger | None",
    ) -> LabelledSentences:
        share = unmarked.missed_share(self.incomplete, given.labels, dev.labels if dev else None)
        corpus = self._encode([given], encoder, start, self._task_loss())
        examples = corpus.in_memory(losses.ChunkF(), self._has_transitions)
        return given._replace(labels=unmarked.filled_in(examples, share, self.seed, self.jobs))

    def _first_encoder(
        self, parts: Parts, start: "Tagger | None", few_features: bool = False
    ) -> Encoder:
        """The one to extend by the corpus's attributes."""
        first_token = list(parts[0].sentences.tokens[:1])
        if not first_token:
            raise StructlatError("there are no tokens to train on")
        # Sweeps, folds and shards meet the same sentences again.
        cache = self.encoder_cache or TEMPORARY
        if start is None:
            source = None if self.encoder is None else Source.of(self.encoder, cache, self.progress)
            encoder, self._has_transitions = encoder_for(
                first_token[0], self.template, few_features, self.gazetteers, source
            )
            return encoder
        encoder, self._has_transitions = start._model.encoder, start._has_transitions
        if self.gazetteers or self.template or (self.encoder and not source_of(encoder)):
            warn("the initial model's features are used, and no new template, gazetteer or encoder")
        return located(encoder, self.encoder, cache, self.progress)

    def _encode(
        self,
        parts: Parts,
        encoder: Encoder,
        start: "Tagger | None",
        loss: ChainLoss,
        few_features: bool = False,
        texts: list[int] | None = None,
    ) -> EncodedCorpus:
        check_count("substates", self.substates, 1, MAX_STATES)
        chunk_ends = self.chunk_ends and not few_features
        options = LabelOptions(self.scheme, chunk_ends, self.substates, self._labels_in_costs)
        folder = self.shards if isinstance(parts, Spool) else None
        old = start._model if start else None
        corpus = EncodedCorpus(parts, encoder, options, old, folder, self.jobs, texts)
        model = corpus.model
        if isinstance(loss, losses.LabelLoss):
            loss.matrix(model.label_states.labels)  # refuses bad costs before the training
        if isinstance(loss, losses.ChunkF) and not are_chunk_tags(model.label_states.labels):
            raise StructlatError(
                f"the loss {loss.name} counts chunks, so it needs tags such as B-PER, I-PER and O"
            )
        if model.label_states.substates > 1 and start is None:
            # Sub-states that start alike would stay alike.
            rng = np.random.default_rng(self.seed)
            model.weights[:] = 0.002 * rng.standard_normal(len(model.weights), np.float32)
        self._temperature, self._span_calibration = 1.0, None
        return corpus

    def _task_loss(self) -> ChainLoss:
        if self.loss is None and self.incomplete:
            return losses.ChunkF()
        if self.loss is None or isinstance(self.loss, str) or callable(self.loss):
            return defaults.LOSSES.resolve(self.loss)
        return losses.Costs(self.loss)

    def _structure_of(
        self, model: ChainModel, data: LabelledSentences, loss: ChainLoss
    ) -> ChainStructure:
        others = model.label_states.others_in(data.labels)
        gold = model.label_states.encode(data.labels, others)
        tokens = model.encoder.encode(data.sentences)
        return model.structure(tokens, gold, loss, self._has_transitions, others)

    def _calibrate(self, dev: Structure, weights: Array) -> None:
        self._temperature = confidence.token_temperature(dev, weights)
        self._calibrate_on_folds([(dev, weights)])

    def _calibrate_on_folds(self, folds: list[tuple[Structure, Array]]) -> None:
        self._span_calibration = Calibration.fitted(folds, self.jobs)

    # What `Certifiable` needs.

    def _examples(self, inputs: SentencesLike | Pairs, outputs: LabelsLike | None) -> list[Example]:
        if as_documents(inputs, outputs) is not None:
            raise StructlatError(
                "certificates and `losses` are over independent sentences: give tokens and tags"
            )
        return list(zip(*LabelledSentences.of(inputs, outputs, self.unknown_label), strict=True))

    def _check_measurable(self) -> None:
        if self.incomplete:
            raise StructlatError("incomplete labels cannot measure a loss: give complete ones")
        check_countable(self._task_loss())

    def _split_for_prior(
        self, examples: list[Example], share: float | None, zero: bool
    ) -> list[list[Example]]:
        parts, loss = super()._split_for_prior(examples, share, zero), self._task_loss()
        if isinstance(loss, losses.Costs):
            # The costs declare these labels, so the prior may have them without having seen them.
            written = {label for _, row in examples for x in row for label in allowed_by(x)}
            self._labels_in_costs = frozenset(loss._named_among(written))
        return parts

    def _fit_prior(self, examples: list[Example], zero: bool) -> None:
        try:
            if zero:
                parts = [LabelledSentences.of(examples, None)]
                encoder = self._first_encoder(parts, None, few_features=True)
                corpus = self._encode(parts, encoder, None, self._task_loss(), few_features=True)
                self._model = corpus.model.untrained(corpus.saving_order)
                self.history_, self._tokenizer = [], None
            else:
                self._fit_on_the_certified_loss(examples)
        finally:
            self._labels_in_costs = frozenset()

    @interruptible
    def _fit_on_the_certified_loss(self, examples: list[Example]) -> None:
        self._fit_parts(*self._parts(examples, None), None, None, self._task_loss())
        self._tokenizer = None

    def _measurable(self, examples: list[Example], keep_references: bool) -> ChainStructure:
        given = LabelledSentences.of(examples, None)
        return self._structure_of(self._ready_model(), given, self._task_loss())

    def _loss_in_words(self) -> str:
        loss = self._task_loss()
        if isinstance(loss, losses.LabelLoss):
            return loss._in_words(self.classes_)
        assert isinstance(loss, losses.SequenceLoss)
        return f"{loss._UNITS} over tokens"

    def _get_weights(self) -> Array:
        return self._model.weights

    def _set_weights(self, weights: Array) -> None:
        self._model = replace(self._model, weights=weights)

    # Model files.

    def _saved_params(self) -> dict[str, Any]:
        params = super()._saved_params()
        del params["conllu_field"]  # the header has it, as `field`
        if source := source_of(self._ready_model().encoder):
            params["encoder"] = source.saved_name
        params |= self._in_place_of_paths()
        if params["gazetteers"]:  # the encoder has the names themselves
            params["gazetteers"] = list(params["gazetteers"][0])
        return params

    def _in_place_of_paths(self) -> dict[str, object]:
        """The gazetteers and the template as the model has them. A path may name a client."""
        encoder, params = self._model.encoder, dict[str, object]()
        if self.gazetteers:
            params["gazetteers"] = (found := gazetteers_in(encoder)) and [SavedGazetteer(found)]
        if self.template is not None and not is_template_text(self.template):
            params["template"] = (words := built_in_features(encoder)) and written_templates(
                words.templates, words.identifiers, self._has_transitions
            )
        return params

    def __getstate__(self) -> dict[str, object]:
        own = self._in_place_of_paths() if self.__sklearn_is_fitted__() else {}
        return {"current": vars(self) | own}

    def _export(self) -> Contents:
        model = self._model
        model_header, arrays = model.to_contents()
        header = {
            "summary": {
                "input": model.encoder.kind,
                "labels": len(model.label_states.labels),
                "states": model.layout.states,
                "scheme": model.label_states.scheme,
                "attributes": model.encoder.size,
                "weights": len(arrays["weights"]),
            },
            "linked": self._has_transitions,
            "temperature": self._temperature,
            "field": self.conllu_field,
        }
        header |= model_header
        if self._span_calibration:
            header["span_calibration"] = self._span_calibration
        if self._tokenizer:
            format = max(4, model_header.get("format", 1))
            header |= {"tokenizer": asdict(self._tokenizer), "format": format}
        return Contents(header, arrays)

    def _import(self, contents: Contents) -> None:
        self._model = ChainModel.from_contents(contents)
        if self.gazetteers and (found := gazetteers_in(self._model.encoder)):
            self.gazetteers = [SavedGazetteer(found)]
        self._has_transitions = bool(contents.header["linked"])
        self._temperature = float(contents.header["temperature"])
        self.conllu_field = contents.header["field"]
        if numbers := contents.header.get("span_calibration"):
            self._span_calibration = Calibration(*map(float, numbers))
            require(np.isfinite(numbers).all() and numbers[0] > 0, "calibration")
        if patterns := contents.header.get("tokenizer"):
            self._tokenizer = Tokenizer.from_patterns(**patterns)
