"""The stacking stage. Its structure is in the conformance suite."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import structlat
from structlat import G2P, Recognizer, StructlatError, StructlatWarning, Tagger
from structlat.learn import stacking
from structlat.speech.training import training_sets, warm_start
from tests import samples
from tests.cli.test_flags import printed
from tests.released.runs import FRAMES, as_frames, as_words, noisy_lexicon

TRAIN, DEV = samples.ambiguous_names(150), samples.ambiguous_names(150, seed=1)


def tagger(loss="hamming", **params):
    return Tagger(template=samples.NAME_AND_CUE, loss=loss, **params)


def stacked(model):
    return [record for record in model.history_ if record.get("stacking")]


def speech(size, seed, words=False):
    """Noisy enough to be misheard, with five recordings for each speaker."""
    found, rng = as_frames(samples.recordings(size, seed), seed), np.random.default_rng(seed)
    found = [
        replace(r, source=r.source + rng.normal(0, 1.5, r.source.shape), speaker=f"{seed} {n // 5}")
        for n, r in enumerate(found)
    ]
    return as_words(found, seed) if words else found


@pytest.mark.parametrize(
    ("params", "dev", "stacks"),
    [
        ({}, DEV, False),
        ({"loss": None}, DEV, True),
        ({"loss": "f1", "stacking": False}, DEV, False),
        ({"scheme": None, "stacking": True}, DEV, True),
        ({"loss": "f1", "surrogate": "log"}, None, True),
        ({"folds": 2}, None, True),
        ({"folds": 0}, DEV, True),
    ],
)
def test_when_a_tagger_stacks(params, dev, stacks):
    assert bool(stacked(tagger(**params).fit(*TRAIN, dev=dev))) == stacks


def test_history_has_the_dev_loss_before_and_after():
    before, after = (tagger(folds=folds).fit(*TRAIN, dev=DEV) for folds in (None, 0))
    errors = [model.evaluate(*DEV)["errors"] / len(DEV[0]) for model in (before, after)]
    first, *_, last = [record for record in stacked(after) if record["best"]]
    assert (first["epoch"], first["stage"]) == (0, 2)
    assert [first["dev_loss"], last["dev_loss"]] == approx(errors) and errors[1] <= errors[0]


def test_folds_are_scored_by_models_that_have_not_seen_them():
    model = tagger(folds=3).fit(*TRAIN)
    assert model.score(*TRAIN) > 0.97  # it knows its training set by heart
    assert stacked(model)[0]["dev_loss"] > 0.2


def test_coefficients_that_do_harm_are_dropped(monkeypatch):
    wild = structlat.tagging.defaults.STACKING
    wild = wild._replace(stage=replace(wild.stage, surrogate="perceptron", rate=1e3, average=False))
    monkeypatch.setattr("structlat.tagging.defaults.STACKING", wild)
    before, after = (tagger(folds=folds).fit(*TRAIN, dev=DEV) for folds in (None, 0))
    assert after.predict_nbest(DEV[0], 1) == before.predict_nbest(DEV[0], 1)
    assert [record["best"] for record in stacked(after)] == [True] + [False] * 3


def test_ctrl_c_keeps_the_model_from_before(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before, model = tagger().fit(*TRAIN), tagger(stacking=True)
    monkeypatch.setattr(stacking.Stack, "score", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*TRAIN)
    assert model.interrupted_ and model.predict_nbest(DEV[0], 1) == before.predict_nbest(DEV[0], 1)


def test_shards_and_threads_stack(tmp_path, monkeypatch):
    monkeypatch.setattr("structlat.tagging.training.corpus._SHARD_TOKENS", 100)
    model = tagger(loss="f5", shards=tmp_path, jobs=2).fit(*TRAIN)
    assert stacked(model) and model.evaluate(*DEV)["recall"] > 0.9


def test_g2p_has_nothing_to_stack_at_normal_effort():
    with pytest.warns(StructlatWarning, match="no effect at normal effort"):
        assert not stacked(G2P(epochs=2, folds=2).fit(noisy_lexicon(60, 0)))


@pytest.mark.parametrize("words", [False, True])
def test_a_recogniser_learns_its_way_out_of_a_bad_constant(words, monkeypatch):
    monkeypatch.setattr(warm_start, "_PHONE_LANGUAGE_MODEL", (2.5, 6.0))
    monkeypatch.setattr(warm_start, "_WORD_LANGUAGE_MODEL", (8.0, 22.0))
    train, test = speech(40, 0, words), speech(20, 1, words)
    params = FRAMES | {"lexicon": samples.WORDS if words else None}
    before, after = Recognizer(stacking=False, **params), Recognizer(**params)
    rates = [model.fit(train).evaluate(test)["rate"] for model in (before, after)]
    assert not before.history_ and after.history_ == stacked(after)
    assert rates[1] < 0.7 * rates[0]


def test_a_fold_of_speech_shares_no_speaker_with_its_models(monkeypatch):
    seen = []

    def spy(name):
        def fit(model, utterances, *rest):
            seen.append({utterance.features.recording.speaker for utterance in utterances})
            return original(model, utterances, *rest)

        original = getattr(training_sets, name)
        monkeypatch.setattr(training_sets, name, fit)

    spy("refit_gmm"), spy("fit_warm_weights")
    Recognizer(folds=2, **FRAMES).fit(speech(40, 0))
    everyone, gmm, classifier, other_gmm, other_classifier = seen
    assert gmm == classifier and other_gmm == other_classifier == everyone - gmm and len(gmm) == 4


@pytest.mark.parametrize("all_weights", [False, True])
def test_the_surrogate_is_that_of_a_recognisers_first_stage(all_weights):
    model = Recognizer(surrogate="hinge", epochs=1, all_weights=all_weights, **FRAMES)
    model.fit(speech(40, 0), dev=speech(5, 1))
    large = [record["surrogate"] for record in model.history_ if record not in stacked(model)]
    assert large == ["hinge"] * all_weights
    assert stacked(model)[-1]["surrogate"] == ("ramp-both" if all_weights else "hinge")


def test_the_commands_flags(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_text(samples.columns_text(*TRAIN), "utf-8")
    train = "train", "tag", data, "-o", model, "--epochs", 1
    for flags, stacks in [
        (["--stacking"], True),
        (["--folds", 2], True),
        (["--loss", "f1", "--no-stacking"], False),
    ]:
        printed(*train, *flags)
        assert ("stage 3: stacking by ramp-both" in printed("info", model)) == stacks


def test_misuse_is_explained(tmp_path):
    with pytest.warns(StructlatWarning, match="needs 40 examples"):
        tagger(stacking=True).fit(TRAIN[0][:10], TRAIN[1][:10])
    with pytest.warns(StructlatWarning, match="add B to the template"):
        Tagger(template="U:%x[0,0]", loss="f1", epochs=1).fit(*TRAIN)
    for call, message in [
        (lambda: tagger(folds=1).fit(*TRAIN), "folds must be"),
        (lambda: tagger(folds=2, stacking=False).fit(*TRAIN), "turned off"),
        (lambda: Recognizer(stacking=True, shards=tmp_path).fit([]), "no shards"),
    ]:
        with pytest.raises(StructlatError, match=message):
            call()


def test_the_pieces_of_one_recording_are_never_split_between_folds(monkeypatch):
    monkeypatch.setattr("structlat.speech.training.training_sets._PIECE", 4)
    [long] = as_frames([structlat.Recording(*samples.spoken(["MA", "SI"] * 30))], 0)
    one, two = (Recognizer(**FRAMES).fit([long] * count) for count in (1, 2))
    assert one.history_ and not stacked(one) and stacked(two) == two.history_
