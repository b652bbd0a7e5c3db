"""From what a caller passes to a tagger's tokens, labels, states and costs."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, zip_longest
from numbers import Number
from typing import Any

import numpy as np

from structlat.errors import StructlatError, check_choice
from structlat.features.encoders import Encoder, NamedEncoder, VectorEncoder
from structlat.features.template_encoder import TemplateEncoder
from structlat.features.token_templates import default_templates, few_templates, parse_templates
from structlat.io.text import read_lines
from structlat.ragged import Array, offsets_of
from structlat.tasks.estimator import each, listed

_SHARD_TOKENS = 100_000


def flattened(sentences: Iterable[Any]) -> tuple[list[Any], Array]:
    rows = [
        s if type(s) is list else listed(s, "tokens for each sentence")
        for s in listed(sentences, "sentences")
    ]
    return list(chain.from_iterable(rows)), offsets_of(list(map(len, rows)))


def labelled(labels: Any, spans: Array, first: int = 0) -> list[list[Any]]:
    """`first` is the number of the first sentence, for messages."""
    rows = [listed(row, "labels for each sentence") for row in listed(labels, "lists of labels")]
    if len(rows) != len(spans) - 1:
        raise StructlatError(f"{len(spans) - 1} sentences but {len(rows)} lists of labels")
    for index, (row, length) in enumerate(zip(rows, np.diff(spans).tolist(), strict=True), first):
        if len(row) != length:
            raise StructlatError(f"sentence {index} has {length} tokens but {len(row)} labels")
    return rows


def in_parts(sentences: Any, labels: Any) -> Iterator[tuple[list[Any], list[Any]]]:
    """Sentences and their labels, a shard at a time. Each iterable is read once."""
    part: tuple[list[Any], list[Any]] = ([], [])
    tokens, missing = 0, object()
    for sentence, own in zip_longest(
        each(sentences, "sentences"), each(labels, "lists of labels"), fillvalue=missing
    ):
        if sentence is missing or own is missing:
            more = (
                "lists of labels than sentences"
                if sentence is missing
                else "sentences than lists of labels"
            )
            raise StructlatError(f"there are more {more}")
        if tokens >= _SHARD_TOKENS:
            yield part
            part, tokens = ([], []), 0
        part[0].append(listed(sentence, "tokens for each sentence"))  # type: ignore[arg-type]
        part[1].append(own)
        tokens += len(part[0][-1])
    yield part


def encoder_for(
    token: Any, template: str | os.PathLike[str] | None, few_features: bool
) -> tuple[Encoder, bool]:
    """The encoder for tokens like this one, and whether transitions have weights."""
    columns = 1 if isinstance(token, str) else len(token) if isinstance(token, tuple | list) else 0
    if template is not None:
        text = isinstance(template, str) and ("%x" in template or "\n" in template)
        lines = enumerate(str(template).splitlines(), 1) if text else read_lines(template)
        if not columns:
            raise StructlatError("templates need tokens that are strings or tuples of strings")
        templates, linked = parse_templates(lines, "template" if text else str(template), columns)
        return TemplateEncoder(templates, columns), linked
    indexed = hasattr(token, "__getitem__") and not isinstance(token, str | Mapping | np.generic)
    if indexed and len(token) and not isinstance(token[0], str):
        return VectorEncoder(len(token)), True
    if isinstance(token, str | tuple):
        templates = (few_templates if few_features else default_templates)(columns)
        return TemplateEncoder(templates, columns), True
    return NamedEncoder(), True


def ordered_labels(known: set[Any]) -> list[Any]:
    if not (all(isinstance(x, str) for x in known) or all(isinstance(x, Number) for x in known)):
        raise StructlatError("labels must be all strings or all numbers")
    return sorted(label.item() if isinstance(label, np.generic) else label for label in known)


def cost_matrix(given: Any, labels: list[Any]) -> Array:
    """(gold, predicted), with a last row for gold labels that the model does not have."""
    costs = 1 - np.eye(len(labels) + 1, len(labels))
    if isinstance(given, Mapping):
        number = {str(label): index for index, label in enumerate(labels)}
        for gold, row in given.items():
            for predicted, cost in row.items():
                for label in (gold, predicted):
                    check_choice("label in the costs", str(label), tuple(number))
                costs[number[str(gold)], number[str(predicted)]] = cost
    elif np.shape(given) == costs[:-1].shape:
        costs[:-1] = given
    else:
        raise StructlatError(f"a cost matrix must be {len(labels)} by {len(labels)}, for {labels}")
    if not np.isfinite(costs).all() or costs.min() < 0 or costs.diagonal().any():
        raise StructlatError("costs must be finite, not negative, and 0 for the right label")
    return costs
