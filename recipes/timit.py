"""Phone recognition and alignment on TIMIT, trained on 48 phones and scored on 39."""

import argparse
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import structlat
from corpora import timit


def phone_errors(splits: timit.Splits, **options: Any) -> Mapping[str, Any]:
    model = structlat.Recognizer(jobs=2, **options).fit(splits["train"], dev=splits["dev"])
    return model.evaluate(splits["test"], fold="timit39")


def show(name: str, results: list[Mapping[str, Any]]) -> None:
    errors, length = (
        sum(result[key] for result in results) for key in ("errors", "reference_length")
    )
    print(f"{name}: PER {100 * errors / length:.2f} over {length} phones", flush=True)


def recognise(splits: timit.Splits) -> None:
    show("timed phones", [phone_errors(splits)])


def untimed(splits: timit.Splits) -> None:
    bare = {
        split: [replace(r, times=None) for r in recordings] for split, recordings in splits.items()
    }
    show("times withheld", [phone_errors(bare)])


def cross_validate(splits: timit.Splits) -> None:
    show("cross-validation", list(map(phone_errors, timit.speaker_folds(splits))))


def align(splits: timit.Splits) -> None:
    result = (
        structlat.Aligner(jobs=2).fit(splits["train"], dev=splits["dev"]).evaluate(splits["test"])
    )
    shares = ", ".join(f"{100 * result[f'within_{ms}ms']:.2f}% within {ms} ms" for ms in (10, 20))
    print(f"{result['boundaries']} boundaries: {shares}")


def main() -> None:
    jobs = {
        "recognise": recognise,
        "untimed": untimed,
        "cross-validate": cross_validate,
        "align": align,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=list(jobs))
    parser.add_argument(
        "--full", type=Path, metavar="DIR", help="your copy of TIMIT, in place of the sample"
    )
    options, started = parser.parse_args(), time.perf_counter()
    splits = timit.full(options.full) if options.full else timit.sample()
    jobs[options.job](timit.with_48_phones(splits))
    print(f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
