"""The separators of lexicons and column files, and cells that a spreadsheet would run."""

import pytest

from structlat import InputError, StructlatError, read_columns, read_lexicon
from structlat.io.separators import as_text_cell, from_text_cell


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "file").write_text(text, "utf-8")
        return tmp_path / "file"

    return write


@pytest.mark.parametrize(
    ("format", "gap"),
    [("tsv", "\t"), ("spaces", " "), ("csv", ","), ("csv-semicolon", ";"), ("csv-bar", "|")],
)
def test_each_format_by_its_name(file, format, gap):
    path = file(f"a{gap}X\nb{gap}Y\n")
    assert read_lexicon(path, format=format) == {"a": [["X"]], "b": [["Y"]]}
    assert read_columns(path, format=format) == ([["a", "b"]], [["X", "Y"]])


def test_a_named_format_settles_what_the_look_gets_wrong(file):
    path = file("New York,B-LOC\nSan Jose,B-LOC\n")
    assert read_columns(path)[0] == [["New", "San"]]
    assert read_columns(path, format="csv")[0] == [["New York", "San Jose"]]
    path = file("a,b EY B IY\nc,d S IY D IY\n")
    assert list(read_lexicon(path)) == ["a", "c"]
    assert list(read_lexicon(path, format="spaces")) == ["a,b", "c,d"]
    path = file("1\ta\t_\tX" + "\t_" * 5 + "\tlast\n")
    assert read_columns(path)[1] == read_columns(path, format="conllu")[1] == [["X"]]
    assert read_columns(path, format="tsv")[1] == [["last"]]


def test_a_wrong_format_is_explained(file):
    with pytest.raises(InputError, match="file:1: expected 10 columns but found 2"):
        read_columns(file("a\tX\n"), format="conllu")
    with pytest.raises(StructlatError, match="unknown format 'xlsx'"):
        read_lexicon(file("a\tX\n"), format="xlsx")


@pytest.mark.parametrize("cell", ["=1+1", "\t=1+1", "\r=1+1", " =A1", "=A1\n", "'@x", "＝SUM(A1)"])
def test_a_formula_stays_text(cell):
    assert as_text_cell(cell) == "'" + cell and from_text_cell("'" + cell) == cell


@pytest.mark.parametrize("cell", ["-", "--", "+", "-1.5", "+44", "a=b", "'s", "=", "@"])
def test_other_cells_are_left_alone(cell):
    assert as_text_cell(cell) == from_text_cell(cell) == cell
