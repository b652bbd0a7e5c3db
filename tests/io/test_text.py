import gzip
import io
import os

import pytest

from structlat import InputError, StructlatError
from structlat.io import text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_character_or_line_ending_may_straddle_blocks(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 3)
    (tmp_path / "text").write_bytes("字é\r\n\r\n𝄞 \rend".encode(encoding))
    assert list(text.read_lines(tmp_path / "text")) == [(1, "字é"), (2, ""), (3, "𝄞"), (4, "end")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_wins_over_the_named_encoding(encoding, tmp_path):
    (tmp_path / "text").write_bytes("é\n".encode(encoding))
    assert list(text.read_lines(tmp_path / "text", "latin-1")) == [(1, "é")]


def test_no_encoding_is_guessed(tmp_path):
    (tmp_path / "text").write_bytes("一\n".encode("utf-16-le"))  # its first byte is 0
    assert list(text.read_lines(tmp_path / "text", "utf-16-le")) == [(1, "一")]
    with pytest.raises(InputError, match="text:1: .*utf-16-le"):
        list(text.read_lines(tmp_path / "text"))
    with pytest.raises(StructlatError, match="unknown encoding 'hex'"):
        list(text.read_lines(tmp_path / "text", "hex"))


def test_the_lines_before_a_bad_byte_are_not_lost(tmp_path):
    (tmp_path / "text").write_bytes(b"a\r\nb\r\nc\xe9\r\nd\r\n")
    lines = []
    with pytest.raises(InputError, match="text:3: not valid utf-8"):
        lines.extend(text.read_lines(tmp_path / "text"))
    assert lines == [(1, "a"), (2, "b")]


def test_a_line_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 4)
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 10)
    (tmp_path / "text").write_text("x" * 10 + "\n" + "x" * 11 + "\n")
    with pytest.raises(InputError, match="text:2: .*limit of 10"):
        list(text.read_lines(tmp_path / "text"))


@pytest.fixture
def pipe(monkeypatch):
    """Give the writing end of standard input. Reading past what was written ends the text."""
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading, "rb") as stdin, open(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stdin))
        yield writer


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_pipe_gives_the_lines_that_have_arrived_as_one_block(pipe, encoding):
    blocks, data = text.read_blocks("-", encoding), "a\nb\r\né\r\nd\n".encode(encoding)
    cut = data.index("é".encode(encoding)) + 1
    pipe.write(data[:cut])
    assert next(blocks) == (1, "a\nb\n")
    pipe.write(data[cut:])
    assert next(blocks) == (3, "é\nd\n")


@pytest.mark.parametrize("line", ["\n", "word\n", "word\r\n"])
def test_a_pipe_gives_many_lines_as_one_block(pipe, line):
    pipe.write(f"{line * 500}half".encode())
    assert next(text.read_blocks("-")).text == line.replace("\r", "") * 500


def test_a_line_past_the_limit_in_a_pipe(pipe, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 10)
    pipe.write(b"x" * 12 + b"\na\nb\n")
    with pytest.raises(InputError, match="standard input:1: .*limit of 10"):
        list(text.read_lines("-"))


def test_half_of_a_surrogate_pair_is_named_at_its_line(tmp_path):
    (tmp_path / "text").write_bytes("a\nb\n\ud800c\n".encode("utf-16", "surrogatepass"))
    with pytest.raises(InputError, match="text:3: not valid utf-16"):
        list(text.read_lines(tmp_path / "text"))


def test_gzip_data_that_is_cut_short_names_the_line_where_it_ends(tmp_path):
    (tmp_path / "text").write_bytes(gzip.compress(b"a\nb\nc\n")[:-4])
    with pytest.raises(InputError, match="text:4: damaged gzip"):
        list(text.read_lines(tmp_path / "text"))
