"""Transcripts to score, in JSON and in NIST's timed formats."""

import json

import pytest

from tests.conftest import cli


@pytest.fixture
def score(write):
    def score(reference, hypothesis, *flags):
        files = write("ref", reference), write("hyp", hypothesis)
        done = cli("score", *files, "--json", *flags)
        result = json.loads(done.stdout)
        return result | {"said": done.stderr, "of": (result["errors"], result["reference_length"])}

    return score


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


TEA = {"audio_filepath": "/data/u1.wav", "duration": 1.5, "text": "warm the kettle"}
POT = {"audio_filepath": "/data/u2.wav", "duration": 1.0, "text": "pour tea"}
PREDICTED = lines(POT | {"pred_text": "pour sea"}, TEA | {"pred_text": "warm the kettle"})
TEXTS = "warm the kettle", "pour tea"


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        (lines(TEA, POT), PREDICTED),
        (PREDICTED, PREDICTED),
        ("u1 warm the kettle\nu2 pour tea\n", PREDICTED),
        (json.dumps([TEA, POT], indent=1), json.dumps({"u2": "pour sea", "u1": TEXTS[0]})),
        (lines(*({"sentence": text} for text in TEXTS)), "warm the kettle\npour sea\n"),
        (" ".join(TEXTS), lines({"segments": [{"text": " warm the kettle"}, {"text": "pour"}]})),
        (
            lines(TEA | {"offset": 0}, TEA | {"offset": 2, "text": "pour tea"}),
            lines(TEA | {"offset": 2.0, "text": "pour sea"}, TEA),
        ),
    ],
    ids=["nemo", "one-manifest", "kaldi", "by-id", "by-place", "whisper", "offsets"],
)
def test_json_transcripts(score, reference, hypothesis):
    assert score(reference, hypothesis)["of"] == (1, 5)


def test_the_syntax_of_json_is_never_scored(score):
    found = score(lines(TEA, POT), PREDICTED, "--unit", "word", "--format", "lines")
    assert found["of"] == (1, 5) and "'pred_text', and not 'text'" in found["said"]


def test_hypotheses_under_an_unknown_key_are_asked_for(score, write):
    both = lines(TEA | {"decoded": "warm the cattle"})
    assert "--hyp-key" in cli("score", write("a", both), write("b", both), ok=False).stderr
    assert score(both, both, "--hyp-key", "decoded")["of"] == (1, 3)


def test_one_word_hypotheses_under_an_unknown_key_are_asked_for(write):
    both = write("both", lines(TEA | {"asr": "warm"}, POT | {"asr": "pour"}))
    assert "under 'asr'" in cli("score", both, both, ok=False).stderr


def test_manifests_in_the_wrong_order_do_not_score_as_perfect(write):
    files = write("hyp", PREDICTED), write("ref", lines(TEA, POT))
    assert "in that order?" in cli("score", *files, ok=False).stderr


def test_a_row_with_no_prediction_is_named(write):
    files = write("ref", lines(TEA, POT)), write("hyp", lines(TEA, POT | {"pred_text": "pour"}))
    assert "hyp:1: expected words under 'pred_text'" in cli("score", *files, ok=False).stderr


STM = """\
call 1 ann 0.0 2.0 warm the kettle
call 1 bob 2.1 4.0 pour tea
call 1 gap 4.0 5.0 IGNORE_TIME_SEGMENT_IN_SCORING
"""


@pytest.mark.parametrize(
    "segments",
    [
        ["0.1 2.2 warm the kettle", "2.3 3.9 poor tea", "4.2 4.8 cough"],
        ["0.0 4.0 warm the kettle poor tea"],
        ["2.9 4.0 tea", "0.0 0.5 warm", "0.5 2.9 the kettle poor"],
        ["0.0 2.0 warm the kettle", "2.0 4.0 so pour tea"],
    ],
    ids=["alike", "joined", "cut-elsewhere", "inserted"],
)
def test_stm_against_stm(score, segments):
    found = score(STM, "".join(f"call 1 7 {segment}\n" for segment in segments), "--by-speaker")
    assert found["of"] == (1, 5)
    assert {name: row["errors"] for name, row in found["speakers"].items()} == {"ann": 0, "bob": 1}


def test_speakers_who_overlap_keep_their_words(score):
    reference = "call 1 ann 0.0 6.0 warm the kettle\ncall 1 bob 0.0 1.0 yes please\n"
    hypothesis = "call 1 s1 0.0 0.9 yes please\ncall 1 s2 0.1 6.0 warm the kettle\n"
    found = score(reference, hypothesis, "--by-speaker")
    assert found["of"] == (0, 5) and found["speakers"].keys() == {"ann", "bob"}


def test_ctm_against_ctm_or_text(score):
    ctm = "Call_1 A 0.6 0.3 tea\nCall_1 A 0.2 0.3 pour\n"
    assert score("Call_1 pour sea\n", ctm)["of"] == (1, 2)
    assert score(ctm, ctm.replace("0.3", "0.25"))["of"] == (0, 2)
