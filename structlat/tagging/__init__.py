"""Private: the tagger, from tokens to labels."""

__all__: list[str] = []
