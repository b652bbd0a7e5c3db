"""A trained model is a value: it needs no training code, and its pickle is its file's contents."""

import copy
import io
import pickle
import subprocess
import sys

import numpy as np
import pytest

import structlat
from structlat import G2P, NotFittedError, Stage, StructlatError, StructuredModel
from structlat.values.predictions import Predictions
from tests import samples
from tests.conftest import FIXTURES, ROOT
from tests.released import runs

LEXICON = samples.lexicon(60)


def classes_named_in(content):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return {name for module, name in names if module.startswith("structlat")}


def modules_after(program, *arguments):
    command = [sys.executable, "-c", f"import sys\n{program}\nprint(*sys.modules)", *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True).split()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.model")), ids=lambda path: path.stem)
def test_a_pickle_names_only_public_classes(path):
    named = classes_named_in(pickle.dumps(structlat.load(path)))
    assert named and named <= {*structlat.__all__, *structlat.losses.__all__}


def test_a_certified_g2p_is_used_saved_and_pickled_without_training_code(tmp_path):
    model = G2P(stages=[Stage("hinge", 1, "arow")], loss=structlat.losses.Edit())
    model.certify(LEXICON, draws=100)
    model.save(tmp_path / "certified")
    program = """
import pickle, structlat
for path in sys.argv[2:]:
    model = pickle.loads(pickle.dumps(structlat.load(path)))
    assert model.evaluate({"tame": "T A M"})["words"] == 1
    assert model.predict_nbest(["tame"], 2) and model.least_likely({"tame": "T A M"}, 1)
    assert model.align(["ta"], ["T A"]) and (not model.certificate_ or model.noisy())
    model.save(sys.argv[1])
"""
    paths = tmp_path / "copy", tmp_path / "certified", FIXTURES / "format6-g2p.model"
    loaded = [name for name in modules_after(program, *paths) if name.startswith("structlat")]
    unwanted = "learn", "training", "high_effort", "weight_choice", "em_alignment", "pickles"
    assert "structlat.g2p.rescoring" in loaded
    assert not [name for name in loaded if any(word in name for word in unwanted)]


def test_a_pickle_keeps_what_a_file_leaves_out():
    model = structlat.sweep(G2P(epochs=1, jobs=2), {"surrogate": ["hinge", "ramp"]}, LEXICON)
    model.note = "the user's own"
    for again in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert (again.sweep_, again.history_) == (model.sweep_, model.history_)
        assert again.history_[0]["seconds"] > 0
        assert (again.get_params(), again.note) == (model.get_params(), model.note)
        assert again.predict_nbest(["tame"], 3) == model.predict_nbest(["tame"], 3)


def test_a_fit_that_fails_leaves_the_earlier_model():
    model = G2P(epochs=1).fit(LEXICON)
    before = model.predict_nbest(["tame"], 2, probabilities=False), model.history_
    with pytest.raises(StructlatError):
        model.set_params(rate=-1).fit({"zo": "Z O"})
    assert (model.predict_nbest(["tame"], 2), model.history_) == before


def test_an_untrained_estimator_has_no_history():
    assert not hasattr(G2P(), "history_") and not G2P().interrupted_
    with pytest.raises(NotFittedError):
        G2P().fit(LEXICON, init=G2P())


def test_saved_weights_make_a_structured_model_again():
    (inputs, outputs), fresh = runs.points(50, 0), StructuredModel(runs.signs)
    trained = StructuredModel(runs.signs, epochs=2).fit(inputs, outputs)
    fresh.weights_ = trained.weights_.tolist()
    assert fresh.predict(inputs) == trained.predict(inputs)


def test_predictions_are_lists_to_numpy():
    even, ragged = Predictions([["a"], ["b"]]), Predictions([["a"], ["b", "c"]])
    assert np.concatenate([even, ragged]).tolist() == [["a"], ["b"], ["a"], ["b", "c"]]
    assert np.stack([even, even]).shape == (2, 2, 1)
    assert np.unique(ar=even).tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["epochs", "samples", "patience", "cccp"])
def test_a_stage_takes_only_whole_counts(name):
    with pytest.raises(StructlatError, match=f"{name} must be a whole number"):
        structlat.Stage("hinge", **{name: 2.5})
