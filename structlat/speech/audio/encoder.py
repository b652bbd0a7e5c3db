"""Frames from the hidden layers of a frozen network of speech, such as wav2vec 2.0."""

import hashlib
import math
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from structlat.errors import InputError, StructlatError
from structlat.extras import optional
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.sound.sounds import RATE
from structlat.pretrained.cache import cache_at
from structlat.pretrained.hub import (
    NetworkSource,
    check_probe,
    keep_first_layers,
    latest_revision,
    loading,
)
from structlat.pretrained.windows import windows
from structlat.ragged import Floats
from structlat.speech.audio.front_ends import AudioFrontEnd

_WINDOW = 16 * RATE  # samples that the network sees at a time
_UNUSED = "masked_spec_embed"  # a weight that only pretraining needs


class SpeechNetwork:
    """A loaded network that reads raw samples. Layers beyond `depth` are not run."""

    def __init__(self, name: str, depth: int | None, revision: str | None) -> None:
        self._name, self._torch, self._lock = name, optional("torch", "encoder"), threading.Lock()
        transformers = optional("transformers", "encoder")
        files = {"revision": revision or "main", "trust_remote_code": False}
        with loading(name, "speech"):
            config = transformers.AutoConfig.from_pretrained(name, **files)
            if not hasattr(config, "conv_stride") or hasattr(config, "squeeze_factor"):
                cause = f"this is a model of the type {config.model_type!r}, and speech needs one"
                raise InputError(name, f"{cause} like wav2vec 2.0, HuBERT or WavLM")
            if depth and depth > config.num_hidden_layers:
                raise InputError(name, f"has {config.num_hidden_layers} layers, and not {depth}")
            keep_first_layers(config, depth or config.num_hidden_layers)
            model, report = transformers.AutoModel.from_pretrained(
                name, config=config, output_loading_info=True, **files
            )
        if missing := sorted(key for key in report["missing_keys"] if _UNUSED not in key):
            cause = f"this encoder's checkpoint lacks {len(missing)} weights, such as {missing[0]}"
            raise InputError(name, f"{cause}, so its frames would be random")
        self._model, self.depth = model.float().eval(), int(config.num_hidden_layers)
        strides = np.cumprod([1, *config.conv_stride])
        self.step = int(strides[-1])  # samples
        self._margin = 1 + int(np.subtract(config.conv_kernel, 1) @ strides[:-1]) - self.step

    def encode(self, samples: Floats, layers: tuple[int, ...]) -> Floats:
        """Return (frames, layers, width) in half precision. Frame i is centred as MFCCs are."""
        step, frames = self.step, max(round(len(samples) / self.step), 1)
        padded = np.pad(samples, (self._margin // 2, self._margin + step), "reflect")
        parts = []
        for _, start, end, first, last in windows(0, frames, _WINDOW // step):
            seen = padded[start * step : end * step + self._margin]
            seen = self._torch.from_numpy((seen - seen.mean()) / (seen.std() + np.float32(1e-5)))
            with self._lock, self._torch.inference_mode():
                hidden = self._model(seen[None], output_hidden_states=True).hidden_states
            kept = np.stack([hidden[n][0, first - start : last - start].numpy() for n in layers], 1)
            if np.isnan(kept).any():
                raise StructlatError(f"{self._name} gives NaN, so its weights may be damaged")
            parts.append(kept.clip(-6e4, 6e4).astype(np.float16))
        return np.concatenate(parts)

    def probe(self, layers: tuple[int, ...]) -> Floats:
        """Return the mean frame of a rising tone, by which to know the network again."""
        tone = np.sin(np.arange(RATE // 2) ** 2 / RATE).astype(np.float32)
        return self.encode(tone, layers).mean(0, dtype=np.float32).ravel()


@lru_cache(maxsize=1)
def open_network(name: str, depth: int | None, revision: str | None) -> SpeechNetwork:
    """A mirror or a cache may lack the revision, yet hold the same weights."""
    if revision:
        with suppress(InputError):
            return SpeechNetwork(name, depth, revision)
    return SpeechNetwork(name, depth, None)


@dataclass(frozen=True)
class EncoderFrames(AudioFrontEnd):
    """Some layers' values, side by side. A model names its network, and does not hold it."""

    source: NetworkSource
    layers: tuple[int, ...]  # counted from 1
    probe: Floats
    frame_shift: float = 0.02

    name = "encoder"
    may_fork = False  # the network runs on its library's threads, which a fork does not keep
    gains_from_speeds = False

    @classmethod
    def of(cls, source: NetworkSource, layers: tuple[int, ...]) -> Self:
        source = source._replace(revision=latest_revision(source.name, "speech"))
        network = open_network(source.name, max(layers), source.revision)
        return cls(source, layers, network.probe(layers), network.step / RATE)

    def _open(self) -> SpeechNetwork:
        return open_network(self.source.name, max(self.layers), self.source.revision)

    def relocate(self, source: NetworkSource) -> Self:
        """Return this front end with its network found anew, and check that it is the same."""
        moved = replace(self, source=source)
        check_probe(source.name, self.probe, moved._open().probe(self.layers))
        return moved

    def compute(self, samples: Floats) -> Floats:
        path, key = self.source.cache, hashlib.sha256(self.probe.tobytes() + samples.tobytes())
        known = {} if path is None else cache_at(path).find([key.digest()])
        halves = known.get(key.digest()) or self._open().encode(samples, self.layers).tobytes()
        if path is not None and not known:
            cache_at(path).add({key.digest(): halves})
        return np.frombuffer(halves, np.float16).reshape(-1, len(self.probe)).astype(np.float32)

    def to_contents(self) -> Contents:
        source = {"name": self.source.saved_name, "revision": self.source.revision}
        header = {**source, "layers": self.layers, "frame_shift": self.frame_shift}
        return Contents({"encoder": header}, {"encoder_probe": self.probe})

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header = contents.header["encoder"]
        source = NetworkSource(os.path.expanduser(header["name"]), revision=header["revision"])
        layers, shift = tuple(header["layers"]), header["frame_shift"]
        require(all_of(str, [source.name, source.revision or ""]), "encoder")
        require(all_of(int, layers) and min(layers) > 0 and 0 < shift < math.inf, "encoder")
        return cls(source, layers, contents.arrays["encoder_probe"], shift)
