"""Each runs in a program of its own, since the test runner has threads."""

import os
import subprocess
import sys

import pytest

from structlat.executor import Executor
from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PRELUDE = """
import os, signal, time
from structlat.errors import InputError, collected_warnings, warn
from structlat.forks import forked_map
"""


def run(program):
    """It returns only once every worker has ended, since they share the pipes."""
    command = [sys.executable, "-c", PRELUDE + program]
    options = {"capture_output": True, "text": True, "timeout": 120, "start_new_session": True}
    return subprocess.run(command, cwd=ROOT, **options)


def test_results_and_warnings_come_in_order_from_other_processes():
    done = run("""
parent = os.getpid()
def work(number):
    time.sleep(0.05 * (number == 0))
    warn(f"w{number}")
    return number * (os.getpid() != parent)
with collected_warnings() as held:
    print(*forked_map(work, range(6), 2), *(warning.message for warning in held))
""")
    assert (done.stdout, done.stderr) == ("0 1 2 3 4 5 w0 w1 w2 w3 w4 w5\n", "")


def test_an_error_keeps_its_file_and_line():
    done = run("""
def work(number):
    raise InputError("file", "bad", 7)
try:
    list(forked_map(work, range(3), 2))
except InputError as error:
    print(error)
""")
    assert done.stdout == "file:7: bad\n"


def test_a_killed_worker_is_a_clear_error():
    done = run("list(forked_map(lambda _: signal.raise_signal(signal.SIGKILL), range(3), 2))")
    assert "StructlatError: a worker was killed" in done.stderr


def test_only_the_parent_answers_ctrl_c():
    done = run("print(*forked_map(lambda n: signal.raise_signal(signal.SIGINT) or n, [1, 2], 2))")
    assert (done.stdout, done.stderr) == ("1 2\n", "")


def test_workers_end_with_a_killed_parent():
    done = run("for _ in forked_map(abs, range(9), 2): signal.raise_signal(signal.SIGKILL)")
    assert done.returncode == -9


def test_a_callers_program_is_never_forked():
    assert set(Executor(jobs=2).map(lambda _: os.getpid(), range(4))) == {os.getpid()}
