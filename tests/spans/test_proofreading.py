"""Proofreading tags and spans: what is listed, and that the list can be read back."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from structlat import Document, InputError, StructlatError, StructlatWarning, Tagger, read_spans
from structlat.cli.main import cli as commands
from structlat.tagging.proofreading.disagreements import Concordance, Disagreement, suspicion
from tests import samples
from tests.conftest import cli
from tests.spans.conftest import documents, jsonl, prodigy, triples


def varied(number, document):
    """Add sentences that differ from text to text, since copies all fall in one fold."""
    word = ["now", "then", "today", "again", "too", "first", "last"][number % 7]
    extra = f"Ask Kim{number} {word}. It rained 🌧️ all day {word}."
    start = len(document.text) + 4
    spans = [*document.spans, (start, start + len(f"Kim{number}"), "PER")]
    return Document(document.text + extra, spans)


CLEAN = [varied(*pair) for pair in enumerate(documents(60))]
# Each has its mistake in its second sentence, after an emoji and a CR LF.
OPENING = "It rained 🌧️ all day.\r\n"


def slip(sentence, *marked):
    text = OPENING + sentence
    return Document(text, [(text.rindex(x), text.rindex(x) + len(x), label) for x, label in marked])


SLIPS = {
    "wrong label": slip("Alan went to London now.", ("Alan", "PER"), ("London", "PER")),
    "wrong edges": slip("Ask Ada Lovelace now.", ("Ada", "PER")),
    "spurious span": slip("It rained all day here.", ("rained", "LOC")),
    "missed span": slip("Alan went to New York then.", ("Alan", "PER")),
}
CHANGES = {
    "wrong label": "[London PER] → [London LOC]",
    "wrong edges": "[Ada PER] → [Ada Lovelace PER]",
    "spurious span": "[rained LOC] → rained",
    "missed span": "New York → [New York LOC]",
}
CORPUS = [*CLEAN, *SLIPS.values()]


def doubted(sentences, labels=None, count=50, folds=5, **params):
    return Tagger(**params).proofread(sentences, labels, count=count, folds=folds)


def run(*arguments):
    return CliRunner().invoke(commands, ["proofread", *map(str, arguments)], catch_exceptions=False)


def listed(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    Path("listed.jsonl").write_text(result.stdout, "utf-8")
    return [json.loads(line) for line in result.stdout.splitlines()]


def changes(records):
    return {doubt["kind"]: doubt["change"] for record in records for doubt in record["doubts"]}


def in_utf16(document):
    def units(offset):
        return len(document.text[:offset].encode("utf-16-le")) // 2

    return [(units(start), units(end), label) for start, end, label in document.spans]


def as_prodigy(number, document):
    return prodigy(document) | {"_input_hash": number, "meta": {"n": number}, "answer": "accept"}


def as_doccano(number, document):
    return {"id": number, "text": document.text, "label": in_utf16(document), "Comments": []}


def as_label_studio(number, document):
    regions = [{"start": a, "end": b, "labels": [label]} for a, b, label in in_utf16(document)]
    result = [{"from_name": "ner", "type": "labels", "value": region} for region in regions]
    return {"id": number, "data": {"body": document.text}, "annotations": [{"result": result}]}


def test_each_kind_of_mistake_is_found_with_its_correction():
    found = {doubt.kind: doubt for doubt in doubted(CORPUS, count=4)}
    assert {kind: CORPUS[doubt.index] for kind, doubt in found.items()} == SLIPS
    for doubt in found.values():
        assert CORPUS[doubt.index].text[doubt.start : doubt.end] == doubt.text
        assert set(triples(doubt.annotated)) <= set(CORPUS[doubt.index].spans)
        assert doubt.probability < 0.5
    assert [(s.text, s.label) for s in found["wrong edges"].suggested] == [("Ada Lovelace", "PER")]


def test_copies_of_a_mistake_do_not_vouch_for_each_other():
    copies = [slip("Ask Zed now.", ("Zed", "LOC"))] * 10
    found = doubted([*CLEAN, *copies, SLIPS["spurious span"]])
    assert [doubt.index for doubt in found if doubt.text == "Zed"] == list(range(60, 70))


def test_other_sentences_with_the_same_words_move_a_doubt():
    place = Disagreement(0, 1, 2, [("LOC", 1, 2)], [("PER", 1, 2)], 0.01)

    def beside(tags, is_copy=False):
        words = [["Ask", "Zed"], ["Zed", "Li"]]
        copy_of = np.array([0, not is_copy])
        return suspicion(place, Concordance(words, [["O", "B-LOC"], tags], copy_of, True))

    alone = beside(["O", "O"])
    assert beside(["B-LOC", "O"]) < alone < beside(["B-PER", "O"])
    assert beside(["B-LOC", "I-LOC"]) == beside(["B-LOC", "O"], is_copy=True) == alone


def test_a_mistyped_label_comes_first():
    [doubt] = doubted([*CLEAN, slip("Ask Alan today.", ("Alan", "PRE"))], count=1)
    assert (doubt.annotated[0].label, doubt.suggested[0].label) == ("PRE", "PER")
    assert doubt.probability == 0


def test_an_inner_span_that_is_annotated_is_not_suggested():
    nested = slip(
        "Alan went to London town.", ("Alan", "PER"), ("London town", "PER"), ("London", "LOC")
    )
    with pytest.warns(StructlatWarning, match="overlap"):
        assert 60 not in [doubt.index for doubt in doubted([*CLEAN, nested])]


def test_an_index_counts_the_records_that_were_left_out():
    records = [{"text": "Not read.", "answer": "reject"}, *map(prodigy, CORPUS)]
    with pytest.warns(StructlatWarning, match="left out"):
        assert {doubt.index for doubt in doubted(records, count=4)} == {61, 62, 63, 64}


def test_unknown_labels_are_not_doubted():
    sentences, labels = samples.tagged(60)
    labels[3][-1], labels[5][-1], labels[7][0] = "B-NP", None, {"B-NP", "B-VP"}
    assert [(doubt.index, doubt.kind) for doubt in doubted(sentences, labels)] == [
        (3, "spurious span")
    ]


def test_the_loss_may_be_an_array_of_costs():
    sentences, labels = samples.tagged(60)
    labels[3][-1] = "B-NP"
    [doubt] = doubted(sentences, labels, count=1, folds=2, loss=1 - np.eye(4))
    assert doubt.index == 3


def test_too_few_annotations_are_refused():
    with pytest.raises(StructlatError, match="each of its 5 folds.*only 1"):
        doubted([SLIPS["wrong label"]] * 9)
    Path("few.jsonl").write_text(jsonl(map(prodigy, SLIPS.values())), "utf-8")
    with pytest.raises(InputError, match=r"few\.jsonl: .*each of its 7 folds.*--folds"):
        run("few.jsonl", "--folds", 7)


@pytest.mark.parametrize("export", [as_prodigy, as_doccano, as_label_studio])
def test_records_come_back_as_their_tool_wrote_them(export):
    rows = json.loads(json.dumps([export(*pair) for pair in enumerate(CORPUS)]))
    Path("export.jsonl").write_text(jsonl(rows), "utf-8")
    records = listed("export.jsonl", "--count", 4)
    assert changes(records) == CHANGES
    assert [record["doubts"][0]["rank"] for record in records] == [1, 2, 3, 4]
    for record, document in zip(records, read_spans("listed.jsonl"), strict=True):
        [doubt] = record.pop("doubts")
        number = int(doubt["source"].removeprefix("export.jsonl:")) - 1
        assert triples(document.spans) == CORPUS[number].spans
        if export is not as_doccano:
            remarks = record["meta" if export is as_prodigy else "data"].pop("proofread")
            assert doubt["change"] in "".join(remarks)
        assert record == rows[number]
        for span in doubt["annotated"] + doubt["suggested"]:
            start = document.text.rindex(span["text"]) + (export is not as_prodigy)  # the emoji
            assert (span["start"], span["end"]) == (start, start + len(span["text"]))


def test_a_text_with_two_doubts_is_printed_once():
    both = slip("Alan went to London today.", ("Alan", "LOC"))
    Path("export.jsonl").write_text(jsonl(map(prodigy, [*CLEAN, both])), "utf-8")
    [record] = listed("export.jsonl", "--count", 2)
    assert [doubt["rank"] for doubt in record["doubts"]] == [1, 2]


def test_several_rows_of_a_text_come_back_as_one_with_the_spans_that_count():
    wrong = SLIPS["wrong label"]
    halves = [Document(wrong.text, [span]) for span in wrong.spans]
    passes = [*map(as_prodigy, range(60), CLEAN), *(as_prodigy(60, half) for half in halves)]

    def as_json_min(number, annotation, document):
        label = [{"start": a, "end": b, "labels": [x]} for a, b, x in document.spans]
        return {"id": number, "text": document.text, "label": label} | {
            "annotator": 1,
            "annotation_id": annotation,
        }

    annotators = [as_json_min(n, n, document) for n, document in enumerate(CLEAN)]
    annotators += [
        as_json_min(60, *pair) for pair in [(61, halves[0]), (63, wrong), (62, halves[1])]
    ]
    for rows in passes, annotators:
        Path("export.jsonl").write_text(jsonl(rows), "utf-8")
        assert len(listed("export.jsonl", "--count", 1)) == 1
        assert [triples(document.spans) for document in read_spans("listed.jsonl")] == [wrong.spans]


def test_the_table_shows_users_text_as_text():
    wrong = slip("Alan went to London \x1b[2J\tnow.", ("Alan", "PER"), ("London", "PER"))
    Path("export.jsonl").write_text(jsonl(map(prodigy, [*CLEAN, wrong])), "utf-8")
    rows = [line.split("\t") for line in run("export.jsonl", "--table").stdout.splitlines()]
    assert rows[0][:3] == ["export.jsonl:61", "wrong label", CHANGES["wrong label"]]
    assert rows[0][3].endswith("Alan went to London \\u001b[2J now.")


def test_columns_from_a_pipe_are_doubted_by_line():
    sentences, labels = samples.tagged(60)
    place = labels[9].index("B-VP")
    labels[9][place] = "O"
    text = "-DOCSTART- -X- O\n\n" + samples.columns_text(sentences, labels)
    [record] = map(json.loads, cli("proofread", "-", "--count", 1, stdin=text).stdout.splitlines())
    [doubt] = record["doubts"]
    line = text.splitlines()[int(doubt["source"].removeprefix("standard input:")) - 1]
    assert line.endswith("VB O") and record["ner_tags"] == labels[9]
    assert [(s["start"], s["end"], s["label"]) for s in doubt["suggested"]] == [
        (place, place + 1, "VP")
    ]
    Path("listed.jsonl").write_text(jsonl([record]), "utf-8")
    assert read_spans("listed.jsonl")[0].tokens.tags == labels[9]


def test_plain_tags_and_the_flags_that_choose_them():
    sentences, labels = samples.tagged(60)
    sentences[4][-1], labels[6][-1] = (".", "NN"), "B-VP"
    Path("tags").write_text(samples.columns_text(sentences, labels), "utf-8")
    assert changes(listed("tags", "--columns", "1,2", "--count", 1)) == {
        "wrong tag": "[. NN] → [. .]"
    }
    assert changes(listed("tags", "--scheme", "none", "--count", 1)) == {
        "wrong tag": "[. B-VP] → [. O]"
    }


def test_an_encoder_judges_every_fold(folder):
    from tests.inputs.test_encoders import bert

    Path("export.jsonl").write_text(jsonl(map(prodigy, CORPUS)), "utf-8")
    plain = listed("export.jsonl", "--folds", 2)
    assert listed("export.jsonl", "--folds", 2, "--encoder", bert(folder / "bert")) not in (
        [],
        plain,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lexicon", "--table"], "--table does not apply to a lexicon"),
        (
            ["lexicon", "--as", "tag", "--probabilities"],
            "--probabilities does not apply to a tagger",
        ),
        (["export.jsonl", "--g2p", "model"], "--g2p does not apply to a tagger's data"),
        (["export.jsonl", "--header"], "only for column files"),
        (["export.jsonl", "--field", "xpos"], "only for CoNLL-U"),
        (["export.jsonl", "--as", "g2p", "--format", "json"], "does not apply to a lexicon"),
    ],
)
def test_a_flag_for_another_kind_of_data_is_refused(arguments, message):
    Path("lexicon").write_text(samples.lexicon_text(samples.lexicon(20)), "utf-8")
    Path("export.jsonl").write_text(jsonl(map(prodigy, CLEAN)), "utf-8")
    result = run(*arguments)
    assert result.exit_code == 2 and message in result.stderr
