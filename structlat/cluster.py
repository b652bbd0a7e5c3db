"""An ordered, lazy map over a Dask cluster.

Values travel inside tasks and are never scattered. The scheduler can then make again whatever a
lost worker held, and nothing here has to retry.
"""

import ctypes
import functools
import os
import pickle
import platform
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import structlat
from structlat.errors import HeldWarning, StructlatError, collected_warnings, note, warn
from structlat.extras import optional
from structlat.parallel import in_order

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT_SECONDS = 10
_KEPT_BYTES = 1 << 25  # the size up to which glibc reuses memory when left to itself
_PATIENCE_SECONDS = 0.5  # between checks that some worker is left, and that Ctrl-C has not come


@functools.cache
def _keep_freed_memory() -> None:
    """Dask has glibc return freed memory at once, and faulting it in again halves the speed."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(trim_threshold, 2 * _KEPT_BYTES)
        mallopt(mmap_threshold, _KEPT_BYTES)


def _unpack(version: str, packed: bytes) -> list[Any]:
    """Return the value in a list, so that a shared value is never taken for a packed one."""
    if version != structlat.__version__:
        raise StructlatError(f"a worker has structlat {structlat.__version__}, not {version}")
    return [pickle.loads(packed)]


def _call(*parts: bytes | list[Any]) -> tuple[Any, list[HeldWarning]]:
    _keep_freed_memory()
    function, *arguments = (pickle.loads(p) if isinstance(p, bytes) else p[0] for p in parts)
    with collected_warnings() as held:
        return function(*arguments), held


class Cluster:
    def __init__(self, client: "Client", address: str) -> None:
        self._client, self._address = client, address
        self._dask = optional("distributed", "dask")
        self._pack = optional("cloudpickle", "dask").dumps
        self.is_cancelled: Callable[[], bool] = lambda: False  # for a caller that catches Ctrl-C
        self._await_a_worker()
        threads = client.nthreads()
        self.workers = max(len(threads), 1)
        self._window = 2 * max(sum(threads.values()), 1)

    def _await_a_worker(self) -> None:
        if not self._client.nthreads():
            note(f"Waiting for a worker to join {self._address}.")
            while not self._client.nthreads() and not self.is_cancelled():
                time.sleep(_PATIENCE_SECONDS)
        if self.is_cancelled():
            raise KeyboardInterrupt

    def _submit(self, function: Callable[..., Any], *arguments: object) -> "Future":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)

    def share(self, value: object) -> "Future":
        """Return a stand-in for a value that many calls take. The value is sent once."""
        return self._submit(_unpack, structlat.__version__, self._pack(value))

    def map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        """Yield the results, and give their warnings here. The function is sent only once."""
        shared = self.share(function)

        def begin(*row: object) -> "Future":
            packed = (v if isinstance(v, self._dask.Future) else self._pack(v) for v in row)
            return self._submit(_call, shared, *packed)

        for future in in_order(map(begin, *columns), self._window):
            result, held = self._result(future)
            for message, subject in held:
                warn(message, subject)
            yield result

    def _result(self, future: "Future") -> Any:
        while True:
            try:
                return future.result(_PATIENCE_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                if self._client.status == "running":
                    self._await_a_worker()
            except self._dask.KilledWorker:
                raise StructlatError(
                    f"one task killed several workers of {self._address}: they may need more memory"
                ) from None
            except ImportError as error:
                raise StructlatError(
                    f"install on every machine what this one has: {error}"
                ) from None


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    dask = optional("distributed", "dask")
    if not isinstance(address, str) or not address:
        raise StructlatError(f"a scheduler is an address such as tcp://host:8786, not {address!r}")
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StructlatError(f"no Dask scheduler answers at {address} ({error})") from None
    try:
        yield Cluster(client, address)
    except Exception as error:
        broken = isinstance(error, CancelledError | dask.comm.CommClosedError)
        if client.status == "running" and not broken:
            raise
        raise StructlatError(f"lost the Dask scheduler at {address}") from None
    finally:
        client.close()
