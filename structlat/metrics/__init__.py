"""Error rates."""

__all__: list[str] = []
