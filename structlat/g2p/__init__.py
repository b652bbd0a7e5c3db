"""Private: pronunciation models, from letters to phones."""

__all__: list[str] = []
