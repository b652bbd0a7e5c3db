"""Time alignments, and their TextGrid, CTM and picture."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from structlat.extras import optional
from structlat.io.atomic import write_atomically
from structlat.io.audio import RATE, load_audio, load_frames
from structlat.io.recordings import Recording
from structlat.io.text import PathLike


class Segment(NamedTuple):
    label: str  # empty for a silence that the transcript does not have
    start: float
    end: float
    confidence: float  # the mean probability of its phones over its frames


@dataclass(frozen=True)
class Alignment:
    """Each tier runs without gaps from 0 to the end of the audio."""

    recording: Recording
    phones: list[Segment]
    words: list[Segment]  # empty unless the transcript was words
    exact: bool  # False if the recording was so long that the search took a beam

    def write_textgrid(self, path: PathLike) -> None:
        """The tiers `words` and `phones`, and a tier of confidences for each."""
        textgrid, end = optional("praatio.textgrid", "speech"), self.phones[-1].end
        grid, tiers = textgrid.Textgrid(), {"words": self.words, "phones": self.phones}
        for suffix in ("", " confidence"):
            for name, segments in tiers.items():
                entries = [
                    (s.start, s.end, f"{s.confidence:.2f}" if suffix else s.label)
                    for s in segments
                    if s.label
                ]
                if segments:
                    grid.addTier(textgrid.IntervalTier(name + suffix, entries, 0, end))
        with tempfile.TemporaryDirectory() as folder:
            grid.save(f"{folder}/grid", "long_textgrid", includeBlankSpaces=True)
            write_atomically(path, Path(folder, "grid").read_bytes())

    def ctm(self, words: bool = False) -> str:
        """Lines of: id, channel, start, duration, label, confidence."""
        name = "_".join(self.recording.id.split())
        return "".join(
            f"{name} 1 {s.start:.3f} {round(s.end, 3) - round(s.start, 3):.3f} "
            f"{s.label} {s.confidence:.3f}\n"
            for s in (self.words if words else self.phones)
            if s.label
        )

    def plot(self, path: PathLike, seconds: float = 60) -> None:
        """The spectrogram of the first `seconds`, with the boundaries."""
        end, source = min(self.phones[-1].end, seconds), self.recording.source
        figure = optional("matplotlib.figure", "plot").Figure(
            (max(6, 5 * end), 4), layout="constrained"
        )
        axes = figure.subplots()
        if str(source).endswith(".npy") or np.shape(source)[1:] > (16,):
            image = load_frames(self.recording.name, source).T
            axes.imshow(
                image,
                "Greys",
                aspect="auto",
                origin="lower",
                extent=(0, self.phones[-1].end, 0, len(image)),
            )
        else:
            samples = load_audio(self.recording.name, source, self.recording.rate)[0][
                : int(end * RATE)
            ]
            with np.errstate(divide="ignore"):
                power, *_, shown = axes.specgram(
                    np.diff(samples), NFFT=96, pad_to=256, Fs=RATE, noverlap=64, cmap="Greys"
                )
            top = 10 * np.log10(power.max() + 1e-30)
            shown.set_clim(top - 65, top)
            axes.set_ylabel("Hz")
        for height, segments in [(1.02, self.phones), (1.09, self.words)]:
            for segment in (s for s in segments if s.start < end):
                axes.axvline(
                    segment.start, color="tab:red", linewidth=1.4 if segments is self.words else 0.5
                )
                middle, place = (
                    (segment.start + min(segment.end, end)) / 2,
                    axes.get_xaxis_transform(),
                )
                axes.text(
                    middle, height, segment.label, ha="center", transform=place, parse_math=False
                )
        axes.set(xlim=(0, end), xlabel="seconds")
        figure.savefig(path)
