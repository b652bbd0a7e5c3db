"""The pickles of commit 3cc17f1 still predict as they did."""

import gzip
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import structlat
from tests.conftest import ROOT
from tests.released.runs import RUNS, learning_curve

FOLDER = Path(__file__).parent
RELEASED = json.loads((FOLDER / "predictions.json").read_text())


def unpickled(name):
    return pickle.loads(gzip.decompress((FOLDER / "pickles" / f"{name}.pickle.gz").read_bytes()))


def leaves(value):
    """Nested results as one flat list, with marks for their structure."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return ["[", *(leaf for item in value for leaf in leaves(item)), "]"]
    return [value]


def assert_same(found, released):
    # Labels must be equal. Numbers may differ by another processor's rounding.
    assert leaves(found) == [
        approx(leaf, rel=1e-3, abs=1e-3) if isinstance(leaf, float) else leaf
        for leaf in leaves(released)
    ]


@pytest.mark.parametrize("name", RUNS)
def test_a_released_pickle_opens_whole(name, tmp_path):
    model, predict = unpickled(name), RUNS[name][1]
    copies = [model, pickle.loads(pickle.dumps(model))]
    model.save(tmp_path / "model")
    copies.append(structlat.load(tmp_path / "model"))
    if name == "custom":
        copies[-1].set_params(structure=model.structure)
    for copy in copies:
        assert type(copy) is getattr(structlat, type(model).__name__)
        assert_same(predict(copy), RELEASED[name]["predictions"])
        assert_same(learning_curve(copy), RELEASED[name]["curve"])


def test_released_pickles_of_other_public_classes():
    others = unpickled("others")
    assert others["stage"] == structlat.Stage("ramp", epochs=2)
    assert isinstance(others["alignment"], structlat.Alignment)
    labels = [segment.label for segment in others["alignment"].phones if segment.label]
    assert labels == others["alignment"].recording.tokens
    assert others["path"].path.tolist() == [1]
    assert others["unfitted"].get_params() == structlat.Recognizer(features="fbank").get_params()
    assert others["tagger"].tag(["a", "dog"]) == [("a", "D"), ("dog", "N")]
    assert others["chunker"].parse([("a", "D"), ("dog", "N")])[0].label() == "NP"


@pytest.mark.parametrize("name", ["tag", "g2p", "aligner"])
def test_a_pickle_opens_in_a_program_that_has_not_imported_structlat(name):
    program = "import gzip, pickle, sys; print(pickle.load(gzip.open(sys.argv[1])).seed)"
    command = [sys.executable, "-c", program, FOLDER / "pickles" / f"{name}.pickle.gz"]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout == "3\n"
