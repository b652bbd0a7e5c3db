"""Private: surrogates, optimisers and the trainer, written once for every structure."""

__all__: list[str] = []
