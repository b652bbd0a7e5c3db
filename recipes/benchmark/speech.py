"""Phone decoding from audio files beside PocketSphinx, and the memory of a long alignment."""

from functools import partial
from pathlib import Path

import numpy as np
import pocketsphinx
import soundfile

import structlat
from corpora import timit
from recipes.benchmark.measure import STRUCTLAT, heading, interleaved, row, run
from recipes.peers import Settings, best_in_turn

Recordings = list[structlat.Recording]

# PocketSphinx's own guide to phoneme recognition leaves out phones' contexts, which is quick.
QUICK = {"allphone_ci": True, "lw": 2.0, "beam": 1e-20}
WITH_CONTEXTS: Settings = {"allphone_ci": False}
# With them: the weights of the language model, and the beams, that are tried on dev.
TRIED = {"lw": [2.0, 1.0, 3.0, 4.5], "beam": [1e-10, 1e-14, 1e-20]}
STOPS = {"p", "t", "k", "b", "d", "g", "ch", "jh"}


def long_alignment(recordings: Recordings, model: Path, folder: Path) -> None:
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


def peer_decoder(settings: Settings) -> pocketsphinx.Decoder:
    phone_model = pocketsphinx.get_model_path("en-us/en-us-phone.lm.bin")
    return pocketsphinx.Decoder(
        lm=None, allphone=phone_model, pbeam=settings["beam"], loglevel="FATAL", **settings
    )


def peer_phones(peer: pocketsphinx.Decoder, recordings: Recordings) -> list[list[str]]:
    found = []
    for recording in recordings:
        peer.start_utt()
        samples = soundfile.read(recording.source, dtype="int16")[0]
        peer.process_raw(samples.tobytes(), full_utt=True)
        peer.end_utt()
        phones = ["sil" if s.word[0] == "+" else s.word.lower() for s in peer.seg()]
        found.append(with_closures(phones))
    return found


def with_closures(phones: list[str]) -> list[str]:
    """TIMIT marks a stop's closure, which is scored as silence. The peer's stops include theirs."""
    marked: list[str] = []
    for phone in phones:
        marked += ["sil", phone] if phone in STOPS and marked[-1:] != ["sil"] else [phone]
    return marked


def phone_error(recordings: Recordings, found: list[list[str]]) -> float:
    references = [recording.tokens or [] for recording in recordings]
    return 100 * structlat.metrics.error_rates(references, found, fold="timit39")["rate"]


def tuned_on(dev: Recordings) -> Settings:
    def error(settings: Settings) -> float:
        return phone_error(dev, peer_phones(peer_decoder(WITH_CONTEXTS | settings), dev))

    return WITH_CONTEXTS | best_in_turn(TRIED, error)


def main(folder: Path) -> None:
    splits = timit.with_48_phones(timit.sample())
    model, test = structlat.Recognizer().fit(splits["train"], dev=splits["dev"]), splits["test"]
    seconds = sum(soundfile.info(recording.source).duration for recording in test)
    for name, settings, rounds in [("quick", QUICK, 3), ("tuned", tuned_on(splits["dev"]), 1)]:
        theirs = partial(peer_phones, peer_decoder(settings), test)
        times = interleaved(lambda: model.predict(test), theirs, rounds=rounds)
        heading("Phones, TIMIT sample", f"PocketSphinx, {name}")
        row("seconds of audio a second", seconds / times[0], seconds / times[1], "higher")
        row("test PER", phone_error(test, model.predict(test)), phone_error(test, theirs()), None)
    model.save(folder / "speech.model")
    long_alignment(test, folder / "speech.model", folder)
