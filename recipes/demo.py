"""Train on CMUdict as it is published, stress marks and all, and show what was learned."""

from pathlib import Path

import structlat
from corpora import cmudict


def main() -> None:
    lexicon = cmudict.whole()
    unseen = {word: lexicon.pop(word) for word in list(lexicon) if cmudict.part_of(word) == "dev"}
    print(f"Training on {len(lexicon):,} words; the other {len(unseen):,} are kept for scoring.")
    print("A first run also compiles the kernels.", flush=True)
    model = structlat.G2P(progress=True, jobs=2).fit(lexicon)
    result = model.evaluate(unseen)
    print(f"WER {result['wer']:.2%}  PER {result['per']:.2%}  (a wrong stress mark is an error)")

    words = ["alignment", "knightly", "phonetisaurus", "probit", "thoughtfulness"]
    for word, pairs in zip(words, model.align(words, model.predict(words)), strict=True):
        cells = [f"{letter}:{'|'.join(phones) or '_'}" for letter, phones in pairs or []]
        print(f"{word:16}{' '.join(cells)}")
    Path("out").mkdir(exist_ok=True)
    model.save("out/cmudict.model")
    print("Try: echo probit | .venv/bin/structlat predict out/cmudict.model - --nbest 3")


if __name__ == "__main__":
    main()
