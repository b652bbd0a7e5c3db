"""Private: recognition and forced alignment, from audio to tokens and times."""

__all__: list[str] = []
