"""Which weights a G2P model has: making room for a lexicon's, and dropping the negligible."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from structlat.g2p.alphabet import EDGE, Spellings
from structlat.g2p.em_alignment import reading_lengths
from structlat.g2p.model import MAX_SLOTS, TransducerModel
from structlat.g2p.structure import hash_contexts
from structlat.g2p.templates import BARE_LETTER
from structlat.g2p.weight_table import Rows
from structlat.kernels import transducer as kernels
from structlat.kernels.layouts import ORDER, TRAIT
from structlat.kernels.rows import copy_weights, locate
from structlat.parallel import Map
from structlat.ragged import Floats, Ints, Ragged

_COMMON = 8  # a context seen this often gets weights for outputs that it was never seen with
_INITIAL_SCALE = 0.07  # a new model's weights are this times the log-probabilities of readings
_BLOCK = 512  # words hashed at a time


def extend_model(
    start: TransducerModel,
    words: Sequence[str],
    pronunciations: Sequence[Sequence[str]],
    mapper: Map = map,
) -> tuple[TransducerModel, Spellings, Ints]:
    """Return a model that keeps the weights of `start` and has room for the given entries.

    Also return the encoded words, and a first alignment: a slot for each of their letters, or -1
    for a reading that its letter had no slot left for.
    """
    old = start.alphabet
    alphabet = replace(old, letters=list(old.letters), phones=list(old.phones))
    alphabet.extend(words, pronunciations)
    spellings = alphabet.encode_words(words)
    model, phones = replace(start, alphabet=alphabet), alphabet.encode_phones(pronunciations)
    model, alignment = _add_readings(model, spellings, phones, mapper)
    letters, slots = spellings.letters.values, np.maximum(alignment, 0)
    keys = _hash_rows(model, spellings, slots, np.arange(model.machine.groups[3]), mapper)
    choices = np.diff(model.machine.slot_start)[letters]
    # A letter with one candidate needs no static weights, but states pass through it.
    keys[: model.machine.groups[1], choices == 1] = 0
    with_rows = np.flatnonzero(start.templates[:, TRAIT] < 0)
    seen = partial(Rows.seen, slots=slots, slot_counts=choices, common=_COMMON)
    parts = list(mapper(seen, map(keys.__getitem__, with_rows)))
    bare = keys[start.templates.tolist().index(list(BARE_LETTER))].copy()
    del keys
    rows = Rows.union([Rows.of(start.table), *parts])
    table, count = rows.table()
    weights, shared = np.zeros(start.shared_size + count, np.float32), start.shared_size
    if start.weights.any():
        weights[:shared] = start.weights[:shared]
        copy_weights(*Rows.of(start.table), start.weights[shared:], table, weights[shared:])
    else:
        # From zero the first alignments would be arbitrary, and stray from those with features.
        found = np.empty(len(bare), np.int64)
        locate(table, bare, slots, found)
        found, letters = found[found >= 0], letters[found >= 0]
        shares = np.bincount(found)[found] / np.bincount(letters)[letters]
        weights[shared + found] = _INITIAL_SCALE * np.log(shares)
    return replace(model, table=table, weights=weights), spellings, alignment


def _add_readings(
    model: TransducerModel, spellings: Spellings, phones: Ragged, mapper: Map
) -> tuple[TransducerModel, Ints]:
    """Align the words by EM, and give each letter a slot for each reading that it has there.

    Also return the slot of each letter of `spellings`, or -1 where there was none left.
    """
    letters, spans = spellings.letters
    is_letter = letters != EDGE
    without_edges = Ragged(letters[is_letter], spans - np.arange(len(spans)))
    lengths = np.zeros(len(letters), np.int64)
    lengths[is_letter] = reading_lengths(without_edges, phones, mapper)
    # A hash of each letter with its phones finds the distinct pairs without a Python loop.
    ends, hashes = lengths.cumsum(), letters.astype(np.int64)
    for back in range(1, lengths.max() + 1):
        emits = np.flatnonzero(lengths >= back)
        phone = phones.values[ends[emits] - back]
        hashes[emits] = hashes[emits] * 0x100000001B3 ^ (phone + 1) << 24
    _, first, pair, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    number = {reading: index for index, reading in enumerate(model.readings)}
    new_letters = len(model.alphabet.letters) - len(model.slots)
    all_slots = [list(readings) for readings in model.slots] + [[] for _ in range(new_letters)]
    slot_of = np.empty(len(first), np.int64)
    for index in np.argsort(-counts, kind="stable"):
        at = first[index]
        emitted = tuple(phones.values[ends[at] - lengths[at] : ends[at]].tolist())
        reading = number.setdefault(emitted, len(number))
        slots = all_slots[letters[at]]
        if reading not in slots and len(slots) < MAX_SLOTS:
            slots.append(reading)
        slot_of[index] = slots.index(reading) if reading in slots else -1
    return replace(model, readings=list(number), slots=all_slots), slot_of[pair]


def _hash_rows(
    model: TransducerModel, spellings: Spellings, slots: Ints, wanted: Ints, mapper: Map
) -> Ints:
    """Return the key of each row that the aligned words use, as (wanted templates, letters)."""
    machine, (letters, spans) = model.machine, spellings.letters
    used = np.empty((len(wanted), len(letters)), np.uint32)

    def fill(word: int) -> None:
        block = spans[word : word + _BLOCK + 1]
        steps, local = slice(block[0], block[-1]), block - block[0]
        keys = hash_contexts(model.templates, spellings.views[:, steps], local)
        rows = np.empty((machine.groups[3], local[-1]), np.uint32)
        kernels.path_rows(machine, keys, letters[steps], local, slots[steps], rows)
        used[:, steps] = rows[wanted]

    list(mapper(fill, range(0, len(spans) - 1, _BLOCK)))
    return used


def find_ngram_paths(
    model: TransducerModel, spellings: Spellings, alignment: Ints, mapper: Map
) -> Ints:
    """Return the row weight of each n-gram of the aligned words, or -1, as (orders, letters)."""
    ngrams, slots = np.flatnonzero(model.templates[:, ORDER]), np.maximum(alignment, 0)
    keys = _hash_rows(model, spellings, slots, ngrams, mapper)
    found = np.empty(keys.shape, np.int64)
    list(mapper(lambda row, places: locate(model.table, row, slots, places), keys, found))
    return found


def count_row_uses(
    model: TransducerModel, spellings: Spellings, alignment: Ints, mapper: Map
) -> Ints:
    """Return how often the aligned words take some weight of each row."""
    templates, slots = np.flatnonzero(model.templates[:, TRAIT] < 0), np.maximum(alignment, 0)
    rows = Rows.of(model.table)
    row_of, counts = rows.row_of_weights(), np.zeros(len(rows.keys), np.int64)
    found = np.empty(len(slots), np.int64)
    for keys in _hash_rows(model, spellings, slots, templates, mapper):
        locate(model.table, keys, slots, found)
        counts += np.bincount(row_of[found[found >= 0]], minlength=len(counts))
    return counts


def compact_model(
    model: TransducerModel, weights: Floats, negligible: float, ngram_paths: Ints | None
) -> TransducerModel:
    """Return the model with trained weights as its file holds them: 16 bits, the least left out.

    An n-gram also tells a state what to remember, so one that leads to a longer one must stay.
    Hashes do not show which those are: without the `ngram_paths` of all its words, all stay.
    """
    rows, row_weights = Rows.of(model.table), weights[model.shared_size :]
    nonzero = row_weights[row_weights != 0]
    least = negligible * np.abs(nonzero).mean() if len(nonzero) else 0
    keep = np.abs(row_weights) > least
    keep |= rows.in_ngrams() if ngram_paths is None else rows.prefixes(keep, ngram_paths)
    weights = np.concatenate([weights[: model.shared_size], row_weights[keep]]).clip(-6e4, 6e4)
    rounded = weights.astype(np.float16).astype(np.float32)
    return replace(model, table=rows.pruned(keep).table()[0], weights=rounded)
