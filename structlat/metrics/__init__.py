"""Error rates."""

from structlat.metrics.chunks import tagging_scores

__all__ = ["tagging_scores"]
