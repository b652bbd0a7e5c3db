"""Phone decoding from audio files beside PocketSphinx, and the memory of a long alignment."""

from pathlib import Path

import numpy as np
import pocketsphinx
import soundfile

import structlat
from corpora import timit
from recipes.benchmark.measure import STRUCTLAT, heading, interleaved, row, run


def long_alignment(recordings: list[structlat.Recording], model: Path, folder: Path) -> None:
    """Half an hour made of the given recordings, end to end and over again."""
    audio, phones, starts, seconds = [], [], [], 0.0
    while seconds < 1800:
        for recording in recordings:
            audio.append(soundfile.read(recording.source, dtype="int16")[0])
            phones += list(recording.tokens or [])
            starts += [seconds + start for start, _ in recording.times or []]
            seconds += len(audio[-1]) / 16000
    soundfile.write(folder / "long.wav", np.concatenate(audio), 16000)
    (folder / "long.txt").write_text(" ".join(phones))
    done = run([*STRUCTLAT, "align", model, folder / "long.wav", "-o", folder / "aligned"])
    found = [
        float(line.split()[2]) for line in (folder / "aligned/phones.ctm").read_text().splitlines()
    ]
    close = structlat.metrics.boundary_scores([starts], [found])["within_20ms"]
    print(
        f"\nAligning {seconds / 60:.0f} minutes: {done.seconds:.0f} s, "
        f"{done.mebibytes:,.0f} MiB, {close:.1%} within 20 ms"
    )


def main(folder: Path) -> None:
    splits = timit.with_48_phones(timit.sample())
    model, test = structlat.Recognizer().fit(splits["train"], dev=splits["dev"]), splits["test"]
    phone_model = pocketsphinx.get_model_path("en-us/en-us-phone.lm.bin")
    # The settings of PocketSphinx's own guide to phoneme recognition.
    peer = pocketsphinx.Decoder(
        lm=None, allphone=phone_model, lw=2.0, beam=1e-20, pbeam=1e-20, loglevel="FATAL"
    )

    def peer_phones() -> list[list[str]]:
        found = []
        for recording in test:
            peer.start_utt()
            peer.process_raw(
                soundfile.read(recording.source, dtype="int16")[0].tobytes(), full_utt=True
            )
            peer.end_utt()
            found.append(["sil" if s.word[0] == "+" else s.word.lower() for s in peer.seg()])
        return found

    seconds = sum(soundfile.info(recording.source).duration for recording in test)
    ours, theirs = interleaved(lambda: model.predict(test), peer_phones)
    references = [recording.tokens or [] for recording in test]
    rates = [
        structlat.metrics.error_rates(references, found, fold="timit39")["rate"]
        for found in (model.predict(test), peer_phones())
    ]
    heading("Phones, TIMIT sample", "PocketSphinx")
    row("seconds of audio a second", seconds / ours, seconds / theirs, "higher")
    row("test PER", 100 * rates[0], 100 * rates[1], None)
    model.save(folder / "speech.model")
    long_alignment(test, folder / "speech.model", folder)
