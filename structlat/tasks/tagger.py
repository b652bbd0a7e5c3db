"""Tagging: a label for each token."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Any, Self

import numpy as np

from structlat.errors import StructlatError, check_choice, check_count
from structlat.features.label_states import LabelStates
from structlat.features.mending import mended
from structlat.features.template_encoder import TemplateEncoder
from structlat.io.column_dialect import Table
from structlat.io.model_file import Contents
from structlat.io.spool import Spool
from structlat.io.text import PathLike
from structlat.kernels.tagging import Tokens
from structlat.learn.shards import Part, Shards, sample_of
from structlat.learn.stage import Defaults, Stage
from structlat.limits import MOST_RESULTS, MOST_STATES
from structlat.metrics.chunks import SCHEMES, are_chunk_tags, neighbours, scheme_of, tagging_scores
from structlat.parallel import slices
from structlat.ragged import Array, Ragged, offsets_of
from structlat.structures import paths
from structlat.structures.chain import Chain, ScoredSentences
from structlat.structures.chain_model import ChainModel, renumber
from structlat.structures.questions import Structure
from structlat.tasks.certifiable import Certifiable
from structlat.tasks.estimator import interruptible, listed
from structlat.tasks.tagger_data import (
    cost_matrix,
    encoder_for,
    flattened,
    in_parts,
    labelled,
    ordered_labels,
)

_DEFAULTS = Defaults(
    warm=Stage("hinge", 6, "arow", 0.1),
    final=Stage("probit", 8, "arow", 0.1, noise=0.3),
    gradient_rate=0.1,
)
_SMALL = 300_000  # tokens; below this, held-out sentences are trained on in a second run
_MOST_ATTRIBUTES = 1 << 23  # past this, later shards add none, so that memory stays bounded
_BLOCK = 512  # sentences predicted at a time


@dataclass(kw_only=True, eq=False)
class Tagger(Certifiable):
    """Labels sequences of tokens. See docs/tagging.md.

    A token is a string, a tuple of strings (the word and further columns), a dict or list of
    features as sklearn-crfsuite takes them, or a vector. `loss` is "hamming", "edit", or costs:
    `{gold: {predicted: cost}}`, or a matrix in the order of the sorted labels.
    """

    template: PathLike | None = None  # CRF++ templates: a path, or their text
    substates: int = 1
    scheme: str | None = "auto"
    chunk_ends: bool = True  # learn IOB2 tags as BIOES
    shards: PathLike | None = None  # a folder for the encoded corpus, which then stays on disk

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
        if self.shards is None:
            model, parts = self._prepare([(sentences, labels)], start, list)
            data: Chain | Shards = self._chain(model, **next(parts))
        else:
            model, data, dev = self._sharded(self.shards, sentences, labels, dev, start, stages)
        held, sample = None if dev is None else self._dataset(model, *dev), sample_of(data)
        assert isinstance(sample, Chain)
        tokens = max(data.size * len(sample.gold.values) // sample.size, 1)
        weights = self._learn(
            stages,
            data,
            model.weights,
            batch=int(np.clip(min(data.size // 50, 2000 * data.size // tokens), 1, 512)),
            dev=held if held and held.size else None,
            refit=tokens < _SMALL,
        )
        self._model: ChainModel = model.compacted(weights)
        return self

    def _prepare(
        self,
        parts: Iterable[tuple[Any, Any]],
        start: "Tagger | None",
        store: Callable[[], Any],
        few_features: bool = False,
    ) -> tuple[ChainModel, Iterator[dict[str, Any]]]:
        """An untrained model with room for the data, and each part's `tokens` and `gold`.

        A part is sentences and their labels. `store` makes a list, in memory or on disk.
        """
        old, encoded, tags, count = start._model if start else None, store(), store(), 0
        encoder, self._linked = (start._model.encoder, start._linked) if start else (None, True)
        for sentences, labels in parts:
            tokens, spans = flattened(sentences)
            tags.append(labelled(labels, spans, count))
            if not tokens and not count:
                raise StructlatError("there are no tokens to train on")
            if encoder is None:
                encoder, self._linked = encoder_for(tokens[0], self.template, few_features)
            if count and encoder.size >= _MOST_ATTRIBUTES:
                own = encoder.encode(tokens, spans)
            else:
                encoder, own = encoder.extended(tokens, spans)
                if encoder.size >= _MOST_ATTRIBUTES and self.shards is not None:
                    self._say(f"Keeping the first {encoder.size:,} attributes, and no later ones.")
            encoded.append(own)
            count += len(spans) - 1
        assert encoder is not None
        space, tags = self._space(tags, old.space if old else None, store)
        space, golds = replace(space, chunk_ends=False) if few_features else space, store()
        for labels in tags:
            golds.append(space.encode(labels))
        model, numbers = ChainModel.for_data(encoder, space, encoded, golds, old)
        if space.substates > 1 and not old:
            # Sub-states that start alike would stay alike.
            rng = np.random.default_rng(self.seed)
            model.weights[:] = 0.002 * rng.standard_normal(len(model.weights), np.float32)
        self._temperature = 1.0
        pairs = zip(encoded, golds, strict=True)
        return model, ({"tokens": renumber(own, numbers), "gold": gold} for own, gold in pairs)

    def _sharded(
        self,
        folder: PathLike,
        sentences: Any,
        labels: Any,
        dev: Any,
        start: "Tagger | None",
        stages: list[Stage],
    ) -> tuple[ChainModel, Shards, Any]:
        """As `_prepare`, on disk. Also `dev`, or else the sentences that were held out."""
        given, stored, size = Spool(folder), Spool(folder), 0
        for part in in_parts(sentences, labels):
            given.append(part)
            size += len(part[0])
        self._say(f"Encoding {size:,} sentences as {len(given):,} shards.")
        model, parts = self._prepare(given, start, lambda: Spool(folder))
        is_held, held = np.zeros(size, bool), []
        if dev is None:
            is_held[self._held_out(stages, size)[0]] = True
        size -= int(is_held.sum())
        for part, fields in zip(given, parts, strict=True):
            own, is_held = np.split(is_held, [len(part[0])])
            held += [(part[0][index], part[1][index]) for index in np.flatnonzero(own)]
            if not own.all():
                stored.append(Part(fields, np.flatnonzero(~own)))
        dev = tuple(zip(*held, strict=True)) if held else dev
        return model, Shards(self._dataset(model, [], []), stored, size), dev

    def _space(
        self, parts: Any, old: LabelStates | None, store: Callable[[], Any]
    ) -> tuple[LabelStates, Any]:
        """The states for these parts' labels, and the parts with ill-formed chunks mended."""
        check_count("substates", self.substates, 1, MOST_STATES)
        pairs, kept = neighbours(chain.from_iterable(parts)), set(old.labels if old else [])
        scheme = old.scheme if old else scheme_of(pairs) if self.scheme == "auto" else self.scheme
        known = kept | {tag for _, tag in pairs}
        if scheme is not None:
            check_choice("scheme", scheme, SCHEMES)
            if not are_chunk_tags(known):
                raise StructlatError(f"the labels are not all {scheme.upper()} tags")
            sizes, sound = list(map(len, parts)), mended(chain.from_iterable(parts), scheme, known)
            parts, known = store(), kept
            for size in sizes:
                parts.append(labels := list(islice(sound, size)))
                known.update(*labels)
            next(sound, None)  # its warning comes at its end
        if old:
            return replace(old, labels=ordered_labels(known)), parts
        ends = self.chunk_ends and scheme == "iob2"
        return LabelStates(ordered_labels(known), scheme, ends, self.substates), parts

    def _chain(self, model: ChainModel, tokens: Tokens, gold: Ragged) -> Chain:
        named = self.loss is None or isinstance(self.loss, str)
        edit = named and self._loss_name() == "edit"
        costs = None if edit else cost_matrix({} if named else self.loss, model.space.labels)
        size = len(model.weights)
        return Chain(model.space, model.layout, size, tokens, gold, costs, self._linked)

    def _dataset(self, model: ChainModel, sentences: Any, labels: Any) -> Chain:
        tokens, spans = flattened(sentences)
        gold = model.space.encode(labelled(labels, spans))
        return self._chain(model, model.encoder.encode(tokens, spans), gold)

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
            found = np.array(self.classes_, object)[self._best_labels(scored)].tolist()
            return [found[start:end] for start, end in pairwise(scored.spans.tolist())]

        return self._over(sentences, fixed, best)

    def predict_marginals(
        self, sentences: Any, *, fixed: Any = None
    ) -> list[list[dict[Any, float]]]:
        """For each token, the probability of each label."""

        def chances(scored: ScoredSentences) -> list[list[dict[Any, float]]]:
            space = self._model.space
            self._best_labels(scored)  # refuses a sentence that has none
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
            self._best_labels(scored)  # refuses a sentence that has none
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
        gold = labelled(labels, offsets_of([len(tags) for tags in predicted]))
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

    def _scored(self, tokens: Tokens, spans: Array) -> ScoredSentences:
        model, unknown = self._model, Ragged(np.zeros(spans[-1], np.int32), spans)
        size = len(model.weights)
        data = Chain(model.space, model.layout, size, tokens, unknown, None, self._linked)
        return data.score(np.arange(data.size), model.weights)

    def _best_labels(self, scored: ScoredSentences) -> Array:
        states, scores = scored.links.best(scored.emission, scored.spans)
        if not (scores > -np.inf).all():
            raise StructlatError("a sentence has no legal labelling that keeps its fixed labels")
        return self._model.space.label_of[states]

    def _label_table(self, table: Table) -> Array:
        """The number in `classes_` of each token's label."""
        assert isinstance(self._model.encoder, TemplateEncoder)
        return self._best_labels(self._scored(self._model.encoder.encode_table(table), table.spans))

    def _over(
        self, sentences: Any, fixed: Any, ask: Callable[[ScoredSentences], list[Any]]
    ) -> list[Any]:
        self._check_fitted()
        sentences = listed(sentences, "sentences")
        fixed = None if fixed is None else listed(fixed, "lists of fixed labels")
        if fixed is not None and len(fixed) != len(sentences):
            raise StructlatError(f"{len(sentences)} sentences but {len(fixed)} lists of labels")

        def answer(part: tuple[list[Any], list[Any] | None]) -> list[Any]:
            tokens, spans = flattened(part[0])
            scored = self._scored(self._model.encoder.encode(tokens, spans), spans)
            if part[1] is not None:
                kept = chain(*labelled(part[1], spans))
                scored.fix(np.array([-1 if x is None else self._number(x) for x in kept], np.int64))
            return ask(scored)

        parts = ((sentences[cut], fixed and fixed[cut]) for cut in slices(len(sentences), _BLOCK))
        return list(chain.from_iterable(self._map(answer, parts)))

    def _examples(self, sentences: Any, labels: Any) -> list[Any]:
        tokens, spans = flattened(sentences)
        rows = (tokens[start:end] for start, end in pairwise(spans.tolist()))
        return list(zip(rows, labelled(labels, spans), strict=True))

    def _fit_prior(self, examples: list[Any], zero: bool) -> None:
        sentences, labels = zip(*examples, strict=True)
        if not zero:
            self.fit(sentences, labels)
            return
        self._model, _ = self._prepare([(sentences, labels)], None, list, few_features=True)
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
