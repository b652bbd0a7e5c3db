"""G2P beside Phonetisaurus on CMUdict. Times are of whole commands, start-up included."""

import sys
from pathlib import Path

import structlat
from corpora import cmudict
from recipes.benchmark.measure import STRUCTLAT, heading, quickest, row, run

PEER = [sys.executable, "-m", "phonetisaurus"]


def word_error(output: str, lexicon: cmudict.Lexicon) -> float:
    found = {word: phones for word, *phones in map(str.split, output.splitlines())}
    return 100 * sum(found.get(word) not in lexicon[word] for word in lexicon) / len(lexicon)


def main(folder: Path) -> None:
    files, ours, theirs = cmudict.files(), folder / "g2p.model", folder / "g2p.fst"
    run([*STRUCTLAT, "train", "g2p", files["dev"], "-o", ours, "--epochs", "1"])  # fills the cache
    trained = run([*STRUCTLAT, "train", "g2p", files["train"], "-o", ours])
    peer_trained = run([*PEER, "train", "--model", theirs, files["train"]])

    test = structlat.read_lexicon(files["test"])
    words = "".join(word + "\n" for word in test)
    commands = [*STRUCTLAT, "predict", ours, "-"], [*PEER, "predict", "--model", theirs]
    predicted, peer_predicted = quickest(*commands, rounds=3, stdin=words)

    heading("G2P, CMUdict", "Phonetisaurus")
    row("training, seconds", trained.seconds, peer_trained.seconds)
    row("training, peak MiB", trained.mebibytes, peer_trained.mebibytes)
    row("model, MB", ours.stat().st_size / 1e6, theirs.stat().st_size / 1e6)
    speeds = len(test) / predicted.seconds, len(test) / peer_predicted.seconds
    row("words a second, with start-up", *speeds, better="higher")
    row(
        "test WER",
        word_error(predicted.output, test),
        word_error(peer_predicted.output, test),
        None,
    )
