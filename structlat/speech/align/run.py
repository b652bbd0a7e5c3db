"""Aligning many recordings: sharing them out by speaker, and showing progress."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from structlat.executor import Executor
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import OnError, Recording
from structlat.ragged import Seconds
from structlat.speech import inputs
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.graph import Latitude
from structlat.speech.align.parts import PartAligner, count_rounds
from structlat.speech.align.pipeline import align_group
from structlat.speech.batches import group_by_speaker, map_speakers, try_each
from structlat.speech.model import SpeechModel
from structlat.text.reader import Reader, list_phones
from structlat.text.transcript import Transcript

_ADAPTED_TOGETHER = 3600.0  # seconds of audio, to which one set of GMMs is adapted
_LONG_WAIT = 600.0  # seconds of audio, for which a progress bar is shown at once


def align_each(
    model: SpeechModel,
    recordings: list[Recording],
    reader: Reader,
    executor: Executor,
    on_error: OnError,
    progress: bool,
    verbatim: bool = False,
) -> Iterator[Alignment]:
    """Yield the alignments in the order of the recordings."""
    from tqdm import tqdm  # which `predict` need not wait for

    if model.takes_ipa:
        model = model.for_phones(_list_phones(recordings, reader))
    is_shown = progress and executor.scheduler is None
    measured = recordings if model.adapts or is_shown else []
    seconds = [inputs.duration_of(recording, model.front_end) for recording in measured]
    seconds_of, groups = {r.id: length for r, length in zip(measured, seconds, strict=True)}, None
    if model.adapts:
        groups = group_by_speaker(recordings, seconds, _ADAPTED_TOGETHER)
    if model.adapts or not model.front_end.may_fork:  # only threads show progress within a group
        executor = replace(executor, may_fork=False)
    process, finished = os.getpid(), 0.0
    with tqdm(
        desc="aligning",
        total=sum(seconds),
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        file=sys.stderr,
        delay=0 if sum(seconds) > _LONG_WAIT else 2,
        disable=not is_shown,
    ) as bar:

        def advance(seconds: Seconds) -> None:
            if os.getpid() == process:  # a forked worker has only a copy of the bar
                bar.update(min(seconds, bar.total - bar.n))

        latitude = Latitude.PAUSES if verbatim else Latitude.UNSPOKEN
        aligner = PartAligner(model, reader, PhoneNumbers(model.acoustic.hmm), latitude)
        if is_shown:
            share = model.front_end.frame_shift / (1 + count_rounds(model))
            aligner = replace(aligner, on_searched=lambda frames: advance(frames * share))
        for alignment in map_speakers(
            partial(align_group, aligner), recordings, executor, on_error, groups
        ):
            finished += seconds_of.get(alignment.recording.id, 0)
            advance(max(finished - bar.n, 0))
            yield alignment
        advance(sum(seconds))


def _list_phones(recordings: list[Recording], reader: Reader) -> set[str]:
    """A transcript that cannot be read is reported when its turn comes."""

    def read(recording: Recording) -> Transcript:
        return reader.read(recording.name, inputs.spoken_tokens(recording))

    return list_phones(try_each(read, recordings, 1, on_error=lambda error: None))
