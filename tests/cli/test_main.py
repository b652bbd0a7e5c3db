import os
import subprocess
import sys

import pytest

from tests.conftest import FIXTURES, ROOT, cli


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["score", "README.md", "README.md"],
        ["check", "README.md", "--as", "score"],
        ["info", FIXTURES / "format1-tag.model"],
    ],
)
def test_light_commands_do_not_import_llvm(arguments):
    imported = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imported and "numba" not in imported and "llvmlite" not in imported


@pytest.mark.parametrize("status", [0, 3])
def test_the_quick_exit_loses_no_output_status_or_clean_up(status):
    program = f"""
import atexit, sys, structlat.__main__, structlat.cli.main

def command(may_fork):
    atexit.register(print, "cleaned up", end="")
    sys.exit({status})

structlat.cli.main.main = command
structlat.__main__.run()
"""
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=ROOT, env=buffered, capture_output=True)
    assert (done.returncode, done.stdout) == (status, b"cleaned up")
