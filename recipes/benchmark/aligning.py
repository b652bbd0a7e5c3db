"""`align english` beside PocketSphinx's aligner, and the memory of an hour in one file."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from corpora import timit
from recipes.benchmark.measure import STRUCTLAT, heading, quickest, row, run
from recipes.word_edges import edge_errors, english, joined, summary, write_corpus

_PEER = [sys.executable, Path(__file__).with_name("pocketsphinx_words.py")]


def main(folder: Path) -> None:
    recordings, data = timit.sample_words(), folder / "data"
    write_corpus(recordings, data)
    command = [*STRUCTLAT, "align", "english", data, "-o", folder / "aligned"]
    ours, words, phones = quickest(command, [*_PEER, data], [*_PEER, data, "--phones"], rounds=3)
    heading("Aligning the TIMIT sample", "PocketSphinx")
    row("seconds; the peer times words and phones", ours.seconds, phones.seconds)
    row("seconds; the peer times words alone", ours.seconds, words.seconds)
    found = json.loads(words.output)
    errors = [
        1000 * np.abs(np.array(found[key]) - recording.times).ravel()
        for recording in recordings
        if (key := f"{recording.speaker}/{Path(recording.name).stem}") in found
    ]
    print(f"\nstructlat: {summary(edge_errors(recordings, english()))}")
    print(f"PocketSphinx, on the {len(errors)} of {len(recordings)} it aligned: {summary(errors)}")

    hour = replace(joined(recordings * 6, with_turns=False), speaker="hour", id="hour")
    write_corpus([hour], folder)
    done = run([*STRUCTLAT, "align", "english", folder / "hour", "-o", folder / "long"])
    rows = [line.split() for line in (folder / "long/words.ctm").read_text().splitlines()]
    edges = np.array([cells[2:4] for cells in rows], float).cumsum(1)
    print(
        f"\n{edges.max() / 60:.0f} minutes in one file: {done.seconds:.0f} s, "
        f"{done.mebibytes:,.0f} MiB; {summary([1000 * np.abs(edges - hour.times).ravel()])}"
    )
