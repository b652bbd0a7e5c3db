"""The estimator for tagging, which gives each token a label."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np

from structlat.arguments import as_list, check_choice, check_count
from structlat.errors import StructlatError, option, warn
from structlat.estimator import Estimator
from structlat.guarantees.evidence import Evidence
from structlat.io.models.model_file import Contents
from structlat.io.spans.documents import Span
from structlat.io.spans.given_documents import as_documents
from structlat.io.tags.sentences import Sentences, Token
from structlat.io.text import PathLike
from structlat.limits import MAX_K_BEST
from structlat.loading import initial_model, open_initial
from structlat.metrics.chunks import TaggingScores, tagging_scores
from structlat.metrics.spans import span_scores
from structlat.ragged import Ints
from structlat.tagging.accepting import mark_spans
from structlat.tagging.defaults import LOSSES
from structlat.tagging.features.combined_encoder import find_features
from structlat.tagging.features.gazetteers import GazetteerEncoder, SavedGazetteer
from structlat.tagging.features.pretrained import PretrainedEncoder
from structlat.tagging.features.template_encoder import TemplateEncoder
from structlat.tagging.features.templates import is_template_text, write_templates
from structlat.tagging.features.word_vectors import WordVectorEncoder
from structlat.tagging.held_out import Asked, judge_documents, judge_sentences, list_keys
from structlat.tagging.inputs import (
    CorpusLike,
    DevLike,
    LabelsLike,
    SentencesLike,
    TargetsLike,
    as_label_rows,
)
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Label, as_references, keep_known
from structlat.tagging.structure import ScoredSentences
from structlat.values.doubted_annotation import DoubtedAnnotation
from structlat.values.guarantee import LOWEST_THRESHOLD
from structlat.values.options import RUN_OPTIONS
from structlat.values.predictions import Predictions

if TYPE_CHECKING:
    from structlat.tagging.training.fitting import TaggingProblem
    from structlat.tagging.training.teaching import Unlabelled

Result = TypeVar("Result")


@dataclass(kw_only=True, eq=False)
class Tagger(TaggerOptions, Estimator[TaggerModel]):
    """Labels sequences of tokens. See docs/tagging.md.

    A token is a string, a tuple of strings (the word and further columns), a dict or list of
    features as sklearn-crfsuite takes them, or a vector. A tuple may end in dicts and vectors,
    which add to its word's features. Labels are all strings or all numbers. For raw text and
    character spans, see docs/entities.md.

    It also takes the options of every task, which docs/training.md lists.

    Args:
        loss: "hamming"; "f1", "f2" or "f0.5" over chunks; "edit"; an object of `structlat.losses`;
            a function of (reference, prediction); or a table of costs. The default is "f1" for
            entities and other chunks, and "hamming" for plain labels. It is also "hamming" for a
            corpus of 100,000 tokens or more whose chunks cover most of them.
        unknown_label: A label that means "not known", as None and -100 always do.
        incomplete: True if an O may be an entity that nobody marked. Without a complete `dev`, give
            instead the rough share of entities that were missed.
        template: CRF++ templates in place of the default features: a path, or their text.
        substates: The number of latent states for each label.
        scheme: The scheme of chunk tags: "auto", "iob2", "iob1", "ioe2", "ioe1", "bioes", or None
            for plain labels. A sequence that breaks the scheme is never predicted.
        chunk_ends: Whether to learn IOB2 tags as BIOES, which marks the last token of each chunk.
        tied: Whether chunk states share weights in training, by their type and by their role. By
            default they do with vectors, an encoder, or your own features on a small corpus.
        shards: A folder for the encoded corpus, which then stays on disk.
        gazetteers: Lists of names, whose matches become features: files with one on each line, or
            mappings from a type to its names. The model keeps the names.
        encoder: A frozen transformer whose vectors become features: its name in the model hub, or
            its folder. It needs the `encoder` extra. If it moves, set this on the trained tagger.
        encoder_cache: A file that keeps the encoder's vectors from run to run.
        int8: Whether the encoder runs on 8-bit integers, which on a CPU is several times as fast.
        device: Where the encoder runs, as torch names it: "cpu", "cuda" or "mps".
        vectors: Word vectors to add as features: a model's name in the hub, its folder, or a text
            file of word2vec, GloVe or fastText. The tagger keeps them, and needs no torch.
        teacher: An encoder, whose tagger labels the `unlabelled` text of `fit` for this one.
        max_size: The most bytes that the model's file may have: a number, or text such as "500kB".
        conllu_field: The field of CoNLL-U that `structlat predict` fills. The default is UPOS.

    Example:
        >>> tagger = Tagger().fit([["Ada", "left"], ["left"]], [["B-PER", "O"], ["O"]])
        >>> tagger.predict([["Ada", "left"]])
        [['B-PER', 'O']]
    """

    task = "tag"
    _model_class = TaggerModel
    _run_options = (*RUN_OPTIONS, "shards", "encoder_cache", "device")

    def fit(
        self,
        sentences: CorpusLike,
        labels: TargetsLike = None,
        *,
        dev: DevLike | None = None,
        init: "Tagger | PathLike | None" = None,
        unlabelled: "Unlabelled | None" = None,
    ) -> Self:
        """Train on labelled sentences, or on raw texts with spans.

        Args:
            sentences: Lists of tokens; or, without `labels`, pairs (tokens, labels). With `shards`,
                iterators are read once and never held whole. Or raw text: a list of Documents, of
                records as in a JSONL file, or of strings.
            labels: For each sentence, a label for each token; or None if it is unknown; or the set
                of labels that it may be. For each string, its spans as (start, end, label).
            dev: A pair (sentences, labels), or documents. It chooses when to stop, calibrates
                confidences, and joins any stacking stage's folds. By default, part of the data is
                held out.
            init: A Tagger or its path, to continue from. It is left as it is.
            unlabelled: Raw texts, or sentences of tokens, for the `teacher` to label.

        Returns:
            This tagger.
        """
        from structlat.tagging.training.fitting import train_tagger

        init, held_out = open_initial(init), dev[0] if isinstance(dev, tuple) and dev else dev
        start = initial_model(init, self)
        budget = self._budget(chain(list_keys(sentences), list_keys(held_out)), init)
        trained = train_tagger(self, sentences, labels, dev, start, unlabelled, budget)
        return self._keep(trained, chain(list_keys(sentences), list_keys(held_out)), init)

    @property
    def classes_(self) -> list[Label]:
        """The labels that the model knows, in sorted order."""
        return list(self._model.chain.label_states.labels)

    @property
    def n_columns_(self) -> int | None:
        """The number of strings in each token, or None if tokens are features or vectors."""
        return self._model.chain.encoder.columns

    def predict(
        self, sentences: SentencesLike, *, fixed: LabelsLike | None = None
    ) -> list[list[Label]]:
        """Return the best labels: for each sentence, one for each token.

        Args:
            sentences: Lists of tokens, of the kind that the model was trained on.
            fixed: For each token, the label that it must keep, the set of labels that it may have,
                or None.
        """
        return Predictions(chain(*self._decode(ScoredSentences.best_labellings, sentences, fixed)))

    def predict_indices(self, sentences: SentencesLike) -> Ints:
        """Do as `predict` does, with no Python object for each token.

        Returns:
            An array (tokens,) of indices into `classes_`, for all the sentences end to end.
        """
        batches = self._decode(ScoredSentences.best_labels, sentences, None)
        return np.concatenate([np.zeros(0, np.int64), *batches])

    def predict_marginals(
        self, sentences: SentencesLike, *, fixed: LabelsLike | None = None
    ) -> list[list[dict[Label, float]]]:
        """Return the probability of each label. The arguments are those of `predict`.

        Returns:
            For each sentence and each of its tokens, `{label: probability}`. The scores are first
            divided by a temperature that was fitted on the dev data. If there was none, a warning
            says so.
        """
        temperature, last_epoch = self._model.temperature, self.history_[-1:]
        if any(epoch["dev_loss"] is None and epoch["surrogate"] != "log" for epoch in last_epoch):
            warn(
                "these marginals are not calibrated, since training held out no sentences: "
                'train on 40 or more, or with `dev`, or with surrogate="log"'
            )
        return list(chain(*self._decode(lambda s: s.probabilities(temperature), sentences, fixed)))

    def predict_nbest(
        self, sentences: SentencesLike, k: int, *, fixed: LabelsLike | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """Return the k best distinct labellings. The other arguments are those of `predict`.

        Returns:
            For each sentence, at most k pairs (labels, score), best first.
        """
        check_count("k", k, 1, MAX_K_BEST)
        return list(chain(*self._decode(lambda s: s.k_best_labellings(k), sentences, fixed)))

    def predict_single(self, sentence: Iterable[Token]) -> list[Label]:
        """Call `predict` for one sentence, as sklearn-crfsuite allows."""
        return self.predict([sentence])[0]

    def predict_marginals_single(self, sentence: Iterable[Token]) -> list[dict[Label, float]]:
        """Call `predict_marginals` for one sentence, as sklearn-crfsuite allows."""
        return self.predict_marginals([sentence])[0]

    def predict_spans(
        self, texts: Iterable[str | list[str]], *, threshold: float | None = None
    ) -> list[list[Span]]:
        """Find the entities, or other chunks, in raw texts.

        Args:
            texts: Strings of any length. A list of tokens is taken as one sentence, and its
                offsets are those of the tokens joined by spaces.
            threshold: Give every span with at least this confidence, from 0.001 to 1, in place of
                the best labelling's spans. A low one raises recall, and its spans may overlap.

        Returns:
            For each text, its Spans in order. Their confidences are calibrated on the dev data.
            After `guarantee` with a threshold for spans, each says whether it is `accepted`.

        Example:
            >>> from structlat import Tagger
            >>> tagger = Tagger().fit(["Ada left.", "We left."], [[(0, 3, "PER")], []])
            >>> [[span]] = tagger.predict_spans(["We left. Ada left."])
            >>> span.start, span.end, span.label, span.text
            (9, 12, 'PER', 'Ada')
        """
        given = as_list(texts, "texts")
        finder = self._located_model.span_finder(self._choose_threshold(threshold))
        return self._mark(finder.find_spans(given, self._executor))

    def predict_chunks(
        self, sentences: SentencesLike, *, threshold: float | None = None
    ) -> list[list[Span]]:
        """Do as `predict_spans` does, for sentences as `predict` takes them.

        Returns:
            For each sentence, its Spans, whose offsets count tokens.
        """
        model = self._located_model
        model.check_finds_spans()
        least = self._choose_threshold(threshold)
        return self._mark(model.list_chunks(Sentences.of(sentences), least, self._executor))

    def accepts(self, inputs: SentencesLike | Iterable[str]) -> list[bool]:
        """Say of each sentence or raw text whether all its labels may go unchecked.

        This needs `guarantee(..., max_error=..., accept="texts")` first.
        """
        if not (acceptance := self._acceptance) or acceptance.output == "span":
            raise StructlatError('this needs a guarantee with max_error, and accept="texts"')
        given: list[Any] = as_list(inputs, "texts")
        if given and isinstance(given[0], str):
            lowest = self._located_model.span_finder().lowest_confidences(given, self._executor)
        else:
            lowest = self._located_model.list_lowest(Sentences.of(given), self._executor)
        return [confidence >= acceptance.threshold for confidence in lowest]

    def _choose_threshold(self, threshold: float | None) -> float | None:
        acceptance = self._acceptance
        if threshold is None:
            return acceptance.threshold if acceptance and acceptance.min_recall else None
        if acceptance:
            raise StructlatError(f"{option('threshold')} would break this model's guarantee")
        if not LOWEST_THRESHOLD <= threshold <= 1:
            raise StructlatError(f"threshold must be from {LOWEST_THRESHOLD} to 1, not {threshold}")
        return threshold

    def _mark(self, found: list[list[Span]]) -> list[list[Span]]:
        if (acceptance := self._acceptance) and acceptance.output == "span":
            return [mark_spans(spans, acceptance) for spans in found]
        return found

    def least_sure(self, texts: Iterable[str | list[str]], count: int) -> list[tuple[int, float]]:
        """Find the texts that are most worth annotating next.

        Args:
            texts: Texts, as `predict_spans` takes them.
            count: The most texts to give.

        Returns:
            Pairs of a text's index and the model's confidence in its most doubtful token, whether
            that is in a span or not. The lowest is first.
        """
        check_count("count", count)
        given = as_list(texts, "texts")
        lowest = self._located_model.span_finder().lowest_confidences(given, self._executor)
        return heapq.nsmallest(count, enumerate(lowest), key=lambda pair: pair[1])

    def proofread(
        self, sentences: CorpusLike, labels: TargetsLike = None, *, count: int = 50, folds: int = 5
    ) -> list[DoubtedAnnotation]:
        """Find the annotations that are most likely to be mistakes. See docs/proofreading.md.

        Each fold of the sentences is judged by a model of the rest, with this tagger's parameters.
        This tagger need not be trained, and it is left as it is.

        Args:
            sentences: Lists of tokens, or raw text, as `fit` takes them.
            labels: Their labels or spans, as `fit` takes them.
            count: The most doubts to give.
            folds: The number of folds.

        Returns:
            The places where a model disagrees with the annotation, worst first.
        """
        from structlat.tagging.proofreading.listing import proofread

        return proofread(self, sentences, labels, count, folds)

    def evaluate(
        self,
        sentences: CorpusLike,
        labels: TargetsLike = None,
        *,
        strict: bool = False,
        scheme: str | None = None,
    ) -> TaggingScores:
        """Score the predictions against known labels.

        Args:
            sentences: Lists of tokens, or raw text, as `fit` takes them.
            labels: The true labels, as `fit` takes them. Tokens with unknown labels are left out.
            strict: Whether to count only well-formed chunks.
            scheme: The scheme in which chunks must be well formed. By default it is inferred.

        Returns:
            What `structlat.metrics.tagging_scores` gives: `accuracy` and, for chunk tags,
            `precision`, `recall` and `f1`, as fractions. For raw text, what `span_scores` gives.
        """
        if (documents := as_documents(sentences, labels)) is not None:
            found = self.predict_spans(document.to_tag for document in documents)
            return span_scores([document.spans for document in documents], found)
        predicted = self.predict(cast(SentencesLike, sentences))
        gold = as_label_rows(cast(LabelsLike, labels), list(map(len, predicted)))
        known = keep_known(gold, predicted, self.unknown_label)
        return tagging_scores(*known, strict=strict, scheme=scheme)

    def score(self, sentences: SentencesLike, labels: LabelsLike) -> float:
        """Return the token accuracy, or F1 for raw text. The arguments are those of `evaluate`."""
        scores = self.evaluate(sentences, labels)
        return scores["accuracy"] if "accuracy" in scores else scores["f1"]

    @property
    def transition_features_(self) -> dict[tuple[Label, Label], float]:
        """`{(from, to): weight}`, as in sklearn-crfsuite, for the pairs that the scheme allows.

        Where a label has several states, as with `chunk_ends`, the weight is their mean.
        """
        return self._model.chain.list_transitions()

    @property
    def state_features_(self) -> dict[tuple[str, Label], float]:
        """`{(attribute, label): weight}`, as in sklearn-crfsuite, with a label's states averaged.

        `top_features` gives the weights of each state.
        """
        return self._model.chain.list_attributes()

    def top_features(
        self, count: int = 20, label: Label | None = None
    ) -> list[tuple[str, str, float]]:
        """Return the largest weights between an attribute of a token and a state.

        Args:
            count: The most weights to give.
            label: If given, only the weights of this label's states are listed.

        Returns:
            Tuples (attribute, state, weight), largest first.
        """
        return self._model.chain.list_largest(count, label)

    @property
    def _located_model(self) -> TaggerModel:
        return self._model.with_network(self)

    def _decode(
        self,
        decode: Callable[[ScoredSentences], Result],
        sentences: SentencesLike,
        fixed: LabelsLike | None,
    ) -> Iterator[Result]:
        model, given, kept = self._located_model, Sentences.of(sentences), None
        if fixed is not None:
            kept = as_references(as_label_rows(fixed, given.lengths.tolist()), self.unknown_label)
        return model.decode_batches(decode, given, kept, self._executor)

    def _list_keys(self, inputs: CorpusLike) -> Iterable[str]:
        return list_keys(inputs)

    def _judge(
        self, inputs: CorpusLike, outputs: TargetsLike, accept: str | None, spans: bool
    ) -> Evidence:
        check_choice("accept", accept or "spans", ("spans", "texts"))
        if accept == "spans" and not self._model.finds_spans:
            raise StructlatError("this model finds no spans, so it can accept only whole sentences")
        # A model file names a function, but does not hold it.
        is_lost = isinstance(self.loss, str) and not LOSSES.has_name(self.loss)
        loss = None if self.loss is None or is_lost else LOSSES.resolve(self.loss)
        model, asked = self._located_model, Asked(loss, accept == "texts", spans, self._executor)
        if (documents := as_documents(inputs, outputs)) is not None:
            return judge_documents(model, documents, asked)
        given = Sentences.of(cast(SentencesLike, inputs))
        gold = as_label_rows(cast(LabelsLike, outputs), given.lengths.tolist())
        known, _ = keep_known(gold, self.predict(given), self.unknown_label)
        if list(map(len, known)) != given.lengths.tolist():
            raise StructlatError("every held-out token needs its label, and some are unknown")
        return judge_sentences(model, given, known, asked)

    def _problem(
        self, inputs: SentencesLike, outputs: LabelsLike | None, model: TaggerModel | None
    ) -> "TaggingProblem":
        from structlat.tagging.training.fitting import describe_tagging

        return describe_tagging(self, inputs, outputs)

    def _shareable_params(self) -> dict[str, object]:
        """Put what the model holds in place of each path, since a path may name a client."""
        params, model = self.get_params(), self._located_model.chain
        if pretrained := find_features(model.encoder, PretrainedEncoder):
            params["encoder"] = pretrained.source.saved_name
        if self.vectors is not None:
            vectors = find_features(model.encoder, WordVectorEncoder)
            params["vectors"] = vectors and vectors.table.name
        if self.teacher is not None and os.path.isdir(os.path.expanduser(self.teacher)):
            params["teacher"] = "a local encoder"
        if self.gazetteers:  # the model has the names, so `_restore` needs only a mark
            gazetteers = find_features(model.encoder, GazetteerEncoder)
            params["gazetteers"] = gazetteers and gazetteers.types
        if self.template is not None and not is_template_text(self.template):
            words = find_features(model.encoder, TemplateEncoder)
            params["template"] = words and write_templates(
                words.templates, words.identifiers, model.has_transitions
            )
        return params

    def _restore(self, contents: Contents) -> Self:
        """Let an opened tagger be trained again, with the names and vectors that it holds."""
        encoder = super()._restore(contents)._model.chain.encoder
        if self.gazetteers and (found := find_features(encoder, GazetteerEncoder)):
            self.gazetteers = [SavedGazetteer(found)]
        if self.vectors and (vectors := find_features(encoder, WordVectorEncoder)):
            self.vectors = vectors.table
        return self
