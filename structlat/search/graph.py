"""A graph whose arcs are the same at every step, as in an HMM."""

from typing import NamedTuple

import numpy as np

from structlat.kernels.trellis import Trellis
from structlat.ragged import Floats, Ints, offsets_of

EPSILON = -1  # the symbol of an arc that writes nothing


class Graph(NamedTuple):
    """Arcs in order of their source. Paths start in state 0, and each arc takes one step."""

    source: Ints
    target: Ints
    column: Ints  # of the emission scores
    symbol: Ints  # that the arc writes
    weight: Floats
    final: Floats  # by state: the score of ending there

    def trellis(self, emission: Floats, spans: Ints | None = None) -> Trellis:
        """Unroll the graph over a batch's emissions or, without `spans`, over one sequence's."""
        if spans is None:
            spans = np.array([0, len(emission)])
        states, layers = len(self.final), spans[-1] + len(spans) - 1
        symbols = int(self.symbol.max(initial=0)) + 1
        return Trellis(
            spans=spans,
            layer_row=np.zeros(layers + 1, np.int64),
            layer_node=np.arange(layers + 1) * states,
            arc_start=offsets_of(np.bincount(self.source, minlength=states)),
            final=np.asarray(self.final, np.float64),
            target=np.asarray(self.target, np.int32),
            column=np.asarray(self.column, np.int32),
            weight=np.asarray(self.weight, np.float64),
            output=np.asarray(self.symbol + 1, np.int32),
            emission=np.ascontiguousarray(emission, np.float64),
            output_start=np.maximum(np.arange(-1, symbols + 1), 0),
            output_symbols=np.arange(symbols, dtype=np.int32),
        )
