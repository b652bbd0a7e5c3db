import pickle

import numpy as np
import pytest
from pytest import approx

import structlat
from structlat import (
    LinearChain,
    MonotonicAlignment,
    SemiMarkov,
    StructlatError,
    StructlatWarning,
    StructuredModel,
)
from structlat.registry import SURROGATES
from tests.custom.problems import PROBLEMS
from tests.oracle import log_sum

READY = [name for name in PROBLEMS if name != "listing"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", READY)
def test_the_public_methods_agree_with_enumeration(name, seed):
    rng = np.random.default_rng(seed)
    structure, loss, examples, list_pairs, true_loss = PROBLEMS[name](rng)
    for x, true in examples:
        if not (pairs := list(list_pairs(x))):
            with pytest.raises(StructlatError, match="allows no output"):
                structure.best({}, x)
            continue
        w = {name: rng.normal() for name in dict.fromkeys(n for *_, f in pairs for n in f)}
        scores = np.array([sum(w[n] * v for n, v in features.items()) for *_, features in pairs])
        costs = np.array([true_loss(true, y) for y, *_ in pairs])
        is_right = np.array([y == true for y, *_ in pairs])
        place = [pair[:2] for pair in pairs].index

        best = structure.best(w, x)
        assert scores[place(best)] == approx(scores.max(), abs=1e-4)
        assert structure.features(x, *best) == approx(dict(pairs[place(best)][2]))
        for scale in 2, -2:
            chosen = place(structure.best_with_loss(w, x, true, scale, loss))
            assert (scores + scale * costs)[chosen] == approx(max(scores + scale * costs), abs=1e-4)
        if (given := structure.best_given(w, x, true)) is None:
            assert not is_right.any() and structure.total_given(w, x, true) == (-np.inf, {})
            continue
        assert given[0] == true and scores[place(given)] == approx(scores[is_right].max(), abs=1e-4)
        for (total, expected), allowed in [
            (structure.total(w, x), scores),
            (structure.total_given(w, x, true), np.where(is_right, scores, -np.inf)),
        ]:
            assert total == approx(log_sum(allowed), abs=1e-4)
            for feature in w:
                values = [features.get(feature, 0) for *_, features in pairs]
                assert expected.get(feature, 0) == approx(
                    np.exp(allowed - total) @ values, abs=1e-3
                )


def letter(x, t):
    return [x[t]]


def run_features(x, start, stop):
    is_whole = x[start - 1 : start] != x[start] and x[stop : stop + 1] != x[start]
    return {"letters": "".join(sorted(set(x[start:stop]))), "whole": is_whole}


def made_up_task(name, size=60, seed=0):
    """Return a structure, inputs and outputs. Each output follows from its input by a rule."""
    rng, inputs, outputs = np.random.default_rng(seed), [], []
    for _ in range(size):
        letters, lengths = rng.permutation(list("abc")).tolist(), rng.integers(1, 4, 3).tolist()
        text, stops = "".join(map(str.__mul__, letters, lengths)), np.cumsum(lengths).tolist()
        labels = [letter.upper() for letter in letters]
        x, y = {
            "chain": (text, list(text.upper())),
            "segments": (text, list(zip([0, *stops], stops, labels, strict=False))),
            "order": (text, labels),
            "partners": ((text, labels), np.repeat(range(3), lengths).tolist()),
            "candidates": ((text, ["ABC", "ACB", "BAC", "BCA", "CAB", "CBA"]), "".join(labels)),
        }[name]
        inputs.append(x)
        outputs.append(y)
    structures = {
        "chain": LinearChain(["A", "B", "C"], letter),
        "segments": SemiMarkov(["A", "B", "C"], run_features, longest=3),
        "order": SemiMarkov(["A", "B", "C"], run_features, longest=3, latent=True),
        "partners": MonotonicAlignment(pair_features, moves=["match", "repeat"]),
        "candidates": MonotonicAlignment(pair_features, moves=["match", "repeat"], latent=True),
    }
    return structures[name], inputs, outputs


def pair_features(source, target, move, i, j):
    return [(source[i], target[j])]


TASKS = "chain", "segments", "order", "partners", "candidates"


@pytest.mark.parametrize("surrogate", SURROGATES)
@pytest.mark.parametrize("name", TASKS)
def test_every_surrogate_learns_a_rule(name, surrogate):
    structure, inputs, outputs = made_up_task(name, 40)
    _, *new = made_up_task(name, 20, seed=1)
    model = StructuredModel(structure, surrogate=surrogate, epochs=3, rate=0.3)
    model.fit(inputs, outputs, dev=(inputs[:10], outputs[:10]))
    assert sum(map(lambda a, b: a == b, model.predict(new[0]), new[1])) >= 18


@pytest.mark.parametrize("name", TASKS)
def test_a_model_is_saved_read_certified_and_guaranteed(name, tmp_path):
    structure, inputs, outputs = made_up_task(name)
    loss = "hamming" if name == "segments" else None  # a certificate cannot be about F
    model = StructuredModel(structure, loss=loss, epochs=2)
    assert model.certify(inputs, outputs, draws=100).bound < 0.6
    assert model.guarantee(*made_up_task(name, 40, seed=1)[1:]).bound < 0.3
    model.save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model").set_params(structure=structure)
    by_hand = StructuredModel(structure)
    by_hand.weights_ = dict(model.weights_)
    for copy in loaded, by_hand, pickle.loads(pickle.dumps(model)):
        assert dict(copy.weights_) == dict(model.weights_) != {}
        assert copy.predict_latent(inputs) == model.predict_latent(inputs)
    assert dict(loaded.noisy(1).weights_) == dict(model.noisy(1).weights_)
    assert structure.best(model.weights_, inputs[0]) == model.predict_latent(inputs[:1])[0]


def test_the_order_alone_teaches_where_the_segments_are():
    structure, inputs, outputs = made_up_task("order")
    model = StructuredModel(structure, epochs=3).fit(inputs, outputs)
    _, texts, segments = made_up_task("segments", seed=1)
    assert [z for _, z in model.predict_latent(texts)] == segments


def test_a_chain_leaves_unknown_labels_latent():
    structure, inputs, outputs = made_up_task("chain")
    partial = [[None, *y[1:-1], {y[-1], "A"}] for y in outputs]
    assert StructuredModel(structure, epochs=3).fit(inputs, partial).score(inputs, outputs) == 1


def test_weights_for_other_labels_are_refused():
    structure, inputs, outputs = made_up_task("chain", 5)
    model = StructuredModel(structure).fit(inputs, outputs)
    with pytest.raises(StructlatError, match=r"labels \['A', 'B', 'C'\].*\['C', 'B', 'A'\]"):
        model.set_params(structure=LinearChain(["C", "B", "A"], letter)).predict(inputs)


@pytest.mark.parametrize(
    "name, spoiled, message",
    [
        ("chain", ["A"], "example 2 has . steps and 1 labels"),
        ("segments", ["A", "B"], "example 2 .* list of segments .* latent=True"),
        ("segments", [(0, 99, "A")], "example 2 .* within them"),
        ("segments", [(0, 2, "A"), (1, 3, "B")], "of example 2 overlap"),
        ("partners", [0], "example 2 must have, for each"),
    ],
)
def test_a_malformed_output_is_named(name, spoiled, message):
    structure, inputs, outputs = made_up_task(name, 5)
    outputs[2] = spoiled
    with pytest.raises(StructlatError, match=message):
        StructuredModel(structure).fit(inputs, outputs)


@pytest.mark.parametrize("name", TASKS)
def test_an_output_that_the_structure_cannot_give_is_reported(name):
    structure, inputs, outputs = made_up_task(name, 5)
    impossible = {"chain": ["D"] * len(inputs[3]), "segments": [(0, 1, "A")], "order": ["A"] * 10}
    outputs[3] = (impossible | {"partners": outputs[3][::-1], "candidates": "AAA"})[name]
    with pytest.warns(StructlatWarning, match="of 1 of the 5 examples.* example 3"):
        StructuredModel(structure).fit(inputs, outputs)


def test_a_feature_may_not_take_a_name_of_the_structures_own():
    taken = [("<after>", "A")]
    for structure, y in [
        (LinearChain(["A"], lambda x, t: taken), ["A"]),
        (SemiMarkov(["A"], lambda x, start, stop: taken, longest=1), [(0, 1, "A")]),
    ]:
        with pytest.raises(StructlatError, match="is the structure's own"):
            StructuredModel(structure).fit(["x"], [y])
