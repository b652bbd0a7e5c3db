"""Encoding a training corpus, in memory or as shards on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from structlat.chunk_tags import (
    are_chunk_tags,
    scheme_named,
    scheme_of,
    stray_labels,
    tag_bigrams,
    tag_counts,
    warn_of_other_spellings,
)
from structlat.errors import StructlatError, note
from structlat.io.spool import Spool
from structlat.io.text import PathLike
from structlat.kernels.tagging import Tokens
from structlat.learn.shards import Shard, Shards, sample_of
from structlat.learn.training_set import InMemory, Split
from structlat.parallel import thread_map
from structlat.ragged import Array, Ragged
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.encoders import Encoder
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.label_states import LabelStates, mended, sorted_labels, without_strays
from structlat.tagging.model import ChainModel, renumber
from structlat.tagging.partial_labels import Label, Reference, allowed_by, plain_bigrams
from structlat.tagging.rare_attributes import AttributeUse
from structlat.tagging.structure import ChainStructure

Parts = list[LabelledSentences] | Spool[LabelledSentences]

_MAX_ATTRIBUTES = 1 << 23  # past this, later shards add none, so that memory stays bounded


class EncodedPart(NamedTuple):
    """The fields of a `ChainStructure` that hold its examples."""

    tokens: Tokens
    gold: Ragged
    other_references: tuple[Reference, ...]


class LabelOptions(NamedTuple):
    """The tagger's parameters that decide its states."""

    scheme: str | None
    chunk_ends: bool
    substates: int
    more_labels: frozenset[Label] = frozenset()  # to have, though the corpus may lack them


class EncodedCorpus:
    """A corpus as numbers, and an untrained `model` with room for it and with `old`'s weights.

    Each step reads every part in turn. With a `folder`, what it makes of them is kept on disk.
    `texts` has a number for each sentence's text, if the sentences were cut from raw texts.
    """

    def __init__(
        self,
        parts: Parts,
        encoder: Encoder,
        options: LabelOptions,
        old: ChainModel | None,
        folder: PathLike | None,
        jobs: int,
        texts: list[int] | None = None,
    ) -> None:
        self._folder, self._jobs = folder, jobs
        self._tokens, labels, self._gold = self._new_list(), self._new_list(), self._new_list()
        use, first = AttributeUse(), 0
        for index, part in enumerate(parts):
            if index and encoder.size >= _MAX_ATTRIBUTES:
                tokens = encoder.encode(part.sentences)
            else:
                encoder, tokens = encoder.extended(part.sentences)
                if encoder.size >= _MAX_ATTRIBUTES and len(parts) > 1:
                    note(f"Keeping the first {encoder.size:,} attributes, and no later ones.")
            self._tokens.append(tokens)
            labels.append(part.labels)
            own = (
                None
                if texts is None
                else np.array(texts[first : first + len(part.labels)], np.int64)
            )
            use.add(tokens, part.sentences.spans, encoder.size, own)
            first += len(part.labels)
        label_states, labels = self._label_states(labels, options, old)
        for part_labels in labels:
            others = label_states.others_in(part_labels)
            self._gold.append((label_states.encode(part_labels, others), others))
        with thread_map(jobs) as mapper:
            self.model, self._new_numbers = ChainModel.for_data(
                use.marked(encoder), label_states, self._tokens, self._gold, old, mapper
            )
        self.saving_order = use.order(self._new_numbers, encoder.dense_size)

    def __iter__(self) -> Iterator[EncodedPart]:
        """To be read once: in memory, it renumbers the attributes in place."""
        for tokens, gold in zip(self._tokens, self._gold, strict=True):
            with thread_map(self._jobs) as mapper:
                renumber(tokens, self._new_numbers, mapper)
            yield EncodedPart(tokens, *gold)

    def in_memory(
        self, loss: ChainLoss, has_transitions: bool, token_share: float = 0.0
    ) -> InMemory:
        """The `TrainingSet` of a corpus of one part."""
        [(tokens, gold, others)] = self
        data = self.model.structure(tokens, gold, loss, has_transitions, others)
        return InMemory(
            replace(data, token_share=token_share),
            self.model.weights,
            batch_size(data.size, len(gold.values)),
            refit=len(gold.values) < defaults.SMALL_CORPUS,
            for_scoring=data,
        )

    def _new_list(self) -> list[Any] | Spool[Any]:
        return [] if self._folder is None else Spool(self._folder)

    def _label_states(
        self, parts: Iterable[list[list[Reference]]], options: LabelOptions, old: ChainModel | None
    ) -> tuple[LabelStates, Any]:
        """The states for each part's labels, and those labels with ill-formed chunks mended."""
        bigrams = plain_bigrams(tag_bigrams(chain.from_iterable(parts)))
        if old is not None:
            inherited = old.label_states
            options = LabelOptions(inherited.scheme, inherited.chunk_ends, inherited.substates)
        counts = tag_counts(bigrams)
        if not counts:
            raise StructlatError("every label is unknown, so there is nothing to learn from")
        labels = {*(old.label_states.labels if old else []), *options.more_labels}
        if options.scheme == "auto":
            scheme = scheme_of(bigrams)
            warn_of_other_spellings(bigrams)
            if scheme is not None:
                note(f"Took the labels as {scheme.upper()} tags; --scheme names another.")
        else:
            scheme = options.scheme and scheme_named(options.scheme)
        if scheme is None:
            labels.update(counts)
        else:
            strays = set(stray_labels(counts))
            written = labels | counts.keys() - strays
            if not are_chunk_tags(written):
                raise StructlatError(f"the labels are not all {scheme.upper()} tags")
            sizes = list(map(len, parts))
            well_formed = mended(
                without_strays(chain.from_iterable(parts), strays), scheme, written
            )
            parts = self._new_list()
            for size in sizes:
                parts.append(part := list(islice(well_formed, size)))
                labels.update(*map(allowed_by, set(chain.from_iterable(part))))
            next(well_formed, None)  # its warning comes at its end
        chunk_ends = options.chunk_ends and scheme == "iob2"
        return LabelStates(sorted_labels(labels), scheme, chunk_ends, options.substates), parts


def spooled(shards: Iterable[LabelledSentences], folder: PathLike) -> tuple[Parts, int]:
    """The shards on disk, and the number of their sentences."""
    parts, size = Spool[LabelledSentences](folder), 0
    for part in shards:
        parts.append(part)
        size += len(part.sentences)
    note(f"Encoding {size:,} sentences as {len(parts):,} shards.")
    return parts, size


@dataclass(frozen=True)
class ShardedCorpus:
    """The `TrainingSet` of a corpus on disk."""

    parts: Parts
    encoded: EncodedCorpus
    size: int
    structure_of: Callable[[LabelledSentences], ChainStructure]
    folder: PathLike
    token_share: float = 0.0  # as `ChainStructure` has it, for training

    refit = False

    def split(self, held_out: Array, kept: Array) -> Split:
        is_held_out = np.zeros(self.size, bool)
        is_held_out[held_out] = True
        stored, dev_pairs, first = Spool[Shard](self.folder), [], 0
        for (sentences, labels), encoded in zip(self.parts, self.encoded, strict=True):
            here = is_held_out[first : first + len(sentences)]
            fields = encoded._asdict() | {"first_example": first}
            first += len(sentences)
            dev_pairs += [(sentences[i], labels[i]) for i in np.flatnonzero(here).tolist()]
            if not here.all():
                stored.append(Shard(fields, np.flatnonzero(~here)))
        template = self.structure_of(LabelledSentences.of([], []))
        shards = Shards(replace(template, token_share=self.token_share), stored, len(kept))
        dev = self.structure_of(LabelledSentences.of(dev_pairs, None)) if dev_pairs else None
        dev = dev and replace(dev, example_name="held-out sentence")
        sample = sample_of(shards)
        assert isinstance(sample, ChainStructure)
        tokens = shards.size * len(sample.gold.values) // sample.size
        return Split(shards, dev, self.encoded.model.weights, batch_size(shards.size, tokens))


def batch_size(sentences: int, tokens: int) -> int:
    """About 2,000 tokens, but small enough for 50 batches an epoch."""
    return int(np.clip(min(sentences // 50, 2000 * sentences // max(tokens, 1)), 1, 512))
