import itertools

from structlat.kernels.jit import kernel

_numbers = itertools.count()


def compiled(function):
    """A kernel under a name of its own, since names tell kernels apart."""
    function.__name__ = f"tested_{next(_numbers)}"
    return kernel(function)
