"""Build `english-g2p`: CMUdict, a pruned model for other words, and a tagger of homographs."""

import argparse
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import structlat
from builders import english_homographs
from corpora import cmudict, homographs
from structlat import registry

_LARGEST = 5_000_000  # bytes
_WITHOUT_HOMOGRAPHS = 4_700_000


def build(dictionary: cmudict.Lexicon, path: Path) -> structlat.G2P:
    model = structlat.G2P(max_size=_WITHOUT_HOMOGRAPHS).fit(dictionary)
    readings = english_homographs.list_readings(dictionary)
    tagger = english_homographs.train(readings, homographs.examples("train"))
    model._trained = replace(model._fitted(), model=replace(model._model, homographs=tagger))
    model.set_params(max_size="5MB").save(path)
    print(f"{path.stat().st_size:,} bytes")
    if path.stat().st_size > _LARGEST or not all(model.look_up(dictionary)):
        raise SystemExit("The model is too large, or lacks part of the dictionary.")
    english_homographs.report(model, readings)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--held-out", action="store_true", help="score one word in 40, and ship nothing"
    )
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    dictionary = cmudict.whole()
    if not parser.parse_args().held_out:
        build(dictionary, registry.READY_MODELS["english-g2p"])
        return
    test = {
        word: dictionary.pop(word) for word in list(dictionary) if cmudict.part_of(word) == "dev"
    }
    with tempfile.TemporaryDirectory() as folder:
        model = build(dictionary, Path(folder, "model"))
    print(f"{model.score(test):.2%} of {len(test):,} held-out words are right, with stress")


if __name__ == "__main__":
    main()
