"""Tables of tokens and gazetteers as people save them, and tagging data that cannot be right."""

import json
import logging

import pytest

import structlat
from structlat import InputError, StructlatError, Tagger, read_columns, read_spans
from structlat.io.tags.gazetteers import read_gazetteer
from structlat.tagging.features.gazetteers import GazetteerEncoder
from tests.cli.test_flags import printed, run
from tests.spans.conftest import jsonl

NAMES = ["Ada", "Alan", "Grace", "Linus"]
X = [[name, "left", town, "."] for name in NAMES for town in ("Oslo", "Quito", "Perth", "Lyon")]
Y = [["B-PER", "O", "B-LOC", "O"]] * len(X)
RECORDS = [{"text": " ".join(words), "spans": [[0, len(words[0]), "PER"]]} for words in X]

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped as a header")


def table(row, end="\n", sentences=X):
    """Write each token by the format `row`, and `end` after each sentence."""
    return "".join(
        "".join(
            row.format(word=word, tag=tag, n=n, i=i, first=f"Sentence: {n}" * (i == 1)) + "\n"
            for i, (word, tag) in enumerate(zip(words, Y[0], strict=True), 1)
        )
        + end
        for n, words in enumerate(sentences, 1)
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "model"
    Tagger(epochs=2).fit(X, Y).save(path)
    return path


@pytest.fixture
def refusals(model, tmp_path):
    """Check that `train tag` and `evaluate` both refuse a file, and that no model is written."""

    def refusals(data, cause):
        for command in (["train", "tag", data, "-o", tmp_path / "new"], ["evaluate", model, data]):
            with pytest.raises(InputError, match=cause):
                run(*command)
        assert not (tmp_path / "new").exists()

    return refusals


# Columns.


@pytest.mark.parametrize("row", ["{word} -X- _ {tag}", "{word}\tNN\t{tag}"])
def test_columns_that_never_change_do_not_keep_a_model_from_raw_text(write, tmp_path, row):
    data = write("export.conll", "-DOCSTART- -X- O\n" + table(row))
    printed("train", "tag", data, "-o", tmp_path / "new", "--epochs", 2)
    [spans] = structlat.load(tmp_path / "new").predict_spans(["Ada left Lyon."])
    assert [span.text for span in spans] == ["Ada", "Lyon"]
    assert json.loads(printed("evaluate", tmp_path / "new", data, "--json"))["f1"] == 1
    assert "Ada" in printed("predict", tmp_path / "new", data)


def test_a_column_that_changes_only_late_in_the_file_is_kept(write):
    data = write("data", table("{word} _ {tag}", sentences=X * 2000) + "Bo bold B-PER\n")
    sentences, _ = read_columns(data)
    assert (sentences[0][0], sentences[-1]) == (("Ada", "_"), [("Bo", "bold")])


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("Sentence #,Word,Tag\n", "{first},{word},{tag}", None),
        ("Sentence #,Word,Tag\n", "{first},{word},{tag}", [2, 3]),
        ("sentence_id,words,labels\n", "{n},{word},{tag}", None),
        ("word;tag;sentence\n", "{word};{tag};{n}", None),
        ("", "s{n}\t{word}\t{tag}", None),
        ("", "{i}\t{word}\t{tag}", [2, 3]),
    ],
)
def test_a_column_may_say_where_sentences_start(write, header, row, columns):
    copies = 1000  # for several blocks
    data = write("data", header + table(row, end="", sentences=X * copies))
    assert read_columns(data, columns=columns) == (X * copies, Y * copies)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("{word}\t{tag}", end=""), "64 tokens are one sentence. Put a blank row"),
        (table("{word}\t{tag}", "", X * 5).replace(".", "x"), "320 tokens are one sentence"),
        (table("{word}\t{tag}\n"), "a blank row follows every token"),
        (table("{word}\t{tag}\tx{i}"), "column 2 holds chunk tags.*--columns 1,2"),
        (table("{word}\tNN"), "every label is 'NN'|the reference has no entities"),
        (
            "id,text,label\n" + "".join(f"{n},{' '.join(x)},[]\n" for n, x in enumerate(X)),
            "2 holds whole texts",
        ),
    ],
    ids=[
        "no blank rows",
        "nor stops",
        "double spaced",
        "label not last",
        "one label",
        "CSV export",
    ],
)
def test_columns_that_cannot_be_right_are_refused(write, refusals, text, cause):
    refusals(write("data", text.replace("B-LOC", "I-LOC")), cause)


def test_a_stray_blank_row_does_not_hide_a_named_column_of_sentences(write):
    rows = table("{word};{tag};{n}", end="").replace(";1\nAda", ";1\n\nAda")
    assert read_columns(write("data", "word;tag;sentence\n" + rows)) == (X, Y)


def test_a_column_named_sent_may_hold_sentiments(write):
    data = write("data", "word;tag;sent\nA;D;none\nfine;J;good\nday;N;none\n")
    assert read_columns(data)[1] == [["none", "good", "none"]]


def test_a_second_column_of_chunk_tags_is_named(write, caplog):
    caplog.set_level(logging.INFO, "structlat")
    read_columns(write("data", table("{word}\t{tag}\t{tag}")), columns=[1, 3])
    assert "column 2 has chunk tags, and is not used" in caplog.text


def test_fit_refuses_what_cannot_be_a_corpus():
    for sentences, labels, cause in [
        ([sum(X, [])], [sum(Y, [])], "one sentence"),
        (X, [["O"] * 4] * len(X), "every label is 'O'"),
        (Y, X, "give the sentences first"),
    ]:
        with pytest.raises(StructlatError, match=cause):
            Tagger().fit(sentences, labels)


def test_text_with_no_entities_can_continue_a_model_and_score_it(model, write, tmp_path):
    outside, data = [["O"] * 4] * len(X), write("data", table("{word}\tO"))
    with pytest.raises(InputError, match="every label is 'O'"):
        run("train", "tag", data, "-o", tmp_path / "new")
    run("train", "tag", data, "-o", tmp_path / "new", "--init", model)
    continued = Tagger().fit(X, outside, init=model)
    assert continued.predict(X) == structlat.load(tmp_path / "new").predict(X) == outside
    with pytest.warns(structlat.StructlatWarning, match="the reference has no entities"):
        assert structlat.load(model).evaluate(X, outside)["accuracy"] < 1
    with pytest.warns(structlat.StructlatWarning, match="the reference has no entities"):
        assert json.loads(printed("evaluate", model, data, "--json"))["precision"] == 0
    assert "scheme: iob2" in printed("info", model)


def test_one_long_sequence_that_is_no_text_can_be_learned():
    bases, labels = list("acgt" * 300), list("xxyy" * 300)
    assert Tagger(epochs=2).fit([bases], [labels]).predict([bases]) == [labels]


# Spans.


def shifted(to_start, to_end, every=1):
    return [
        {
            "text": f"Meet {r['text']}",
            "spans": [[5 + to_start * moves, end + 5 + to_end * moves, x]],
        }
        for n, r in enumerate(RECORDS)
        for _, end, x in r["spans"]
        for moves in [n % every == 0]
    ]


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([{"text": "Ada", "spans": []}], "none of the 1 texts has a span"),
        ([{"text": "Ada", "Entities": [{"Offset": 0}]}], "If spans are under 'Entities'"),
        (shifted(0, -1), "16 of 16 spans start or end inside a word.*one past"),
        (shifted(0, -1, every=2), "8 of 16 spans start or end inside a word.*one past"),
        (shifted(2, 3, every=2), "8 of 16 spans start or end inside a word.*see (--)?offsets"),
    ],
    ids=["no spans", "an unknown shape", "inclusive ends", "in half", "drift"],
)
def test_spans_that_cannot_be_right_are_refused(write, refusals, model, records, cause):
    data = write("data.jsonl", jsonl(records))
    refusals(data, cause)
    with pytest.raises(InputError, match=cause):
        run("score", data, data, "--unit", "span")
    for call in (Tagger().fit, structlat.load(model).evaluate):
        with pytest.raises(InputError, match=cause):
            call(records)


def test_spans_that_leave_out_a_prefix_are_not_taken_for_wrong_offsets(write):
    rows = [{"text": "גר בחיפה", "spans": [[4, 8, "LOC"]]}] * 6 + RECORDS[:10]
    data = write("data.jsonl", jsonl(rows))
    assert json.loads(printed("score", data, data, "--json"))["f1"] == 1


def test_flags_name_the_keys_and_the_unit(write, model):
    rows = [{"text": "?", "body": "😀 Ada left", "a": [[0, 1, "X"]], "b": [[3, 6, "PER"]]}]
    data, flags = write("data.jsonl", jsonl(rows)), ["--text-key", "body"]
    found = json.loads(printed("predict", model, data, *flags))["spans"]
    assert "Ada" in [span["text"] for span in found]
    flags += ["--spans-key", "b", "--offsets", "utf-16", "--json"]
    assert "PER" in json.loads(printed("evaluate", model, data, *flags))["types"]
    refused = run("evaluate", model, write("columns", table("{word} {tag}")), *flags)
    assert refused.exit_code == 2
    assert "--text-key does not apply here: it is only for files of spans" in refused.stderr


@pytest.mark.parametrize("passes", [1, 2])
def test_predictions_are_scored_against_the_annotations_beside_them(write, model, passes):
    record = {"text": "Ada left Oslo .", "_input_hash": 1, "label": [[0, 3, "PER"]]}
    data = write("data.jsonl", jsonl([record] * passes))
    found = write("found.jsonl", printed("predict", model, data))
    scores = json.loads(printed("score", found, found, "--json"))
    assert (scores["precision"], scores["recall"]) == (0.5, 1)
    assert scores == json.loads(printed("evaluate", model, data, "--json"))
    assert len(read_spans(found)) == 1


def test_what_was_understood(write):
    found = json.loads(printed("check", write("data.jsonl", jsonl(RECORDS)), "--json"))
    assert found["counts"] == {"texts": 16, "spans": 16, "sentences": 16, "tokens": 64}
    assert (found["labels"], found["examples"][0]) == ({"PER": 16}, "[Ada PER] left Oslo .")
    data = write("data", table("{i} {word} {tag}"))
    found = json.loads(printed("check", data, "--columns", "2,3", "--json"))
    assert found["format"] == "columns (spaces)"
    assert found["counts"] == {"sentences": 16, "tokens": 64}
    assert found["examples"][0] == "Ada/B-PER left/O Oslo/B-LOC ./O" and len(found["examples"]) == 3


# Gazetteers.


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", "name,type\nOslo,town\nQuito,Town\n"),
        ("list.tsv", "Label\tEntity\tsource\ntown\tOslo\tmap\nTOWN \tQuito\tmap\n"),
        ("town.txt", "Town\nOslo\nQuito\n"),
        ("town.txt", "Oslo\nQuito\tTown\n"),
    ],
)
def test_a_gazetteers_header_is_skipped_and_its_types_ignore_case(write, name, text):
    assert read_gazetteer(write(name, text)) == {"town": ["Oslo", "Quito"]}


def test_types_ignore_case_across_gazetteers():
    assert len(GazetteerEncoder.of([{"town": ["Oslo"]}, {"Town": ["Quito"]}]).types) == 1
