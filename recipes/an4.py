"""Word recognition on AN4, from word transcripts and a lexicon alone."""

import time

import structlat
from corpora import an4


def main() -> None:
    splits, started = an4.splits(), time.perf_counter()
    model = structlat.Recognizer(lexicon=an4.lexicon(), jobs=2).fit(
        splits["train"], dev=splits["dev"]
    )
    for split in ("dev", "test"):
        result = model.evaluate(splits[split])
        print(f"{split} WER {100 * result['rate']:.2f} over {result['reference_length']} words")
    print(f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
