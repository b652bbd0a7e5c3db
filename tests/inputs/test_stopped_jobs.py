"""However a run with several jobs is stopped, it ends, and so do its workers."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.conftest import FIXTURES, ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PATIENCE = 90  # seconds, after which a program is taken to hang; a first run compiles

# The command, with a model that is busy with every block but the first.
BUSY_PREDICT = """
import os, time, structlat
from structlat.__main__ import run
def predict(self, words, lexicon):
    if words[0] != "first":
        os.write(2, b"busy\\n")
        time.sleep(600)
    return [["A"]] * len(words)
structlat.G2P.predict = predict
run()
"""

KILLED_AS_IT_WRITES = """
import os, signal
from multiprocessing.connection import Connection
from structlat.forks import forked_map
def send_half(connection, data):
    os.write(connection.fileno(), bytes(data)[: len(data) // 2])
    signal.raise_signal(signal.SIGKILL)
def work(number):
    Connection._send = send_half
    return "x" * 1000
list(forked_map(work, range(4), 2))
"""

FORK_WHILE_COMPILING = """
import sys, threading, time, structlat
from structlat.forks import forked_map
from numba.core import event
model, compiling = structlat.load(sys.argv[1]), threading.Event()
class Pause(event.Listener):
    def on_start(self, _):
        pass
    def on_end(self, _):  # numba still holds its lock
        if not compiling.is_set():
            compiling.set()
            time.sleep(0.5)
event.register("numba:llvm_lock", Pause())
threading.Thread(target=model.predict, args=(["ta"],)).start()
compiling.wait()
print(list(forked_map(model.predict, [["ma"]], 2)) == [model.predict(["ma"])])
"""


@contextlib.contextmanager
def started(program, *arguments):
    """Yield a process in a group of its own, which is killed if it hangs."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as process:
        hung = threading.Event()

        def kill():
            hung.set()
            os.killpg(process.pid, signal.SIGKILL)

        watchdog = threading.Timer(PATIENCE, kill)
        watchdog.start()
        try:
            yield process
        finally:
            process.communicate()  # the workers share the pipes, so this waits for them too
            watchdog.cancel()
        assert not hung.is_set()


@pytest.mark.parametrize(
    ("send", "signals"),
    [
        (os.killpg, [signal.SIGINT]),
        (os.killpg, [signal.SIGINT, signal.SIGINT]),
        (os.kill, [signal.SIGTERM]),
        (os.kill, [signal.SIGKILL]),
    ],
    ids=["ctrl-c", "two-ctrl-cs", "term", "kill"],
)
def test_a_signal_ends_predict_and_its_busy_workers(write, send, signals):
    words = write("words", "first\n" + "ma\n" * 5000)
    arguments = "predict", FIXTURES / "format1-g2p.model", words, "--jobs", 2
    with started(BUSY_PREDICT, *arguments) as process:
        busy = (line for line in process.stderr if line == "busy\n")
        assert next(busy) and next(busy)
        for number in signals:
            send(process.pid, number)
            time.sleep(0.02)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0


def test_a_worker_that_is_killed_as_it_writes_is_an_error():
    with started(KILLED_AS_IT_WRITES) as process:
        assert "a worker was killed" in process.stderr.read()


def test_a_fork_waits_for_a_thread_that_is_compiling():
    model = FIXTURES / "format1-g2p.model"
    with started(FORK_WHILE_COMPILING, model) as process:
        assert process.stdout.read() == "True\n"
