"""Private: the `structlat` command. Each task's module holds its side of every command."""

__all__: list[str] = []
