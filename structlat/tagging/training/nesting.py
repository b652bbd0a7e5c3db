"""Joining taggers of the layers of nested spans into one model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from structlat.chunk_tags import chunks_of
from structlat.tagging.chunk_finding import (
    LEAST_CANDIDATE,
    NestedChunks,
    Nesting,
    Overlap,
    count_coefficients,
    list_overlaps,
)
from structlat.tagging.labelling import TaggerModel
from structlat.tagging.structure import ScoredSentences
from structlat.values.calibration import fit_logistic, logistic

_FEWEST_HELD_OUT = 20  # true chunks, to choose a threshold by


def find_overlaps(layers: Sequence[Sequence[Sequence[str]]]) -> set[Overlap]:
    """Return the ways in which chunks overlap, given each layer's tags for the same sentences."""
    found: set[Overlap] = set()
    for rows in zip(*layers, strict=True):
        chunks = {(start, end, kind) for tags in rows for kind, start, end in chunks_of(tags)}
        found.update(list_overlaps(list(chunks)))
    return found


def join_layers(
    models: Sequence[TaggerModel],
    held_out: Sequence[Sequence[ScoredSentences]],
    overlaps: set[Overlap],
    beta: float,
) -> TaggerModel:
    """`held_out` has, for each layer, the same batches of sentences that it was not trained on."""
    layers = [model.chain for model in models]
    temperatures = [model.flat_chunks.calibration.temperature for model in models]
    prior = [1.0] + [0.0] * (count_coefficients(layers) - 1)  # believe the surest layer
    nesting = Nesting(temperatures, prior, None, sorted(overlaps))
    finder, rows, are_right, true_count = NestedChunks(layers, nesting), [], [], 0
    for scored in zip(*held_out, strict=False):
        given = (finder.renumber(n, own.given_chunks()) for n, own in enumerate(scored))
        true = set(map(tuple, np.concatenate(list(given)).tolist()))
        chunks, inputs = finder.describe_candidates(scored, LEAST_CANDIDATE)
        rows.append(inputs)
        are_right += [tuple(chunk) in true for chunk in chunks.tolist()]
        true_count += len(true)
    if true_count >= _FEWEST_HELD_OUT and are_right:
        inputs, is_right = np.concatenate(rows), np.array(are_right)
        _, coefficients = fit_logistic(inputs, is_right, nesting.coefficients)
        order = np.argsort(-logistic(inputs @ coefficients))
        counts = np.arange(1, len(order) + 1)
        # At the best F-beta, a chunk is worth giving if its chance is over F / (1 + beta²).
        threshold = float(np.max(is_right[order].cumsum() / (counts + beta**2 * true_count)))
        nesting = nesting._replace(coefficients=coefficients, threshold=round(threshold, 4) or None)
    return replace(models[0], inner=tuple(layers[1:]), nesting=nesting)
