"""Private: a linear model over a structure of the user's own."""

__all__: list[str] = []
