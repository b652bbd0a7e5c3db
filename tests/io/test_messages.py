"""A message names an option as its reader would write it."""

import ast
import re

import pytest
from click.testing import CliRunner

import structlat
from structlat.cli.main import cli as commands
from structlat.cli.options import as_flag
from structlat.errors import option
from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("name", "value", "argument", "flag"),
    [
        ("text_key", None, "text_key=", "--text-key"),
        ("encoding", "latin-1", "encoding='latin-1'", "--encoding latin-1"),
        ("header", True, "header=True", "--header"),
        ("header", False, "header=False", "--no-header"),
        ("columns", [2, 3], "columns=[2, 3]", "--columns 2,3"),
        ("transcript.format", None, "format=", "--transcript-format"),
    ],
)
def test_both_spellings(name, value, argument, flag):
    assert (option(name, value), as_flag(name, value)) == (argument, flag)


def test_a_command_names_the_flag_and_python_the_argument(tmp_path):
    (path := tmp_path / "words.dict").write_bytes(b"caf\xe9\tk a f e\n")
    result = CliRunner().invoke(commands, ["check", str(path)])
    assert str(result.exception).endswith("--encoding latin-1")
    with pytest.raises(structlat.InputError, match="encoding='latin-1'$"):
        structlat.read_lexicon(path)


def test_library_code_spells_no_flag_itself():
    for path in {*ROOT.glob("structlat/**/*.py")} - {*ROOT.glob("structlat/cli/*.py")}:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert not re.search(r"(^|[ (])--[a-z]", re.sub("`.*`", "", node.value)), path
