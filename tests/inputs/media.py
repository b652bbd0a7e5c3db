"""Audio and video files, made as phones, browsers and downloaders make them."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
from scipy.signal import resample_poly


def encode(
    path,
    samples,
    format,
    codec,
    *,
    options=None,
    piped=False,
    picture=False,
    lost=(0, 0),
    bit_rate=None,
):
    """Write samples at 16 kHz as stereo at 48 kHz, without the packets of the seconds `lost`.

    A file that is `piped` cannot have its length written into its header afterwards.
    """
    sound = np.tile(resample_poly(samples, 3, 1).astype(np.float32), (2, 1))
    with open(path, "wb") as file:
        target = SimpleNamespace(write=file.write) if piped else file
        with av.open(target, "w", format, options or {}) as container:
            track = container.add_stream(codec, rate=48_000, layout="stereo")
            if bit_rate:
                track.bit_rate = bit_rate
            if picture:
                video = container.add_stream("mpeg4", rate=5, width=32, height=32)
                container.mux([*video.encode(av.VideoFrame(32, 32, "yuv420p")), *video.encode()])
            frame = av.AudioFrame.from_ndarray(sound, "fltp", "stereo")
            frame.rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
            for packet in [*track.encode(frame), *track.encode()]:
                if not lost[0] < packet.pts * packet.time_base < lost[1]:
                    container.mux(packet)
    return path
