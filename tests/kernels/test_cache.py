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
import logging, sys
logging.basicConfig(level="INFO")
from structlat.kernels.caller import call
print(call(), "numba" in sys.modules)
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
    value, has_numba = printed.split()
    assert has_numba == str("Compiling" in said)
    return int(value), "Compiling" in said


def test_a_changed_callee_is_recompiled(kernels):
    assert outcome(start(kernels)) == (1, True)
    assert outcome(start(kernels)) == (1, False)
    (kernels / "callee.py").write_text(CALLEE.format(2))
    assert outcome(start(kernels)) == (2, True)


@pytest.mark.parametrize("damage", [lambda code: code[:100], lambda code: code[:-1] + b"x"])
def test_damaged_code_is_replaced(kernels, damage):
    outcome(start(kernels))
    [cached] = kernels.glob("__pycache__/*")
    cached.write_bytes(damage(cached.read_bytes()))
    assert [outcome(start(kernels)) for _ in range(2)] == [(1, True), (1, False)]


def test_only_settings_that_change_the_code_cost_a_compilation(kernels):
    outcome(start(kernels))
    assert outcome(start(kernels, NUMBA_CPU_NAME="generic")) == (1, True)
    assert outcome(start(kernels, NUMBA_NUM_THREADS="1")) == (1, False)


def test_a_chosen_folder_is_the_only_cache(kernels, tmp_path):
    outcome(start(kernels))
    chosen = str(tmp_path / "not/yet")
    runs = [outcome(start(kernels, NUMBA_CACHE_DIR=chosen)) for _ in range(2)]
    assert runs == [(1, True), (1, False)]


def test_the_users_cache_serves_a_read_only_package(kernels, tmp_path):
    (kernels / "__pycache__").touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    assert [outcome(start(kernels, **home)) for _ in range(2)] == [(1, True), (1, False)]


def test_two_first_runs_at_once(kernels):
    assert [outcome(process)[0] for process in [start(kernels), start(kernels)]] == [1, 1]
    assert outcome(start(kernels)) == (1, False)


def test_nowhere_to_write(kernels):
    # Root can write to read-only folders, so files stand where the folders would go.
    blocked = kernels / "__pycache__"
    blocked.touch()
    for _ in range(2):
        assert outcome(start(kernels, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == (1, True)
