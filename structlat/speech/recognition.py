"""Recognising speech by the best path through a model's decoding graph."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from structlat.executor import Executor
from structlat.io.speech.recordings import OnError, Recording
from structlat.search.long_paths import best_path
from structlat.speech.audio.front_ends import AudioFeatures
from structlat.speech.batches import map_speakers, try_each
from structlat.speech.inputs import cut_at_turns
from structlat.speech.model import SpeechModel
from structlat.speech.text.reader import Reader


def transcribe_each(
    model: SpeechModel, recordings: list[Recording], executor: Executor, on_error: OnError
) -> Iterator[tuple[str, list[str]]]:
    """Yield the id and the tokens of each recording, in order."""
    acoustic = model.acoustic
    graph = acoustic.hmm.decoding_graph.weighted(acoustic.graph_weights)

    def decode(features: AudioFeatures) -> list[str]:
        path = best_path(graph, acoustic.emission(features.frames))
        symbols = graph.symbol[path.arcs].tolist() if path.score > -np.inf else []
        return [acoustic.hmm.tokens[symbol] for symbol in symbols if symbol >= 0]

    def decode_group(
        group: list[Recording], jobs: int, on_error: OnError
    ) -> list[tuple[str, list[str]] | None]:
        cuts = [_cut_by_channel(recording, key) for key, recording in enumerate(group)]
        normalised = model.extract_normalised(list(chain(*cuts)), jobs, on_error)
        keys = [id(features.recording) for features in normalised]
        heard = dict(zip(keys, try_each(decode, normalised, jobs, None), strict=True))
        return [
            (recording.id, [token for part in parts for token in heard[id(part)]])
            if all(id(part) in heard for part in parts)
            else None
            for recording, parts in zip(group, cuts, strict=True)
        ]

    return map_speakers(decode_group, recordings, executor, on_error)


def read_references(model: SpeechModel, recordings: Iterable[Recording]) -> list[list[str]]:
    """Return the transcripts as the model would write them. An unknown word stays as it is."""
    reader = Reader(model.lexicon, language=model.language, for_recognition=True)
    return [reader.read(r.name, r.tokens or []).usual_entries() for r in recordings]


def _cut_by_channel(recording: Recording, key: object) -> Sequence[Recording]:
    """Return the turns if they are on channels of their own, and otherwise the whole."""
    excerpts = [excerpt for _, excerpt in cut_at_turns(recording, False, key)]
    is_parted = recording.turns and any(excerpt.channel is not None for excerpt in excerpts)
    return excerpts if is_parted else [recording]
