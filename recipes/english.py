"""Build the ready English aligner and its G2P, from CMUdict, 80 Excerpts and AN4."""

import argparse
import re
import zlib
from pathlib import Path

import structlat
from corpora import an4, cmudict, excerpts80

MODELS = Path(structlat.__file__).parent / "models"
_ONE_WORD_IN = 30  # a G2P's file grows with its lexicon, and the whole would take 22 MB


def build_g2p() -> None:
    words = {w: phones for w, phones in cmudict.whole().items() if re.fullmatch("[a-z']+", w)}
    train, test = (
        {w: phones for w, phones in words.items() if zlib.crc32(w.encode()) % _ONE_WORD_IN == part}
        for part in (0, 1)
    )
    model = structlat.G2P().fit(train)
    model.save(MODELS / "english-g2p.model")
    best = model.predict_nbest(list(test), 3)
    for k in (1, 3):
        right = sum(
            any(p in test[w] for p, _ in own[:k]) for w, own in zip(test, best, strict=True)
        )
        print(f"G2P: {right / len(test):.1%} of unseen words are right, with stress, in {k} tries")


def training_recordings() -> list[structlat.Recording]:
    # AN4 brings many voices, but so few words that more of it would crowd the others out.
    return [*excerpts80.recordings(), *an4.splits()["train"][::3]]


def build_aligner() -> None:
    model = structlat.Aligner(language="en", flat_start=True).fit(training_recordings())
    model.save(MODELS / "english.model")


def main() -> None:
    jobs = {"g2p": build_g2p, "aligner": build_aligner}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(jobs))
    only = parser.parse_args().only
    for name in [only] if only else jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
