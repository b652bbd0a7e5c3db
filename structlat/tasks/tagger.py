"""Tagging: a label for each token."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from numbers import Number
from typing import Any, Self

import numpy as np

from structlat.errors import StructlatError, check_choice, check_count
from structlat.features.encoders import Encoder, NamedEncoder, VectorEncoder
from structlat.features.label_states import LabelStates
from structlat.features.mending import mended
from structlat.features.template_encoder import TemplateEncoder
from structlat.features.token_templates import default_templates, few_templates, parse_templates
from structlat.io.model_file import Contents
from structlat.io.text import read_lines
from structlat.kernels.tagging import Tokens
from structlat.learn.stage import Defaults, Stage
from structlat.learn.trainer import blocks, workers
from structlat.limits import MOST_RESULTS, MOST_STATES
from structlat.metrics.chunks import (
    SCHEMES,
    are_chunk_tags,
    scheme_of,
    tagging_scores,
)
from structlat.ragged import Array, Ragged, offsets_of
from structlat.structures import paths
from structlat.structures.chain import Chain, ScoredSentences
from structlat.structures.chain_model import ChainModel
from structlat.structures.questions import Structure
from structlat.tasks.certifiable import Certifiable
from structlat.tasks.estimator import interruptible, listed

_DEFAULTS = Defaults(
    warm=Stage("hinge", 6, "arow", 0.1),
    final=Stage("probit", 8, "arow", 0.1, noise=0.3),
    gradient_rate=0.1,
)
_SMALL = 300_000  # tokens; below this, held-out sentences are trained on in a second run


@dataclass(kw_only=True, eq=False)
class Tagger(Certifiable):
    """Labels sequences of tokens. See docs/tagging.md.

    A token is a string, a tuple of strings (the word and further columns), a dict or list of
    features as sklearn-crfsuite takes them, or a vector. `loss` is "hamming", "edit", or costs:
    `{gold: {predicted: cost}}`, or a matrix in the order of the sorted labels.
    """

    template: str | os.PathLike[str] | None = None  # CRF++ templates: a path, or their text
    substates: int = 1
    scheme: str | None = "auto"
    chunk_ends: bool = True  # learn IOB2 tags as BIOES

    _linked = True  # whether transitions have weights
    _field = ""  # the CoNLL-U field that the labels came from

    _TASK = "tag"
    _EXAMPLE = "sentence"
    _LOSSES = ("hamming", "edit")

    @property
    def classes_(self) -> list[Any]:
        self._check_fitted()
        return list(self._model.space.labels)

    @interruptible
    def fit(self, sentences: Any, labels: Any, *, dev: Any = None, init: Any = None) -> Self:
        """`dev` is a pair (sentences, labels). `init` is a Tagger or its path, to continue from."""
        start = None if init is None else self._initial(init)
        stages = self._plan(_DEFAULTS)
        model, data = self._prepare(sentences, labels, start)
        held = None if dev is None else self._dataset(model, *dev)
        weights = self._learn(
            stages,
            data,
            model.weights,
            batch=self._batch(data),
            dev=held if held and held.size else None,
            refit=len(data.gold.values) < _SMALL,
        )
        self._model: ChainModel = model.compacted(weights)
        return self

    def _prepare(
        self, sentences: Any, labels: Any, start: "Tagger | None", few_features: bool = False
    ) -> tuple[ChainModel, Chain]:
        """An untrained model with room for the data, and the data."""
        tokens, spans = _flattened(sentences)
        labels = _labelled(labels, spans)
        if not tokens:
            raise StructlatError("there are no tokens to train on")
        old = start._model if start else None
        encoder, self._linked = (
            (start._model.encoder, start._linked)
            if start
            else self._encoder(tokens[0], few_features)
        )
        space, labels = self._space(labels, old.space if old else None)
        space = replace(space, chunk_ends=False) if few_features else space
        encoder, encoded = encoder.extended(tokens, spans)
        gold = space.encode(labels)
        model = ChainModel.for_data(encoder, space, encoded, space.first_states(gold), old)
        if space.substates > 1 and not old:
            # Sub-states that start alike would stay alike.
            rng = np.random.default_rng(self.seed)
            model.weights[:] = 0.002 * rng.standard_normal(len(model.weights), np.float32)
        self._temperature = 1.0
        return model, self._chain(model, encoded, gold, self._costs(space.labels))

    @staticmethod
    def _batch(data: Chain) -> int:
        return int(np.clip(min(data.size // 50, 2000 * data.size // len(data.gold.values)), 1, 512))

    def _encoder(self, token: Any, few_features: bool) -> tuple[Encoder, bool]:
        """The encoder for tokens like this one, and whether transitions have weights."""
        columns = (
            1 if isinstance(token, str) else len(token) if isinstance(token, tuple | list) else 0
        )
        if self.template is not None:
            text = isinstance(self.template, str) and (
                "%x" in self.template or "\n" in self.template
            )
            lines = (
                enumerate(str(self.template).splitlines(), 1) if text else read_lines(self.template)
            )
            if not columns:
                raise StructlatError("templates need tokens that are strings or tuples of strings")
            templates, linked = parse_templates(
                lines, "template" if text else str(self.template), columns
            )
            return TemplateEncoder(templates, columns), linked
        indexed = hasattr(token, "__getitem__") and not isinstance(
            token, str | Mapping | np.generic
        )
        if indexed and len(token) and not isinstance(token[0], str):
            return VectorEncoder(len(token)), True
        if isinstance(token, str | tuple):
            return TemplateEncoder(
                (few_templates if few_features else default_templates)(columns), columns
            ), True
        return NamedEncoder(), True

    def _space(
        self, labels: list[list[Any]], old: LabelStates | None
    ) -> tuple[LabelStates, list[list[Any]]]:
        """The states for these labels, and the labels with ill-formed chunks mended."""
        check_count("substates", self.substates, 1, MOST_STATES)
        scheme = old.scheme if old else scheme_of(labels) if self.scheme == "auto" else self.scheme
        known = set(chain(*labels, old.labels if old else []))
        if scheme is not None:
            check_choice("scheme", scheme, SCHEMES)
            if not are_chunk_tags(known):
                raise StructlatError(f"the labels are not all {scheme.upper()} tags")
            labels = mended(labels, scheme, known)
            known = set(chain(*labels, old.labels if old else []))
        if not (
            all(isinstance(x, str) for x in known) or all(isinstance(x, Number) for x in known)
        ):
            raise StructlatError("labels must be all strings or all numbers")
        ordered = sorted(
            label.item() if isinstance(label, np.generic) else label for label in known
        )
        if old:
            return replace(old, labels=ordered), labels
        return LabelStates(
            ordered, scheme, self.chunk_ends and scheme == "iob2", self.substates
        ), labels

    def _costs(self, labels: list[Any]) -> Array | None:
        """(gold, predicted), with a last row for gold labels that the model does not have."""
        costs = 1 - np.eye(len(labels) + 1, len(labels))
        if self.loss is None or isinstance(self.loss, str):
            return None if self._loss_name() == "edit" else costs
        if isinstance(self.loss, Mapping):
            number = {str(label): index for index, label in enumerate(labels)}
            for gold, row in self.loss.items():
                for predicted, cost in row.items():
                    for label in (gold, predicted):
                        check_choice("label in the costs", str(label), tuple(number))
                    costs[number[str(gold)], number[str(predicted)]] = cost
        elif np.shape(self.loss) == costs[:-1].shape:
            costs[:-1] = self.loss
        else:
            raise StructlatError(
                f"a cost matrix must be {len(labels)} by {len(labels)}, for {labels}"
            )
        if not np.isfinite(costs).all() or costs.min() < 0 or costs.diagonal().any():
            raise StructlatError("costs must be finite, not negative, and 0 for the right label")
        return costs

    def _chain(self, model: ChainModel, tokens: Tokens, gold: Ragged, costs: Array | None) -> Chain:
        return Chain(
            model.space, model.layout, len(model.weights), tokens, gold, costs, self._linked
        )

    def _dataset(self, model: ChainModel, sentences: Any, labels: Any) -> Chain:
        tokens, spans = _flattened(sentences)
        gold = model.space.encode(_labelled(labels, spans))
        return self._chain(
            model, model.encoder.encode(tokens, spans), gold, self._costs(model.space.labels)
        )

    def _calibrate(self, dev: Structure, weights: Array) -> None:
        """Choose the temperature at which marginals best predict the held-out labels."""
        scored = dev.score(np.arange(min(dev.size, 100)), weights)
        assert isinstance(scored, ScoredSentences)
        right = scored.given() > -np.inf

        def surprise(temperature: float) -> float:
            masses = scored.marginals(temperature)
            return -float(np.log((masses * right[:, : masses.shape[1]]).sum(1) + 1e-4).sum())

        self._temperature = min((2.0 ** (n / 2) for n in range(2, -7, -1)), key=surprise)

    def predict(self, sentences: Any, *, fixed: Any = None) -> list[list[Any]]:
        """Each sentence's labels. `fixed` has, for each token, a label to keep or None."""

        def best(scored: ScoredSentences) -> list[list[Any]]:
            states, scores = scored.links.best(scored.emission, scored.spans)
            _check_possible(scores)
            found = self._state_labels()[states].tolist()
            return [found[start:end] for start, end in pairwise(scored.spans.tolist())]

        return self._over(sentences, fixed, best)

    def predict_marginals(
        self, sentences: Any, *, fixed: Any = None
    ) -> list[list[dict[Any, float]]]:
        """For each token, the probability of each label."""

        def chances(scored: ScoredSentences) -> list[list[dict[Any, float]]]:
            space = self._model.space
            _check_possible(scored.links.best(scored.emission, scored.spans)[1])
            firsts = space.label_of.searchsorted(np.arange(len(space.labels)))
            rows = np.add.reduceat(scored.marginals(self._temperature), firsts, 1).tolist()
            found = [dict(zip(space.labels, row, strict=True)) for row in rows]
            return [found[start:end] for start, end in pairwise(scored.spans.tolist())]

        return self._over(sentences, fixed, chances)

    def predict_nbest(
        self, sentences: Any, k: int, *, fixed: Any = None
    ) -> list[list[tuple[list[Any], float]]]:
        """For each sentence, its k best distinct labellings and their scores."""
        check_count("k", k, 1, MOST_RESULTS)

        def ranked(scored: ScoredSentences) -> list[list[tuple[list[Any], float]]]:
            trellis, labels = scored.trellis, self._state_labels()
            _check_possible(scored.links.best(scored.emission, scored.spans)[1])
            found = (paths.k_best(trellis, i, k) for i in range(len(scored.spans) - 1))
            return [
                list(zip(labels[trellis.column[arcs]].tolist(), scores.tolist(), strict=True))
                for arcs, scores in found
            ]

        return self._over(sentences, fixed, ranked)

    def predict_single(self, sentence: Any) -> list[Any]:
        return self.predict([sentence])[0]

    def predict_marginals_single(self, sentence: Any) -> list[dict[Any, float]]:
        return self.predict_marginals([sentence])[0]

    def evaluate(self, sentences: Any, labels: Any, *, strict: bool = False) -> dict[str, Any]:
        """`accuracy` and, for chunk tags, `precision`, `recall` and `f1`, as fractions."""
        predicted = self.predict(sentences)
        gold = _labelled(labels, offsets_of([len(tags) for tags in predicted]))
        return tagging_scores(gold, predicted, strict=strict)

    def score(self, sentences: Any, labels: Any) -> float:
        """Token accuracy."""
        return self.evaluate(sentences, labels)["accuracy"]

    def top_features(self, count: int = 20, label: Any = None) -> list[tuple[str, str, float]]:
        """The largest weights, for one label or all: (attribute, state, weight)."""
        self._check_fitted()
        model = self._model
        attributes, states, values = model.nonzero()
        order = np.argsort(-values, kind="stable")
        if label is not None:
            order = order[model.space.label_of[states[order]] == self._number(label)]
        return [
            (model.encoder.name(attributes[i]), model.space.names[states[i]], float(values[i]))
            for i in order[:count]
        ]

    def _number(self, label: Any) -> int:
        if label not in self._model.space.numbers:
            raise StructlatError(f"the model has no label {label!r}")
        return self._model.space.numbers[label]

    def _state_labels(self) -> Array:
        return np.array(self._model.space.labels, object)[self._model.space.label_of]

    def _over(
        self, sentences: Any, fixed: Any, ask: Callable[[ScoredSentences], list[Any]]
    ) -> list[Any]:
        self._check_fitted()
        model, sentences = self._model, listed(sentences, "sentences")
        fixed = None if fixed is None else listed(fixed, "lists of fixed labels")
        if fixed is not None and len(fixed) != len(sentences):
            raise StructlatError(f"{len(sentences)} sentences but {len(fixed)} lists of labels")

        def answer(block: Array) -> list[Any]:
            part = slice(block[0], block[-1] + 1)
            tokens, spans = _flattened(sentences[part])
            unknown = Ragged(np.zeros(len(tokens), np.int32), spans)
            data = self._chain(model, model.encoder.encode(tokens, spans), unknown, None)
            scored = data.score(np.arange(data.size), model.weights)
            if fixed is not None:
                kept = chain(*_labelled(fixed[part], spans))
                scored.fix(np.array([-1 if x is None else self._number(x) for x in kept], np.int64))
            return ask(scored)

        with workers(self.jobs) as mapper:
            return list(chain.from_iterable(mapper(answer, blocks(len(sentences), 512))))

    def _examples(self, sentences: Any, labels: Any) -> list[Any]:
        tokens, spans = _flattened(sentences)
        rows = (tokens[start:end] for start, end in pairwise(spans.tolist()))
        return list(zip(rows, _labelled(labels, spans), strict=True))

    def _fit_prior(self, examples: list[Any], zero: bool) -> None:
        sentences, labels = zip(*examples, strict=True)
        if not zero:
            self.fit(sentences, labels)
            return
        self._model, _ = self._prepare(sentences, labels, None, few_features=True)
        self.history_ = []

    def _measured(self, examples: list[Any], guided: bool) -> Chain:
        sentences, labels = zip(*examples, strict=True)
        return self._dataset(self._model, sentences, labels)

    def _loss_in_words(self) -> str:
        if self.loss is None or isinstance(self.loss, str):
            return (
                "edits over tokens"
                if self.loss == "edit"
                else "the share of its tokens that are mislabelled"
            )
        return "its total cost, over its length times the largest cost"

    def _vector(self) -> Array:
        return self._model.weights

    def _set_vector(self, weights: Array) -> None:
        self._model = replace(self._model, weights=weights)

    def _export(self) -> Contents:
        model = self._model
        header, arrays = model.parts()
        summary = {
            "input": model.encoder.kind,
            "labels": len(model.space.labels),
            "states": model.layout.states,
            "scheme": model.space.scheme,
            "attributes": model.encoder.size,
            "weights": len(arrays["weights"]),
        }
        own = {"linked": self._linked, "temperature": self._temperature, "field": self._field}
        return Contents({"summary": summary, **own, **header}, arrays)

    def _import(self, contents: Contents) -> None:
        self._model = ChainModel.from_parts(*contents)
        self._linked, self._temperature = (
            bool(contents.header["linked"]),
            float(contents.header["temperature"]),
        )
        self._field = contents.header["field"]


def _check_possible(scores: Array) -> None:
    if not (scores > -np.inf).all():
        raise StructlatError("a sentence has no legal labelling that keeps its fixed labels")


def _flattened(sentences: Iterable[Any]) -> tuple[list[Any], Array]:
    rows = [
        s if type(s) is list else listed(s, "tokens for each sentence")
        for s in listed(sentences, "sentences")
    ]
    return list(chain.from_iterable(rows)), offsets_of(list(map(len, rows)))


def _labelled(labels: Any, spans: Array) -> list[list[Any]]:
    rows = [listed(row, "labels for each sentence") for row in listed(labels, "lists of labels")]
    if len(rows) != len(spans) - 1:
        raise StructlatError(f"{len(spans) - 1} sentences but {len(rows)} lists of labels")
    for index, (row, length) in enumerate(zip(rows, np.diff(spans).tolist(), strict=True)):
        if len(row) != length:
            raise StructlatError(f"sentence {index} has {length} tokens but {len(row)} labels")
    return rows
