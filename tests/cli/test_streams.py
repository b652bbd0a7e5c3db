"""Input is read in blocks, and results depend neither on where blocks end nor on their number."""

import subprocess
import sys
import tracemalloc

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import structlat
from structlat import InputError
from structlat.cli.main import cli as commands
from structlat.io import text
from structlat.io.tags.column_dialect import Dialect
from tests import samples
from tests.conftest import FIXTURES, ROOT

CELLS = st.sampled_from(
    ["a", "The", "é", "e\u0301", "#", "x=", "-", "字", "a\u00a0b", "-DOCSTART-"]
)
ODD = ["", "", "", " ", "\t", "# id = 1", "a b c", "a", " a b", "a \tb", "a\x0cb c", "word\ttag"]


def outcome(*arguments):
    result = CliRunner().invoke(commands, list(map(str, arguments)))
    assert result.exception is None or isinstance(result.exception, InputError)
    return str(result.exception or result.stdout)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    path = tmp_path_factory.mktemp("streams") / "model"
    structlat.Tagger().fit([["The", "é", "a"], ["#", "字"]], [["x", "y", "z"], ["z", "ж"]]).save(
        path
    )
    return path


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS) | st.sampled_from(ODD), max_size=12),
    gap=st.sampled_from(" \t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    size=st.integers(1, 40),
)
def test_tables_and_small_blocks_equal_rows_read_one_by_one(tagger, rows, gap, ending, size):
    path = tagger.with_name("columns")
    lines = (row if isinstance(row, str) else gap.join(row) for row in rows)
    path.write_bytes(ending.join(lines).encode())

    def results():
        try:
            read = structlat.read_columns(path)
        except InputError as error:
            read = str(error)
        return read, outcome("predict", tagger, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", size)
        quick = results()
        patch.setattr(Dialect, "table", lambda *_: None)
        assert results() == quick
        patch.setattr(text, "_BLOCK", 1000)
        if not isinstance(quick[0], str):  # of two faults, either may be found first
            assert results() == quick


def test_g2p_answers_each_word_before_the_next_is_written():
    command = [sys.executable, "-m", "structlat", "predict", FIXTURES / "format1-g2p.model", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    with subprocess.Popen(["timeout", "120", *command], **pipes) as process:
        for word in samples.lexicon(3):
            print(word, file=process.stdin, flush=True)
            assert process.stdout.readline().startswith(f"{word}\t")


@pytest.mark.parametrize("command", ["predict", "lines", "tags"])
def test_memory_stays_flat(command, tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 4096)
    monkeypatch.setattr("structlat.cli.tag.emit_text", len)
    path = tmp_path / "input"
    arguments = {
        "predict": ["predict", tagger, path],
        "lines": ["score", path, path],
        "tags": ["score", path, path, "--unit", "tag"],
    }[command]

    def peak(sentences):
        path.write_text("The B-X\nend O\n\n" * sentences)
        tracemalloc.start()
        try:
            outcome(*arguments)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # loads the kernels
    assert peak(20_000) < 1.3 * peak(4_000)
