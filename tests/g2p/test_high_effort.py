"""Networks over the k best, and the stage that combines them with the linear model."""

import copy
import itertools
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

import structlat
from structlat import G2P, InputError, StructlatError, StructlatWarning
from structlat.g2p import high_effort, network_training
from structlat.g2p.candidates import CandidateBatch, CandidateList
from structlat.g2p.network import allowed_readings
from structlat.g2p.options import decoding_for
from structlat.io.models import model_file
from tests import samples
from tests.conftest import FIXTURES, ROOT, cli

SMALL = samples.lexicon(120)


def with_distant_cue(size, seed):
    """A word's q is K or CH by whether any r is in it, however far off. No template sees that."""
    rng, entries = random.Random(seed), {}
    while len(entries) < size:
        letters = rng.choices("tsmp", k=16)
        cue = rng.choice(["r", "n"])
        letters[rng.randrange(11, 13)], letters[4] = cue, "q"
        sounds = {"q": "CH" if cue == "r" else "K"}
        entries["".join(letters)] = [[sounds.get(c, c.upper()) for c in letters]]
    return entries


@pytest.fixture(scope="module")
def model():
    return G2P(effort="high", epochs=4).fit(SMALL)


def test_the_networks_mend_what_the_linear_model_cannot_see():
    train, dev, test = (with_distant_cue(size, size) for size in (180, 100, 101))
    high = G2P(effort="high", jobs=2).fit(train, dev=dev)
    assert G2P().fit(train, dev=dev).score(test) < 0.75
    assert high.score(test) > 0.95
    assert high.history_[-1]["stacking"]


@pytest.mark.parametrize("from_start", [False, True])
def test_numpy_scores_a_path_as_pytorch_does(model, from_start):
    linear = model._model.transducer
    torch.manual_seed(0)
    module = network_training._Module(linear, 8)
    module.capitals.weight.data.normal_()
    lists = model._model.candidate_lists(["caxe", "shit"], 5, decoding_for(model))
    batch = CandidateBatch.of([each._replace(capitals=np.array([0, 0, 1, 1])) for each in lists])
    allowed = allowed_readings(linear.slots, len(linear.readings))
    found = module.network(from_start).log_probabilities(batch, allowed)
    letters, capitals, readings, word_of = batch.from_start() if from_start else batch
    for rank, word in enumerate(word_of):
        columns = letters[:, [word]], capitals[:, [word]], readings[:, [rank]]
        tensors = [torch.from_numpy(column.astype(np.int64)) for column in columns]
        expected = -module.loss(tensors, lambda values, share: values).item()
        assert found[rank] == pytest.approx(expected, abs=2e-3)


def test_a_networks_probabilities_of_all_paths_add_up_to_one(model):
    [listed], rescorer = (
        model._model.candidate_lists(["cesh"], 1, decoding_for(model)),
        model._model.rescorer,
    )
    every_path = np.array(
        list(itertools.product(*(model._model.transducer.slots[c] for c in listed.letters)))
    )
    batch = CandidateBatch.of([CandidateList(listed.letters, listed.capitals, every_path, None)])
    assert len(every_path) > 4
    for network in rescorer.networks:
        total = np.exp(network.log_probabilities(batch, rescorer.allowed)).sum()
        assert total == pytest.approx(1, abs=1e-4)


def test_muon_brings_singular_values_near_one():
    torch.manual_seed(0)
    matrix = torch.randn(64, 16) * torch.logspace(-1, 0, 16)
    values = torch.linalg.svdvals(network_training._orthogonalise(matrix))
    assert values.min() > 0.6 and values.max() < 1.25


def test_muon_trains_a_network(monkeypatch):
    schedule = network_training.Schedule(32, 12, 16, 0.1, uses_muon=True)
    monkeypatch.setattr(network_training.Schedule, "for_letters", lambda *_: schedule)
    train, dev = with_distant_cue(180, 0), with_distant_cue(100, 1)
    assert G2P(effort="high", jobs=2).fit(train, dev=dev).score(with_distant_cue(100, 2)) > 0.95


@pytest.mark.parametrize("k", [1, 3, 40])
def test_nbest_is_ordered_and_led_by_the_prediction(model, k):
    words = ["cecicexe", "Shasha", "e", "cecececece"]
    for results, best in zip(model.predict_nbest(words, k), model.predict(words), strict=True):
        sounds, scores = zip(*results, strict=True)
        assert sounds[0] == best and len(set(map(tuple, sounds))) == len(sounds) <= k
        assert list(scores) == sorted(scores, reverse=True)


def test_results_keep_the_order_of_the_words(model):
    found = model._model.predict(["tatata", "mo", "sisi", "ta"], decoding_for(model))
    assert list(map("".join, found)) == ["TATATA", "MO", "SISI", "TA"]


def test_words_with_no_known_letters(model):
    with pytest.warns(StructlatWarning, match="'7'"):
        assert model.predict(["7", "", "ta"]) == [[], [], ["T", "A"]]
    assert model.predict([]) == []


def test_a_saved_model_predicts_the_same_without_pytorch(model, tmp_path):
    model.save(tmp_path / "model")
    expected = model.predict_nbest(["cexi"], 3, probabilities=True)
    assert (
        pickle.loads(pickle.dumps(model)).predict_nbest(["cexi"], 3, probabilities=True) == expected
    )
    program = (
        "import sys, structlat; sys.modules['torch'] = None\n"
        "print(structlat.load(sys.argv[1]).predict_nbest(['cexi'], 3, probabilities=True))"
    )
    command = [sys.executable, "-c", program, tmp_path / "model"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == f"{expected}\n", done.stderr


def test_training_without_pytorch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(StructlatError, match=r"\[torch\]"):
        G2P(effort="high").fit(SMALL)


def test_the_seed_decides_the_file_and_pytorch_is_left_as_it_was(tmp_path):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    for name in "ab":
        with torch.no_grad():
            G2P(effort="high", epochs=1, jobs=2).fit(SMALL).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()


@pytest.mark.parametrize(("folds", "trainings"), [(None, 2), (3, 4)])
def test_the_shares_are_fitted_on_words_that_no_model_saw(monkeypatch, folds, trainings):
    trained, judged = [], []
    fit, judge = high_effort._train_rescorer, high_effort._judge_lists
    monkeypatch.setattr(
        high_effort, "_train_rescorer", lambda *a: trained.append(set(a[2])) or fit(*a)
    )
    monkeypatch.setattr(
        high_effort, "_judge_lists", lambda *a: judged.append(set(a[3])) or judge(*a)
    )
    G2P(effort="high", epochs=1, folds=folds).fit(SMALL)
    assert len(trained) == trainings and trained[0] == set(SMALL)
    assert [set(SMALL) - fold for fold in judged] == trained[1:]


@pytest.mark.parametrize(("folds", "size"), [(0, 120), (None, 30)])
def test_with_nothing_held_out_stacking_is_left_out(folds, size):
    with pytest.warns(StructlatWarning, match="left out the stacking"):
        G2P(effort="high", epochs=1, folds=folds).fit(samples.lexicon(size))


def test_held_out_phones_may_be_in_another_unicode_form():
    def accented(lexicon, e):
        return {word: [[e if p == "E" else p for p in x]] for word, [x] in lexicon.items()}

    dev = accented(samples.lexicon(40, seed=1), "e\u0301")
    trained = G2P(effort="high", folds=0).fit(accented(SMALL, "\xe9"), dev=dev)
    assert trained.history_[-1]["dev_loss"] < 0.1
    assert trained.least_likely({"tema": "T e\u0301 M A"}, 1)[0][2] > 0.7


@pytest.mark.filterwarnings("ignore:left out the stacking")
def test_continuing_keeps_what_the_networks_knew(model):
    before = copy.deepcopy(model._model.rescorer.networks[0].weights["decoder.weight_hh_l0"])
    more = G2P(effort="high", epochs=1).fit({"zace": "Z A S", "zoca": "Z O K A"}, init=model)
    after = more._model.rescorer.networks[0].weights["decoder.weight_hh_l0"]
    assert 0 < np.abs(after - before).max() < 0.02
    assert more.predict(["zice"]) == [["Z", "I", "S"]]
    with pytest.warns(StructlatWarning, match="networks"):
        G2P(epochs=1).fit(SMALL, init=model)


def test_a_function_as_the_loss():
    trained = G2P(effort="high", epochs=2, loss=lambda a, b: 100.0 * (a != b)).fit(SMALL)
    trained.set_params(known_words=False)
    assert trained.score(SMALL) > 0.9 and trained.history_[-1]["dev_loss"] < 1


def test_ctrl_c_in_the_networks_keeps_the_linear_model(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(network_training._Optimiser, "step", interrupt)
    stopped = G2P(effort="high", epochs=3, jobs=2)
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(SMALL)
    stopped.save(tmp_path / "model")
    opened = structlat.load(tmp_path / "model").set_params(known_words=False)
    assert stopped.interrupted_ and opened.score(SMALL) > 0.9


def test_what_high_effort_refuses(model):
    for call, message in [
        (lambda: G2P(effort="most").fit(SMALL), "effort"),
        (lambda: G2P(effort="high", stacking=False).fit(SMALL), "stacking"),
        (lambda: G2P(effort="high").certify(SMALL), "normal effort"),
        (lambda: model.losses(SMALL), "normal effort"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()


def test_a_network_of_the_wrong_shape_is_refused(tmp_path):
    contents = model_file.read_model(FIXTURES / "format6-g2p.model")
    contents.arrays["from_end.output.bias"] = np.zeros(1, np.float16)
    model_file.write_model(tmp_path / "model", contents)
    with pytest.raises(InputError, match="bad output.bias"):
        structlat.load(tmp_path / "model")


def test_command_line(tmp_path):
    data, saved = tmp_path / "lexicon.tsv", tmp_path / "model"
    data.write_text(samples.lexicon_text(SMALL))
    cli("train", "g2p", data, "-o", saved, "--epochs", 2, "--effort", "high")
    assert cli("predict", saved, "-", stdin="tama\n").stdout == "tama\tT A M A\n"
    assert "effort: high" in cli("info", saved).stdout
