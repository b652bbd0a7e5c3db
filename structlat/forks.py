"""An ordered, lazy map over forked processes, for work that holds the GIL too much for threads.

Each worker has a pipe of its own. `ProcessPoolExecutor` shares one among them all, and so waits for
ever for the rest of a message whose writer was killed.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import TypeVar

from structlat.errors import StructlatError, collected_warnings, option, warn
from structlat.parallel import in_order, one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")
Reply = SimpleQueue[bytes | None]  # gets one pickled outcome, or None if the worker has died
Tasks = SimpleQueue[tuple[bytes, Reply] | None]  # None ends the thread that takes it

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(work: Callable[[Item], Result], connection: Connection) -> None:
    """Run in a worker, until the parent kills it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler would wait for a kernel
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            with collected_warnings() as held:
                connection.send((work(connection.recv()), held, None))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            connection.send((None, [], error))


def _feed(connection: Connection, tasks: Tasks) -> None:
    """Run in a thread of the parent, to hand one worker its next task as soon as it is free."""
    with connection:
        while task := tasks.get():
            item, reply = task
            try:
                connection.send_bytes(item)
                reply.put(connection.recv_bytes())
            except (EOFError, OSError, MemoryError):
                reply.put(None)


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    """Keep a new worker from running the parent's handlers before it has set its own."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _workers(work: Callable[[Item], Result], jobs: int) -> Iterator[Tasks]:
    """Start the workers as daemons, so that the program ends even if Ctrl-C cuts the cleanup."""
    context, tasks = multiprocessing.get_context("fork"), Tasks()
    workers: dict[Connection, BaseProcess] = {}
    try:
        with _stop_signals_held():
            for _ in range(jobs):
                ours, theirs = context.Pipe()
                with theirs:  # only the worker keeps this end open, so its death ends the pipe
                    process = context.Process(target=_serve, args=(work, theirs), daemon=True)
                    process.start()
                workers[ours] = process
            for connection in workers:
                threading.Thread(target=_feed, args=(connection, tasks), daemon=True).start()
        yield tasks
    finally:
        for worker in workers.values():
            worker.kill()
            tasks.put(None)
        for worker in workers.values():
            worker.join()


def forked_map(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """Map in order. Items and results are pickled, `work` is inherited, and warnings come here."""
    with one_blas_thread(), _workers(work, jobs) as tasks:

        def begin(item: Item) -> Reply:
            tasks.put((pickle.dumps(item), reply := Reply()))
            return reply

        for reply in in_order(map(begin, items), 2 * jobs):
            if (outcome := reply.get()) is None:
                cure = f"if memory ran out, use fewer {option('jobs')}"
                raise StructlatError(f"a worker was killed: {cure}")
            result, held, error = pickle.loads(outcome)
            if error is not None:
                raise error
            for message, subject in held:
                warn(message, subject)
            yield result
