"""What a trained tagger does: it predicts, is scored, and shows its weights."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import TypeVar, cast

import numpy as np

from structlat.arguments import as_list, check_count
from structlat.chunk_tags import are_chunk_tags
from structlat.errors import StructlatError, warn
from structlat.executor import Executor
from structlat.io.spans.documents import Span
from structlat.io.spans.span_records import as_documents
from structlat.io.tags.sentences import Sentences, Token
from structlat.io.text import PathLike
from structlat.learn.estimator import Estimator
from structlat.limits import MAX_K_BEST
from structlat.metrics.chunks import TaggingScores, tagging_scores
from structlat.metrics.spans import span_scores
from structlat.parallel import even_slices
from structlat.ragged import Array, Ragged
from structlat.search import paths
from structlat.tagging import weights_by_label
from structlat.tagging.combined_encoder import built_in_features, located, source_of
from structlat.tagging.confidence import Calibration
from structlat.tagging.inputs import (
    DocumentLike,
    LabelsLike,
    SentencesLike,
    SpansLike,
    one_for_each_token,
)
from structlat.tagging.model import ChainModel
from structlat.tagging.partial_labels import (
    UNKNOWN,
    GivenLabel,
    Label,
    Reference,
    allowed_by,
    as_references,
    scorable,
)
from structlat.tagging.span_finder import Piece, SpanFinder, piece_batches
from structlat.tagging.structure import ScoredSentences
from structlat.tagging.tokenizer import Tokenizer
from structlat.values.predictions import Predictions

Result = TypeVar("Result")
FixedLabels = Iterable[Iterable[GivenLabel]]

_PREDICTION_BATCH = 1 << 15  # tokens


@dataclass(kw_only=True, eq=False)
class TrainedTagger(Estimator):
    """The half of `Tagger` that needs no training code. `Tagger` describes these options."""

    unknown_label: Label | None = None
    encoder: PathLike | None = None
    encoder_cache: PathLike | None = None

    # Without annotations, so that they are not parameters.
    _model = cast(ChainModel, None)
    _temperature = 1.0
    _has_transitions = True
    _tokenizer = cast(Tokenizer | None, None)  # of a model that was trained on raw text
    _fitted_encoder = cast(PathLike | None, None)  # `encoder`, as it was in training
    _span_calibration = cast(Calibration | None, None)

    @property
    def classes_(self) -> list[Label]:
        """The labels that the model knows, in sorted order."""
        self._check_fitted()
        return list(self._model.label_states.labels)

    @property
    def n_columns_(self) -> int | None:
        """The number of strings in each token; None if tokens are features or vectors."""
        self._check_fitted()
        return self._model.encoder.columns

    def predict(
        self, sentences: SentencesLike, *, fixed: FixedLabels | None = None
    ) -> list[list[Label]]:
        """The best labels.

        Args:
            sentences: Lists of tokens, of the kind that the model was trained on.
            fixed: For each token, the label that it must keep, the set of labels that it may have,
                or None.

        Returns:
            For each sentence, a label for each token.
        """
        classes = np.array(self.classes_, object)

        def labels(scored: ScoredSentences) -> list[list[Label]]:
            return Ragged(classes[scored.best_labels()], scored.spans).lists()

        return Predictions(chain.from_iterable(self._predict_batches(sentences, fixed, labels)))

    def predict_indices(self, sentences: SentencesLike) -> Array:
        """The same as `predict`, with no Python object for each token.

        Returns:
            An array (tokens,) of indices into `classes_`, for all the sentences end to end.
        """
        batches = self._predict_batches(sentences, None, ScoredSentences.best_labels)
        return np.concatenate([np.zeros(0, np.int64), *batches])

    def predict_marginals(
        self, sentences: SentencesLike, *, fixed: FixedLabels | None = None
    ) -> list[list[dict[Label, float]]]:
        """The probability of each label. The arguments are as for `predict`.

        Returns:
            For each sentence and each of its tokens, `{label: probability}`. The scores are first
            divided by a temperature that was fitted on the dev data. If there was none, a warning
            says so.
        """
        self._check_fitted()
        last_epoch = self.history_[-1] if self.history_ else None
        if last_epoch and last_epoch["dev_loss"] is None and last_epoch["surrogate"] != "log":
            warn(
                "these marginals are not calibrated, since training held out no sentences: "
                'train on 40 or more, or with `dev`, or with surrogate="log"'
            )

        def probabilities(scored: ScoredSentences) -> list[list[dict[Label, float]]]:
            states = self._model.label_states
            scored.best_labels()  # refuses a sentence that has none
            rows = scored.label_marginals(self._temperature).tolist()
            by_token = [dict(zip(states.labels, row, strict=True)) for row in rows]
            return [by_token[start:end] for start, end in pairwise(scored.spans.tolist())]

        return list(chain.from_iterable(self._predict_batches(sentences, fixed, probabilities)))

    def predict_nbest(
        self, sentences: SentencesLike, k: int, *, fixed: FixedLabels | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """The k best distinct labellings. The other arguments are as for `predict`.

        Returns:
            For each sentence, at most k pairs (labels, score), best first.
        """
        check_count("k", k, 1, MAX_K_BEST)
        label_of_state = np.array(self.classes_, object)[self._model.label_states.label_of]

        def ranked(scored: ScoredSentences) -> list[list[tuple[list[Label], float]]]:
            scored.best_labels()  # refuses a sentence that has none
            results = []
            for sentence in range(len(scored.spans) - 1):
                arcs, scores = paths.k_best(scored.trellis, sentence, k)
                labellings = label_of_state[scored.trellis.column[arcs]].tolist()
                results.append(list(zip(labellings, scores.tolist(), strict=True)))
            return results

        return list(chain.from_iterable(self._predict_batches(sentences, fixed, ranked)))

    def predict_single(self, sentence: Iterable[Token]) -> list[Label]:
        """`predict` for one sentence, as sklearn-crfsuite has it."""
        return self.predict([sentence])[0]

    def predict_marginals_single(self, sentence: Iterable[Token]) -> list[dict[Label, float]]:
        """`predict_marginals` for one sentence, as sklearn-crfsuite has it."""
        return self.predict_marginals([sentence])[0]

    def predict_spans(self, texts: Iterable[str | list[str]]) -> list[list[Span]]:
        """The entities, or other chunks, of raw texts.

        Args:
            texts: Strings of any length. A list of tokens is taken as one sentence, and its
                offsets are those of the tokens joined by spaces.

        Returns:
            For each text, its Spans in order. Their confidences are calibrated on the dev data.

        Example:
            >>> from structlat import Tagger
            >>> tagger = Tagger().fit(["Ada left.", "We left."], [[(0, 3, "PER")], []])
            >>> [[span]] = tagger.predict_spans(["We left. Ada left."])
            >>> span.start, span.end, span.label, span.text
            (9, 12, 'PER', 'Ada')
        """
        given = as_list(texts, "texts")
        spans: list[list[Span]] = [[] for _ in given]
        for number, span in self._over_texts(self._span_finder().spans, given):
            spans[number].append(span)
        return spans

    def least_sure(self, texts: Iterable[str | list[str]], count: int) -> list[tuple[int, float]]:
        """The texts that are most worth annotating next.

        Args:
            texts: As for `predict_spans`.
            count: How many, at most.

        Returns:
            Pairs of a text's index and the model's confidence in its most doubtful token, whether
            that is in a span or not. The lowest is first.
        """
        check_count("count", count)
        given = as_list(texts, "texts")
        lowest = [1.0] * len(given)
        for number, value in self._over_texts(self._span_finder().lowest_confidences, given):
            lowest[number] = min(lowest[number], value)
        return heapq.nsmallest(count, enumerate(lowest), key=lambda pair: pair[1])

    def _over_texts(
        self, find: Callable[[list[Piece]], list[Result]], texts: Iterable[str | list[str]]
    ) -> Iterator[Result]:
        batches = Executor(self.jobs, self.scheduler).map(find, piece_batches(texts))
        return chain.from_iterable(batches)

    def _span_finder(self) -> SpanFinder:
        model, tokenizer = self._ready_model(), self._text_tokenizer()
        if not are_chunk_tags(model.label_states.labels):
            raise StructlatError("this model finds no spans: its labels are not tags such as B-PER")
        calibration = self._span_calibration or Calibration(self._temperature)
        return SpanFinder(model, self._has_transitions, tokenizer, calibration)

    def _text_tokenizer(self) -> Tokenizer:
        words = built_in_features(self._model.encoder)
        if words is None or self.n_columns_ != 1:
            raise StructlatError(
                "this model needs more than each token's word, and so cannot read raw text"
            )
        return self._tokenizer or words.tokenizer

    def _ready_model(self) -> ChainModel:
        """With its network looked for where `encoder` now says."""
        self._check_fitted()
        name = None if self.encoder == self._fitted_encoder else self.encoder
        return replace(self._model, encoder=located(self._model.encoder, name, self.encoder_cache))

    def _survives_fork(self) -> bool:
        """A network runs on its library's threads, which a fork does not keep."""
        return source_of(self._model.encoder) is None

    def _predict_batches(
        self,
        sentences: SentencesLike,
        fixed: FixedLabels | None,
        decode: Callable[[ScoredSentences], Result],
    ) -> Iterator[Result]:
        model, given = self._ready_model(), Sentences.of(sentences)
        kept = None
        if fixed is not None:
            kept = as_references(
                one_for_each_token(fixed, given.lengths.tolist()), self.unknown_label
            )

        def predict_batch(batch: tuple[Sentences, list[list[Reference]] | None]) -> Result:
            sentences, fixed = batch
            scored = model.score(sentences, self._has_transitions)
            allowed = {
                token: [self._index_of(label) for label in allowed_by(reference)]
                for token, reference in enumerate(chain.from_iterable(fixed or ()))
                if reference != UNKNOWN
            }
            if allowed:
                scored.fix_labels(allowed)
            return decode(scored)

        cuts = even_slices(given.spans, _PREDICTION_BATCH)
        batches = ((given[cut], None if kept is None else kept[cut]) for cut in cuts)
        return Executor(self.jobs, self.scheduler).map(predict_batch, batches)

    def _index_of(self, label: Label) -> int:
        if label not in self._model.label_states.numbers:
            raise StructlatError(f"the model has no label {label!r}")
        return self._model.label_states.numbers[label]

    def evaluate(
        self,
        sentences: SentencesLike | Sequence[DocumentLike],
        labels: LabelsLike | SpansLike | None = None,
        *,
        strict: bool = False,
        scheme: str | None = None,
    ) -> TaggingScores:
        """Score the predictions against known labels.

        Args:
            sentences: As for `predict`; or raw text, as for `fit`.
            labels: The true labels, as for `fit`. Tokens whose labels are unknown are left out.
            strict: Count only well-formed chunks.
            scheme: The one in which they must be well formed. By default, as the labels look.

        Returns:
            What `structlat.metrics.tagging_scores` gives: `accuracy` and, for chunk tags,
            `precision`, `recall` and `f1`, as fractions. For raw text, what `span_scores` gives.
        """
        if (documents := as_documents(sentences, labels)) is not None:
            found = self.predict_spans(document.to_tag for document in documents)
            return span_scores([document.spans for document in documents], found)
        predicted = self.predict(cast(SentencesLike, sentences))
        gold = one_for_each_token(cast(LabelsLike, labels), list(map(len, predicted)))
        scored = scorable(gold, predicted, self.unknown_label)
        return tagging_scores(*scored, strict=strict, scheme=scheme)

    def score(self, sentences: SentencesLike, labels: LabelsLike) -> float:
        """Token accuracy, or F1 for raw text, from 0 to 1. The arguments are as for `evaluate`."""
        scores = self.evaluate(sentences, labels)
        return scores["accuracy"] if "accuracy" in scores else scores["f1"]

    @property
    def transition_features_(self) -> dict[tuple[Label, Label], float]:
        """`{(from, to): weight}`, as in sklearn-crfsuite, for the pairs that the scheme allows.

        Where a label has several states, as with `chunk_ends`, it is their mean.
        """
        self._check_fitted()
        return weights_by_label.transitions(self._model)

    @property
    def state_features_(self) -> dict[tuple[str, Label], float]:
        """`{(attribute, label): weight}`, likewise. `top_features` gives each state's own."""
        self._check_fitted()
        return weights_by_label.attributes(self._model)

    def top_features(
        self, count: int = 20, label: Label | None = None
    ) -> list[tuple[str, str, float]]:
        """The largest weights between an attribute of a token and a state.

        Args:
            count: How many.
            label: Only those of this label's states.

        Returns:
            (attribute, state, weight), largest first.
        """
        self._check_fitted()
        encoder, label_states = self._model.encoder, self._model.label_states
        attributes, states, weights = self._model.nonzero()
        order = np.argsort(-weights, kind="stable")
        if label is not None:
            order = order[label_states.label_of[states[order]] == self._index_of(label)]
        return [
            (encoder.name(attributes[i]), label_states.names[states[i]], float(weights[i]))
            for i in order[:count]
        ]
