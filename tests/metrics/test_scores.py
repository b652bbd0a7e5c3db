import json
import random
import re
import shutil
import subprocess

import jiwer
import pytest
from pytest import approx
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2, IOBES

from structlat import StructlatError, metrics
from tests.conftest import cli, need


@pytest.fixture(scope="module")
def pairs():
    rng = random.Random(0)

    def text(least):
        return " ".join(
            rng.choices(
                ["a", "A", "b", "cat", "dog", "e"][: rng.randint(2, 6)], k=rng.randint(least, 14)
            )
        )

    return [(text(1), text(0)) for _ in range(10_000)]


def counts(result):
    return result["substitutions"], result["deletions"], result["insertions"]


def test_errors_equal_jiwers(pairs):
    for unit, process, some in [
        ("word", jiwer.process_words, pairs),
        ("char", jiwer.process_characters, pairs[:1000]),
    ]:
        references, hypotheses = map(list, zip(*some, strict=True))
        theirs = process(references, hypotheses)
        total = theirs.substitutions + theirs.deletions + theirs.insertions
        assert metrics.error_rates(references, hypotheses, unit=unit)["errors"] == total


def test_counts_equal_sclites(pairs, tmp_path):
    need(shutil.which("sctk"), "sclite: install Debian's sctk")
    for side, name in enumerate(("ref", "hyp")):
        (tmp_path / name).write_text(
            "".join(f"{pair[side]} (s_{i})\n" for i, pair in enumerate(pairs))
        )
    command = "sctk sclite -s -r ref trn -h hyp trn -i rm -o pra stdout"
    printed = subprocess.run(
        command.split(), cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    theirs = {
        int(i): tuple(map(int, n))
        for i, *n in re.findall(r"id: \(s_(\d+)\)\nScores: \(.*\) \d+ (\d+) (\d+) (\d+)", printed)
    }
    assert {
        i: counts(metrics.error_rates(*pair, weights="sclite")) for i, pair in enumerate(pairs)
    } == theirs
    ours = json.loads(
        cli("score", tmp_path / "ref", tmp_path / "hyp", "--weights", "sclite", "--json").stdout
    )
    assert counts(ours) == tuple(map(sum, zip(*theirs.values(), strict=True)))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("roles", "scheme"), [("BBI", IOB2), ("BIES", IOBES)])
def test_chunk_scores_equal_seqevals(roles, scheme, strict):
    rng, tags = (
        random.Random(0),
        ["O", *(f"{role}-{kind}" for role in roles for kind in ("X", "Y-Z"))],
    )
    gold = [rng.choices(tags, k=rng.randint(1, 9)) for _ in range(10_000)]
    found = [[tag if rng.random() < 0.8 else rng.choice(tags) for tag in row] for row in gold]
    mode = {"mode": "strict", "scheme": scheme} if strict else {}
    theirs, ours = (
        seqeval.classification_report(gold, found, output_dict=True, **mode),
        metrics.tagging_scores(gold, found, strict=strict),
    )
    for name, row in {"micro avg": ours, **ours["types"]}.items():
        assert [row[key] for key in ("precision", "recall", "f1", "reference_chunks")] == approx(
            list(theirs[name].values())
        )


def test_scores_that_mislead_elsewhere():
    assert counts(found := metrics.error_rates(["", "red fox"], ["um", "red fox"])) == (0, 0, 1)
    assert (found["rate"], found["sentence_error_rate"]) == (0.5, 0.5)
    assert (
        metrics.error_rates(["yes", "one two three four"], ["no", "one two three four"])["rate"]
        == 0.2
    )
    assert metrics.error_rates("a b c d", "d")["errors"] == 3
    assert metrics.error_rates("a b c d e", "d e x y z")["errors"] == 5
    assert counts(metrics.error_rates("a b c d e", "d e x y z", weights="sclite")) == (0, 3, 3)
    chunks = [["O", "B-LOC", "I-LOC"]], [["O", "I-LOC", "I-LOC"]]
    lenient, strict = (metrics.tagging_scores(*chunks, strict=mode) for mode in (False, True))
    assert (lenient["f1"], lenient["rule"], strict["f1"], strict["rule"]) == (
        1,
        "conlleval",
        0,
        "strict IOB2",
    )
    plain = metrics.tagging_scores([["VBD"]], [["XBD"]])
    assert plain["accuracy"] == 0 and "f1" not in plain
    with pytest.raises(StructlatError, match="2 references but 1"):
        metrics.error_rates(["a", "b"], ["a"])


def test_text_is_kept_unless_asked():
    def errors(**options):
        return metrics.error_rates("Hello, café - World", "hello cafe\u0301 World", **options)[
            "errors"
        ]

    assert [
        errors(),
        errors(ignore_punctuation=True),
        errors(ignore_punctuation=True, ignore_case=True),
    ] == [2, 1, 0]


def test_several_references_and_folding(tmp_path):
    assert metrics.error_rates(["a b"], ["a c d"], more_references=[["a c d e"]])["rate"] == 0.25
    assert metrics.fold_phones(["h#", "pau", "q", "ax-h", "bcl", "epi", "zh"], "timit39") == [
        "sil",
        "ah",
        "sil",
        "sh",
    ]
    (tmp_path / "map").write_text("x y\nq\n")
    assert metrics.error_rates("x q b", "y b", fold=tmp_path / "map")["errors"] == 0


def test_timit_folds_to_48_and_39(corpora):
    phones = {
        line.split()[2]
        for path in corpora.glob("nltk_data/corpora/timit/*/*.phn")
        for line in path.read_text().splitlines()
    }
    assert [
        len(set(metrics.fold_phones(sorted(phones), name))) for name in ("timit48", "timit39")
    ] == [48, 39]


def test_looking_at_errors():
    assert metrics.align_tokens("a b c d", "x a c e") in (
        [(None, "x"), ("a", "a"), ("b", None), ("c", "c"), ("d", "e")],
        [("a", "x"), ("b", "a"), ("c", "c"), ("d", "e")],
    )
    assert metrics.confusions(["a b", "b c d"], ["a x", "x c"], 1) == [("b", "x", 2)]
    references, worse, better = ["a"] * 400, ["b"] * 80 + ["a"] * 320, ["b"] * 70 + ["a"] * 330
    assert metrics.bootstrap_interval(references, worse) == approx([0.161, 0.239], abs=0.006)
    test = metrics.paired_test(references, worse, better)
    assert (
        test["difference"] == approx(0.025) and test["interval"][0] > 0 and test["p_value"] < 0.01
    )
    assert metrics.paired_test(references, worse, better[::-1])["p_value"] > 0.3


def test_a_fold_map_is_normalised_as_the_tokens_are():
    options = {"ignore_case": True, "ignore_punctuation": True}
    fold = {"AH0": "AH", "h#": "sil", "e\u0301": "e"}
    assert metrics.error_rates(["AH0 h# \xe9"], ["AH sil e"], fold=fold, **options)["errors"] == 0
