"""A recording's sound as AAC in MP4, which browsers both play and seek in exactly.

MP3 would not do, since Chromium lands up to a tenth of a second from where it seeks in one.
"""

import itertools
import tempfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from structlat.extras import optional
from structlat.io.sound.audio import load_audio
from structlat.io.sound.sounds import RATE
from structlat.io.speech.recordings import Recording
from structlat.ragged import Floats, Seconds

_BIT_RATE = 32_000
_QUICK_ENCODING = {"aac_coder": "fast"}  # three times as fast as FFmpeg's default
_BLOCK_SECONDS = 120
_LOUDEST = 0.9  # of full scale, since the codec overshoots a little
_MOST_GAIN = 100.0
_OUTLINE_STEP = 160  # samples
_OUTLINE_POINTS = 1200


class Soundtrack(NamedTuple):
    """What the page needs to know of its audio, to cut out any stretch and draw it."""

    duration: Seconds
    outline: list[int]  # the loudness in each of some equal stretches, from 0 to 100
    first_byte: int  # of the first packet, which the others follow with no gaps
    packet_sizes: list[int]
    delay: int  # the samples that the packets hold before the recording's first
    rate: int = RATE


def write_soundtrack(recording: Recording, file: BinaryIO) -> Soundtrack:
    """Encode the sound that the aligner heard, with its channels mixed and its peak made loud."""
    # The gain depends on the whole recording, which waits on disk so that it takes no memory.
    with tempfile.TemporaryFile() as spool:
        peaks = []
        for block in _read_blocks(recording):
            spool.write(block.data)
            starts = np.arange(0, len(block), _OUTLINE_STEP)
            peaks.append(np.maximum.reduceat(np.abs(block), starts))
        envelope, duration = np.concatenate(peaks), spool.tell() / (4 * RATE)
        spool.seek(0)
        _encode_samples(spool, _LOUDEST / max(float(envelope.max()), _LOUDEST / _MOST_GAIN), file)
    file.seek(0)
    with optional("av", "speech").open(file, "r", "mp4") as container:
        packets = container.demux()
        first = next(packets)
        sizes = [first.size, *(packet.size for packet in packets if packet.size)]
        return Soundtrack(duration, _outline_loudness(envelope), first.pos, sizes, -first.pts)


def _encode_samples(spool: BinaryIO, gain: float, file: BinaryIO) -> None:
    av, done = optional("av", "speech"), 0
    with av.open(file, "w", "mp4") as container:
        track = container.add_stream(
            "aac", RATE, _QUICK_ENCODING, layout="mono", bit_rate=_BIT_RATE
        )
        while part := spool.read(4 * RATE * _BLOCK_SECONDS):
            block = gain * np.frombuffer(part, np.float32)
            frame = av.AudioFrame.from_ndarray(block[None], "fltp", "mono")
            frame.rate, frame.pts = RATE, done
            container.mux(track.encode(frame))
            done += len(block)
        container.mux(track.encode())


def _read_blocks(recording: Recording) -> Iterator[Floats]:
    """Yield mono samples at RATE. Each block is read with margins, so that no seam is heard."""
    name, source = recording.name, recording.source
    for start in itertools.count(0, _BLOCK_SECONDS):
        margin = min(start, 1)
        span = (start - margin, start + _BLOCK_SECONDS + 1)
        samples = load_audio(name, source, recording.rate, span)[0][margin * RATE :]
        yield samples[: _BLOCK_SECONDS * RATE]
        if len(samples) <= _BLOCK_SECONDS * RATE:
            return


def _outline_loudness(envelope: Floats) -> list[int]:
    edges = np.linspace(0, len(envelope), min(len(envelope), _OUTLINE_POINTS) + 1).astype(int)
    means = np.add.reduceat(envelope, edges[:-1]) / np.diff(edges)
    return np.rint(100 * means / (means.max() or 1)).astype(int).tolist()
