"""Models that must fit in so many bytes, and the packed files that hold them."""

import pickle

import numpy as np
import pytest

import structlat
from structlat import StructlatError, Tagger
from structlat.arguments import parse_size
from tests.conftest import cli_here


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def corpus(size, seed, token=str):
    """Each of 3,000 words has a label of its own, so a smaller model must know fewer."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    words = ["".join(row) for row in fixed.choice(list("abcdefghijklmnop"), (3000, 6))]
    labels, chances = fixed.choice(list("ABCD"), 3000).tolist(), 1 / np.arange(10, 3010)
    rows = rng.choice(3000, (size, 8), p=chances / chances.sum()).tolist()
    return [[token(words[n]) for n in row] for row in rows], [
        [labels[n] for n in row] for row in rows
    ]


def fit_and_open(size, token=str, init=None, **options):
    tagger = Tagger(max_size=size, epochs=3, **options).fit(*corpus(900, 1, token), init=init)
    tagger.save("model")
    opened, test = structlat.load("model"), corpus(200, 2, token)
    assert opened.predict_nbest(test[0], 2) == tagger.predict_nbest(test[0], 2)
    return opened, opened.score(*test)


def test_a_larger_budget_is_used_and_buys_accuracy(folder):
    scores = []
    for size in (9000, 20_000, 60_000):
        scores.append(fit_and_open(size)[1])
        assert 0.85 * size < (folder / "model").stat().st_size <= size
    whole = fit_and_open(None)[1]
    assert (folder / "model").stat().st_size > 300_000
    assert 0.5 < scores[0] < scores[1] < scores[2] and scores[2] > whole - 0.02
    assert fit_and_open("1GB")[1] > whole - 0.02


@pytest.mark.parametrize(
    "options",
    [
        {"token": lambda word: {f"w={word}": 1e4, "noise": word[0]}},
        {"token": lambda word: (word, {"end": word[-1]}, [1.0, 2.0])},
        {"gazetteers": [{"x": corpus(1, 1)[0][0]}]},
        {"shards": "shards"},
        {"substates": 2},
        {"surrogate": "log", "jobs": 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_every_kind_of_tagger_fits(options, folder):
    assert fit_and_open(12_000, **options)[1] > 0.6
    assert (folder / "model").stat().st_size <= 12_000


def test_a_small_model_keeps_its_names_and_its_size(folder):
    model, score = fit_and_open(10_000)
    assert all(
        name.startswith(("word", "bias")) and "rare" not in name
        for name, _, _ in model.top_features(5)
    )
    model.guarantee(*corpus(400, 3), max_error=0.999)
    pickle.loads(pickle.dumps(model)).save("model")
    assert (folder / "model").stat().st_size <= 10_000
    assert fit_and_open(10_000, init=model)[1] > score - 0.03


def test_the_command_and_its_refusals(folder):
    rows = ("".join(map("{} {}\n".format, *pair)) for pair in zip(*corpus(200, 1), strict=True))
    (folder / "data").write_text("\n".join(rows))
    line = "train", "tag", "data", "-o", "model", "--max-size"
    assert "takes a size such as 500kB" in cli_here(*line, "small").stderr
    assert "before it has any weights" in cli_here(*line, "1kB").stderr
    assert (
        cli_here(*line, "8 kB").returncode == 0
        and "max_size: 8 kB" in cli_here("info", "model").stdout
    )
    assert (folder / "model").stat().st_size <= 8000
    with pytest.raises(StructlatError, match="takes no max_size"):
        Tagger(max_size="1MB").certify(*corpus(50, 1))


def test_sizes():
    sizes = {
        "1MB": 10**6,
        "0.5 mb": 500_000,
        "2M": 2 * 10**6,
        "1KiB": 1024,
        700: 700,
        2e6: 2 * 10**6,
    }
    assert {text: parse_size("size", text) for text in sizes} == sizes
    for bad in ("", "-1", 0, "1,5MB", True, "MB"):
        with pytest.raises(StructlatError):
            parse_size("size", bad)
