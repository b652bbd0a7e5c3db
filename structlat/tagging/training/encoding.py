"""Turning a corpus into numbers, and into the training set that `learn` takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from structlat.errors import note
from structlat.io.spool import Spool
from structlat.kernels.tagging import Tokens
from structlat.learn.shards import Shard, Shards, sample_of
from structlat.learn.training_set import InMemory, Split
from structlat.parallel import thread_map
from structlat.ragged import Ints, Ragged
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.features.encoders import Encoder
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.label_states import LabelStates
from structlat.tagging.model import ChainModel, EncodedSentences
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Label, Reference, allowed_by
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.corpus import Corpus
from structlat.tagging.training.mending import choose_scheme, mend_tags, sort_labels
from structlat.tagging.training.rare_attributes import AttributeUse
from structlat.tagging.training.weight_choice import allocate_model, renumber

Item = TypeVar("Item")
PerShard = list[Item] | Spool[Item]

_MAX_ATTRIBUTES = 1 << 23  # past this, later shards add none, so that memory stays bounded


class EncodedCorpus:
    """A corpus as numbers, and an untrained `model` with room for it and with `start`'s weights.

    Each step reads every shard in turn. If the shards are on disk, so is what it makes of them.
    The model has `more_labels` even if the corpus lacks them.
    """

    def __init__(
        self,
        options: TaggerOptions,
        corpus: Corpus,
        encoder: Encoder,
        has_transitions: bool,
        start: ChainModel | None,
        more_labels: frozenset[Label] = frozenset(),
    ) -> None:
        self.corpus, self._jobs = corpus, options.jobs
        self._tokens: PerShard[Tokens] = self._new_list()
        labels: PerShard[list[list[Reference]]] = self._new_list()
        use, texts = AttributeUse(), iter(corpus.texts or ())
        for index, (sentences, rows) in enumerate(corpus.shards):
            if index and encoder.size >= _MAX_ATTRIBUTES:
                tokens = encoder.encode(sentences)
            else:
                encoder, tokens = encoder.extend(sentences)
                if encoder.size >= _MAX_ATTRIBUTES and len(corpus.shards) > 1:
                    note(f"Keeping the first {encoder.size:,} attributes, and no later ones.")
            self._tokens.append(tokens)
            labels.append(rows)
            use.add(tokens, sentences.spans, encoder.size, list(islice(texts, len(rows))))

        known = {*more_labels, *(start.label_states.labels if start else ())}
        inherited = start.label_states if start else options
        scheme = choose_scheme(inherited.scheme, corpus.bigrams)
        sizes = list(map(len, labels))
        mended = mend_tags(chain.from_iterable(labels), scheme, corpus.bigrams, known)
        labels = self._new_list()
        for size in sizes:
            labels.append(rows := list(islice(mended, size)))
            known.update(*map(allowed_by, set(chain.from_iterable(rows))))
        next(mended, None)  # its warning comes at its end
        chunk_ends = inherited.chunk_ends and scheme == "iob2"
        states = LabelStates(sort_labels(known), scheme, chunk_ends, inherited.substates)

        self._gold: PerShard[tuple[Ragged, tuple[Reference, ...]]] = self._new_list()
        for rows in labels:
            self._gold.append(states.encode(rows))
        with thread_map(options.jobs) as mapper:
            self.model, self._new_numbers = allocate_model(
                use.mark(encoder), states, has_transitions, self._tokens, self._gold, start, mapper
            )
        self.saving_order = use.order(self._new_numbers, encoder.dense_size)

    def __iter__(self) -> Iterator[EncodedSentences]:
        """Yield the shards. In memory this may be done only once, since it renumbers in place."""
        for tokens, gold in zip(self._tokens, self._gold, strict=True):
            with thread_map(self._jobs) as mapper:
                renumber(tokens, self._new_numbers, mapper)
            yield EncodedSentences(tokens, *gold)

    def _new_list(self) -> PerShard[Item]:
        return [] if self.corpus.folder is None else Spool(self.corpus.folder)


def in_memory(encoded: EncodedCorpus, loss: ChainLoss, token_share: float = 0.0) -> InMemory:
    """Return the `TrainingSet` of a corpus of one shard. See `ChainStructure` for `token_share`."""
    [sentences], model = encoded, encoded.model
    data, tokens = model.structure(sentences, loss), len(sentences.gold.values)
    return InMemory(
        replace(data, token_share=token_share),
        model.weights,
        _choose_batch_size(data.size, tokens),
        refit=tokens < defaults.SMALL_CORPUS,
        for_scoring=data,
    )


@dataclass(frozen=True)
class OnDisk:
    """The `TrainingSet` of a corpus whose shards are in a folder."""

    encoded: EncodedCorpus
    loss: ChainLoss
    token_share: float

    refit = False

    @property
    def size(self) -> int:
        return self.encoded.corpus.size

    def split(self, held_out: Ints, kept: Ints) -> Split:
        corpus, is_held_out = self.encoded.corpus, np.isin(np.arange(self.size), held_out)
        assert corpus.folder is not None
        stored, dev_pairs, first = Spool[Shard](corpus.folder), [], 0
        for (sentences, labels), encoded in zip(corpus.shards, self.encoded, strict=True):
            here = is_held_out[first : first + len(sentences)]
            fields = encoded._asdict() | {"first_example": first}
            first += len(sentences)
            dev_pairs += [(sentences[i], labels[i]) for i in np.flatnonzero(here).tolist()]
            if not here.all():
                stored.append(Shard(fields, np.flatnonzero(~here)))
        template = replace(
            self._structure(LabelledSentences.of([], [])), token_share=self.token_share
        )
        shards, dev = Shards(template, stored, len(kept)), None
        if dev_pairs:
            dev = self._structure(LabelledSentences.of(dev_pairs, None))
            dev = replace(dev, example_name="held-out sentence")
        sample = sample_of(shards)
        assert isinstance(sample, ChainStructure)
        tokens = shards.size * len(sample.gold.values) // sample.size
        return Split(
            shards, dev, self.encoded.model.weights, _choose_batch_size(shards.size, tokens)
        )

    def _structure(self, data: LabelledSentences) -> ChainStructure:
        model = self.encoded.model
        return model.structure(model.encode(data), self.loss)


def _choose_batch_size(sentences: int, tokens: int) -> int:
    """Aim at 2,000 tokens, but stay small enough for 50 batches an epoch."""
    return int(np.clip(min(sentences // 50, 2000 * sentences // max(tokens, 1)), 1, 512))
