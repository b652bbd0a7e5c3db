import itertools

import pytest

from structlat.kernels.jit import kernel

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    """The cache would not notice a change in a kernel that a test defines."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def compiled(function):
    """A kernel under a name of its own, since names tell kernels apart."""
    function.__name__ = f"tested_{next(_numbers)}"
    return kernel(function)
