"""A trained recogniser or aligner."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from structlat.errors import warn
from structlat.executor import Executor
from structlat.io.lexicons.lexicon import Lexicon, WeightedLexicon, probabilities_of
from structlat.io.models.model_file import Contents, all_of, require
from structlat.io.speech.recordings import OnError, Recording
from structlat.io.text import PathLike
from structlat.ragged import Floats, Seconds
from structlat.search.long_paths import best_path
from structlat.speech.acoustic.lending import lend_phones
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.phone_sets import name_models
from structlat.speech.audio.cmvn import apply_cmvn
from structlat.speech.audio.encoder import EncoderFrames
from structlat.speech.audio.front_ends import AS_RECORDED, AudioFeatures, FrontEnd, make_front_end
from structlat.speech.batches import map_speakers, try_each
from structlat.speech.boundaries.corrected import CorrectedRefiner
from structlat.speech.boundaries.medians import DurationRefiner, MedianRefiner
from structlat.speech.boundaries.refiner import Refiner
from structlat.speech.boundaries.segmental import SegmentalRefiner
from structlat.speech.inputs import RecordingsLike, TranscriptsLike, cut_at_turns, gather_recordings
from structlat.text.reader import Reader

REFINERS = {
    kind.name: kind
    for kind in (Refiner, MedianRefiner, DurationRefiner, CorrectedRefiner, SegmentalRefiner)
}
_RIVAL_PHONES = 32


@dataclass(frozen=True)
class SpeechModel:
    """Every kind of speech model is this value. The kinds differ in how they are trained."""

    front_end: FrontEnd
    acoustic: AcousticModel
    lexicon: Lexicon | None  # None if its transcripts are phones
    language: str | None
    refiner: Refiner = Refiner()
    adapts: bool = False  # to the speakers that it aligns, as an aligner of words does
    cmvn_per_recording: bool = False  # and not for each speaker
    takes_ipa: bool = False  # any phone of it, by lending from its own nearest phones
    spells: bool = False  # whether it guesses the phones of an unknown word from its letters

    @property
    def own_frame_shift(self) -> Seconds | None:
        """The shift of the user's own frames, or None if the model takes audio."""
        return None if self.front_end.reads_audio else self.front_end.frame_shift

    @property
    def weights(self) -> Floats:
        return self.acoustic.weights

    def with_weights(self, weights: Floats) -> Self:
        return replace(self, acoustic=replace(self.acoustic, weights=weights))

    def with_encoder(self, name: PathLike | None, cache: PathLike | None) -> Self:
        """Load any pretrained network now, under a new name if it has moved."""
        if not isinstance(front_end := self.front_end, EncoderFrames):
            return self
        source = front_end.source.relocate(name, cache, False)
        return replace(self, front_end=front_end.relocate(source))

    def for_phones(self, phones: Iterable[str]) -> Self:
        """Return a model of these phones and, as rivals for them, of its own commonest."""
        own = self.acoustic.hmm.tokens
        wanted = dict.fromkeys(own[:_RIVAL_PHONES]) | name_models(phones)
        if strange := [name for name, sound in wanted.items() if not sound and name not in own]:
            warn(f"these phones are not IPA, so each may be any sound: {' '.join(strange[:20])}")
        return replace(self, acoustic=lend_phones(self.acoustic, wanted))

    def gather(
        self,
        given: RecordingsLike,
        transcripts: TranscriptsLike | None,
        words: bool | None,
        language: str | None = None,
        on_error: OnError = None,
    ) -> list[Recording]:
        """Do as `gather_recordings` does, for this model to predict."""
        found = gather_recordings(given, transcripts, self.front_end, words, language, on_error)
        return [replace(r, speaker=None) for r in found] if self.cmvn_per_recording else found

    def extract(self, recording: Recording) -> AudioFeatures:
        features = self.front_end.extract(recording, AS_RECORDED, self.refiner.needs_fine_frames)
        features.check_width(self.acoustic.frame_width)
        return features

    def extract_normalised(
        self, recordings: list[Recording], jobs: int, on_error: OnError
    ) -> list[AudioFeatures]:
        extracted = try_each(self.extract, recordings, jobs, on_error)
        return apply_cmvn(extracted, self.acoustic.global_stats)[0]

    def transcribe(
        self, recordings: list[Recording], executor: Executor, on_error: OnError
    ) -> Iterator[tuple[str, list[str]]]:
        """Yield each recording's id and tokens in order, by the decoding graph's best path."""
        acoustic = self.acoustic
        graph = acoustic.hmm.decoding_graph.weighted(acoustic.graph_weights)

        def decode(features: AudioFeatures) -> list[str]:
            path = best_path(graph, acoustic.emission(features.frames))
            symbols = graph.symbol[path.arcs].tolist() if path.score > -np.inf else []
            return [acoustic.hmm.tokens[symbol] for symbol in symbols if symbol >= 0]

        def decode_group(
            group: list[Recording], jobs: int, on_error: OnError
        ) -> list[tuple[str, list[str]] | None]:
            cuts = [_cut_by_channel(recording, key) for key, recording in enumerate(group)]
            normalised = self.extract_normalised(list(chain(*cuts)), jobs, on_error)
            keys = [id(features.recording) for features in normalised]
            heard = dict(zip(keys, try_each(decode, normalised, jobs, None), strict=True))
            return [
                (recording.id, [token for part in parts for token in heard[id(part)]])
                if all(id(part) in heard for part in parts)
                else None
                for recording, parts in zip(group, cuts, strict=True)
            ]

        executor = replace(executor, may_fork=executor.may_fork and self.front_end.may_fork)
        return map_speakers(decode_group, recordings, executor, on_error)

    def read_references(self, recordings: Iterable[Recording]) -> list[list[str]]:
        """Return the transcripts as the model would write them. An unknown word stays as it is."""
        reader = Reader(self.lexicon, language=self.language, for_recognition=True)
        return [reader.read(r.name, r.tokens or []).usual_entries() for r in recordings]

    def to_contents(self) -> Contents:
        header, arrays = self.acoustic.to_contents()
        summary = {
            "input": self.front_end.name,
            "phones": len(self.acoustic.hmm.phones),
            "tokens": len(self.acoustic.hmm.tokens),
            "lexicon_words": len(self.lexicon or {}),
            "weights": len(self.weights),
        }
        header |= {
            "summary": summary,
            "features": self.front_end.name if self.front_end.reads_audio else "mfcc",
            "frame_shift": self.own_frame_shift,
            "lexicon": self.lexicon,
            "probabilities": probabilities_of(self.lexicon),
            "language": self.language,
            "refiner": self.refiner.name,
            "adapts": self.adapts,
            "cmvn_per_recording": self.cmvn_per_recording,
            "takes_ipa": self.takes_ipa,
            "spells": self.spells,
        }
        front_end = self.front_end.to_contents()
        arrays |= front_end.arrays | self.refiner.to_arrays()
        return Contents(header | front_end.header, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, acoustic = contents.header, AcousticModel.from_contents(contents)
        lexicon, probabilities = header["lexicon"], header["probabilities"]
        for variants in () if lexicon is None else lexicon.values():
            require(variants and all(p and all_of(str, p) for p in variants), "lexicon")
        if lexicon and probabilities:
            require(all(0 < p <= 1 for own in probabilities.values() for p in own), "probabilities")
            lexicon = WeightedLexicon(lexicon, probabilities)
        require(isinstance(header["language"], str | None), "language")
        if header["adapts"]:
            require(len(acoustic.gmm.parameters) == 2 * acoustic.lda.shape[1] + 1, "GMMs")
        return cls(
            EncoderFrames.from_contents(contents)
            if header["encoder"]
            else make_front_end(header["features"], header["frame_shift"]),
            acoustic,
            lexicon,
            header["language"],
            REFINERS[header["refiner"]].from_contents(contents, acoustic),
            bool(header["adapts"]),
            bool(header["cmvn_per_recording"]),
            bool(header["takes_ipa"]),
            bool(header["spells"]),
        )


def _cut_by_channel(recording: Recording, key: object) -> Sequence[Recording]:
    """Return the turns if they are on channels of their own, and otherwise the whole."""
    excerpts = [excerpt for _, excerpt in cut_at_turns(recording, False, key)]
    is_parted = recording.turns and any(excerpt.channel is not None for excerpt in excerpts)
    return excerpts if is_parted else [recording]
