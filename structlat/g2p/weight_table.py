"""Building, merging and pruning the table of weight rows that `kernels/rows.py` reads."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structlat.errors import StructlatError
from structlat.kernels import rows as kernels
from structlat.kernels.rows import BUCKET, CELLS, MASK, MORE, PAGE, PAGE_STRIDE, SPILL
from structlat.ragged import Bools, Ints, cache_aligned, concatenated_ranges


class Rows(NamedTuple):
    """Keys in rising order, and the mask of each."""

    keys: Ints
    masks: Ints

    @classmethod
    def seen(cls, keys: Ints, slots: Ints, slot_counts: Ints, common: int) -> "Rows":
        """Make rows for (key, slot) pairs. A key seen `common` times gets a full first page."""
        used = keys != 0
        # Packed as key, slot count and slot, so that one sort groups each key's slots.
        packed = keys[used].astype(np.uint64) << np.uint64(32)
        packed |= (slot_counts[used] << 16 | slots[used]).astype(np.uint64)
        packed.sort()
        keys, slots = (packed >> np.uint64(32)).astype(np.uint32), packed.astype(np.uint16)
        starts = _run_starts(keys)
        masks = np.where(slots < PAGE, np.uint32(1) << slots % np.uint32(PAGE), np.uint32(MORE))
        masks = np.bitwise_or.reduceat(masks, starts) if len(starts) else masks
        full = np.minimum((packed[starts] >> np.uint64(16)).astype(np.uint16), PAGE)
        frequent = np.diff(starts, append=len(keys)) >= common
        masks[frequent] |= ((1 << full[frequent].astype(np.int64)) - 1).astype(np.uint32)

        # A slot past the first page needs a row for its page, and MORE on each page before it.
        far = np.flatnonzero(slots >= PAGE)
        last_page, bit = np.divmod(slots[far].astype(np.int64), PAGE)
        pages, _ = concatenated_ranges(np.ones(len(far), np.int64), last_page)
        far_keys = keys[far].repeat(last_page) + pages * PAGE_STRIDE
        far_masks = np.where(pages < last_page.repeat(last_page), MORE, 1 << bit.repeat(last_page))
        overflow = cls(far_keys.astype(np.uint32), far_masks.astype(np.uint32))
        return cls.union([cls(keys[starts], masks), overflow])

    @classmethod
    def union(cls, parts: Iterable["Rows"]) -> "Rows":
        packed = np.concatenate(
            [p.keys.astype(np.uint64) << np.uint64(32) | p.masks for p in parts]
        )
        packed.sort()
        masks = packed.astype(np.uint32)
        packed >>= np.uint64(32)
        keys = packed.astype(np.uint32)
        starts = _run_starts(keys)
        return cls(keys[starts], np.bitwise_or.reduceat(masks, starts) if len(keys) else masks)

    @classmethod
    def of(cls, table: Ints) -> "Rows":
        buckets = table.reshape(-1, BUCKET)
        used = buckets[:, :CELLS] != 0
        return cls(buckets[:, :CELLS][used], buckets[:, MASK : MASK + CELLS][used])

    def table(self) -> tuple[Ints, int]:
        """Return the hash table and the number of weights that it indexes."""
        table = cache_aligned((BUCKET * (len(self.keys) // 3 + 2 * SPILL),), np.uint32, np.zeros)
        count = kernels.fill_table(self.keys, self.masks, table)
        if count < 0:
            raise StructlatError("the feature table's keys are not hashes")
        return table, count

    def in_ngrams(self) -> Bools:
        """Say for each weight whether its row is an n-gram of readings. Those have odd keys."""
        return (self.keys & 1 == 1).repeat(self._sizes())

    def _sizes(self) -> Ints:
        return np.bitwise_count(self.masks & (MORE - 1))

    def row_of_weights(self) -> Ints:
        return np.arange(len(self.keys), dtype=np.int32).repeat(self._sizes())

    def prefixes(self, keep: Bools, ngram_paths: Ints) -> Bools:
        """Return the weights to `keep`, and those of the n-grams that lead to their rows.

        The one at ngram_paths[order, letter] is led to by ngram_paths[order - 1, letter - 1].
        """
        keep, row_of = keep.copy(), self.row_of_weights()
        for longer, shorter in pairwise(ngram_paths[::-1]):
            is_needed = np.zeros(len(self.keys), bool)
            is_needed[row_of[keep]] = True
            letters = np.flatnonzero(longer >= 0)
            keep[shorter[letters[is_needed[row_of[longer[letters]]]] - 1]] = True
        return keep

    def pruned(self, keep: Bools) -> "Rows":
        """Return these rows with only the weights that `keep` marks."""
        masks = self.masks.copy()
        kernels.keep_bits(masks, keep)
        return Rows(self.keys[masks != 0], masks[masks != 0])


def _run_starts(keys: Ints) -> Ints:
    changed = np.ones(len(keys), bool)
    changed[1:] = keys[1:] != keys[:-1]
    return np.flatnonzero(changed)
