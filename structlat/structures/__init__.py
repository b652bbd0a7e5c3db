"""Private: the output spaces, each answering the questions of `questions.py`."""

__all__: list[str] = []
