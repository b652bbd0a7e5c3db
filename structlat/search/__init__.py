"""Private: the `Structure` protocol, and the searches that all domains share."""

__all__: list[str] = []
