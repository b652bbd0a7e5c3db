"""Private: the estimators that `structlat` exports."""

__all__: list[str] = []
