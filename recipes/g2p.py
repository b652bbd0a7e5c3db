"""WER, PER and the calibration of probabilities, on `cmudict` or `sigmorphon`."""

import argparse
import time
from copy import copy
from pathlib import Path
from statistics import mean

import structlat
from corpora import cmudict, sigmorphon2020


def run(name: str, files: dict[str, Path], split: str, model: structlat.G2P) -> list[float]:
    started = time.perf_counter()
    model.fit(files["train"], dev=files["dev"])
    seconds, lexicon = time.perf_counter() - started, structlat.read_lexicon(files[split])
    result = model.evaluate(lexicon)
    row = [100 * result["wer"], 100 * result["per"], seconds, calibration_error(model, lexicon)]
    if model.effort == "normal":
        words = list(structlat.read_lexicon(files["dev"]))
        by_beam, exact = model.predict(words), copy(model).set_params(search="exact").predict(words)
        row.append(100 * mean(ours == best for ours, best in zip(by_beam, exact, strict=True)))
    show(name, *row)
    return row


def calibration_error(model: structlat.G2P, lexicon: cmudict.Lexicon) -> float:
    """In points: how far the best guess's probability is from its accuracy, over 10 bins."""
    best = [ranked[0] for ranked in model.predict_nbest(lexicon, 1, probabilities=True)]
    gaps = [0.0] * 10
    for (phones, probability), references in zip(best, lexicon.values(), strict=True):
        gaps[int(10 * probability)] += probability - (phones in references)
    return 100 * sum(map(abs, gaps)) / len(best)


def show(name: str, wer: float, per: float, seconds: float, gap: float, *agreement: float) -> None:
    cells = [f"{name:8} WER {wer:5.2f}  PER {per:5.2f}", f"trained in {seconds:.0f} s"]
    cells += [
        f"calibration error {gap:.1f}",
        *(f"beam = exact on {a:.2f}% of dev" for a in agreement),
    ]
    print(*cells, sep="  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["cmudict", "sigmorphon"])
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--effort", choices=["normal", "high"], default="normal")
    parser.add_argument("--save", metavar="FILE", help="for the last model")
    options = parser.parse_args()
    model = structlat.G2P(jobs=options.jobs, effort=options.effort)
    if options.corpus == "cmudict":
        run("cmudict", cmudict.files(), options.split, model)
    else:
        rows = [
            run(language, sigmorphon2020.files(language), options.split, model)
            for language in sigmorphon2020.LANGUAGES
        ]
        show("mean", *map(mean, zip(*rows, strict=True)))
    if options.save:
        model.save(options.save)


if __name__ == "__main__":
    main()
