"""The tables that `align` writes beside its TextGrids."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from structlat.io.alignments import Alignment, Quality, Tiers
from structlat.io.atomic import write_atomically
from structlat.io.separators import as_text_cell


def _write_csv(path: Path, header: str, rows: Iterable[Sequence[str | float]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header.split())
    writer.writerows([as_text_cell(c) if isinstance(c, str) else c for c in row] for row in rows)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def write_quality(path: Path, alignments: Sequence[Alignment], failures: Mapping[str, str]) -> None:
    """Worst first. `failures` gives the cause for each id that has no alignment."""
    rows: list[list[str | float]] = [
        [key, f"not aligned: {cause}", "", "", "", ""] for key, cause in failures.items()
    ]
    for alignment in sorted(alignments, key=lambda found: Quality.worst_first(found.quality)):
        flag, fit, untranscribed, worst_at = alignment.quality
        numbers = round(fit, 3), round(untranscribed, 2), round(worst_at, 2)
        rows.append([alignment.recording.id, flag, *numbers, len(alignment.unknown_words or ())])
    _write_csv(path, "id flag fit untranscribed_seconds worst_at unknown_words", rows)


def _phone_rows(key: str, speaker: str, tiers: Tiers) -> Iterator[list[str | float]]:
    words = iter(tiers.words)
    word = next(words, None)
    for phone in (segment for segment in tiers.phones if segment.label):
        while word and word.end <= (phone.start + phone.end) / 2:
            word = next(words, None)
        label, *edges = (word.label, round(word.start, 4), round(word.end, 4)) if word else [""] * 3
        times = round(phone.start, 4), round(phone.end, 4)
        yield [key, speaker, str(label), phone.label, *times, round(phone.confidence, 3), *edges]


def write_segments(path: Path, alignments: Sequence[Alignment]) -> None:
    """A row for each phone."""
    rows = (
        row
        for found in alignments
        for speaker, tiers in (
            found.speakers or {found.recording.speaker or "": Tiers(found.phones, found.words)}
        ).items()
        for row in _phone_rows(found.recording.id, speaker, tiers)
    )
    _write_csv(path, "id speaker word phone start end confidence word_start word_end", rows)


def write_unknown_words(path: Path, alignments: Sequence[Alignment]) -> int:
    """As a lexicon, to be corrected and passed to the next run. Returns how many words it has."""
    words = {w: p for found in alignments for w, p in (found.unknown_words or {}).items()}
    lines = (f"{word}\t{' '.join(phones)}\n" for word in sorted(words) for phones in words[word])
    write_atomically(path, "".join(lines).encode(errors="backslashreplace"))
    return len(words)
