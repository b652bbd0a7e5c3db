import json
import subprocess
import sys

import pytest
import spacy

import structlat.spacy  # noqa: F401
from tests.cli.test_flags import printed, run
from tests.conftest import cli
from tests.spans.conftest import documents, jsonl, prodigy


@pytest.fixture(autouse=True)
def files(folder, tagger):
    tagger.save("model")
    (folder / "test.jsonl").write_text(jsonl(map(prodigy, documents(8, seed=1))), "utf-8")


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_from_an_export_to_scores(folder):
    (folder / "export").write_text(json.dumps(list(map(prodigy, documents(40)))))
    printed("train", "tag", "export", "--dev", "test.jsonl", "-o", "new", "--epochs", 2)
    (folder / "found").write_text(printed("predict", "new", "test.jsonl"), "utf-8")
    scored = json.loads(printed("score", "test.jsonl", "found", "--json"))
    assert scored == json.loads(printed("evaluate", "new", "test.jsonl", "--json"))
    assert scored["f1"] == 1 and scored["types"].keys() == {"PER", "LOC"}


def test_each_line_in_gives_one_out_and_keeps_its_fields(folder):
    rows = [{"id": 7, "text": "Ask Alan.\u2028\ud83d", "spans": "old"}, {"text": ""}]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    done = cli("predict", folder / "model", "-", stdin=lines + "{oops\n", ok=False)
    first, second = rows_of(done.stdout)
    assert "standard input:3: not valid JSON" in done.stderr and second["spans"] == []
    [span] = first.pop("spans")
    assert first == {"id": 7, "text": rows[0]["text"]} and 0.5 < span.pop("confidence") <= 1
    assert span == {"start": 4, "end": 8, "label": "PER", "text": "Alan"}


@pytest.mark.parametrize("copies", [0, 1, 6000])
def test_a_text_file_keeps_its_offsets(folder, copies):
    text = "😀 Alan went to 北京.  \r\n" * copies
    (folder / "notes.txt").write_bytes(text.encode("utf-8-sig"))
    [found] = rows_of(printed("predict", "model", "notes.txt", "--text", "--jobs", 2))
    assert found["text"] == text
    assert all(text[s["start"] : s["end"]] == s["text"] for s in found["spans"])
    assert sum(span["text"] == "北京" for span in found["spans"]) == copies


def test_raw_text_without_its_flag():
    with pytest.raises(structlat.InputError, match="pass --text"):
        run("predict", "model", "-", stdin="Alan went to London.\n")


def test_lines_and_the_least_sure():
    lines = "Ask Alan.\n\nThen Xu Quux Blorp saw Zim\nAlan went to London.\n"
    found = rows_of(printed("predict", "model", "-", "--lines", stdin=lines))
    assert [row["text"] for row in found] == lines.splitlines()
    first, second = rows_of(
        printed("predict", "model", "-", "--lines", "--least-sure", 2, stdin=lines)
    )
    assert first.pop("confidence") < second["confidence"] and first == found[2]
    assert run("predict", "model", "-", "--text", "--least-sure", 1).exit_code == 2


def test_rows_of_tokens_train_as_columns_do(folder):
    row = {"tokens": ["St.", "Louis", "won", "a b"], "ner_tags": [1, 2, 0, 1]}
    (folder / "rows").write_text(jsonl([row]))
    (folder / "columns").write_text("St.\tB-LOC\nLouis\tI-LOC\nwon\tO\na b\tB-LOC\n")
    names = "--tag-names", "O,B-LOC,I-LOC"
    printed("train", "tag", "rows", "-o", "a", *names)
    printed("train", "tag", "columns", "-o", "b")
    assert (folder / "a").read_bytes() == (folder / "b").read_bytes()
    [found] = rows_of(printed("predict", "a", "rows", "--format", "json"))
    assert found["ner_tags"] == ["B-LOC", "I-LOC", "O", "B-LOC"]
    assert "100.00%" in printed("evaluate", "a", "rows", *names)


def test_the_page_marks_spans_in_their_text(folder):
    text = "<b>Ada</b> saw New York"
    (folder / "ref").write_text(jsonl([{"text": text, "label": [[3, 6, "<i>"], [15, 23, "LOC"]]}]))
    (folder / "hyp").write_text(jsonl([{"text": text, "label": [[3, 6, "<i>"], [19, 23, "PER"]]}]))
    shown = printed("score", "ref", "hyp", "--html", "page", "--confusions", 5, "--against", "ref")
    assert "New York/LOC -> ∅" in shown and "-50.00 points" in shown
    page = (folder / "page").read_text("utf-8")
    assert '&lt;b&gt;<mark class="right">Ada</mark>' in page and "<i>" not in page
    assert '<mark class="missed">New </mark><mark class="missed spurious">York</mark>' in page
    (folder / "columns").write_text("Ask O\nAlan B-LOC\n")
    printed("evaluate", "model", "columns", "--html", "page")
    assert 'Ask <mark class="missed spurious">Alan' in (folder / "page").read_text("utf-8")


@pytest.mark.parametrize(
    ("kept", "message"),
    [(slice(3), "ends before test.jsonl:4"), (slice(1, 9), "hyp:1: the text is not")],
)
def test_files_that_do_not_match(folder, kept, message):
    (folder / "hyp").write_text(jsonl(map(prodigy, documents(8, seed=1)[kept])), "utf-8")
    with pytest.raises(structlat.InputError, match=message):
        run("score", "test.jsonl", "hyp", "--unit", "span")


def test_the_spacy_component_is_found_and_saved(folder):
    nlp = spacy.blank("en")
    nlp.add_pipe("structlat", config={"model": "model"})
    nlp.to_disk("pipeline")
    (folder / "model").unlink()
    program = """
import spacy
doc = spacy.load("pipeline")("Ada Lovelace went to London.")
print(*(f"{e.text}/{e.label_}/{e._.confidence > 0.5}" for e in doc.ents))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "Ada Lovelace/PER/True London/LOC/True\n", done.stderr


@pytest.mark.parametrize(("overwrite", "label"), [(False, "CITY"), (True, "LOC")])
def test_the_spacy_component_beside_another(overwrite, label, tagger):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "CITY", "pattern": "London"}])
    component = nlp.add_pipe("structlat", config={"overwrite": overwrite})
    component.from_bytes(structlat.spacy.EntityRecognizer("model").to_bytes())
    docs = nlp.pipe(["Alan went to London.", ""])
    assert [[e.label_ for e in doc.ents] for doc in docs] == [["PER", label], []]
    assert component.labels == ("LOC", "PER")
