"""WER and PER with the default settings, on `cmudict` or `sigmorphon`."""

import argparse
from pathlib import Path
from statistics import mean

import structlat
from corpora import cmudict, sigmorphon2020


def run(name: str, files: dict[str, Path], split: str, jobs: int) -> tuple[float, float, float]:
    model = structlat.G2P(jobs=jobs).fit(files["train"], dev=files["dev"])
    result = model.evaluate(files[split])
    words = list(structlat.read_lexicon(files["dev"]))
    by_beam, exact = model.predict(words), model.set_params(search="exact").predict(words)
    agreement = mean(ours == best for ours, best in zip(by_beam, exact, strict=True))
    row = 100 * result["wer"], 100 * result["per"], 100 * agreement
    show(name, *row)
    return row


def show(name: str, wer: float, per: float, agreement: float) -> None:
    print(
        f"{name:8} WER {wer:5.2f}  PER {per:5.2f}  beam = exact on {agreement:.2f}% of dev",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["cmudict", "sigmorphon"])
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.corpus == "cmudict":
        run("cmudict", cmudict.files(), options.split, options.jobs)
    else:
        rows = [
            run(language, sigmorphon2020.files(language), options.split, options.jobs)
            for language in sigmorphon2020.LANGUAGES
        ]
        show("mean", *map(mean, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
