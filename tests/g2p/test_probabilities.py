"""Calibrated probabilities of pronunciations, and proofreading by them."""

import random

import numpy as np
import pytest

import structlat
from structlat import G2P, StructlatError, StructlatWarning
from structlat.g2p.probabilities import ListCalibration
from tests import samples
from tests.conftest import FIXTURES, cli

CLEAN = samples.lexicon(300)
TYPOS = {"tamo": [["T", "A", "M", "I"]], "sisa": [["S", "I", "T", "S", "A"]]}


def with_free_variation(size, seed):
    """Three times in ten, an a is said as E."""
    rng = random.Random(seed)
    return {
        word: [["E" if p == "A" and rng.random() < 0.3 else p for p in phones]]
        for word, [phones] in samples.lexicon(size, seed).items()
    }


def test_the_temperature_that_made_the_data_is_found():
    rng = np.random.default_rng(0)
    scores = 4 * rng.standard_normal((3000, 6))
    is_right = np.eye(6, dtype=bool)[(scores / 2 + rng.gumbel(size=scores.shape)).argmax(1)]
    is_right[:600] = False
    found = ListCalibration.fitted(list(scores), list(is_right))
    assert found.temperature == pytest.approx(2, rel=0.1)
    totals = [np.exp(found.log_probabilities(row)).sum() for row in scores]
    assert np.mean(totals) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("params", [{}, {"surrogate": "log"}, {"effort": "high", "epochs": 3}])
def test_probabilities_match_how_often_a_guess_is_right(params, tmp_path):
    entries = list(with_free_variation(1500, 0).items())
    G2P(**params).fit(entries[:600], dev=entries[600:1000]).save(tmp_path / "model")
    test = dict(entries[1000:])
    ranked = structlat.load(tmp_path / "model").predict_nbest(test, 3, probabilities=True)
    assert all(sum(p for _, p in results) < 1 for results in ranked)
    chances, is_right = np.transpose(
        [(p, x in test[w]) for w, results in zip(test, ranked, strict=True) for x, p in results]
    )
    for low, high in [(0, 0.1), (0.1, 0.5), (0.5, 1)]:
        inside = (low < chances) & (chances <= high)
        assert inside.sum() > 50
        assert chances[inside].mean() == pytest.approx(is_right[inside].mean(), abs=0.06)


def test_ctrl_c_in_calibration_keeps_the_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(ListCalibration, "fitted", interrupt)
    model = G2P(epochs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(CLEAN)
    assert model.interrupted_ and model.set_params(known_words=False).score(CLEAN) > 0.9


def test_a_model_without_held_out_words_says_so():
    with pytest.warns(StructlatWarning, match="not calibrated"):
        structlat.load(FIXTURES / "format1-g2p.model").predict_nbest(["ta"], 2, probabilities=True)


def test_the_printed_probabilities_are_a_lexicon(tmp_path):
    model = G2P(known_words=False).fit(with_free_variation(300, 0))
    model.save(tmp_path / "model")
    flags = "--nbest", 9, "--probabilities"
    done = cli("predict", tmp_path / "model", "-", *flags, stdin="tama\n7\ne\ncicici\n")
    assert "left out '7'" in done.stderr
    for line in done.stdout.splitlines():
        _, number, phones = line.split("\t")
        assert number.startswith("0.") and float(number) > 0 and "e" not in number and phones
    (tmp_path / "guessed.tsv").write_text(done.stdout)
    lexicon = structlat.read_lexicon(tmp_path / "guessed.tsv", probabilities=True)
    [expected] = model.predict_nbest(["tama"], 9, probabilities=True)
    assert list(lexicon) == ["tama", "e", "cicici"]
    assert lexicon["tama"] == [phones for phones, _ in expected]
    relative = [p / expected[0][1] for _, p in expected]
    assert lexicon.probabilities["tama"] == pytest.approx(relative, abs=1e-3)
    (tmp_path / "best.tsv").write_text(done.stdout.splitlines()[0] + "\n")
    (tmp_path / "right.tsv").write_text(f"tama\t{' '.join(expected[0][0])}\n")
    scored = cli("score", tmp_path / "right.tsv", tmp_path / "best.tsv", "--format", "lexicon")
    assert "WER 0.00%" in scored.stdout


@pytest.mark.parametrize("effort", ["normal", "high"])
def test_least_likely_puts_typing_errors_first(effort):
    model = G2P(effort=effort, epochs=3).fit({w: p for w, p in CLEAN.items() if w not in TYPOS})
    new = {"cata": "K A T A", "ceca": "K E K A", "xo": "K S O"} | TYPOS
    listed = model.least_likely(new, 4)
    assert {word for word, *_ in listed[:3]} == {*TYPOS, "ceca"}
    assert ("tamo", ["T", "A", "M", "I"], 0.0, ["T", "A", "M", "O"]) in listed
    assert 0 < listed[2][2] < 0.2 and listed[3][2] > 0.5


def test_proofreading_finds_errors_that_a_model_would_have_learned():
    estimator = G2P()
    listed = estimator.proofread(CLEAN | TYPOS, 2)
    assert {word: probability for word, _, probability, _ in listed} == dict.fromkeys(TYPOS, 0)
    assert not hasattr(estimator, "history_")
    with pytest.raises(StructlatError, match="4 words"):
        estimator.proofread(TYPOS, 1)


def test_the_proofread_command(tmp_path):
    (tmp_path / "lexicon").write_text(samples.lexicon_text(CLEAN | TYPOS))
    lines = cli("proofread", tmp_path / "lexicon", "--count", 2).stdout.splitlines()
    assert len(lines) == 2 and "tamo\tT A M I\t0\tT A M O" in lines
    with_model = "proofread", "-", "--count", 1, "--g2p"
    done = cli(*with_model, FIXTURES / "format1-g2p.model", stdin="ta\tT A\nmo\tT O\n")
    assert done.stdout == "mo\tT O\t0\tM O\n"
    refused = cli(*with_model, FIXTURES / "format1-tag.model", stdin="ta\tT A\n", ok=False)
    assert "not a G2P model" in refused.stderr
