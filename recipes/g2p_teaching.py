"""Have a G2P of high effort teach a linear one, on words that have no pronunciation."""

import argparse
import random

import structlat
from corpora import cmudict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, default=5000, help="words of CMUdict's train part")
    parser.add_argument("--unlabelled", type=int, default=40_000, help="more of its words")
    options = parser.parse_args()
    train, dev, test = map(structlat.read_lexicon, cmudict.files().values())
    words = random.Random(0).sample(list(train), options.labelled + options.unlabelled)
    lexicon, others = {w: train[w] for w in words[: options.labelled]}, words[options.labelled :]
    teachers = {
        effort: structlat.G2P(effort=effort).fit(lexicon, dev=dev) for effort in ("normal", "high")
    }
    for effort, teacher in teachers.items():
        guesses = zip(others, teacher.predict(others), strict=True)
        taught = {word: [phones] for word, phones in guesses if phones}
        student = structlat.G2P().fit(lexicon | taught, dev=dev)
        own, its = (100 * model.evaluate(test)["wer"] for model in (teacher, student))
        print(
            f"{effort} effort: WER {own:.2f}; a linear model that it taught: {its:.2f}", flush=True
        )


if __name__ == "__main__":
    main()
