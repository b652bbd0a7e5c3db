"""Error rates."""

from structlat.metrics.boundaries import boundary_scores
from structlat.metrics.chunks import tagging_scores
from structlat.metrics.edits import error_rates
from structlat.metrics.folding import fold_phones

__all__ = ["boundary_scores", "error_rates", "fold_phones", "tagging_scores"]
