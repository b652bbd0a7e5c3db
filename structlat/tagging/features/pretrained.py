"""A pretrained network's vectors as a token's attributes, and the cache that holds them."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import ClassVar, NamedTuple, Self

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.tags.sentences import Sentences
from structlat.io.text import PathLike
from structlat.kernels.tagging import Tokens
from structlat.parallel import batched
from structlat.ragged import Floats
from structlat.tagging.features.encoders import dense_tokens
from structlat.tagging.features.network import Bands, Network, latest_revision, network_named

TEMPORARY = ""  # SQLite's name for a file that lasts as long as the process

_LENGTH = 20.0  # of a typical vector, once it is standardised
_SAMPLE = 20_000  # tokens, for the means and deviations
_GROUP = 256  # sentences, between writes to the cache


class NetworkSource(NamedTuple):
    """Where a pretrained network is found, and where its vectors are kept."""

    name: str  # in the model hub, or a folder
    cache: str | None = None
    progress: bool = False
    revision: str | None = None  # the hub's commit
    given_name: PathLike | None = None  # as the user wrote it, from the working folder of the time

    @classmethod
    def of(cls, name: PathLike, cache: PathLike | None, progress: bool = False) -> Self:
        if not isinstance(name, str | os.PathLike):
            raise StructlatError(f"encoder must be a model's name or folder, not {name!r:.60}")
        full = os.path.expanduser(name)
        full = os.path.abspath(full) if os.path.isdir(full) else full
        return cls(full, None if cache is None else os.fspath(cache), progress, None, name)

    def relocate(self, name: PathLike | None, cache: PathLike | None, progress: bool) -> Self:
        """Return the source under a new name. With no name, or the one given before, it stays."""
        new = self.of(name if name and name != self.given_name else self.name, cache, progress)
        if new.name != self.name:
            return new
        return new._replace(revision=self.revision, given_name=name or self.given_name)

    @property
    def saved_name(self) -> str:
        """A home folder's path has its owner's name, so a model file has `~` in its place."""
        home = os.path.join(os.path.expanduser("~"), "")
        return f"~/{self.name.removeprefix(home)}" if self.name.startswith(home) else self.name


class VectorCache:
    """Sentences' vectors in an SQLite file. Any thread may use it."""

    def __init__(self, path: str) -> None:
        self._name, self._lock = path or "the temporary cache of vectors", threading.Lock()
        try:
            self._database = sqlite3.connect(path, timeout=60, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._unusable(error) from None
        self._run("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, halves BLOB)", [()])

    def _unusable(self, error: sqlite3.Error) -> InputError:
        return InputError(self._name, f"cannot serve as the encoder's cache ({error})")

    def _run(self, statement: str, rows: Sequence[tuple[bytes, ...]]) -> list[tuple[bytes] | None]:
        try:
            with self._lock, self._database:
                return [self._database.execute(statement, row).fetchone() for row in rows]
        except sqlite3.Error as error:
            raise self._unusable(error) from None

    def vectors(self, network: Network, sentences: list[list[str]]) -> list[Floats]:
        """Return each sentence's vectors. Only new sentences go through the network."""
        network_key = network.probe.tobytes()
        keys = [hashlib.sha256(network_key + ascii(s).encode()).digest() for s in sentences]
        rows = self._run("SELECT halves FROM vectors WHERE key = ?", [(key,) for key in keys])
        known = {key: row[0] for key, row in zip(keys, rows, strict=True) if row}
        new = {key: words for key, words in zip(keys, sentences, strict=True) if key not in known}
        found = dict(zip(new, map(bytes, network.vectors(list(new.values()))), strict=True))
        self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?)", list(found.items()))
        known |= found
        return [np.frombuffer(known[k], np.float16).reshape(-1, len(network.probe)) for k in keys]


_cache_at = cache(VectorCache)


@dataclass(frozen=True)
class PretrainedEncoder:
    """Words, as standardised vectors. A model names its network, and does not hold it."""

    source: NetworkSource
    bands: Bands
    probe: Floats  # the network's vector for one word, by which to know it again
    means: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    scales: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    kind: ClassVar[str] = "pretrained"

    @classmethod
    def of(cls, source: NetworkSource) -> Self:
        source = source._replace(revision=latest_revision(source.name))
        network = network_named(source.name, None, source.revision)
        return cls(source, network.bands, network.probe)

    @property
    def size(self) -> int:
        return len(self.probe)

    dense_size = size

    def _open_network(self) -> Network:
        network = network_named(self.source.name, None, self.source.revision)
        if network.bands != self.bands:
            network = network_named(self.source.name, self.bands, self.source.revision)
        expected, found = self.probe.astype(np.float32), network.probe.astype(np.float32)
        is_alike = found.shape == expected.shape
        if not is_alike or np.linalg.norm(found - expected) > 0.02 * np.linalg.norm(expected):
            raise InputError(self.source.name, "this is not the encoder that the model was made on")
        return network

    def _embed_each(self, sentences: list[list[str]]) -> Iterator[Floats]:
        network, path = self._open_network(), self.source.cache
        if path is None:
            yield from network.vectors(sentences)
            return
        for group in batched(sentences, _GROUP):
            yield from _cache_at(path).vectors(network, group)

    def _embed(self, sentences: Sentences) -> Floats:
        from tqdm import tqdm  # which other taggers need not wait for

        words: list[list[str]] = list(sentences)  # type: ignore[arg-type]
        spans, lengths = sentences.spans, sentences.lengths
        matrix = np.empty((spans[-1], self.size), np.float32)
        # In order of length, so that each group has little padding.
        order = sorted(np.flatnonzero(lengths), key=lambda n: -len(" ".join(words[n])))
        is_hidden = not (self.source.progress and len(matrix))
        with tqdm(desc="encoding", total=len(matrix), unit=" tokens", disable=is_hidden) as bar:
            for number, rows in zip(
                order, self._embed_each([words[n] for n in order]), strict=True
            ):
                matrix[spans[number] : spans[number + 1]] = rows
                bar.update(len(rows))
        return matrix

    def _standardise(self, matrix: Floats) -> Tokens:
        matrix -= self.means
        matrix *= self.scales
        return dense_tokens(matrix)

    def encode(self, sentences: Sentences) -> Tokens:
        return self._standardise(self._embed(sentences))

    def extend(self, sentences: Sentences) -> tuple[Self, Tokens]:
        encoder, matrix = self, self._embed(sentences)
        if not len(self.means):
            sample = matrix[:: len(matrix) // _SAMPLE + 1]
            deviations = np.maximum(sample.std(0), 0.01 * sample.std() + 1e-6)
            scales = (_LENGTH / self.size**0.5 / deviations).astype(np.float32)
            encoder = replace(self, means=sample.mean(0), scales=scales)
        return encoder, encoder._standardise(matrix)

    def name(self, attribute: int) -> str:
        band, unit = divmod(attribute, self.size // len(self.bands))
        return f"layers {self.bands[band][0]}-{self.bands[band][-1]}[{unit}]"

    def to_contents(self) -> Contents:
        arrays = {"probe": self.probe, "means": self.means, "scales": self.scales}
        source = {"name": self.source.saved_name, "revision": self.source.revision}
        return Contents({**source, "bands": self.bands}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, arrays = contents
        probe, means, scales = (arrays[name] for name in ("probe", "means", "scales"))
        bands = tuple(map(tuple, header["bands"]))
        require(bands and all(band and all_of(int, band) for band in bands), "encoder")
        source = NetworkSource(os.path.expanduser(header["name"]), revision=header["revision"])
        require(all_of(str, [source.name, source.revision or ""]), "encoder")
        require(probe.ndim == 1 and probe.shape == means.shape == scales.shape, "encoder")
        return cls(source, bands, probe, means, scales)
