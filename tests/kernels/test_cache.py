"""The cache of compiled kernels, across processes, on a copy of the package."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

CALLER = """
from structlat.kernels.callee import value
from structlat.kernels.jit import kernel

@kernel
def call():
    return value()
"""
CALLEE = "from structlat.kernels.jit import inner\n@inner\ndef value():\n    return {}\n"
PROGRAM = """
import logging
logging.basicConfig(level="INFO")
from structlat.kernels.caller import call
print(call())
"""


@pytest.fixture
def kernels(tmp_path):
    shutil.copytree(ROOT / "structlat", tmp_path / "structlat", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "structlat/kernels/caller.py").write_text(CALLER)
    (tmp_path / "structlat/kernels/callee.py").write_text(CALLEE.format(1))
    return tmp_path / "structlat/kernels"


def start(kernels, **env):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=kernels.parent.parent,
        env=inherited | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    printed, said = process.communicate()
    assert process.returncode == 0, said
    return int(printed), "Compiling" in said


def test_a_changed_callee_is_recompiled(kernels):
    assert outcome(start(kernels)) == (1, True)
    assert outcome(start(kernels)) == (1, False)
    (kernels / "callee.py").write_text(CALLEE.format(2))
    assert outcome(start(kernels)) == (2, True)


def test_two_first_runs_at_once(kernels):
    assert [outcome(process)[0] for process in [start(kernels), start(kernels)]] == [1, 1]
    assert outcome(start(kernels)) == (1, False)


def test_nowhere_to_write(kernels):
    # Root can write to read-only folders, so files stand where the folders would go.
    blocked = kernels / "__pycache__"
    blocked.touch()
    for _ in range(2):
        assert outcome(start(kernels, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == (1, True)
