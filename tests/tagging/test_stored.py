"""A trained tagger is a value: it needs no training code, and its pickle names no private class."""

import gzip
import io
import pickle
import shutil
import subprocess
import sys

import pytest
from sklearn.base import clone

import structlat
from structlat import Tagger
from structlat.io.models.model_file import read_model
from structlat.tagging.labelling import TaggerModel
from tests import samples
from tests.conftest import FIXTURES, ROOT
from tests.released.stored import ENCODER, FOLDER

DATA = [["Ada", "left"], ["We", "left"]] * 25, [["B-PER", "O"], ["O", "O"]] * 25
NAMES = [{"PER": ["Ada"]}]
USE = """
import pickle, sys, structlat, structlat.cli.tag
tagger, sentences = structlat.load(sys.argv[1]), [["Ada", "left"]]
assert tagger.predict(sentences) == [["B-PER", "O"]]
tagger.predict_marginals(sentences), tagger.predict_nbest(sentences, 2), tagger.top_features()
tagger.predict_spans(["Ada left."]), tagger.least_sure(["Ada left."], 1)
tagger.evaluate(sentences, [["B-PER", "O"]]), tagger.evaluate(["Ada left."], [[(0, 3, "PER")]])
pickle.loads(pickle.dumps(tagger)).save(sys.argv[1])
print(*sys.modules)
"""


def classes_named_by(value):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(value))).load()
    return {name for name in names if name.startswith("structlat")}


def test_using_a_model_imports_no_training_code(tmp_path):
    Tagger(epochs=1, gazetteers=NAMES).fit(*DATA).save(tmp_path / "model")
    command = [sys.executable, "-c", USE, tmp_path / "model"]
    loaded = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert "structlat.tagging.labelling" in loaded
    training = "structlat.learn", "structlat.tagging.training"
    assert [name for name in loaded if name.startswith(training)] == []


def test_a_pickle_names_only_the_estimator(tmp_path):
    tagger = Tagger(epochs=1, gazetteers=NAMES, encoder=ENCODER, stacking=False).fit(*DATA)
    tagger.save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    untrained = Tagger(gazetteers=loaded.gazetteers)
    for value in tagger, loaded, clone(loaded), untrained:
        assert classes_named_by(value) == {"structlat.tagging.estimator.Tagger"}
        assert dict(pickle.loads(pickle.dumps(value)).gazetteers[0]).keys() == {"PER"}


def test_the_contents_rebuild_a_model_without_its_parameters():
    tagger = Tagger(epochs=1, template="U0:%x[0,0]\n").fit(*DATA)
    rebuilt = TaggerModel.from_contents(tagger._model.to_contents())
    assert not rebuilt.chain.has_transitions and (rebuilt.weights == tagger._model.weights).all()
    assert rebuilt.temperature == tagger._model.temperature


def test_a_file_says_whether_its_rare_attributes_are_hashed(tmp_path):
    old = structlat.load(FIXTURES / "format1-tag.model")
    for tagger, is_hashed in (old, False), (Tagger(epochs=1).fit(*samples.tagged(5)), True):
        tagger.save(tmp_path / "model")
        structlat.load(tmp_path / "model").save(tmp_path / "model")
        encoder = read_model(tmp_path / "model").header["encoder"]
        assert encoder["hashes_rare_attributes"] is is_hashed and "format" not in encoder


def test_an_encoder_named_from_another_working_folder_is_still_found(tmp_path, monkeypatch):
    shutil.copytree(ENCODER, tmp_path / "here")
    monkeypatch.chdir(tmp_path)
    tagger = Tagger(epochs=1, encoder="here", stacking=False).fit(*DATA)
    monkeypatch.chdir(ROOT)
    for copy in tagger, pickle.loads(pickle.dumps(tagger)):
        assert copy.predict(DATA[0]) == DATA[1]


def test_a_released_pickle_finds_an_encoder_that_has_moved(tmp_path):
    tagger = pickle.loads(gzip.decompress((FOLDER / "tag-encoder.pickle.gz").read_bytes()))
    with pytest.raises(structlat.InputError, match="not a text encoder"):
        tagger.set_params(encoder=tmp_path).predict([["Ada"]])
    moved = shutil.copytree(ENCODER, tmp_path / "moved")
    assert len(tagger.set_params(encoder=moved).predict([["Ada"]])[0]) == 1
