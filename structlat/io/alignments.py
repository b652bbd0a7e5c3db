"""Time alignments, and their TextGrid, CTM and picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structlat.extras import optional
from structlat.io.atomic import replacing, write_figure
from structlat.io.audio import RATE, load_audio, load_frames
from structlat.io.fonts import families_for
from structlat.io.recordings import Recording
from structlat.io.text import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Segment(NamedTuple):
    """One interval of a tier.

    Attributes:
        label: The phone or word; empty for a silence that the transcript does not have.
        start: In seconds.
        end: In seconds.
        confidence: The mean probability of its phones over its frames.
    """

    label: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Alignment:
    """A timed transcript. Each tier runs without gaps from 0 to the end of the audio.

    Attributes:
        recording: What was aligned.
        phones: The tier of phones, as Segments of (label, start, end, confidence).
        words: The tier of words; empty unless the transcript was words.
        exact: False if the recording was so long that the search took a beam.
    """

    recording: Recording
    phones: list[Segment]
    words: list[Segment]
    exact: bool

    def write_textgrid(self, path: PathLike) -> None:
        """Write a Praat TextGrid: the tiers `words` and `phones`, and confidences for each."""
        textgrid, end = optional("praatio.textgrid", "speech"), self.phones[-1].end
        tiers = {
            name: [segment for segment in segments if segment.label]
            for name, segments in [("words", self.words), ("phones", self.phones)]
            if segments
        }
        grid = textgrid.Textgrid()
        for name, segments in tiers.items():
            labels = [(s.start, s.end, s.label) for s in segments]
            grid.addTier(textgrid.IntervalTier(name, labels, 0, end))
        for name, segments in tiers.items():
            confidences = [(s.start, s.end, f"{s.confidence:.2f}") for s in segments]
            grid.addTier(textgrid.IntervalTier(f"{name} confidence", confidences, 0, end))
        with replacing(path) as draft:
            grid.save(str(draft), "long_textgrid", includeBlankSpaces=True)

    def ctm(self, words: bool = False) -> str:
        """One tier in NIST's CTM format.

        Args:
            words: Give the words, and not the phones.

        Returns:
            Lines of: id, channel, start, duration, label, confidence.
        """
        name = "_".join(self.recording.id.split())
        return "".join(
            f"{name} 1 {s.start:.3f} {round(s.end, 3) - round(s.start, 3):.3f} "
            f"{s.label} {s.confidence:.3f}\n"
            for s in (self.words if words else self.phones)
            if s.label
        )

    def plot(self, path: PathLike, seconds: float = 60) -> None:
        """Draw the spectrogram with the boundaries. This needs the `plot` extra.

        Args:
            path: The picture to write. Its suffix gives its format.
            seconds: How much of the recording to draw, from its start.
        """
        end = min(self.phones[-1].end, seconds)
        figures = optional("matplotlib.figure", "plot")
        figure = figures.Figure((max(6, 5 * end), 4), layout="constrained")
        axes = figure.subplots()
        self._draw_input(axes, end)
        families, undrawable = families_for(s.label for s in [*self.phones, *self.words])
        for segments, height, line_width in [(self.phones, 1.02, 0.5), (self.words, 1.09, 1.4)]:
            for segment in (s for s in segments if s.start < end):
                axes.axvline(segment.start, color="tab:red", linewidth=line_width)
                axes.text(
                    (segment.start + min(segment.end, end)) / 2,
                    height,
                    "".join(f"U+{ord(c):04X}" if c in undrawable else c for c in segment.label),
                    family=families,
                    ha="center",
                    transform=axes.get_xaxis_transform(),
                    parse_math=False,
                )
        axes.set(xlim=(0, end), xlabel="seconds")
        write_figure(path, figure)

    def _draw_input(self, axes: "Axes", end: float) -> None:
        """The user's own frames as they are, or else a wide-band spectrogram."""
        name, source = self.recording.name, self.recording.source
        if str(source).endswith(".npy") or (
            isinstance(source, np.ndarray) and source.shape[1:] > (16,)
        ):
            image = load_frames(name, source).T
            extent = (0, self.phones[-1].end, 0, len(image))
            axes.imshow(image, "Greys", aspect="auto", origin="lower", extent=extent)
            return
        samples, _ = load_audio(name, source, self.recording.rate)
        emphasised = np.diff(samples[: int(end * RATE)])
        with np.errstate(divide="ignore"):
            power, *_, shown = axes.specgram(
                emphasised, NFFT=96, pad_to=256, Fs=RATE, noverlap=64, cmap="Greys"
            )
        loudest = 10 * np.log10(power.max() + 1e-30)
        shown.set_clim(loudest - 65, loudest)
        axes.set_ylabel("Hz")
