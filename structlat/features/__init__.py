"""Private: from users' inputs to integer and real arrays."""

__all__: list[str] = []
