"""Making a `WordTable` of the size that a model can afford, from pretrained vectors."""

import json
import os
import zlib
from dataclasses import replace
from functools import lru_cache

import numpy as np

from structlat.errors import StructlatError, note, option
from structlat.io.text import PathLike
from structlat.kernels.word_vectors import LEVELS
from structlat.parallel import slices
from structlat.pretrained.embeddings import Embeddings, read_embeddings
from structlat.tagging.features.word_table import WordTable, unit_rows

_WIDEST, _NARROWEST = 768, 16
_LARGEST = 18_000_000  # bytes
_SHARE_OF_BUDGET = 0.7
_STEP = 0.335  # between levels, in deviations: the best for 16 levels of a normal variable
_LOCAL = "a local table"


def table_for(vectors: PathLike | WordTable, max_size: int | None) -> WordTable:
    if not isinstance(vectors, WordTable):
        if not isinstance(vectors, str | os.PathLike):
            raise StructlatError(f"vectors must be a name, a folder or a file, not {vectors!r:.60}")
        name = os.path.expanduser(vectors)
        if os.path.exists(name):
            name = os.path.abspath(name)
            files = [entry.path for entry in os.scandir(name)] if os.path.isdir(name) else [name]
            version = max((os.lstat(file).st_mtime_ns for file in files), default=0)
            vectors = replace(_read_table(name, version), name=_LOCAL)
        else:
            vectors = _read_table(name, 0)
    return _narrow(vectors, min(_LARGEST, _SHARE_OF_BUDGET * (max_size or np.inf)))


@lru_cache(maxsize=1)
def _read_table(name: str, version: int) -> WordTable:
    """Sweeps and folds ask for the same table again. `version` changes when its files do."""
    return _quantise(name, read_embeddings(name))


def _quantise(name: str, embeddings: Embeddings) -> WordTable:
    rows = unit_rows(embeddings.rows)
    rows -= rows.mean(0)
    variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
    variances, axes = variances[::-1][:_WIDEST], axes[:, ::-1][:, :_WIDEST]
    if len(variances) % 2:  # a byte holds two values
        variances, axes = np.append(variances, 0), np.pad(axes, ((0, 0), (0, 1)))
    variances = variances.clip(1e-4 * variances[0] + 1e-12)
    whiten = (axes / np.sqrt(variances)).astype(np.float32)
    codes, scales = np.empty((len(rows), len(variances) // 2), np.uint8), np.empty(len(rows))
    for block in slices(len(rows), 8192):
        white = rows[block] @ whiten
        scales[block] = sizes = np.sqrt(np.square(white).mean(1))
        steps = _STEP * sizes.clip(1e-9)[:, None]
        levels = np.floor(white / steps + LEVELS / 2).clip(0, LEVELS - 1)
        codes[block] = LEVELS * levels[:, ::2] + levels[:, 1::2]
    text = "\n".join(embeddings.words)
    if embeddings.tokenizer:
        text = json.dumps(json.loads(embeddings.tokenizer), separators=(",", ":"))
    return WordTable(
        name,
        bool(embeddings.tokenizer),
        zlib.compress(text.encode(), 9),
        codes,
        scales.astype(np.float16).astype(np.float32),
    )


def _narrow(table: WordTable, size: float) -> WordTable:
    """Drop the least axes until the table fits. A list of words first loses its rarest."""
    count = len(table.codes)
    if not table.has_pieces:
        a_word = min(table.width, 4 * _NARROWEST) // 2 + 2 + len(table.vocabulary) / count
        if (fitting := max(int(size / a_word), 1)) < count:
            note(f"Keeping the vectors of the first {fitting:,} words.")
            words = "\n".join(table.read_vocabulary().split("\n")[:fitting])
            vocabulary, count = zlib.compress(words.encode(), 9), fitting
            codes, scales = table.codes[:count], table.row_scales[:count]
            table = replace(table, vocabulary=vocabulary, codes=codes, row_scales=scales)
    width = 2 * int((size - len(table.vocabulary)) / count - 2)
    if width >= table.width:
        return table
    if width < min(_NARROWEST, table.width):
        needed = (len(table.vocabulary) + count * (_NARROWEST // 2 + 2)) / _SHARE_OF_BUDGET
        raise StructlatError(
            f"with these vectors, {option('max_size')} must be at least {needed / 1000 + 1:,.0f} kB"
        )
    note(f"Keeping {width} of each vector's {table.width} values.")
    return replace(table, codes=table.codes[:, : width // 2].copy())
