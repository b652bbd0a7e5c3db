"""Spans that lie inside each other, cross, or share their place."""

import json
import pickle
import random
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import spacy

import structlat
from structlat import Document, Span, StructlatError, StructlatWarning, Tagger
from structlat.search.overlaps import best_compatible
from structlat.tagging.features import network
from tests.conftest import cli_here
from tests.spans.conftest import jsonl, prodigy, triples
from tests.spans.test_features import tiny_encoder

TOWNS = ["Leeds", "New York", "Oslo", "Lima", "San Jose"]
SHAPES = {  # a frame, and its spans as pairs of pieces
    "inside": ("We saw the |Bank of |{}| today.", [(1, 3, "ORG"), (2, 3, "LOC")]),
    "one type": ("We saw the |{}| Bridge| today.", [(1, 3, "LOC"), (1, 2, "LOC")]),
    "crossing": ("We saw |old |{}| Times| today.", [(1, 3, "LOC"), (2, 4, "ORG")]),
    "same": ("We beat |{}| today.", [(1, 2, "LOC"), (1, 2, "TEAM")]),
    "deep": ("A |Bank of |{}| Prize| was won.", [(1, 4, "AWARD"), (1, 3, "ORG"), (2, 3, "LOC")]),
    "flat": ("It rained in |{}| all day.", [(1, 2, "LOC")]),
}


def documents(shapes, size, seed=0):
    rng, found = random.Random(seed), []
    for _ in range(size):
        frame, spans = SHAPES[rng.choice([*shapes, "flat"])]
        pieces = frame.format(rng.choice(TOWNS)).split("|")
        edges = [len("".join(pieces[:n])) for n in range(len(pieces))]
        found.append(
            Document("".join(pieces), [(edges[a], edges[b], kind) for a, b, kind in spans])
        )
    return found


@pytest.fixture(scope="module")
def nested():
    return Tagger(epochs=3).fit(documents(["inside"], 80))


@pytest.mark.parametrize("seed", range(150))
def test_the_search_agrees_with_enumeration(seed):
    rng = random.Random(seed)
    starts = sorted(rng.randrange(8) for _ in range(rng.randrange(10)))
    spans = [(start, start + rng.randint(1, 5)) for start in starts]
    gains, numbers = [rng.uniform(-0.3, 1) for _ in spans], range(len(spans))
    allowed = {pair for pair in combinations(numbers, 2) if rng.random() < 0.5}

    def is_legal(chosen):
        return all(
            (a, b) in allowed or not set(range(*spans[a])) & set(range(*spans[b]))
            for a, b in combinations(chosen, 2)
        )

    subsets = (c for size in range(len(spans) + 1) for c in combinations(numbers, size))
    best = max(filter(is_legal, subsets), key=lambda chosen: sum(gains[n] for n in chosen))
    assert best_compatible(spans, gains, lambda *pair: pair in allowed) == list(best)


@pytest.mark.parametrize("size", [12, 80])
@pytest.mark.parametrize("shape", list(SHAPES))
def test_each_kind_of_overlap_is_learned_and_stored(shape, size):
    tagger, test = Tagger(epochs=3).fit(documents([shape], size)), documents([shape], 20, seed=1)
    assert tagger.evaluate(test)["f1"] >= (1 if size > 12 else 0.9)
    assert len(tagger._model.layers) == len(SHAPES[shape][1])
    tagger.save("model")
    texts = [document.text for document in test]
    for opened in (structlat.load("model"), pickle.loads(pickle.dumps(tagger))):
        assert opened.predict_spans(texts) == tagger.predict_spans(texts)


def test_only_the_overlaps_of_training_are_predicted(nested):
    rng, words = (
        random.Random(0),
        ["Bank", "of", "the", "Leeds", "New", "York", "Oslo", "We", "saw", "in"],
    )
    texts = [" ".join(rng.choices(words, k=12)) for _ in range(300)]
    pairs = [
        (outer.label, inner.label, inner.end <= outer.end)
        for spans in nested.predict_spans(texts)
        for outer, inner in combinations(spans, 2)
        if inner.start < outer.end
    ]
    assert set(pairs) == {("ORG", "LOC", True)}


def test_every_way_of_predicting(nested):
    text, words = (
        "We saw the Bank of Oslo today.",
        ["We", "saw", "the", "Bank", "of", "Oslo", "today", "."],
    )
    assert triples(nested.predict_spans(["", text])[1]) == [(11, 23, "ORG"), (19, 23, "LOC")]
    assert triples(nested.predict_chunks([[], words])[1]) == [(3, 6, "ORG"), (5, 6, "LOC")]
    assert nested.predict([words])[0][3:6] == ["B-ORG", "I-ORG", "I-ORG"]
    assert nested.predict_spans([""]) == [[]]
    assert len(nested.predict_spans([text], threshold=0.001)[0]) >= 2
    assert nested.least_sure([text, "Bank New of York the"], 1)[0][0] == 1
    held_out = documents(["inside"], 300, seed=2)
    copy = pickle.loads(pickle.dumps(nested))
    copy.guarantee(held_out, max_error=0.2, assume_unseen=True)
    assert all(span.accepted for span in copy.predict_spans([text])[0])


def test_spacy_gets_the_outermost_as_entities_and_all_as_spans(nested):
    nlp = spacy.blank("en")
    nlp.add_pipe("structlat").tagger = nested
    doc = nlp("We saw the Bank of Oslo today.")
    assert [entity.text for entity in doc.ents] == ["Bank of Oslo"]
    assert [span.text for span in doc.spans["structlat"]] == ["Bank of Oslo", "Oslo"]


@pytest.mark.parametrize("order", [1, -1])
def test_spacy_takes_the_surer_of_two_spans_in_one_place(order):
    spans = [Span(0, 4, "LOC", "Oslo", 0.6), Span(0, 4, "TEAM", "Oslo", 0.9)][::order]
    nlp = spacy.blank("en")
    nlp.add_pipe("structlat").tagger = SimpleNamespace(predict_spans=lambda texts: [spans])
    [entity] = nlp("Oslo won.").ents
    assert (entity.label_, entity._.confidence) == ("TEAM", 0.9)


def test_spacy_lists_a_type_that_is_never_outermost():
    component = spacy.blank("en").add_pipe("structlat")
    component.tagger = Tagger(epochs=1).fit(documents(["same"], 12))
    assert component.labels == ("LOC", "TEAM")


def test_nesting_with_an_array_of_costs():
    tagger = Tagger(epochs=3, loss=1 - np.eye(3)).fit(documents(["one type"], 60))
    assert tagger.evaluate(documents(["one type"], 20, seed=1))["recall"] > 0.95


def test_continuing_keeps_the_layers_and_may_add_some(nested):
    more = Tagger(epochs=3).fit(documents([], 5), init=nested)
    assert more.evaluate(documents(["inside"], 20, seed=1))["f1"] == 1
    deeper = Tagger(epochs=3).fit(documents(["inside", "deep"], 80), init=nested)
    assert deeper.evaluate(documents(["deep"], 20, seed=1))["f1"] == 1
    with pytest.raises(StructlatError, match="continue it on texts with spans"):
        Tagger().fit([["Oslo", "."]], [["B-LOC", "O"]], init=nested)


@pytest.mark.parametrize(
    "options",
    [{"max_size": "20kB"}, {"shards": "s"}, {"incomplete": 0.1}, {"loss": "hamming"}],
    ids=str,
)
def test_nesting_with_other_options(options, folder):
    tagger = Tagger(epochs=3, **options)
    tagger.fit(documents(["inside"], 80), dev=documents(["inside"], 30, seed=3)).save("model")
    assert structlat.load("model").evaluate(documents(["inside"], 20, seed=1))["recall"] > 0.95
    assert "max_size" not in options or (folder / "model").stat().st_size <= 20_000


def test_the_layers_share_a_network_and_a_table(folder, monkeypatch):
    encoder = tiny_encoder(folder / "encoder", 0)
    Tagger(encoder=encoder, vectors=encoder, epochs=1).fit(documents(["inside"], 30)).save("model")
    arrays = structlat.io.models.model_file.read_model("model").arrays
    assert sum(name.endswith("codes") for name in arrays) == 1
    seen, vectors = [], network.Network._vectors
    monkeypatch.setattr(network.Network, "_vectors", lambda n, s: seen.extend(s) or vectors(n, s))
    structlat.load("model").predict_spans(["We saw Oslo"])
    assert seen == [["We", "saw", "Oslo"]]


def test_spans_that_only_meet_in_a_token_do_not_nest():
    given = [Document("LeedsOslo won", [(0, 5, "LOC"), (5, 9, "ORG")]), *documents([], 30)]
    with pytest.warns(StructlatWarning) as caught:
        assert len(Tagger(epochs=1).fit(given)._model.layers) == 1
    assert any("meet it inside a token" in str(warning.message) for warning in caught)


def test_the_commands(folder):
    (folder / "a.jsonl").write_text(jsonl(map(prodigy, documents(["inside"], 80))))
    assert "layers of nested spans" in cli_here("check", "a.jsonl").stdout
    trained = cli_here("train", "tag", "a.jsonl", "-o", "model", "--epochs", "3")
    assert "warning" not in trained.stderr and "layers: 2" in cli_here("info", "model").stdout
    (folder / "b.jsonl").write_text(cli_here("predict", "model", "a.jsonl").stdout)
    assert json.loads(cli_here("score", "a.jsonl", "b.jsonl", "--json").stdout)["f1"] == 1
