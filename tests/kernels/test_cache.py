"""The cache of compiled kernels, across processes, on a copy of the package."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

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
FIRST = "from structlat.kernels.jit import kernel\n@kernel\ndef first(a):\n    return a[0]\n"
# LLVM calls back into Python when it has made machine code, and would lose an exception there.
INTERRUPTED = """
import os, signal, time
from llvmlite.binding import ExecutionEngine
from structlat.kernels.caller import call
set_hooks, signals = ExecutionEngine.set_object_cache, [signal.SIGINT]
def set_interrupting_hooks(engine, notify, get):
    def interrupt(*arguments):
        if signals:
            os.kill(os.getpid(), signals.pop())
            time.sleep(0.1)
        notify(*arguments)
    set_hooks(engine, interrupt, get)
ExecutionEngine.set_object_cache = set_interrupting_hooks
try:
    call()
except KeyboardInterrupt:
    print("interrupted", call())
"""


@pytest.fixture
def kernels(tmp_path):
    shutil.copytree(ROOT / "structlat", tmp_path / "structlat", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "structlat/kernels/caller.py").write_text(CALLER)
    (tmp_path / "structlat/kernels/callee.py").write_text(CALLEE.format(1))
    return tmp_path / "structlat/kernels"


def start(kernels, program=PROGRAM, **env):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", program],
        cwd=kernels.parent.parent,
        env=inherited | {"NUMBA_DEBUG_CACHE": "1"} | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    printed, said = process.communicate()
    assert process.returncode == 0, said
    assert "Traceback" not in said
    compiled = "[cache] data loaded" not in printed
    assert compiled == ("Compiling" in said)
    return int(printed.split()[-1]), compiled


def test_a_changed_callee_is_recompiled(kernels):
    assert outcome(start(kernels)) == (1, True)
    assert outcome(start(kernels)) == (1, False)
    (kernels / "callee.py").write_text(CALLEE.format(2))
    assert outcome(start(kernels)) == (2, True)
    assert len(list(kernels.glob("__pycache__/*.nbc"))) == 1  # the stale code has gone


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: data[:100]),
        ("nbc", lambda data: data[:100]),
        ("nbc", lambda data: data[:1000] + bytes(1000) + data[2000:]),
    ],
)
def test_damaged_files_are_replaced(kernels, suffix, damage):
    outcome(start(kernels))
    [cached] = kernels.glob(f"__pycache__/*.{suffix}")
    cached.write_bytes(damage(cached.read_bytes()))
    assert [outcome(start(kernels)) for _ in range(2)] == [(1, True), (1, False)]


def test_the_code_of_other_types_is_not_run(kernels):
    """Two processes that save at once can each take the same name for their code."""
    (kernels / "caller.py").write_text(FIRST)
    program = "import numpy; from structlat.kernels.caller import first; print({})"
    ones = "first(numpy.ones(1)), first(numpy.ones(1, int))"
    start(kernels, program.format(ones)).communicate()
    cached = sorted(kernels.glob("__pycache__/*.nb[ci]"))
    cached[0].write_bytes(cached[1].read_bytes())
    [checksum] = kernels.glob("__pycache__/*.nbsum")
    checksum.write_text(hashlib.sha256(b"".join(map(Path.read_bytes, cached))).hexdigest()[:12])
    printed, said = start(kernels, program.format(ones)).communicate()
    assert printed.split()[-2:] == ["1.0", "1"] and "data loaded" in printed, said


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of files")
def test_a_full_disk_costs_only_the_cache(kernels):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"
    assert outcome(start(kernels, limit + PROGRAM)) == (1, True)


def test_ctrl_c_inside_llvm_reaches_the_caller(kernels):
    printed, said = start(kernels, INTERRUPTED).communicate()
    assert printed.split()[-2:] == ["interrupted", "1"] and not said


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
    for process in [start(kernels), start(kernels)]:
        printed, said = process.communicate()
        assert printed.split()[-1] == "1" and "Traceback" not in said
    assert outcome(start(kernels))[0] == 1


def test_nowhere_to_write(kernels):
    # Root can write to read-only folders, so files stand where the folders would go.
    blocked = kernels / "__pycache__"
    blocked.touch()
    for _ in range(2):
        assert outcome(start(kernels, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == (1, True)
