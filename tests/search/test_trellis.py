"""The searches over layered arcs, on random graphs, against enumeration."""

import numpy as np
import pytest
from pytest import approx

from structlat.kernels.trellis import Trellis
from structlat.ragged import Ragged, offsets_of
from structlat.search import paths
from tests.oracle import levenshtein, log_sum

CHUNKS = [(), (0,), (1,), (2,), (0, 1), (1, 1, 0)]


def make(layers, finals):
    """`layers[t][state]` lists arcs (target, chunk, score)."""
    rows = [arcs for layer in layers for arcs in layer] + [[] for _ in finals]
    arcs = np.array([arc for row in rows for arc in row], float).reshape(-1, 3)
    nodes, chunks = offsets_of([*map(len, layers), len(finals)]), Ragged.of(CHUNKS)
    return Trellis(
        spans=np.array([0, len(layers)]),
        layer_row=nodes,
        layer_node=nodes,
        arc_start=offsets_of([len(row) for row in rows]),
        final=np.array([0.0] * (len(rows) - len(finals)) + list(finals)),
        target=arcs[:, 0].astype(np.int32),
        column=np.zeros(len(arcs), np.int32),
        weight=arcs[:, 2].copy(),
        output=arcs[:, 1].astype(np.int32),
        emission=np.zeros((len(layers), 1)),
        output_start=chunks.offsets,
        output_symbols=chunks.values,
    )


def random_problem(seed):
    rng = np.random.default_rng(seed)
    sizes = [1, *rng.integers(1, 4, rng.integers(0, 7))]

    def score():
        return -np.inf if rng.random() < 0.08 else [0, rng.integers(2), rng.normal()][seed % 3]

    layers = [
        [
            [
                (rng.integers(after), rng.integers(len(CHUNKS)), score())
                for _ in range(rng.integers(1, 4))
            ]
            for _ in range(before)
        ]
        for before, after in zip(sizes, sizes[1:], strict=False)
    ]
    finals, walks = [score() for _ in range(sizes[-1])], [(0, (), 0.0)]
    for layer in layers:
        walks = [(to, out + CHUNKS[c], s + w) for q, out, s in walks for to, c, w in layer[q]]
    outputs = [(out, s + finals[q]) for q, out, s in walks if s + finals[q] > -np.inf]
    references = [tuple(rng.integers(0, 4, rng.integers(0, 7))) for _ in range(rng.integers(1, 3))]
    return make(layers, finals), outputs, references


def closed(references):
    return Ragged.of(
        [[symbol for reference in references for symbol in (*reference, paths.TERMINATOR)]]
    )


def written(trellis, arcs):
    return tuple(symbol for chunk in trellis.output[arcs] for symbol in CHUNKS[chunk])


@pytest.mark.parametrize("scale", [1.0, -1.0, 0.25, 5.0])
def test_edit_distance_inside_the_argmax(scale):
    for seed in range(300):
        trellis, outputs, references = random_problem(seed)
        objective = {}
        for output, score in outputs:
            value = score + scale * min(levenshtein(output, r) for r in references)
            objective[output] = max(value, objective.get(output, -np.inf))
        arcs, [found], [gap] = paths.best_with_edit(trellis, closed(references), scale, 5000)
        assert (found, gap) == (approx(max(objective.values(), default=-np.inf)), 0)
        if outputs:
            assert objective[written(trellis, arcs)] == approx(found)


def test_a_search_out_of_budget_proves_its_gap():
    gave_up = 0
    for seed in range(300):
        trellis, outputs, [reference, *_] = random_problem(seed)
        best = max((s + 3 * levenshtein(out, reference) for out, s in outputs), default=-np.inf)
        _, [found], [gap] = paths.best_with_edit(trellis, closed([reference]), 3.0, 2)
        assert found - 1e-9 <= best <= found + gap + 1e-9
        gave_up += gap > 0
    assert gave_up


def test_plus_edit_does_not_pick_the_worst_alignment():
    trellis = make([[[(0, 1, 0), (1, 2, -1)]], [[(0, 2, 0)], [(0, 1, 0)]]], [0])
    arcs, [found], _ = paths.best_with_edit(trellis, closed([(0, 1)]), 1.0, 100)
    assert (written(trellis, arcs), found) == ((1, 0), 1)


def test_best_sum_and_k_best_distinct_outputs():
    for seed in range(300):
        trellis, outputs, _ = random_problem(seed)
        best = dict(sorted(outputs, key=lambda pair: pair[1]))
        assert paths.best_paths(trellis)[1][0] == approx(max(best.values(), default=-np.inf))
        assert paths.marginals(trellis).log_totals[0] == approx(log_sum([s for _, s in outputs]))
        arcs, scores = paths.k_best(trellis, 0, 5)
        assert list(scores) == approx(sorted(best.values(), reverse=True)[:5])
        found = [written(trellis, path) for path in arcs]
        assert len(set(found)) == len(found)
        assert [best[output] for output in found] == approx(list(scores))


def test_k_best_dives_through_ties():
    trellis = make([[[(0, 1, 0.1), (0, 2, 0.1)]]] * 500, [0])
    assert len(paths.k_best(trellis, 0, 10)[1]) == 10
