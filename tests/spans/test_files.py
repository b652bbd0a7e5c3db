"""Each tool's export gives the same documents, and a fault names its place."""

import gzip
import json

import pytest
import spacy

from structlat import InputError, StructlatWarning, read_spans
from tests.spans.conftest import jsonl, triples

TEXT, SPANS = "😀 Ada left\r\nNew York", [(2, 5, "PER"), (12, 20, "LOC")]
AS_DICTS = [{"start": a, "end": b, "label": label} for a, b, label in SPANS]


def studio(shift=0):
    return [
        {"start": a + shift, "end": b + shift, "text": TEXT[a:b], "labels": [label]}
        for a, b, label in SPANS
    ]


def task(values, **more):
    result = [{"type": "labels", "value": value} for value in values] + [{"type": "relation"}]
    return {"data": {"body": TEXT}, "annotations": [{"result": []}, {"result": result, **more}]}


RECORDS = {
    "prodigy": {"text": TEXT, "spans": AS_DICTS, "tokens": [{"id": 0}], "answer": "accept"},
    "doccano": {"id": 1, "text": TEXT, "label": SPANS, "Comments": []},
    "old doccano": {"data": TEXT, "labels": SPANS},
    "doccano with relations": {
        "text": TEXT,
        "entities": [{"start_offset": a, "end_offset": b, "label": x} for a, b, x in SPANS],
    },
    "label studio": task(studio()),
    "label studio in UTF-16 units": task(studio(shift=1)),
    "label studio's JSON-MIN": {"text": TEXT, "label": studio()},
    "through pandas": {"text": TEXT, "label": [(float(a), str(b), x) for a, b, x in SPANS]},
    "spaCy 2": [TEXT, {"entities": SPANS}],
    "twice, with spaces": {"text": TEXT, "spans": [*SPANS, (1, 6, "PER")]},
}
LAYOUTS = {
    "lines": lambda rows: jsonl(rows).encode(),
    "windows": lambda rows: jsonl(rows).replace("\n", "\r\n\r\n").encode("utf-16"),
    "gzip": lambda rows: gzip.compress(jsonl(rows).encode("utf-8-sig")),
    "array": lambda rows: json.dumps(rows).encode(),
    "indented": lambda rows: json.dumps(rows, indent=2).encode(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("tool", RECORDS)
def test_every_export_gives_the_same_documents(tool, layout, folder):
    (folder / "data").write_bytes(LAYOUTS[layout]([RECORDS[tool]] * 2))
    assert [(d.text, triples(d.spans)) for d in read_spans("data")] == [(TEXT, SPANS)] * 2


def test_a_docbin():
    doc = spacy.blank("en")(TEXT)
    doc.ents = [doc.char_span(*span) for span in SPANS]
    spacy.tokens.DocBin(docs=[doc]).to_disk("train.spacy")
    assert [(d.text, triples(d.spans)) for d in read_spans("train.spacy")] == [(TEXT, SPANS)]


@pytest.mark.parametrize(
    "tags", [["B-LOC", "I-LOC", "O"], ["B-LOC", "E-LOC", "O"], ["LOC", "LOC", "O"], [1, 2, 0]]
)
def test_rows_of_tokens(tags, folder):
    (folder / "rows").write_text(jsonl([{"tokens": ["St.", "Louis", "won"], "ner_tags": tags}]))
    [found] = read_spans("rows", tag_names=["O", "B-LOC", "I-LOC"])
    assert [span.text for span in found.spans] == ["St. Louis"]
    assert found.to_tag == ["St.", "Louis", "won"]


def test_texts_without_an_accepted_annotation_are_counted(folder):
    cancelled = {"data": {"text": TEXT}, "annotations": [{"was_cancelled": True, "result": []}]}
    rows = [{"text": "none"}, RECORDS["prodigy"] | {"answer": "ignore"}, cancelled]
    (folder / "data").write_text(jsonl(rows), "utf-8")
    with pytest.warns(StructlatWarning, match="left out 2 texts.*data:2"):
        assert [document.text for document in read_spans("data")] == ["none"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        ('{"text": "a", "spans": [\n{"text": "b"}', "not valid JSON"),
        ('{"body": "a"}', "the keys .'body'."),
        ('{"text": null}', "expected a string"),
        ("3", "expected an object"),
        ('{"text": "a", "spans": [[0, 2, "X"]]}', "outside its text"),
        ('{"text": "a", "spans": [{"start": 0, "end": 1}]}', "needs a start, an end and a label"),
        (
            '{"text": "ab", "spans": [{"start": 0, "end": 1, "label": "X", "text": "b"}]}',
            "says 'b'",
        ),
        ('{"tokens": ["a"], "ner_tags": [3]}', "tag_names="),
        ('{"tokens": ["a"], "ner_tags": []}', "one for each token"),
        ('{"text": "caf\udce9"}', "encoding="),
    ],
)
def test_a_fault_names_its_line(line, cause, folder):
    (folder / "data").write_text(f'{{"text": "fine"}}\n{line}\n', errors="surrogateescape")
    with pytest.raises(InputError, match=f"data:2: .*{cause}"):
        read_spans("data")


def test_files_that_are_cut_short_or_of_another_kind(folder):
    (folder / "a.json").write_text('[{"text": "a"},\n{"text": "b"}')
    with pytest.raises(InputError, match="a.json:2: .*cut short"):
        read_spans("a.json")
    (folder / "b.json").write_text('[{"text": "a"}, {"text": 1}]')
    with pytest.raises(InputError, match="item 2"):
        read_spans("b.json")
    (folder / "c.spacy").write_text("text")
    with pytest.raises(InputError, match="DocBin"):
        read_spans("c.spacy")
