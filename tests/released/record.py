"""How the fixtures were made: `python -m tests.released.record`, in a checkout of the release."""

import gzip
import json
import pickle
from pathlib import Path

from structlat import Stage, decode
from structlat.nltk import NLTKChunker, NLTKTagger
from tests import samples
from tests.released import runs

FOLDER = Path(__file__).parent


def write_json(name, entries):
    """An entry a line. Mode "x" refuses to replace a fixture."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    with open(FOLDER / name, "x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


def write_pickle(name, value):
    with open(FOLDER / "pickles" / f"{name}.pickle.gz", "xb") as file:
        file.write(gzip.compress(pickle.dumps(value), mtime=0))


def main():
    models, predictions = {}, {}
    for name, (train, predict) in runs.RUNS.items():
        models[name] = model = train()
        predictions[name] = {"predictions": predict(model), "curve": runs.learning_curve(model)}
        write_pickle(name, model)  # after use, so that it holds whatever a model caches
    write_json("predictions.json", predictions)
    others = {
        "stage": Stage("ramp", epochs=2),
        "alignment": models["aligner-continued"].align(samples.recordings(1))[0],
        "path": decode.viterbi([[0.0, 1.0]], [[0.0, 0.0], [0.0, 0.0]]),
        "unfitted": type(models["speech"])(features="fbank"),
        "tagger": NLTKTagger.train([[("a", "D"), ("dog", "N")]]),
        "chunker": NLTKChunker.train([[("a", "D", "B-NP"), ("dog", "N", "I-NP")]]),
    }
    others["alignment"].recording.source[:] = 0  # silence compresses
    write_pickle("others", others)


if __name__ == "__main__":
    main()
