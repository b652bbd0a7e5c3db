"""The sound of compressed audio and of video, decoded by FFmpeg's libraries through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from structlat.errors import InputError, warn
from structlat.extras import optional
from structlat.ragged import Floats

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

# FFmpeg chooses a format by the content, and a playlist would make it open other files and
# addresses. So it is allowed only formats that hold their own sound, and no protocol at all.
_SELF_CONTAINED = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,"
    "mpegts,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
_SHORTEST_GAP = 0.05  # seconds; time stamps jitter by less
_LONGEST_BROADCAST_GAP = 10.0  # seconds; in MPEG streams, a longer jump is a new clock
_BLOCK = 1 << 16  # samples


class _Unnamed:
    """A file without its name, which FFmpeg would trust over the content and may fail to encode."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # PyAV would print it, where FFmpeg can recover
            return -1


class Media(NamedTuple):
    """An open file, and the audio track that a player would play."""

    name: str
    container: "InputContainer"
    track: "AudioStream"

    def seconds(self) -> float:
        """Measure the length from the packets, since a header may lack it or only estimate it."""
        unit = float(self.track.time_base or 0)
        if "mp4" in self.container.format.name and self.track.duration:  # it lists every packet
            return ((self.track.start_time or 0) + self.track.duration) * unit - self._start
        total, end = 0, 0
        for packet in self.container.demux(self.track):
            total += packet.duration or 0
            end = max(end, (packet.pts or 0) + (packet.duration or 0))
        return total * unit if self._may_restart else max(end * unit - self._start, 0.0)

    def blocks(self, rate: int) -> Iterator[tuple[int, Floats]]:
        """Yield blocks of (samples, channels) at `rate`, each after so many samples of silence.

        The silence keeps the clock that a player shows, and that subtitles follow, where the sound
        starts after the picture or drops out.
        """
        if (tracks := len(self.container.streams.audio)) > 1:
            number = self.container.streams.audio.index(self.track) + 1
            warn(f"{self.name}: only track {number} of its {tracks} audio tracks is read")
        layout, channels = self.track.layout, self.track.channels
        # One plane is interleaved already, so a mono frame at `rate` can pass through as it is.
        format = "fltp" if channels == 1 else "flt"
        done = 0.0  # seconds of silence
        for (silence, *_), frames in groupby(self._frames(), _run_of):
            resampler = optional("av", "speech").AudioResampler(format, layout, rate)
            for frame in chain(_in_batches(frame for _, frame in frames), [None]):
                for block in resampler.resample(frame):
                    samples = np.frombuffer(block.planes[0], np.float32, block.samples * channels)
                    yield round((silence - done) * rate), samples.reshape(-1, channels)
                    done = silence

    @property
    def _start(self) -> float:
        return (self.container.start_time or 0) / 1e6

    @property
    def _may_restart(self) -> bool:
        flag = optional("av.format", "speech").Flags.ts_discont
        return bool(self.container.format.flags & flag.value)

    def _frames(self) -> Iterator[tuple[float, "AudioFrame"]]:
        """Yield each frame with the seconds of gaps so far. A damaged packet becomes a gap."""
        av, damaged = optional("av", "speech"), 0
        longest_gap = _LONGEST_BROADCAST_GAP if self._may_restart else float("inf")
        reached, silence = self._start, 0.0
        tick = float(self.track.time_base or 0)  # `frame.time` would make a Fraction for each frame
        for packet in self.container.demux(self.track):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                damaged += 1
                continue
            for frame in frames:
                time = reached if frame.pts is None else frame.pts * tick
                if _SHORTEST_GAP < time - reached < longest_gap:
                    silence, reached = silence + time - reached, time
                elif abs(time - reached) >= longest_gap:
                    reached = time
                reached += frame.samples / frame.sample_rate
                frame.pts = None
                yield silence, frame
        if damaged:
            warn(f"{self.name}: skipped {damaged:,} damaged packets of audio")


def _in_batches(frames: Iterable["AudioFrame"]) -> Iterator["AudioFrame"]:
    """Join frames, since calling the resampler costs more than its work on one frame."""
    queue = optional("av", "speech").AudioFifo()
    for frame in frames:
        queue.write(frame)
        if queue.samples >= _BLOCK:
            yield queue.read()
    if queue.samples:
        yield queue.read()


def _run_of(item: tuple[float, "AudioFrame"]) -> tuple[float, int, str, str]:
    """Return what one resampler's frames share. Joined recordings may differ in their rates."""
    silence, frame = item
    return silence, frame.sample_rate, frame.format.name, frame.layout.name


@contextmanager
def open_media(name: str, file: BinaryIO) -> Iterator[Media]:
    av = optional("av", "speech")
    try:
        with av.open(
            _Unnamed(file), "r", container_options=_SELF_CONTAINED, metadata_errors="ignore"
        ) as container:
            track = container.streams.best("audio") or next(iter(container.streams.audio), None)
            if track is None:
                raise InputError(name, "cannot read the audio (the file has no sound track)")
            if track.codec_context is None or not (track.rate and track.channels):
                raise InputError(name, "cannot read the audio (its codec is unknown or damaged)")
            yield Media(name, container, track)
    except av.FFmpegError as error:
        cause = "it is damaged or unfinished, or is not a format that holds its own sound"
        raise InputError(name, f"cannot read the audio ({cause})") from error
