"""What `score` and `evaluate` count, test and refuse."""

import json
import os
import random

import pytest

from structlat import StructlatWarning, Tagger, metrics
from tests import samples
from tests.conftest import FIXTURES, cli


def scored(*arguments):
    done = cli("score", *arguments, "--json")
    return json.loads(done.stdout) | {"said": done.stderr}


def columns(sentences):
    return "".join("".join(f"w\t{tag}\n" for tag in tags.split()) + "\n" for tags in sentences)


def span_lines(spans):
    return "".join(json.dumps({"text": "aa bb cc dd", "spans": row}) + "\n" for row in spans)


def test_the_interval_and_the_test_of_spans_are_of_f1(write):
    a, b, c, d = ([start, start + 2, "X"] for start in range(0, 12, 3))
    reference = write("ref.jsonl", span_lines([[a, b]] * 40))
    # The first makes fewer errors, and the second has the better F1.
    shy = write("shy.jsonl", span_lines([[a]] * 30 + [[]] * 10))
    bold = write("bold.jsonl", span_lines([[a, b, c, d]] * 40))
    found = scored(reference, shy, "--against", bold, "--interval")
    assert found["against"]["difference"] == pytest.approx(found["f1"] - 2 / 3)
    assert found["against"]["interval"][1] < 0 and found["against"]["figure"] == "F1"
    assert found["interval"][0] < found["f1"] < found["interval"][1] < 0.625


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_the_interval_and_the_test_of_chunks_are_of_f1(write, flags):
    rng, tags = random.Random(0), ["B-X", "I-X", "B-Y", "O", "O"]
    sides = [[" ".join(rng.choices(tags, k=3)) for _ in range(200)] for _ in range(3)]
    reference, first, second = (write(f"{n}.tsv", columns(side)) for n, side in enumerate(sides))
    flags = ["--unit", "tag", *flags]
    found = scored(reference, first, "--against", second, "--interval", *flags)
    other = scored(reference, second, *flags)
    assert found["against"]["difference"] == pytest.approx(found["f1"] - other["f1"])
    assert found["interval"] == pytest.approx([found["f1"]] * 2, abs=0.06)


def test_each_interval_of_g2p_names_its_figure(write):
    lexicon = {word: [[*phones, "Q"]] for word, [phones] in samples.lexicon(30).items()}
    arguments = FIXTURES / "format1-g2p.model", write("test", samples.lexicon_text(lexicon))
    assert "interval of WER: 100.00% to 100.00%" in cli("evaluate", *arguments, "--interval").stdout
    found = json.loads(cli("evaluate", *arguments, "--interval", "--json").stdout)
    assert found["interval_of"] == "PER" and found["interval"][1] < found["wer_interval"][0]


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("a so-called plan", "a so called plan"),
        ("wait—now, and/or later...soon", "wait now and or later soon"),
        ("10-20 of 1,000 in the U.S.", "10 20 of 1000 in the US"),
        ("‘we’re’ well-off (3.5%).", "we're well off 3.5%"),
        ("¿«hasta»-luego?", "hasta luego"),
    ],
)
def test_punctuation_between_words_separates_them(reference, hypothesis):
    assert metrics.error_rates(reference, hypothesis, ignore_punctuation=True)["errors"] == 0


@pytest.mark.parametrize(
    "pair",
    ["3.5% 35", "3.5 35", "3,5 35", "5% 5", "we're were", "(-5) 5", ".5 5", "1/2 12", "C# C"],
)
def test_punctuation_that_is_spoken_counts(pair):
    assert metrics.error_rates(*pair.split(), ignore_punctuation=True)["errors"] == 1


def test_punctuation_in_markup_phones_and_unspaced_text():
    def errors(*texts, **options):
        return metrics.error_rates(*texts, ignore_punctuation=True, **options)["errors"]

    assert errors("(uh-huh) { so-so / bad }", "so so", markup=True) == 0
    assert errors("ax-h b", "ah b", fold="timit39") == 0
    assert errors("雨停了，“走吧”。OK、好", "雨停了走吧OK好", unit="char") == 0


def test_unspaced_text_is_counted_by_its_characters(write):
    files = (
        write("ref", "请打开 wifi 设置\n雨がやんだ\n"),
        write("hyp", "请打开wifi设备\n雨がやんだ\n"),
    )
    found = scored(*files)
    assert (found["errors"], found["reference_length"], found["unit"]) == (1, 11, "mixed")
    assert "--unit" in found["said"] and scored(*files, "--unit", "mixed")["errors"] == 1
    assert "--unit mixed" in scored(*files, "--unit", "word")["said"]
    with pytest.warns(StructlatWarning, match="unit='mixed'"):
        metrics.error_rates("ฝนหยุดตกแล้ว", "ฝนหยุดแล้ว")


def test_text_that_is_cut_into_words_keeps_its_words(write):
    words = write("words", "请 打开 设置\n雨 停 了\n")
    assert scored(words, words)["unit"] == "word"
    assert scored(words, write("joined", "请打开设置\n雨停了\n"))["errors"] == 0


@pytest.mark.parametrize("form", ["{1}-{0}", "{1}_{0}", "{0}:{1}"])
def test_chunk_tags_in_other_spellings(form):
    def spelled(tags):
        return [[tag if tag == "O" else form.format(*tag.split("-")) for tag in tags.split()]]

    sides = spelled("B-PER I-PER O B-LOC"), spelled("B-PER O O B-LOC")
    for strict in (False, True):
        found = metrics.tagging_scores(*sides, strict=strict)
        assert (found["f1"], found["types"]["LOC"]["f1"]) == (0.5, 1)


def test_suffix_tags_in_train_evaluate_and_score(write, tmp_path):
    gold = write("gold.tsv", "Ada\tPER-B\nKing\tPER-I\nleft\tO\n\n" * 5)
    said = cli("train", "tag", gold, "-o", tmp_path / "model", "--quiet").stderr
    assert said.count("learned as plain labels") == 1 and "'B-PER'" in said
    assert json.loads(cli("evaluate", tmp_path / "model", gold, "--json").stdout)["f1"] == 1
    assert scored(gold, gold)["reference_chunks"] == 5
    with pytest.warns(StructlatWarning, match="plain labels"):
        Tagger(epochs=1).fit([["Ada", "left"]], [["PER-B", "O"]])


def test_tags_with_no_f1_say_why(write):
    bare = write("bare", columns(["PER O O O LOC"]))
    assert "no F1, since labels such as 'PER'" in scored(bare, bare, "--unit", "tag")["said"]


def test_a_column_of_tags_that_is_not_scored_is_named(write):
    both = write("both", "Ada B-PER O\nleft O B-LOC\n")
    assert "not the chunk tags of column 2" in scored(both, both, "--unit", "tag")["said"]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "flags", "cause"),
    [
        ("utt_1\nutt_2\n", "utt_1 tea\nutt_2 pot\n", [], "ref has no words"),
        (columns(["O O"]), columns(["B-X O"]), ["--unit", "tag"], "ref has no chunks"),
        (span_lines([[]]), span_lines([[[0, 2, "X"]]]), [], "spans"),
        ("{'text': 'tea'}\n", "{'text': 'sea'}\n", [], "looks like JSON"),
        ("1\n00:00:01,000 --> 00:00:02,000\ntea\n",) * 2 + ([], "looks like subtitles"),
        ("path\tsentence\na.mp3\ttea\n",) * 2 + ([], "looks like a table"),
        ("LJ01|warm tea\nLJ02|pour\n",) * 2 + ([], "looks like a table"),
        ("tea\n", "sea\n", ["--strict"], "--strict does not apply"),
    ],
    ids=["words", "chunks", "spans", "json", "subtitles", "header", "bars", "option"],
)
def test_a_score_that_cannot_be_right_is_refused(write, reference, hypothesis, flags, cause):
    files = write("ref", reference), write("hyp", hypothesis)
    assert cause in cli("score", *files, *flags, ok=False).stderr


def test_ids_and_file_names_are_text_in_the_page(write, tmp_path):
    page = tmp_path / "page.html"
    cli("score", write("a", "tea (u\x1b1)\n"), write("b", "sea (u\x1b1)\n"), "--html", page)
    assert "u\\u001b1" in page.read_text("utf-8")
    odd = write(os.fsdecode(b"caf\xe9\x1b<b>.jsonl"), span_lines([[[0, 2, "X\x1b"]]]))
    cli("score", odd, write("none.jsonl", span_lines([[]])), "--html", page)
    text = page.read_text("utf-8")
    assert "caf\\udce9\\u001b&lt;b&gt;" in text and "\x1b" not in text


def test_score_takes_the_flag_that_chooses_among_keys_of_spans(write):
    row = {"text": "aa bb cc dd", "ann": [[0, 2, "X"]], "bo": [[3, 5, "X"]]}
    files = write("ref.jsonl", json.dumps(row)), write("hyp.jsonl", span_lines([row["ann"]]))
    assert "--spans-key" in cli("score", *files, ok=False).stderr
    assert [scored(*files, "--spans-key", key)["f1"] for key in ("ann", "bo")] == [1, 0]
