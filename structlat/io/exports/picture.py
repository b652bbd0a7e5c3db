"""An alignment as a picture of its spectrogram, with its boundaries and labels."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from structlat.errors import warn
from structlat.extras import optional
from structlat.io.atomic import write_figure
from structlat.io.sound.audio import load_audio, load_frames
from structlat.io.sound.sounds import RATE
from structlat.io.text import PathLike
from structlat.ragged import Seconds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from structlat.io.speech.alignments import Alignment


def write_picture(alignment: "Alignment", path: PathLike, end: Seconds, has_frames: bool) -> None:
    """Draw the labels up to `end`, over the user's own frames or else over a spectrogram."""
    figures = optional("matplotlib.figure", "plot")
    figure = figures.Figure((max(6, 5 * end), 4), layout="constrained")
    axes = figure.subplots()
    if has_frames:
        _draw_frames(axes, alignment)
    else:
        _draw_spectrogram(axes, alignment, end)
    _draw_tiers(axes, alignment, end)
    axes.set(xlim=(0, end), xlabel="seconds")
    write_figure(path, figure)


def _draw_frames(axes: "Axes", alignment: "Alignment") -> None:
    image = load_frames(alignment.recording.name, alignment.recording.source).T
    extent = (0, alignment.duration, 0, len(image))
    axes.imshow(image, "Greys", aspect="auto", origin="lower", extent=extent)


def _draw_spectrogram(axes: "Axes", alignment: "Alignment", end: Seconds) -> None:
    """Draw a wide-band spectrogram."""
    recording = alignment.recording
    samples, _ = load_audio(recording.name, recording.source, recording.rate, (0, end))
    emphasised = np.diff(samples[: int(end * RATE)])
    with np.errstate(divide="ignore"):
        power, *_, shown = axes.specgram(
            emphasised, NFFT=96, pad_to=256, Fs=RATE, noverlap=64, cmap="Greys"
        )
    loudest = 10 * np.log10(power.max() + 1e-30)
    shown.set_clim(loudest - 65, loudest)
    axes.set_ylabel("Hz")


def _draw_tiers(axes: "Axes", alignment: "Alignment", end: Seconds) -> None:
    phones, words = alignment.phones, alignment.words
    families, undrawable = _choose_fonts(segment.label for segment in [*phones, *words])
    tiers = (phones, 1.02, 0.5, "x-small"), (words, 1.08, 1.4, "large")
    for segments, height, line_width, size in tiers:
        for segment in (s for s in segments if s.start < end):
            axes.axvline(segment.start, color="tab:red", linewidth=line_width)
            axes.text(
                (segment.start + min(segment.end, end)) / 2,
                height,
                "".join(f"U+{ord(c):04X}" if c in undrawable else c for c in segment.label),
                family=families,
                size=size,
                ha="center",
                transform=axes.get_xaxis_transform(),
                parse_math=False,
            )


def _choose_fonts(labels: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the font families that draw the labels, and the characters that no font has."""
    fonts = optional("matplotlib.font_manager", "plot")
    default = fonts.findfont(fonts.FontProperties())
    missing = {c for label in labels for c in label if ord(c) not in _code_points(default)}
    families = list(fonts.FontProperties().get_family())
    for font in fonts.fontManager.ttflist:
        if not missing:
            break
        if font.name.startswith("Last Resort"):  # it has a box for everything
            continue
        if drawn := {c for c in missing if ord(c) in _code_points(font.fname)}:
            families.append(font.name)
            missing -= drawn
    if missing:
        warn(f"no installed font has {''.join(sorted(missing))!r:.60}, so code points are drawn")
    return families, missing


@functools.cache
def _code_points(font_file: str) -> frozenset[int]:
    try:
        return frozenset(
            optional("matplotlib.font_manager", "plot").get_font(font_file).get_charmap()
        )
    except (OSError, RuntimeError):  # matplotlib's list may name a font that has gone
        return frozenset()
