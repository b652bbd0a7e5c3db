"""A pretrained network's vectors as a token's attributes."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.tags.sentences import Sentences
from structlat.kernels.tagging import Tokens
from structlat.parallel import batched
from structlat.pretrained.cache import VectorCache, cache_at
from structlat.pretrained.hub import NetworkSource, check_probe, latest_revision
from structlat.ragged import Floats
from structlat.tagging.features.encoders import dense_tokens
from structlat.tagging.features.network import Bands, Network, network_named

_LENGTH = 20.0  # of a typical vector, once it is standardised
_SAMPLE = 20_000  # tokens, for the means and deviations
_GROUP = 256  # sentences, between writes to the cache


def _through_cache(
    cache: VectorCache, network: Network, sentences: list[list[str]]
) -> list[Floats]:
    """Return each sentence's vectors. Only new sentences go through the network."""
    keys = [hashlib.sha256(network.cache_key + ascii(s).encode()).digest() for s in sentences]
    known = cache.find(keys)
    new = {key: words for key, words in zip(keys, sentences, strict=True) if key not in known}
    found = dict(zip(new, map(bytes, network.vectors(list(new.values()))), strict=True))
    cache.add(found)
    known |= found
    return [np.frombuffer(known[k], np.float16).reshape(-1, len(network.probe)) for k in keys]


@dataclass(frozen=True)
class PretrainedEncoder:
    """Words, as standardised vectors. A model names its network, and does not hold it."""

    source: NetworkSource
    bands: Bands
    probe: Floats  # the network's vector for one word, by which to know it again
    int8: bool  # whether it runs on integers, where it can
    means: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    scales: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    kind: ClassVar[str] = "pretrained"

    @classmethod
    def of(cls, source: NetworkSource, int8: bool) -> Self:
        source = source._replace(revision=latest_revision(source.name, "text"))
        network = network_named(source.name, None, source.revision, source.device, int8)
        return cls(source, network.bands, network.probe, int8)

    @property
    def size(self) -> int:
        return len(self.probe)

    dense_size = size

    def _open_network(self) -> Network:
        how = self.source.revision, self.source.device, self.int8
        network = network_named(self.source.name, None, *how)
        if network.bands != self.bands:
            network = network_named(self.source.name, self.bands, *how)
        check_probe(self.source.name, self.probe, network.probe)
        return network

    def _embed_each(self, sentences: list[list[str]]) -> Iterator[Floats]:
        network, path = self._open_network(), self.source.cache
        if path is None:
            yield from network.vectors(sentences)
            return
        for group in batched(sentences, _GROUP):
            yield from _through_cache(cache_at(path), network, group)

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
        return Contents({**source, "bands": self.bands, "int8": self.int8}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, arrays = contents
        probe, means, scales = (arrays[name] for name in ("probe", "means", "scales"))
        bands = tuple(map(tuple, header["bands"]))
        require(bands and all(band and all_of(int, band) for band in bands), "encoder")
        source = NetworkSource(os.path.expanduser(header["name"]), revision=header["revision"])
        require(all_of(str, [source.name, source.revision or ""]), "encoder")
        require(probe.ndim == 1 and probe.shape == means.shape == scales.shape, "encoder")
        return cls(source, bands, probe, bool(header["int8"]), means, scales)
