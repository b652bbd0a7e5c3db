"""Tagging each sentence of a corpus with a model that has seen neither it nor a copy of it."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from structlat.errors import StructlatError, option
from structlat.executor import Executor
from structlat.io.tags.sentences import Sentences
from structlat.learn.folds import cross_fit, deal_groups
from structlat.ragged import Floats, Ints
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Label, Reference, is_partial
from structlat.tagging.structure import ScoredSentences
from structlat.tagging.training.fitting import train_tagger


class JudgedSentence(NamedTuple):
    number: int
    predicted: list[Label]
    probabilities: Floats  # (tokens,) of the given labels; 0 for one that the model lacks


def deal_sentences(copy_of: Ints, labels: list[list[Reference]], folds: int) -> Ints:
    """Return each sentence's fold. `copy_of` has a number that only a sentence's copies share."""
    is_marked = np.array([any(x != "O" and not is_partial(x) for x in row) for row in labels])
    if (marked := len(set(copy_of[is_marked].tolist()))) < folds:
        raise StructlatError(
            f"proofreading needs an annotated sentence for each of its {folds} folds, not counting "
            f"copies, but there are only {marked}. {option('folds')} sets the number of folds"
        )
    # Annotated sentences are dealt first, so that each fold has its share of a few.
    order, fold_of = np.argsort(~is_marked, kind="stable"), np.empty(len(labels), np.int64)
    fold_of[order] = deal_groups(copy_of[order].tolist(), folds)
    return fold_of


def judge_sentences(
    options: TaggerOptions,
    sentences: Sentences,
    labels: list[list[Reference]],
    fold_of: Ints,
) -> Iterator[JudgedSentence]:
    tokens = list(sentences)
    # F1's stacking stage would train folds within each fold, only to trade precision for recall.
    loss = "hamming" if options.loss is None and not options.incomplete else options.loss
    options = replace(options, loss=loss, checkpoint=None, shards=None, teacher=None)

    def judge(held_out: Ints, kept: Ints) -> Iterator[JudgedSentence]:
        rest = [tokens[n] for n in kept], [labels[n] for n in kept]
        unseen = Sentences.of(tokens[n] for n in held_out)
        given = [labels[n] for n in held_out]
        opinions = [
            _tag(train_tagger(each, *rest, None, None).whole_model(), each, unseen, given)
            for each in _judges(options)
        ]
        for number, *tagged in zip(held_out.tolist(), *opinions, strict=True):
            product = np.prod([probabilities for _, probabilities in tagged], 0, np.float64)
            yield JudgedSentence(number, tagged[0][0], product ** (1 / len(tagged)))

    with tempfile.TemporaryDirectory() as folder:
        if options.encoder and not options.encoder_cache:  # or every fold would run the network
            options = replace(options, encoder_cache=os.path.join(folder, "vectors"))
        yield from chain.from_iterable(cross_fit(fold_of, judge, "to proofread it"))


def _judges(options: TaggerOptions) -> list[TaggerOptions]:
    """Return the options of each fold's models. The first makes the suggestions.

    For entities, a CRF is sure of other wrong answers than the default model is, so the two
    together find more. Beside an encoder, or on many plain tags, it would take most of the time.
    """
    is_default = not (
        options.surrogate or options.stages or options.tied or options.encoder or options.vectors
    )
    is_hamming = isinstance(options.loss, str) and options.loss == "hamming"  # it may be an array
    if options.scheme and is_default and is_hamming:
        return [options, replace(options, surrogate="log")]
    return [options]


def _tag(
    model: TaggerModel, options: TaggerOptions, sentences: Sentences, labels: list[list[Reference]]
) -> Iterator[tuple[list[Label], Floats]]:
    """Yield each sentence's best labels, and the probability of each of its given ones."""

    def decode(scored: ScoredSentences) -> list[tuple[list[Label], Floats]]:
        marginals = np.split(scored.label_marginals(model.temperature), scored.spans[1:-1])
        return list(zip(scored.best_labellings(), marginals, strict=True))

    located = model.with_network(options)
    batches = located.decode_batches(
        decode, sentences, None, Executor(options.jobs, options.scheduler)
    )
    numbers: dict[Reference, int] = dict(model.chain.label_states.numbers.items())
    for row, (predicted, marginals) in zip(labels, chain.from_iterable(batches), strict=True):
        given = np.array([numbers.get(label, -1) for label in row], np.int64)
        yield predicted, marginals[np.arange(len(row)), given] * (given >= 0)
