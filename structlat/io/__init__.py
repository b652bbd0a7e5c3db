"""Private: readers and writers of users' files."""

__all__: list[str] = []
