"""A folder of clips, and its manifest."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from structlat.errors import StructlatError, option
from structlat.extras import optional
from structlat.io.atomic import replacing
from structlat.io.exports.clips import Clip, choose_clips
from structlat.io.output_folder import OutputFolder
from structlat.io.sound.audio import mix_down, rows_within
from structlat.io.sound.sounds import open_sound
from structlat.io.speech.channels import channels_of_turns
from structlat.io.speech.recordings import Recording, channel_of
from structlat.io.text import PathLike, visible
from structlat.io.transcription.turns import Turn
from structlat.ragged import Floats

if TYPE_CHECKING:
    from structlat.io.speech.alignments import Alignment

_MANIFEST = "metadata.jsonl"  # the name that Hugging Face's datasets looks for
_CLIP_NAME = re.compile(r"(.*)-\d{4,}(?:_\d+)?\.wav", re.S)
# What Windows refuses, or a loader takes for a pattern, a hidden file or the folder above.
_UNSAFE = re.compile(r'[\0-\x1f\x7f<>:"\\|?*\[\]]|(?<![^/])[./]|/$')


class ClipFolder:
    """Writes each recording's clips in place of its earlier ones. Leaving it writes the manifest.

    Args:
        open_folder: Makes the `OutputFolder`, given the sources of its files.
        recordings: The recordings that will be written, by the stems of their clips' names.
        min_confidence: The least confidence of a sentence that gets a clip.

    Raises:
        InputError: If a file that has the name of one of their clips may not be replaced.
    """

    def __init__(
        self,
        open_folder: Callable[[Mapping[str, PathLike | None]], OutputFolder],
        recordings: Mapping[str, Recording],
        min_confidence: float,
    ) -> None:
        if not 0 <= min_confidence <= 1:
            name = option("min_confidence")
            raise StructlatError(f"{name} must be from 0 to 1, not {min_confidence!r}")
        self._min_confidence, self._folder = min_confidence, open_folder({_MANIFEST: None})
        self.path, self.manifest = self._folder.path, self._folder.path / _MANIFEST
        self.clips = self.left_out = 0  # the clips written so far, and the sentences with none
        self._sources = {_escape(stem): self._find_source(r) for stem, r in recordings.items()}
        self._earlier: dict[str, list[str]] = {stem: [] for stem in self._sources}
        for folder in {(self.path / f"{stem}-").parent for stem in self._sources}:
            for path in folder.glob("*.wav"):
                match = _CLIP_NAME.fullmatch(path.relative_to(self.path).as_posix())
                if match and match[1] in self._earlier:
                    self._earlier[match[1]].append(match[0])
        self._folder.plan(
            {name: self._sources[stem] for stem, names in self._earlier.items() for name in names}
        )
        lines = self._folder.earlier_text(_MANIFEST).split("\n")[:-1]
        self._rows = {json.loads(line)["file_name"]: line for line in lines}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Write the manifest, even after an error, so that it never has a new clip's old text."""
        names = sorted(name for name in self._rows if (self.path / name).is_file())
        self._folder.write_text(_MANIFEST, "".join(f"{self._rows[name]}\n" for name in names))

    def _find_source(self, recording: Recording) -> PathLike:
        """Return the recording's path. An array has none, so its samples' digest stands in."""
        if isinstance(recording.source, np.ndarray):
            samples = np.ascontiguousarray(recording.source)
            return self.path / hashlib.sha256(samples.data).hexdigest()
        return recording.source

    def write(self, alignment: "Alignment", stem: str) -> list[Path]:
        """Write the recording's clips, and return their paths."""
        stem = _escape(stem)
        chosen = choose_clips(alignment, self._min_confidence)
        clips = {f"{stem}-{c.number:04}{f'_{c.part}' * bool(c.part)}.wav": c for c in chosen}
        self._folder.plan(dict.fromkeys(clips, self._sources[stem]))
        for name in self._earlier[stem]:
            self._rows.pop(name, None)
            if name not in clips:
                self._folder.remove(name)
        if clips:
            self._write_sounds(alignment, clips)
        self.clips += len(clips)
        self.left_out += len(alignment.sentences) - len({clip.number for clip in clips.values()})
        return [self.path / name for name in clips]

    def _write_sounds(self, alignment: "Alignment", clips: Mapping[str, Clip]) -> None:
        recording, channels = alignment.recording, _find_channels(alignment)
        with open_sound(recording.name, recording.source, recording.rate, own_rate=True) as sound:
            for name, clip in clips.items():
                rows = rows_within((clip.start, clip.end), sound.rate, sound.samples)
                block = sound.read(rows.start, rows.stop - rows.start)
                channel = channels.get(clip.number)
                samples = mix_down(block) if channel is None else block[:, channel]
                self._folder.write(name, partial(_write_wav, samples, sound.rate))
                row = _describe(name, clip, recording, len(samples) / sound.rate)
                self._rows[name] = visible(json.dumps(row, ensure_ascii=False))


def _escape(stem: str) -> str:
    return _UNSAFE.sub(lambda character: f"%{ord(character[0]):02X}", stem)


def _find_channels(alignment: "Alignment") -> dict[int, int | None]:
    """Return each sentence's channel by its number, judged at the times that it was aligned to."""
    turns = {
        number: Turn(s.start, s.end, s.text, s.speaker)
        for number, s in enumerate(alignment.sentences, 1)
        if s.start is not None and s.end is not None
    }
    if (channel := channel_of(alignment.recording)) is not None:
        return dict.fromkeys(turns, channel)
    recording = replace(alignment.recording, turns=list(turns.values()))
    return dict(zip(turns, channels_of_turns(recording, quiet=True), strict=True))


def _write_wav(samples: Floats, rate: int, path: Path) -> None:
    peak = max(float(np.abs(samples).max(initial=0)), 1.0)  # a louder clip would be distorted
    with replacing(path, durable=False) as draft, open(draft, "wb") as file:
        optional("soundfile", "speech").write(file, samples / peak, rate, "PCM_16", format="WAV")


def _describe(name: str, clip: Clip, recording: Recording, duration: float) -> dict[str, object]:
    """Return the clip's row of the manifest.

    No value is null, and no key is `offset`, which NeMo would seek to within the clip.
    """
    return {
        "file_name": name,
        "audio_filepath": name,
        "duration": round(duration, 6),
        "text": clip.text,
        "spoken": clip.spoken,
        "speaker": clip.speaker or recording.speaker or "",
        "confidence": round(float(clip.confidence), 3),
        "recording": recording.id,
        "start": round(float(clip.start), 3),
        "end": round(float(clip.end), 3),
    }
