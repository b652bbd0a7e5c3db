import json
import random
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import jiwer
import pytest
from pytest import approx
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2, IOBES

from structlat import StructlatError, metrics
from tests.conftest import FIXTURES, ROOT, cli, need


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


@pytest.fixture
def score(tmp_path):
    def score(reference, hypothesis, *options, ok=True):
        (tmp_path / "ref").write_bytes(reference.encode())
        (tmp_path / "hyp").write_bytes(hypothesis.encode())
        return cli("score", tmp_path / "ref", tmp_path / "hyp", *options, ok=ok)

    return score


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("\nred fox\n\n\n", "\ufeffum\r\nred fox"),
        ("(u1)\nred fox (u2)\n", "red fox (u2)\n\num (u1)\n"),
        ("utt1\nutt2 red fox\n", "utt2\tred fox\nutt1 um\n"),
        ("one\t\ntwo\tred box\ntwo\tred fox\n", "one\tum\ntwo\tred fox\n"),
    ],
)
def test_formats(score, reference, hypothesis):
    found = json.loads(score(reference, hypothesis, "--json").stdout)
    assert (
        found["insertions"],
        found["errors"],
        found["reference_length"],
        found["sentences"],
    ) == (1, 1, 2, 2)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "message"),
    [
        ("a\nb\nc\n", "a\n", [], "ref:2: .*hyp ends after 1 lines"),
        ("a (u1)\nb (u2)\n", "a (u1)\nb (u3)\n", [], "ref:2: the id 'u2' is not in"),
        ("u1 a\n", "u1 a\nu2 b\n", [], "hyp:2: the id 'u2' is not in"),
        ("a (u1)\nb (u1)\n", "a (u1)\n", [], "ref:2: .*also on line 1"),
        ("a O\nb O\n", "a O\n", ["--unit", "tag"], "ref:1: this sentence has 2 tokens"),
    ],
)
def test_the_first_difference_is_named(score, reference, hypothesis, options, message):
    assert re.search(message, score(reference, hypothesis, *options, ok=False).stderr)


def test_tags_and_boundaries(score, tmp_path):
    assert (
        "strict IOB2"
        in score("a O\nb B-X\n", "a O O\nb B-X I-X\n", "--unit", "tag", "--strict").stdout
    )
    (tmp_path / "a.phn").write_text("0 1600 x\n1600 3200 y\n3200 4800 z\n")
    (tmp_path / "b.lab").write_text("0.0 0.105 x\n0.105 0.215 y\n0.215 0.3 z\n")
    found = json.loads(
        cli("score", tmp_path / "a.phn", tmp_path / "b.lab", "--unit", "boundary", "--json").stdout
    )
    assert (found["within_10ms"], found["within_20ms"]) == (0.5, 1)


def test_the_report_keeps_text_as_text(score, tmp_path):
    hostile, page = "<script>alert(1)</script> {x} &amp;", tmp_path / "page.html"
    options = "--html", page, "--alignments", "--confusions", 3, "--against", tmp_path / "ref"
    printed = score(f"{hostile} (<img/src=x>)\n", "{x} &amp; ok (<img/src=x>)\n", *options).stdout
    assert "REF: <script>" in printed and "p = " in printed
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page.read_text("utf-8"))
    assert not {"script", "img", "link"} & set(tags) and {*hostile.split(), "<img/src=x>"} <= set(
        texts
    )


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["score", "README.md", "README.md"], ["info", FIXTURES / "format1-tag.model"]],
)
def test_light_commands_do_not_import_numba(arguments):
    imported = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imported and "numba" not in imported


def test_a_closed_pipe_and_an_ascii_locale(tmp_path):
    (tmp_path / "é").write_text("café\n" * 30_000, "utf-8")
    (tmp_path / "hyp").write_text("x\n" * 30_000)
    ascii_only = "LC_ALL=C PYTHONCOERCECLOCALE=0 PYTHONUTF8=0"
    command = f"{ascii_only} {sys.executable} -m structlat score {tmp_path}/é {tmp_path}/hyp"
    command += " --alignments | head -n 6"
    done = subprocess.run(command, shell=True, capture_output=True, cwd=ROOT, encoding="utf-8")
    assert done.stderr == "" and "REF: café" in done.stdout
