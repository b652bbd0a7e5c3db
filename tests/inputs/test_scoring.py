import json
import random

import pytest
from rapidfuzz.distance import Levenshtein

from structlat import metrics
from tests.conftest import cli


@pytest.fixture
def score(write):
    def score(reference, hypothesis, *flags):
        done = cli("score", write("ref", reference), write("hyp", hypothesis), "--json", *flags)
        return json.loads(done.stdout) | {"said": done.stderr}

    return score


def totals(result):
    return result["errors"], result["reference_length"]


@pytest.mark.parametrize("ids", [("4021-77310-0000", "4021-77310-0001"), ("19-198-7", "19-198-8")])
def test_ids_are_not_scored_as_words(score, ids):
    reference = f"{ids[0]} warm the old kettle\n{ids[1]} pour out some tea\n"
    hypothesis = f"{ids[1]} pour out some sea\n{ids[0]} warm the cold kettle\n"
    found = score(reference, hypothesis)
    assert totals(found) == (2, 8) and "kaldi" in found["said"] and "--format" in found["said"]
    assert score(reference, hypothesis, "--format", "lines")["reference_length"] == 10


def test_first_words_that_may_be_ids_are_named(score):
    assert "--format kaldi" in score("1 a b\n2 c d\n", "1 a b\n2 c e\n")["said"]


def test_sentence_marks_are_not_words(score):
    files = "<s> warm kettle </s> (u1)\n", "warm kettle (u1)\n"
    found = score(*files)
    assert totals(found) == (0, 2) and "--sentence-marks" in found["said"]
    assert totals(score(*files, "--sentence-marks")) == (2, 4)


def test_an4s_own_transcription_against_its_words(score, corpora):
    reference = (corpora / "an4/etc/an4_train.transcription").read_text()
    assert score(reference, reference.replace("<s>", "").replace("</s>", ""))["errors"] == 0


def test_pocketsphinx_hypotheses(score):
    found = score("warm kettle (u1)\ntea (u2)\n", "sea (u2 -977)\nwarm kettle (u1 -4210)\n")
    assert totals(found) == (1, 3)


STM = """\
;; a comment
call A ann 0.0 2.0 <o,f0,female> (uh) warm { the / a } kettle
call A bob 2.0 4.0 pour tea
call A gap 4.0 5.0 IGNORE_TIME_SEGMENT_IN_SCORING
"""
CTM = """\
call A 0.2 0.3 warm 0.9
call A 0.6 0.3 a 0.8
call A 1.0 0.3 kettle 0.9
call A 2.2 0.3 poor 0.4
call A 2.8 0.3 tea 0.9
call A 4.2 0.3 cough 0.1
"""


def test_stm_against_ctm_with_each_speakers_errors(score):
    found = score(STM, CTM, "--by-speaker")
    assert totals(found) == (1, 6) and found["weights"] == "sclite"
    assert {name: totals(row) for name, row in found["speakers"].items()} == {
        "ann": (0, 4),
        "bob": (1, 2),
    }
    assert score(STM, CTM, "--no-markup")["reference_length"] == 10
    assert score(STM, CTM, "--weights", "unit")["weights"] == "unit"


def test_speakers_come_from_ids_or_from_a_file(score, write):
    files = "ann_01 a b\nbob_01 c\nann_02 d\n", "ann_01 a x\nbob_01 c\nann_02 d\n"
    assert totals(score(*files, "--by-speaker")["speakers"]["ann"]) == (1, 3)
    listing = write("utt2spk", "ann_01 x\nann_02 y\nbob_01 y\n")
    assert totals(score(*files, "--utt2spk", listing)["speakers"]["y"]) == (0, 2)


def test_markup_in_plain_lines_is_asked_for(score):
    files = "a (uh) { b / c } d\n", "a c d\n"
    assert score(*files, "--markup")["errors"] == 0 < score(*files)["errors"]


def test_a_difference_of_case_is_named(score):
    assert "--ignore-case" in score("WARM TEA (u1)\n", "warm tea (u1)\n")["said"]


@pytest.mark.parametrize(
    ("scheme", "tags"),
    [("IOE2", "I-PER E-PER O E-LOC"), ("IOE1", "I-PER E-PER I-PER O I-LOC I-LOC")],
)
def test_end_schemes_score_themselves_perfectly(score, scheme, tags):
    text = "".join(f"w {tag}\n" for tag in tags.split())
    found = score(text, text, "--unit", "tag", "--strict")
    assert found["f1"] == 1 and scheme in found["said"] and "--scheme" in found["said"]
    assert score(text, text, "--unit", "tag", "--strict", "--scheme", "iob2")["f1"] == 0


def test_a_stray_label_in_a_reference_is_named_with_its_line(score):
    text = "a B-X\nb I-X\n\n" * 20 + "c _\n"
    found = score(text, text, "--unit", "tag")
    assert found["f1"] == 1 and "ref:61: the label '_'" in found["said"]


def test_a_long_line_is_searched_in_a_band(monkeypatch):
    rng, hints, editops = random.Random(0), [], Levenshtein.editops
    reference = [f"w{rng.randrange(5000)}" for _ in range(200_000)]
    hypothesis = ["wrong" if i % 100 == 0 else word for i, word in enumerate(reference)]

    def watched(*texts, score_hint=None):
        hints.append(score_hint)
        return editops(*texts, score_hint=score_hint)

    monkeypatch.setattr(Levenshtein, "editops", watched)
    assert metrics.error_rates([reference], [hypothesis])["errors"] == 2000
    assert hints[0] is not None


def test_escapes_in_tokens_do_not_reach_the_terminal(write):
    files = write("ref", "a \x1b[2J b\x9b\n"), write("hyp", "a \x1b]0;x\x07 c\n")
    for flags in (["--alignments"], ["--confusions", 5], ["--alignments", "--json"]):
        shown = cli("score", *files, *flags).stdout
        assert "[2J" in shown and not set(shown) & set("\x1b\x07\x9b")
    assert "\x1b" not in cli("score", files[0], "no\x1b[2Jfile", ok=False).stderr
