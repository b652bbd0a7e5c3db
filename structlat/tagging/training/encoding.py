"""Turning a corpus into numbers, and into the training set that `learn` takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from structlat.arguments import check_count
from structlat.chunk_tags import are_chunk_tags
from structlat.errors import StructlatError, note
from structlat.io.spool import Spool
from structlat.kernels.tagging import Tokens
from structlat.learn.shards import Shard, Shards, sample_of
from structlat.learn.training_set import InMemory, Split
from structlat.limits import MAX_STATES
from structlat.losses import ChunkF, LabelLoss
from structlat.parallel import slices, thread_map
from structlat.ragged import Floats, Ints
from structlat.tagging import defaults
from structlat.tagging.chain_search import ChainLoss
from structlat.tagging.inputs import LabelledSentences
from structlat.tagging.label_states import EncodedLabels, LabelStates
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Reference, allowed_by
from structlat.tagging.structure import ChainStructure
from structlat.tagging.training.corpus import TaggedCorpus
from structlat.tagging.training.feature_choice import Start
from structlat.tagging.training.mending import choose_scheme, mend_tags, sort_labels
from structlat.tagging.training.rare_attributes import AttributeUse
from structlat.tagging.training.weight_choice import allocate_chain, renumber

Item = TypeVar("Item")
PerShard = list[Item] | Spool[Item]

_MAX_ATTRIBUTES = 1 << 23  # past this, later shards add none, so that memory stays bounded


class EncodedCorpus:
    """A corpus as numbers, and an untrained `model` with room for it and with `start`'s weights.

    Each step reads every shard in turn. If the shards are on disk, so is what it makes of them.
    """

    def __init__(
        self, options: TaggerOptions, corpus: TaggedCorpus, start: Start, loss: ChainLoss
    ) -> None:
        check_count("substates", options.substates, 1, MAX_STATES)
        self.corpus, self.loss, self._jobs = corpus, loss, options.jobs
        self._tokens: PerShard[Tokens] = self._new_list()
        labels: PerShard[list[list[Reference]]] = self._new_list()
        encoder, use, texts = start.encoder, AttributeUse(), iter(corpus.texts or ())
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

        inherited, known = start.model.label_states if start.model else options, set(start.labels)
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
        if isinstance(loss, LabelLoss):
            loss.matrix(states.labels)  # refuses bad costs before the training
        if isinstance(loss, ChunkF) and not are_chunk_tags(states.labels):
            raise StructlatError(
                f"the loss {loss.name} counts chunks, so it needs tags such as B-PER, I-PER and O"
            )

        self._gold: PerShard[EncodedLabels] = self._new_list()
        for rows in labels:
            self._gold.append(states.encode(rows))
        start = start._replace(encoder=use.mark(encoder))
        with thread_map(options.jobs) as mapper:
            self.model, self._new_numbers = allocate_chain(
                start, states, use.counts, self._tokens, self._gold, mapper
            )
        dense_size, is_new = encoder.dense_size, start.model is None
        del encoder, start  # the model has its own copy, in another order
        self.saving_order = use.order(self._new_numbers, dense_size)
        if states.substates == 1 and is_new:  # zeros that take no memory
            zeros = np.broadcast_to(np.float32(0), len(self.model.weights))
            self.model = replace(self.model, weights=zeros)
        elif is_new:  # sub-states that start alike would stay alike
            rng, weights = np.random.default_rng(options.seed), self.model.weights
            weights[:] = 0.002 * rng.standard_normal(len(weights), np.float32)

    def __iter__(self) -> Iterator[tuple[Tokens, EncodedLabels]]:
        """Yield the shards, with the model's numbers. In memory they are changed in place, once."""
        for tokens, gold in zip(self._tokens, self._gold, strict=True):
            if len(self._new_numbers):
                with thread_map(self._jobs) as mapper:
                    renumber(tokens, self._new_numbers, mapper)
            if self.corpus.folder is None:
                self._new_numbers = np.zeros(0, np.int32)
            yield tokens, gold

    def measure_usage(self, power: float) -> Floats:
        """Return each attribute's typical value, times its count to this power."""
        # These start at 1, since an initial model's attribute may not occur at all.
        counts, squares = np.ones((2, self.model.encoder.size + 1))
        for (_, attributes, values, _), _ in self:
            for block in slices(len(attributes), 1 << 20):
                places = attributes[block] + 1
                counts += np.bincount(places, minlength=len(counts))
                squared = values[block] ** 2 if len(values) else None
                squares += np.bincount(places, squared, len(counts))
        return (np.sqrt(squares / counts) * counts**power)[1:].astype(np.float32)

    def _new_list(self) -> PerShard[Item]:
        return [] if self.corpus.folder is None else Spool(self.corpus.folder)

    def training_set(self, model: ChainModel, token_share: float = 0.0) -> "InMemory | _OnDisk":
        """`model` is this corpus's own, perhaps tied. See `ChainReferences` for `token_share`."""
        if self.corpus.folder is not None:
            return _OnDisk(self, model, token_share)
        [data] = (model.structure(*shard, self.loss) for shard in self)
        tokens = len(data.gold.values)
        batch_size, refit = _choose_batch_size(data.size, tokens), tokens < defaults.SMALL_CORPUS
        for_training = replace(data, token_share=token_share)
        return InMemory(for_training, model.weights, batch_size, refit, data, self.corpus.taught)


@dataclass(frozen=True)
class _OnDisk:
    """The `TrainingSet` of a corpus whose shards are in a folder."""

    encoded: EncodedCorpus
    model: ChainModel
    token_share: float

    refit = False

    @property
    def size(self) -> int:
        return self.encoded.corpus.size

    def split(self, held_out: Ints, kept: Ints) -> Split:
        corpus, model, loss = self.encoded.corpus, self.model, self.encoded.loss
        assert corpus.folder is not None
        stored, dev_pairs, first = Spool[Shard](corpus.folder), [], 0
        for (sentences, labels), encoded in zip(corpus.shards, self.encoded, strict=True):
            here = np.isin(first + np.arange(len(sentences)), held_out)
            tokens, (gold, others) = encoded
            fields = dict(tokens=tokens, gold=gold, other_references=others, first_example=first)
            first += len(sentences)
            dev_pairs += [(sentences[i], labels[i]) for i in np.flatnonzero(here).tolist()]
            if not here.all():
                stored.append(Shard(fields, np.flatnonzero(~here)))
        template = model.structure_of(LabelledSentences.of([], []), loss)
        shards = Shards(replace(template, token_share=self.token_share), stored, len(kept))
        unseen = LabelledSentences.of(dev_pairs, None)
        dev = model.structure_of(unseen, loss, "held-out sentence") if dev_pairs else None
        sample = sample_of(shards)
        assert isinstance(sample, ChainStructure)
        token_count = shards.size * len(sample.gold.values) // sample.size
        return Split(shards, dev, model.weights, _choose_batch_size(shards.size, token_count))


def _choose_batch_size(sentences: int, tokens: int) -> int:
    """Aim at 2,000 tokens, but stay small enough for 50 batches an epoch."""
    return int(np.clip(min(sentences // 50, 2000 * sentences // max(tokens, 1)), 1, 512))
