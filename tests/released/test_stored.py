"""The model files and pickles of commit 402c1b5 open whole."""

import gzip
import json
import pickle

import pytest
import torch

import structlat
from structlat import decode, losses
from tests.released.stored import FOLDER, KINDS, LOG_PROBS, ONLY_PICKLED, SPANS, TEXTS
from tests.released.test_models import assert_same

PREDICTIONS = json.loads((FOLDER / "predictions.json").read_text())


def content_of(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


@pytest.mark.parametrize("name", KINDS)
def test_a_stored_model_predicts_as_it_did(name, tmp_path):
    models = [pickle.loads(content_of(f"{name}.pickle"))]
    if name not in ONLY_PICKLED:
        (tmp_path / "released").write_bytes(content_of(f"{name}.model"))
        models.append(structlat.load(tmp_path / "released"))
    for model in models[:2]:
        model.save(tmp_path / "again")
        models.append(structlat.load(tmp_path / "again"))
        if name == "custom":
            models[-1].set_params(structure=model.structure)
    for model in [*models, pickle.loads(pickle.dumps(models[0]))]:
        assert_same(KINDS[name][1](model), PREDICTIONS[name])


def test_stored_pickles_of_other_public_classes():
    others = pickle.loads(content_of("others.pickle"))
    words = others["alignment"].speakers["Ann"].words
    assert [word.label for word in words if word.label] == ["MA", "BOO"]
    assert others["alignment"].ctm(words=True).count("\n") == 2
    assert others["document"] == structlat.Document(TEXTS[0], SPANS[0])
    assert [span.text for span in others["spans"]] == ["Ada Lovelace", "St. Louis"]
    assert others["certificate"].bound == pytest.approx(PREDICTIONS["g2p-certified"][0])
    assert others["losses"] == [losses.ChunkF(2), losses.Edit(), losses.TauInsensitive(0.02)]
    found = decode.ctc_beam_search(LOG_PROBS, vocabulary=others["vocabulary"])[0]
    assert found.text == others["hypothesis"].text == "ab"
    assert found.score == pytest.approx(others["hypothesis"].score)
    assert others["crf"].decode(100 * torch.eye(3)[:, None]) == [[0, 1, 2]]
    for estimator in others["unfitted"]:
        assert estimator.get_params() == type(estimator)(seed=5).get_params()
