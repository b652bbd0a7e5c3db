"""G2P beside Phonetisaurus on CMUdict. Times are of whole commands, start-up included."""

import sys
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

import structlat
from corpora import cmudict
from recipes.benchmark.measure import STRUCTLAT, heading, quickest, row, run
from recipes.peers import word_error

PEER = [sys.executable, "-m", "phonetisaurus"]
WITHOUT_AVX_512 = ["NUMBA_CPU_NAME=x86-64-v3", "NUMBA_CPU_FEATURES=+avx2"]  # for the kernels


def main(folder: Path) -> None:
    files, ours, theirs = cmudict.files(), folder / "g2p.model", folder / "g2p.fst"
    run([*STRUCTLAT, "train", "g2p", files["dev"], "-o", ours, "--epochs", "1"])  # fills the cache
    train = ["train", "g2p", files["train"], "-o", ours]
    peer_train = [*PEER, "train", "--model", theirs, files["train"]]
    trained, peer_trained = quickest([*STRUCTLAT, *train], peer_train, rounds=2)

    test = structlat.read_lexicon(files["test"])
    words = "".join(word + "\n" for word in test)
    commands = [*STRUCTLAT, "predict", ours, "-"], [*PEER, "predict", "--model", theirs]
    predicted, peer_predicted = quickest(*commands, rounds=5, stdin=words)

    heading("G2P, CMUdict", "Phonetisaurus")
    row("training, seconds", trained.seconds, peer_trained.seconds)
    (folder / "few.dict").write_text("cat K AE T\ntack T AE K\nact AE K T\n")
    few = [*STRUCTLAT, "train", "g2p", folder / "few.dict", "-o", folder / "few.model"]
    [started] = quickest(few, rounds=3)
    row("the same, without our start-up", trained.seconds - started.seconds, peer_trained.seconds)
    row("training, peak MiB", trained.mebibytes, peer_trained.mebibytes)
    row("model, MB", ours.stat().st_size / 1e6, theirs.stat().st_size / 1e6)
    speeds = len(test) / predicted.seconds, len(test) / peer_predicted.seconds
    row("words a second, with start-up", *speeds, better="higher")
    many = list(structlat.read_lexicon(files["train"]))
    guessing = [*commands[0], "--no-known-words"], commands[1]
    seconds = [run(command, "\n".join(many)).seconds for command in guessing]
    speeds = len(many) / seconds[0], len(many) / seconds[1]
    row(f"the same, guessing the {len(many):,} training words", *speeds, better="higher")
    row(
        "test WER",
        word_error(predicted.output, test),
        word_error(peer_predicted.output, test),
        None,
    )

    if "+avx512f" in get_host_cpu_features().flatten():
        limited = ["env", f"NUMBA_CACHE_DIR={folder}", *WITHOUT_AVX_512, *STRUCTLAT]
        run([*limited, "train", "g2p", files["dev"], "-o", ours, "--epochs", "1"])
        [trained] = quickest([*limited, *train], rounds=2)
        commands = [*limited, "predict", ours, "-"], commands[1]
        predicted, peer_predicted = quickest(*commands, rounds=5, stdin=words)
        row("without AVX-512: training, seconds", trained.seconds, peer_trained.seconds)
        speeds = len(test) / predicted.seconds, len(test) / peer_predicted.seconds
        row("without AVX-512: words a second", *speeds, better="higher")
