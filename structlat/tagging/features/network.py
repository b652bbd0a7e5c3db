"""A frozen transformer, from the model hub or a folder, that gives each word a vector."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np

from structlat.errors import InputError, StructlatError, option
from structlat.extras import optional
from structlat.parallel import batched
from structlat.pretrained.hub import keep_first_layers, loading, summarise_error
from structlat.pretrained.int8 import quantise_linear_layers
from structlat.pretrained.windows import Window, windows
from structlat.ragged import Floats, offsets_of

if TYPE_CHECKING:
    from transformers import PretrainedConfig

Bands = tuple[tuple[int, ...], ...]  # layers, from 1; a word's vector joins the mean of each band

_BAND_EDGES = 1 / 3, 7 / 12, 5 / 6  # as shares of the depth: 5 to 7 and 8 to 10, of 12 layers
_WINDOW = 256  # pieces, or fewer if the network takes fewer
_MOST_PIECES = 12  # of one word; the rest of a URL says nothing more
_BATCH = 256  # pieces for each thread, whose results then stay in its cache
_LARGEST_BATCH, _DEVICE_BATCH = 1024, 8192
_SAMPLE = "On 3 May 1999 , Dr. Ada King of the U.N. left London ; she did n't say why ."
_LEAST_COSINE = 0.9  # between the vectors of a sound network on integers and on floats
_SORTED_AT_A_TIME = 2048  # sentences


class Network:
    """A loaded transformer. By default its depth decides the bands. Later layers are not run."""

    def __init__(
        self, name: str, bands: Bands | None, revision: str | None, device: str, int8: bool
    ) -> None:
        """`int8` applies only on the CPU. The probe is always found there, and on floats."""
        self._name, self._torch = name, optional("torch", "encoder")
        self._check_device(device)
        self._device = "cpu"
        self._batch = min(_BATCH * self._torch.get_num_threads(), _LARGEST_BATCH)
        self._lock = threading.Lock()  # a tokenizer cannot be shared, and torch has its own threads
        with loading(name, "text"):
            self._load(name, bands, revision)
        self.cache_key = self.probe.tobytes()
        if self._torch.device(device).type != "cpu":
            self._model.to(device)
            self._device, self._batch = device, _DEVICE_BATCH
        elif int8:
            self._quantise()

    def _check_device(self, device: str) -> None:
        try:
            self._torch.ones(1, device=device).cpu()
        except Exception as error:  # each backend has its own
            cause = summarise_error(error)
            raise StructlatError(f"torch cannot use {option('device', device)} ({cause})") from None

    def _quantise(self) -> None:
        def run_sample() -> Floats:
            return next(self.vectors([_SAMPLE.split()])).astype(np.float32).ravel()

        exact = run_sample()
        quantise_linear_layers(self._model, run_sample)
        rounded, self.cache_key = run_sample(), self.cache_key + b"int8"
        if exact @ rounded < _LEAST_COSINE * np.linalg.norm(exact) * np.linalg.norm(rounded):
            cause = f"this encoder does not survive rounding: train with {option('int8', False)}"
            raise InputError(self._name, cause)

    def _load(self, name: str, bands: Bands | None, revision: str | None) -> None:
        transformers = optional("transformers", "encoder")
        files = {"revision": revision or "main", "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(name, **files)
        edges = pairwise(round(share * config.num_hidden_layers) for share in _BAND_EDGES)
        default = (tuple(range(low + 1, high + 1)) for low, high in edges if low < high)
        self.bands = bands or tuple(default)
        keep_first_layers(config, max(map(max, self.bands)))
        model, report = transformers.AutoModel.from_pretrained(
            name, config=config, output_loading_info=True, **files
        )
        # A checkpoint may lack weights that the vectors do not need, such as a pooler's or a
        # decoder's. NaN shows whether they do, where transformers' random values would hide it.
        missing = {n: w for n, w in model.named_parameters() if n in report["missing_keys"]}
        for weights in missing.values():
            weights.detach().fill_(np.nan)
        self._missing = list(missing)
        # The config of a T5 that was saved without its decoder does not say that it has two halves.
        has_halves = hasattr(model, "encoder") and hasattr(model, "decoder")
        self._model = (model.get_encoder() if has_halves else model).float().eval()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, add_prefix_space=True, **files
        )
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer's files")
        marked = self._tokenizer("a", return_special_tokens_mask=True)
        ids, is_special = marked["input_ids"], marked["special_tokens_mask"]
        self._before = ids[: is_special.index(0)]
        self._after = ids[len(ids) - is_special[::-1].index(0) :]
        self._window = _longest_input(config) - len(self._before) - len(self._after)
        if self._window < 1:
            raise ValueError("it takes too few word pieces at a time")
        # Longformer pads each row to its attention window.
        self._shortest_row = int(np.max(getattr(config, "attention_window", 1)))
        [self.probe] = next(self.vectors([["London"]]))

    def vectors(self, sentences: Sequence[Sequence[str]]) -> Iterator[Floats]:
        """Yield (words, width) for each sentence: the mean of each word's pieces, as float16."""
        for group in batched(sentences, _SORTED_AT_A_TIME):
            with self._lock:
                found = self._vectors(group)
            yield from found

    def _vectors(self, sentences: list[Sequence[str]]) -> list[Floats]:
        pieces_of = self._pieces(list(dict.fromkeys(chain(*sentences))))
        ids = [[piece for word in words for piece in pieces_of[word]] for words in sentences]
        every = chain(*(windows(n, len(row), self._window) for n, row in enumerate(ids)))
        kept: list[dict[int, Floats]] = [{} for _ in sentences]
        longest_first = sorted(every, key=lambda window: window.start - window.end)
        for batch in _batches(longest_first, self._shortest_row, self._batch):
            hidden = self._hidden([ids[w.sequence][w.start : w.end] for w in batch])
            for w, rows in zip(batch, hidden, strict=True):
                kept[w.sequence][w.start] = rows[w.first_kept - w.start : w.last_kept - w.start]
        vectors = []
        for words, parts in zip(sentences, kept, strict=True):
            counts = np.array([len(pieces_of[word]) for word in words])
            rows = np.concatenate([parts.pop(start) for start in sorted(parts)])
            sums = np.add.reduceat(rows, offsets_of(counts)[:-1], dtype=np.float32)
            vectors.append((sums / counts[:, None].astype(np.float32)).astype(np.float16))
        return vectors

    def _pieces(self, words: list[str]) -> dict[str, list[int]]:
        # A lone surrogate would stop the tokenizer, and a word such as [SEP] is only text.
        rows = [[word[:200].encode(errors="replace").decode()] for word in words]
        found = self._tokenizer(
            rows, is_split_into_words=True, add_special_tokens=False, split_special_tokens=True
        )["input_ids"]
        unknown = [self._tokenizer.unk_token_id or 0]
        return {word: ids[:_MOST_PIECES] or unknown for word, ids in zip(words, found, strict=True)}

    def _hidden(self, rows: list[list[int]]) -> Floats:
        """Return the vectors (rows, pieces, width), from each row's first piece on."""
        torch, rows = self._torch, [[*self._before, *row, *self._after] for row in rows]
        longest = max(map(len, rows))
        padding = [self._tokenizer.pad_token_id or 0] * longest
        ids = torch.tensor([row + padding[len(row) :] for row in rows])
        mask = torch.arange(longest) < torch.tensor(list(map(len, rows)))[:, None]
        ids, mask = ids.to(self._device), mask.to(self._device)
        with torch.inference_mode():
            output = self._model(ids, attention_mask=mask.long(), output_hidden_states=True)
            means = [sum(output.hidden_states[n] for n in band) / len(band) for band in self.bands]
            hidden = torch.cat(means, 2)
            if hidden[mask].isnan().any():
                raise InputError(self._name, _why_not_numbers(self._missing))
            return hidden[:, len(self._before) :].clamp(-6e4, 6e4).half().cpu().numpy()


@lru_cache(maxsize=2)
def network_named(
    name: str, bands: Bands | None, revision: str | None, device: str, int8: bool
) -> Network:
    """Load a network. A mirror or a cache may lack the revision, yet hold the same weights."""
    if revision:
        with suppress(InputError):
            return Network(name, bands, revision, device, int8)
    return Network(name, bands, None, device, int8)


def _longest_input(config: "PretrainedConfig") -> int:
    """XLNet has no limit, and says -1. RoBERTa keeps two of its positions for padding."""
    positions = getattr(config, "max_position_embeddings", _WINDOW) or -1
    return _WINDOW if positions < 0 else min(_WINDOW, positions - 2)


def _batches(longest_first: list[Window], shortest_row: int, pieces: int) -> Iterator[list[Window]]:
    first = 0
    while first < len(longest_first):
        row = max(longest_first[first].end - longest_first[first].start + 2, shortest_row)
        count = max(pieces // row, 1)
        yield longest_first[first : first + count]
        first += count


def _why_not_numbers(missing: list[str]) -> str:
    if not missing:
        return "this encoder gives NaN for some words, so its weights may be damaged"
    return (
        f"this encoder's checkpoint lacks {len(missing)} of the weights that its config.json "
        f"calls for, such as {missing[0]}, so its vectors would be random. If it was saved from "
        "inside another module, save the transformer itself with `save_pretrained`"
    )
