"""`align english` beside PocketSphinx's aligner, and the memory of an hour in one file."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from corpora import timit, voxangeles
from recipes.benchmark.measure import STRUCTLAT, heading, quickest, row, run
from recipes.word_edges import (
    Samples,
    edge_errors,
    english,
    joined,
    summary,
    write_corpus,
    write_talk,
)
from structlat import Recording

_PEER = [sys.executable, Path(__file__).with_name("pocketsphinx_words.py")]


def report_peer(name: str, offsets: list[tuple[Recording, Samples]], total: int) -> None:
    """From each recording's found edges less its marked ones, in seconds.

    They are also scored after the shift that is best on the speakers that ours was tuned on.
    """
    dev = [late for recording, late in offsets if recording.speaker not in timit.SAMPLE_TEST]
    print(f"{name}, on the {len(offsets)} of {total} that it aligned")
    for shift in (0.0, np.median(np.concatenate(dev))):
        errors = [1000 * np.abs(late - shift).ravel() for _, late in offsets]
        print(f"  moved by {-1000 * shift:.1f} ms: {summary(errors)}")


def time_corrections(folder: Path) -> None:
    """Learn from 25 corrected words of Basque, beside its other words with no times."""
    (data := folder / "basque").mkdir()
    for number, recording in enumerate(voxangeles.recordings("eus")):
        shutil.copy(audio := Path(recording.name), data)
        if number < 25:
            shutil.copy(audio.with_suffix(".TextGrid"), data)
        else:
            (data / f"{audio.stem}.txt").write_text("".join(recording.tokens or []), "utf-8")
    command = [*STRUCTLAT, "train", "aligner", data, "--init", "universal", "-o", folder / "eus"]
    [done] = quickest(command, rounds=2)  # the first may compile
    print(f"\nlearning from 25 corrected words: {done.seconds:.1f} s")


def main(folder: Path) -> None:
    recordings, data = timit.sample_words(), folder / "data"
    write_corpus(recordings, data)
    command = [*STRUCTLAT, "align", "english", data, "-o", folder / "aligned"]
    ours, words, phones = quickest(command, [*_PEER, data], [*_PEER, data, "--phones"], rounds=3)
    heading("Aligning the TIMIT sample", "PocketSphinx")
    row("seconds; the peer times words and phones", ours.seconds, phones.seconds)
    row("seconds; the peer times words alone", ours.seconds, words.seconds)
    found = json.loads(words.output)
    offsets = [
        (recording, np.array(found[key]) - recording.times)
        for recording in recordings
        if (key := f"{recording.speaker}/{Path(recording.name).stem}") in found
    ]
    print(f"\nstructlat: {summary(edge_errors(recordings, english()))}")
    report_peer("PocketSphinx", offsets, len(recordings))

    time_corrections(folder)
    hour = joined(recordings * 6, with_turns=True)
    for kind, exports in [("txt", []), ("srt", ["--export", "srt,vtt,json,clips,html"])]:
        write_talk(hour, folder / kind, kind)
        output = folder / f"{kind}-aligned"
        done = run([*STRUCTLAT, "align", "english", folder / kind, "-o", output, *exports])
        rows = [line.split() for line in (output / "words.ctm").read_text().splitlines()]
        edges, marked = (
            np.array([cells[2:4] for cells in rows], float).cumsum(1),
            np.array(hour.times),
        )
        print(
            f"\n{edges.max() / 60:.0f} minutes with a .{kind} {' '.join(exports)}: "
            f"{done.seconds:.0f} s, {done.mebibytes:,.0f} MiB; {len(rows)} of {len(marked)} words"
        )
        for page in output.glob("*.html"):
            print(f"its page to listen to: {page.stat().st_size / 1e6:.0f} MB")
        if len(rows) == len(marked):
            print(summary([1000 * np.abs(edges - marked).ravel()]))
