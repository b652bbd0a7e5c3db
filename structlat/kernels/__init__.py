"""Private: the code that numba compiles, which works on arrays only."""

__all__: list[str] = []
