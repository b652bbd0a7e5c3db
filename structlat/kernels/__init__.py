"""Private: numba code, on arrays only."""

__all__: list[str] = []
