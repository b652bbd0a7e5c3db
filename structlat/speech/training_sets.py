"""A recogniser's aligned recordings as examples: in memory, in folds, or as shards on disk."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from structlat.errors import note
from structlat.io.spool import Spool
from structlat.io.text import PathLike
from structlat.learn.shards import Shard, Shards
from structlat.learn.stackable import runs
from structlat.learn.training_set import Split
from structlat.ragged import Array
from structlat.search.structure import Subset
from structlat.speech import bootstrap, defaults
from structlat.speech.acoustic_model import AcousticModel
from structlat.speech.bootstrap import Utterance
from structlat.speech.structure import SpeechExample, SpeechLoss, SpeechStructure

_PIECE = 800  # frames; a longer recording is trained on in pieces of about this length
_FEWEST_SPEAKERS = 4  # to make folds of


@dataclass
class AlignedSpeech:
    model: AcousticModel
    utterances: list[Utterance]
    words: bool  # whether the tokens are
    is_new: bool  # False if the model has weights to go on from
    seed: int
    jobs: int

    def __post_init__(self) -> None:
        self._origins, self.examples = examples_of(self.model, self.utterances)

    @property
    def groups(self) -> list[Hashable]:
        """Each example's speaker or, where those are few, its run of whole recordings."""
        group_of: dict[int, Hashable] = {
            utterance.origin: utterance.features.recording.speaker for utterance in self.utterances
        }
        if len(set(group_of.values())) < _FEWEST_SPEAKERS:
            group_of = dict(zip(group_of, runs(len(group_of), _FEWEST_SPEAKERS), strict=True))
        return [group_of[origin] for origin in self._origins.tolist()]

    def warm_start(self, examples: Array) -> Array:
        """Weights that were found from these examples alone."""
        return self._warm_weights(self.model, self._utterances_of(examples))

    def fold(
        self, loss: SpeechLoss, scoring_loss: SpeechLoss, held_out: Array, kept: Array
    ) -> Split:
        """For stacking. Not even the GMMs see the held-out examples."""
        # Without the perturbed copies, a fold's model costs a third as much.
        chosen = [u for u in self._utterances_of(kept) if u.features.speed == 1]
        model = bootstrap.with_gmm_of(self.model, chosen) if self.is_new else self.model
        return Split(
            Subset(model.structure(self.examples, loss), kept),
            Subset(model.structure(self.examples, scoring_loss), held_out),
            self._warm_weights(model, chosen),
            defaults.BATCH_SIZE,
        )

    def _utterances_of(self, examples: Array) -> list[Utterance]:
        origins = set(self._origins[examples].tolist())
        return [utterance for utterance in self.utterances if utterance.origin in origins]

    def _warm_weights(self, model: AcousticModel, utterances: list[Utterance]) -> Array:
        if not self.is_new:
            return model.weights
        note("Training the frame classifier.")
        return bootstrap.warm_weights(model, utterances, self.words, self.seed, self.jobs)


@dataclass(frozen=True)
class ShardedSpeech:
    """The `TrainingSet` of a corpus on disk. Only its first shard has examples to hold out."""

    aligned: AlignedSpeech  # the first shard
    first_shard: SpeechStructure
    for_scoring: SpeechStructure
    align_later_shards: Callable[[Array], Iterable[list[SpeechExample]]]  # under given weights
    folder: PathLike

    refit = False

    @property
    def size(self) -> int:
        return self.first_shard.size

    def split(self, held_out: Array, kept: Array) -> Split:
        stored, size = Spool[Shard](self.folder), len(kept)
        stored.append(Shard({"examples": self.first_shard.examples}, kept))
        weights = self.aligned.warm_start(kept)
        self.aligned.utterances.clear()  # makes room for the other shards
        for examples in self.align_later_shards(weights):
            stored.append(Shard({"examples": examples}, np.arange(len(examples))))
            size += len(examples)
        shards = Shards(replace(self.first_shard, examples=[]), stored, size)
        dev_examples = [self.for_scoring.examples[index] for index in held_out]
        dev = replace(self.for_scoring, examples=dev_examples) if dev_examples else None
        return Split(shards, dev, weights, defaults.BATCH_SIZE)


def examples_of(
    model: AcousticModel, utterances: Sequence[Utterance]
) -> tuple[Array, list[SpeechExample]]:
    """The origin of each example, and the examples. Perturbed copies are for the warm start."""
    origins, examples = [], []
    for utterance in utterances:
        if utterance.features.speed == 1:
            pieces = _pieces(model, utterance)
            origins += [utterance.origin] * len(pieces)
            examples += pieces
    return np.array(origins), examples


def _pieces(model: AcousticModel, utterance: Utterance) -> list[SpeechExample]:
    """The utterance, cut where tokens start, since edit distance costs frames times tokens."""
    frames, tokens = model.project(utterance.features.frames), np.array(utterance.tokens, int)
    phones = utterance.pdfs // model.hmm.substates
    cuts = [(0, 0)]  # each is (token, frame)
    for token, frame in enumerate(utterance.token_starts.tolist()):
        if frame - cuts[-1][1] > _PIECE and len(frames) - frame > _PIECE // 4:
            cuts.append((token, frame))
    name, written = utterance.features.recording.name, [model.hmm.tokens[t] for t in tokens]
    return [
        SpeechExample(
            frames[start:end], tokens[first:last], phones[start:end], name, written[first:last]
        )
        for (first, start), (last, end) in pairwise([*cuts, (len(tokens), len(frames))])
    ]
