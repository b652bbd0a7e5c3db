"""Training on chunk F-beta. Its search is in the conformance suite."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from seqeval.metrics.sequence_labeling import precision_recall_fscore_support

import structlat
from structlat import StructlatError, Tagger, losses
from tests import samples
from tests.cli.test_flags import printed

TRAIN, DEV = samples.ambiguous_names(600), samples.ambiguous_names(600, seed=1)
tags = st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"])


def seqeval_f(references, predictions, beta):
    return precision_recall_fscore_support(
        references, predictions, beta=beta, average="micro", zero_division=0
    )[2]


def cues_taken_as_names(tagger):
    sentences = [[(f"cue{n}",) * 2, ("new", "name"), (".", ".")] for n in (1, 3, 5, 7, 9)]
    return sum(found[1] == "B-PER" for found in tagger.predict(sentences))


@given(st.lists(st.tuples(tags, tags), min_size=1, max_size=8), st.sampled_from([0.5, 1, 2]))
def test_its_value_is_seqevals(pairs, beta):
    reference, prediction = map(list, zip(*pairs, strict=True))
    has_chunks = set(reference + prediction) != {"O"}
    expected = 1 - seqeval_f([reference], [prediction], beta) if has_chunks else 0
    assert losses.ChunkF(beta)(reference, prediction) == approx(expected)


@pytest.mark.parametrize("stacking", [True, False])
def test_the_dev_loss_is_one_less_the_corpus_f(stacking):
    # Dev has an ill-formed chunk, and a type that training lacks.
    dev = DEV[0], [["O", "I-PER", "O"], ["B-LOC", "I-LOC", "O"], *DEV[1][2:]]
    tagger = Tagger(loss="f2", template=samples.NAME_AND_CUE, stacking=stacking)
    tagger.fit(*TRAIN, dev=dev)
    kept = [record for record in tagger.history_ if record["best"]][-1]
    assert kept["dev_loss"] == approx(1 - seqeval_f(dev[1], tagger.predict(dev[0]), 2))
    assert all(record["exact"] == 1 for record in tagger.history_)


@pytest.mark.parametrize("dev", [DEV, None])
def test_a_larger_beta_takes_more_doubtful_names(dev):
    # The best rule takes a name whose chance is over F / (1 + beta^2).
    taken = [
        cues_taken_as_names(Tagger(loss=loss, template=samples.NAME_AND_CUE).fit(*TRAIN, dev=dev))
        for loss in ("f0.25", "f1", "f5")
    ]
    assert taken[0] <= 2 and taken[1] in (3, 4) and taken[2] == 5


def test_the_costs_follow_the_dev_f(monkeypatch):
    levels, costs = [], losses.ChunkF._chunk_costs
    monkeypatch.setattr(
        losses.ChunkF, "_chunk_costs", lambda loss, f: levels.append(f) or costs(loss, f)
    )
    tagger = Tagger(loss="f1", template=samples.NAME_AND_CUE, epochs=1, stacking=False)
    first_dev_f = 1 - tagger.fit(*TRAIN, dev=DEV).history_[0]["dev_loss"]
    assert sorted(set(levels)) == approx(sorted([0.5, first_dev_f]))


def test_it_is_named_saved_and_given_to_the_command(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    sentences, labels = samples.tagged(20)
    data.write_text(samples.columns_text(sentences, labels), "utf-8")
    printed("train", "tag", data, "-o", model, "--loss", "f0.5", "--epochs", 1)
    by_object = Tagger(loss=losses.ChunkF(0.5), epochs=1).fit(sentences, labels)
    assert structlat.load(model).predict_nbest(sentences, 1) == by_object.predict_nbest(
        sentences, 1
    )
    for beta, saved in [(0.5, losses.ChunkF(0.5)), (3, "f3")]:
        Tagger(loss=losses.ChunkF(beta), epochs=1).fit(sentences, labels).save(model)
        assert structlat.load(model).fit(sentences, labels).loss == saved


def test_misuse_is_explained():
    for call, message in [
        (lambda: losses.ChunkF(0), "beta must be a positive"),
        (lambda: Tagger(loss="f1").fit([["a"]], [["NOUN"]]), "f1 counts chunks"),
        (lambda: Tagger(loss="f1").certify(*TRAIN), "which f1 is not"),
        (lambda: structlat.G2P(loss=losses.ChunkF()).fit({"a": "A"}), "unknown loss"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()
