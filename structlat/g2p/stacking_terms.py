"""What the stacking stage may change in a G2P model: how far each kind of feature is trusted."""

import numpy as np

from structlat.g2p.model import TransducerModel
from structlat.g2p.weight_table import Rows
from structlat.learn.stack import Term
from structlat.ragged import Array


def scale_terms(model: TransducerModel, weights: Array) -> list[Term]:
    """A scale for the features that letters share, and one for the n-grams of readings."""
    shared, rows = np.split(weights, [model.shared_size])
    return [Term.of(shared), Term.of(rows * Rows.of(model.table).in_ngrams(), len(shared))]
