"""Finding the entities that nobody marked, for training on incomplete labels.

A model learns its training set by heart, gaps and all. So each fold's gaps are filled by a model of
the other folds, which is made just eager enough to find as many entities as are missing. Where a
more eager one would disagree with it, the label is left unknown.
"""

from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from structlat.chunk_tags import chunks_of
from structlat.errors import StructlatError, note, warn
from structlat.learn.folds import cross_fit
from structlat.learn.stack import Adjustable
from structlat.learn.trainer import Trainer
from structlat.learn.training_set import InMemory
from structlat.losses import ChunkF
from structlat.parallel import slices
from structlat.ragged import Ints, Ragged
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import UNKNOWN, Reference, is_partial
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.corpus import TaggedCorpus
from structlat.tagging.training.encoding import EncodedCorpus
from structlat.tagging.training.stacking_terms import plan_stacking
from structlat.values.stage import Stage

_Rows = list[list[Reference]]
# Some sentences, and a model of the others whose one coefficient is a bias for each chunk.
_Fold = tuple[Ints, Adjustable]

_ASSUMED_SHARE = 0.3
_FOLDS, _ROUNDS = 5, 3
_STAGE = Stage("hinge", 3, "arow", 0.1)
# In the first round most spurious chunks are real, so they cost little.
_FIRST_LEVEL = 0.15
# As multiples of the number of missing entities: how many to mark, and how many to suspect.
_MARKED, _SUSPECTED = 0.3, 1.4
_HALVINGS, _LARGEST_BIAS = 9, 8.0
_BLOCK = 512  # sentences decoded at a time


def _count_entities(labels: _Rows) -> int:
    return sum(len(chunks_of(["O" if is_partial(x) else str(x) for x in row])) for row in labels)


def _estimate_missed_share(given: bool | float, labels: _Rows, dev_labels: _Rows) -> float:
    """Return the share of the training set's entities that are not marked."""
    if given is not True:
        if not isinstance(given, Real) or not 0 < given < 1:
            raise StructlatError(
                f"incomplete is True, or the share of entities that were missed, not {given!r}"
            )
        return given
    if not _count_entities(dev_labels):
        warn(
            f"assuming that {_ASSUMED_SHARE:.0%} of the entities are not marked. Give the share "
            "that was missed, or a dev set whose labels are complete"
        )
        return _ASSUMED_SHARE
    marked, true = (_count_entities(rows) / sum(map(len, rows)) for rows in (labels, dev_labels))
    share = float(np.clip(1 - marked / true, 0, 0.95))
    note(f"By the dev set, about {share:.0%} of the training set's entities are not marked.")
    return share


def fill_gaps(
    options: TaggerOptions, encoded: EncodedCorpus, dev: LabelledSentences | None
) -> TaggedCorpus:
    """Return the corpus, in which some O's have become chunk tags or UNKNOWN."""
    [given], seed = encoded.corpus.shards, options.seed
    examples = encoded.training_set(encoded.model)
    share = _estimate_missed_share(options.incomplete, given.labels, dev.labels if dev else [])
    assert isinstance(examples, InMemory) and isinstance(examples.data, ChainStructure)
    data, rng = replace(examples.data, loss=ChunkF()), np.random.default_rng(seed)
    label_states, marked = data.label_states, data.gold
    if label_states.scheme is None or "O" not in label_states.labels:
        raise StructlatError("incomplete labels must be chunk tags, such as B-PER, I-PER and O")
    if data.size < 2:
        raise StructlatError("incomplete labels need at least two sentences")
    data = replace(data, other_references=(*data.other_references, UNKNOWN))
    references = np.array(data.references, object)
    entities = _count_entities(Ragged(references[marked.values], marked.offsets).lists())
    missing = entities * share / (1 - share)
    labels, bias = marked.values, plan_stacking(label_states).terms_for_dev[:1]

    def fit(so_far: ChainStructure, held_out: Ints, kept: Ints) -> _Fold:
        train, _, initial, batch_size = replace(examples, data=so_far).split(held_out, kept)
        weights = Trainer(train, None, batch_size, seed, options.jobs).run_whole([_STAGE], initial)
        return held_out, Adjustable(weights, bias)

    for number in range(_ROUNDS):
        note(f"Looking for about {missing:,.0f} unmarked entities: round {number + 1}.")
        so_far = replace(_with_gold(data, labels), f_level=data.f_level if number else _FIRST_LEVEL)
        fold_of, order = np.empty(data.size, np.int64), rng.permutation(data.size)
        for fold, sentences in enumerate(np.array_split(order, min(_FOLDS, data.size))):
            fold_of[sentences] = fold
        folds = list(cross_fit(fold_of, partial(fit, so_far), "to fill its gaps"))
        likely, possible = (_add_entities(n * missing, data, folds) for n in (_MARKED, _SUSPECTED))
        labels = np.where(likely == possible, likely, len(references) - 1)
    filled = given._replace(labels=Ragged(references[labels], marked.offsets).lists())
    return TaggedCorpus.in_memory(filled)._replace(texts=encoded.corpus.texts)


def _with_gold(data: ChainStructure, labels: Ints) -> ChainStructure:
    return replace(data, gold=Ragged(labels.astype(np.int32), data.gold.offsets))


def _add_entities(entities: float, data: ChainStructure, folds: list[_Fold]) -> Ints:
    """Return the labels with at most this many new entities, by bisection on the bias."""
    states, marked = data.label_states, data.gold.values
    is_gap = marked == states.numbers["O"]
    gaps_open = _with_gold(data, np.where(is_gap, len(data.references) - 1, marked))
    is_first = np.diff(data.gold.row_indices(), prepend=-1) > 0
    outside = states.label_of.searchsorted(states.numbers["O"])
    labels, low, high = marked, -_LARGEST_BIAS, _LARGEST_BIAS
    for _ in range(_HALVINGS):
        bias, path = (low + high) / 2, np.empty_like(marked)
        for sentences, model in folds:
            weights = model.at(np.array([bias]))
            for block in slices(len(sentences), _BLOCK):
                found = gaps_open.score(sentences[block], weights).best_given()
                positions, spans = data.gold.positions(sentences[block])
                has_path = np.isfinite(found.scores).repeat(np.diff(spans))
                path[positions] = np.where(has_path, found.parts, outside)
        opens = is_first | ~states.continues_chunk[np.roll(path, 1), path]
        chunk = np.cumsum(opens)
        # A chunk that holds a marked token is not new, and stays as it was marked.
        is_new = np.bincount(chunk, ~is_gap)[chunk] == 0
        is_new &= states.label_of[path] != states.numbers["O"]
        if np.count_nonzero(opens & is_new) > entities:
            high = bias
        else:
            labels, low = np.where(is_new, states.label_of[path], marked), bias
    return labels
