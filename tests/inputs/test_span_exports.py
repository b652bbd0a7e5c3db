"""Annotation tools' exports give the spans that their annotators meant, or a clear refusal."""

import logging
import shutil

import pytest
import spacy

from structlat import InputError, StructlatWarning, read_spans
from tests.spans.conftest import jsonl

ADA, OSLO = ("Ada", "PER"), ("Oslo", "LOC")
TEXT = "Ada left Oslo"


@pytest.fixture
def read(write, caplog):
    """Give the text and label of each document's spans. The notes go to `caplog`."""
    caplog.set_level(logging.INFO, "structlat")

    def read(*records, **options):
        return marked(write("export.jsonl", jsonl(records)), **options)

    return read


def marked(path, **options):
    return [[(s.text, s.label) for s in d.spans] for d in read_spans(path, **options)]


def span(start, end, label, **more):
    return {"start": start, "end": end, "label": label, **more}


def region(start, end, label):
    return {"start": start, "end": end, "text": TEXT[start:end], "labels": [label]}


def json_min(number=1, annotation=1, **fields):
    return {"id": number, **fields, "annotator": annotation, "annotation_id": annotation}


def task(text, *results, key="annotations"):
    result = [{"from_name": kind, "type": kind, "value": value} for kind, value in results]
    return {"id": 1, "data": {"text": text}, key: [{"result": result}]}


# Offsets.

LENGTH_IN = {
    "code-points": len,
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "code-points-lf": lambda text: len(text.replace("\r\n", "\n")),
    "utf-16-lf": lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
    "graphemes": lambda text: len(text.replace("\r\n", "\n").replace("👍🏽", "x")),
    "utf-8": lambda text: len(text.encode()),
}


def counted_in(unit, text, names):
    places = [(text.index(name), text.index(name) + len(name), label) for name, label in names]
    return [[LENGTH_IN[unit](text[:a]), LENGTH_IN[unit](text[:b]), x] for a, b, x in places]


@pytest.mark.parametrize("tool", ["doccano", "Label Studio"])
@pytest.mark.parametrize("unit", LENGTH_IN)
def test_the_unit_of_offsets_is_the_one_that_fits_the_words(read, unit, tool):
    texts = [
        "🎉🎉 Hello\r\nthere 👍🏽 today Ada\r\nleft Oslo",
        "Later\r\n\r\n👍🏽 Ada visited Oslo again",
    ]
    records = []
    for text in texts:
        spans = counted_in(unit, text, [ADA, OSLO])
        results = [("labels", {"start": a, "end": b, "labels": [x]}) for a, b, x in spans]
        records.append(
            {"text": text, "label": spans} if tool == "doccano" else task(text, *results)
        )
    assert read(*records) == [[ADA, OSLO]] * 2


def test_one_span_that_ends_past_the_text_shows_the_unit(read):
    assert read({"text": "😀 back in Oslo", "label": [[11, 15, "LOC"]]}) == [[OSLO]]


def test_units_that_fit_alike_are_named_and_an_option_settles_it(read):
    record = {"text": "😀我在北京工作", "label": [[4, 6, "LOC"]]}
    with pytest.warns(StructlatWarning, match="offsets='utf-16'"):
        read(record)
    assert read(record, offsets="utf-16") == [[("北京", "LOC")]]


@pytest.mark.parametrize("quotes", [True, False])
def test_a_megabyte_in_utf16_units(read, quotes):
    """Converting each span's offsets from the start of the text would take minutes."""
    line, count = "😀 Ada left. ", 70_000
    quote = {"text": "Ada"} if quotes else {}
    spans = [span(13 * n + 3, 13 * n + 6, "PER", **quote) for n in range(count)]
    assert read({"text": line * count, "spans": spans}) == [[ADA] * count]


# Guesses and corrections.

GUESS = {"text": TEXT, "spans": [span(4, 8, "PER", text="left", confidence=0.4)]}


def test_corrections_win_over_the_guesses_that_they_were_made_from(read, caplog):
    doccano = [GUESS | {"label": found, "Comments": []} for found in ([[0, 3, "PER"]], [])]
    assert read(*doccano) == [[ADA], []]
    assert "did not use the guesses under 'spans'" in caplog.text
    studio = json_min(**GUESS, label=[region(0, 3, "PER")]), json_min(2, **GUESS)
    assert read(*studio) == [[ADA], []]
    assert read(*doccano, spans_key="spans") == [[("left", "PER")]] * 2


def test_tags_win_over_the_guessed_tags_beside_them(read):
    row = {"tokens": TEXT.split(), "tags": ["B-PER", "O", "O"], "ner_tags": ["O", "B-PER", "O"]}
    assert read(row | GUESS) == [[ADA]]


def test_two_keys_that_disagree_need_a_choice(read):
    record = {"text": TEXT, "spans": [[0, 3, "PER"]], "entities": [[9, 13, "LOC"]]}
    with pytest.raises(InputError, match="'spans' and 'entities': choose with spans_key="):
        read(record)
    assert read(record, spans_key=["spans", "entities"]) == [[ADA, OSLO]]


# Prodigy.


def answered(answer, *spans):
    return {"text": TEXT, "_input_hash": 7, "spans": spans, "answer": answer}


def test_a_rejected_span_is_dropped(read, caplog):
    spans = span(0, 3, "PER", answer="accept"), span(4, 8, "PER", answer="reject")
    assert read(answered("accept", *spans)) == [[ADA]]
    assert "rejected spans (1)" in caplog.text


def test_passes_over_a_text_are_merged(read):
    passes = [
        answered("accept"),
        answered("accept", span(0, 3, "ORG"), span(4, 8, "LOC")),
        answered("accept", span(9, 13, "LOC")),
        answered("reject", span(4, 8, "LOC")),
        answered("accept", span(0, 3, "PER")),
        answered("ignore", span(0, 8, "ORG")),
    ]
    assert read(*passes) == [[ADA, OSLO]]


# Texts that nobody annotated.


def test_label_studios_unannotated_and_skipped_tasks_are_left_out(read):
    done = json_min(text=TEXT, label=[region(0, 3, "PER")])
    skipped = {"data": {"text": TEXT}, "completions": [{"result": [], "skipped": True}]}
    with pytest.warns(StructlatWarning, match="left out 2 texts"):
        found = read(done, json_min(2, None, text=TEXT), json_min(3, text=TEXT), skipped)
    assert found == [[ADA], []]


def test_a_skip_does_not_replace_an_annotation(read, caplog):
    record = task(TEXT, ("labels", region(0, 3, "PER")), key="completions")
    record["completions"].append({"result": [], "skipped": True})
    assert read(record) == [[ADA]]
    assert "skipped annotations (1)" in caplog.text


def test_a_doc_with_no_entity_annotation_is_left_out(tmp_path):
    nlp = spacy.blank("en")
    annotated, without_entities, unread = nlp(TEXT), nlp("It rained"), nlp(TEXT)
    annotated.ents, without_entities.ents = [annotated.char_span(0, 3, "PER")], []
    spacy.tokens.DocBin(docs=[annotated, without_entities, unread]).to_disk(tmp_path / "a.spacy")
    with pytest.warns(StructlatWarning, match="left out 1 texts"):
        assert marked(tmp_path / "a.spacy") == [[ADA], []]


# Keys and kinds of result.

IN_HTML = {"start": "/p[2]/b[1]/text()[1]", "end": "/p[2]/b[1]/text()[1]", "text": "Ada"}
IN_HTML |= {"startOffset": 2, "endOffset": 5, "hypertextlabels": ["PER"]}
SHAPES = {
    "another key": {"text": TEXT, "marks": [{"start_offset": 0, "end_offset": 3, "label": "PER"}]},
    "a nested key": {"text": TEXT, "annotation": {"entities": [[0, 3, "PER"]]}},
    "a named control": json_min(text=TEXT, ner=[region(0, 3, "PER")]),
    "a named field": json_min(review=TEXT, source="web", label=[region(0, 3, "PER")]),
    "a taxonomy": task(TEXT, ("taxonomy", {"start": 0, "end": 3, "taxonomy": [["PER"]]})),
    "hypertext": task("<p>Ada &amp; Bo</p><p>So <b>&lt; Ada</b></p>", ("hypertextlabels", IN_HTML)),
    "tags": {"tokens": TEXT.split(), "tags": ["B-PER", "O", "O"]},
    "tags with their role last": {"tokens": TEXT.split(), "ner_tags": ["PER-B", "O", "O"]},
    "words": {"words": TEXT.split(), "pos": ["N", "V", "N"], "bio": ["B-PER", "O", "O"]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_spans_are_found_wherever_the_tool_put_them(read, shape):
    assert read(SHAPES[shape]) == [[ADA]]


def test_every_group_of_labels_is_read(read):
    groups = {"label": [region(0, 3, "PER")], "places": [region(9, 13, "LOC")]}
    assert read(json_min(text=TEXT, **groups)) == [[ADA, OSLO]]


def test_spans_that_were_saved_as_a_string_do_not_vanish(read):
    with pytest.raises(InputError, match=':2: "label" must be a list'):
        read({"text": TEXT, "label": [[0, 3, "PER"]]}, {"text": TEXT, "label": "[[0, 3, 'PER']]"})


def test_options_name_the_keys(read):
    record = {"text": "A title", "body": TEXT, "a": [[0, 3, "PER"]], "b": [[9, 13, "LOC"]]}
    assert read(record, text_key="body", spans_key="b") == [[OSLO]]
    with pytest.raises(InputError, match="no record has the key 'c'.*text, body, a, b"):
        read(record, spans_key="c")


def test_labels_that_are_not_used_are_named(read, caplog):
    record = {"text": TEXT, "spans": [[0, 3, "PER"]], "cats": ["news"], "found": [{"offset": 1}]}
    read(record, task(TEXT, ("labels", region(0, 3, "PER")), ("choices", {"choices": ["news"]})))
    assert "the key 'cats', the key 'found', results of the type 'choices' (1)" in caplog.text
    with pytest.warns(StructlatWarning, match="did not use the spans under 'nested'"):
        read(record | {"nested": [[9, 13, "LOC"]]})
    with pytest.warns(StructlatWarning, match="If spans are under 'found'"):
        read({"text": TEXT, "found": record["found"]})


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_annotators_the_later_counts(read, order):
    rows = [json_min(1, n, text=TEXT, label=[region(0, 3, x)]) for n, x in [(1, "ORG"), (2, "PER")]]
    assert read(*rows[::order]) == [[ADA]]


@pytest.mark.parametrize("address", ["/data/upload/4/notes.txt", "s3://bucket/notes.txt"])
def test_an_address_in_place_of_the_text_is_refused(read, address):
    with pytest.raises(InputError, match='only an address.*valueType="url"'):
        read(task(address, ("labels", {"start": 0, "end": 3, "labels": ["PER"]})))


# Rows of tokens.


def test_numbers_in_quotes_need_their_names(read):
    row = {"tokens": TEXT.split(), "ner_tags": ["1", "0", "2"]}
    with pytest.raises(InputError, match="tag_names="):
        read(row)
    assert read(row, tag_names=["O", "B-PER", "B-LOC"]) == [[ADA, OSLO]]


def test_an_entity_keeps_its_ignored_pieces(read):
    tokens = ["[CLS]", "Ad", "##a", "Ki", "##ng", "[SEP]"]
    row = {"tokens": tokens, "ner_tags": [-100, "B-PER", -100, "I-PER", -100, -100]}
    assert read(row) == [[("Ad ##a Ki ##ng", "PER")]]


# brat.


@pytest.fixture
def brat(write):
    write("brat/a.txt", "Ada left New\nYork")
    write("brat/a.ann", "T1\tPER 0 3\tAda\nT2\tLOC 9 12;13 17\tNew York\nR1\tIn Arg1:T1 Arg2:T2\n")
    return write("brat/annotation.conf", "[entities]").parent


@pytest.mark.parametrize("name", ["", "a.ann", "a.txt"])
def test_brat_is_read_as_a_folder_or_by_either_file(brat, name):
    assert marked(brat / name) == [[ADA, ("New\nYork", "LOC")]]


def test_every_file_of_a_brat_folder_is_accounted_for(brat, write, caplog):
    caplog.set_level(logging.INFO, "structlat")
    shutil.copytree(brat, brat.parent / "more")
    shutil.move(brat.parent / "more", brat)
    write("brat/unread.txt", "Bo left")
    with pytest.warns(StructlatWarning, match="left out 1 texts.*unread.txt"):
        assert len(marked(brat)) == 2
    assert "relations (2); passed over the other files (2: annotation.conf, " in caplog.text
    write("brat/lost.ann", "")
    with pytest.raises(InputError, match="lost.ann: its text, lost.txt, is not beside it"):
        marked(brat)


def test_a_fault_in_brat_names_its_line(brat, write):
    write("brat/a.ann", "T1\tPER 0 3\tAda\nT2\tLOC nine\n")
    with pytest.raises(InputError, match="a.ann:2: expected a line such as"):
        marked(brat)
