"""The aligner's searches beside enumeration, and its estimates beside what made their data."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest

from structlat.kernels.omissions import score_omissions
from structlat.speech.acoustic.gmm import apply_fmllr, fit_fmllr
from structlat.speech.acoustic.lending import make_phone_loop
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.frame_scores import FrameScores
from structlat.speech.align.graph import Latitude
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.align.utterance import MarkedToken, Utterance
from structlat.speech.audio.front_ends import AudioFeatures
from structlat.speech.boundaries import medians
from structlat.speech.boundaries.segmental import BoundaryNetwork
from structlat.speech.training.boundary_network import find_gradients
from structlat.text.reader import Reader

SILENCE = 2  # after the phones a and b


def cuts(start, end, parts):
    """Every way to part the frames into so many stretches."""
    return ([start, *inner, end] for inner in combinations(range(start + 1, end), parts - 1))


def best_through(emission, pdfs, start, end):
    scores = (
        sum(emission[a:b, pdf].sum() for pdf, (a, b) in zip(pdfs, pairwise(edges), strict=True))
        for edges in cuts(start, end, len(pdfs))
    )
    return max(scores, default=-np.inf)


@pytest.mark.parametrize("skips", [False, True])
def test_boundary_posteriors_agree_with_enumeration(skips):
    rng, hmm = np.random.default_rng(0), make_phone_loop("ab", 2, skips)
    for _ in range(10):
        phones, edges = rng.integers(3, size=4), np.cumsum([0, *rng.integers(2, 5, size=4)])
        emission = rng.normal(0, 8, (edges[-1], 6)).astype(np.float32)
        bonus, expected = rng.normal(size=edges[-1] + 1), np.zeros((5, 5))
        priors = rng.normal(size=(4, 5, 5))
        for moves in product(range(-2, 3), repeat=3):
            moved = edges + [0, *moves, 0]
            if np.all(np.diff(moved) > 0):
                total = sum(
                    max(
                        best_through(emission, [2 * p, 2 * p + 1][:n], a, b) for n in {2, 2 - skips}
                    )
                    for p, (a, b) in zip(phones, pairwise(moved), strict=True)
                )
                chosen = moved - edges + 2
                prior = priors[range(4), chosen[:-1], chosen[1:]].sum()
                weight = np.exp(total / 8 + bonus[moved].sum() + prior)
                expected[range(5), moved - edges + 2] += weight
        found = medians.posteriors_near(hmm, emission, bonus, phones, edges, priors, 8.0)
        assert found[:-1] == pytest.approx(expected[:-1] / expected[0].sum(), abs=1e-5)


def test_the_score_without_a_word_agrees_with_enumeration():
    rng = np.random.default_rng(0)
    for _ in range(200):
        emission, pdfs = rng.normal(size=(9, 5)).astype(np.float32), rng.integers(4, size=7)
        runs, (first, end) = np.sort(rng.integers(0, 8, 4)), (rng.integers(2), rng.integers(8, 10))
        if runs[1] == runs[2]:
            continue
        before, after = list(pdfs[runs[0] : runs[1]]), list(pdfs[runs[2] : runs[3]])
        ways = [way for way in ([*before, *after], [*before, 4, *after]) if way]
        found, words = np.empty(1), np.array([[first, end, *runs]])
        score_omissions(emission, emission[:, 4].copy(), pdfs, words, np.empty(10), found)
        expected = max(best_through(emission, way, first, end) for way in ways)
        assert found[0] == pytest.approx(expected, abs=1e-4)


def test_a_search_is_cut_at_known_times_that_leave_room(monkeypatch):
    monkeypatch.setattr("structlat.speech.align.search._PINNED", 2)
    monkeypatch.setattr("structlat.speech.align.search._WINDOW", 10)
    hmm, transcript = make_phone_loop("ab", 1, False), Reader(None).read("", "ababab")
    search = TranscriptSearch(PhoneNumbers(hmm), transcript, Latitude.NONE)
    scores = FrameScores(np.tile(np.float32([1, 0, 0, 0]), (12, 1)), 1.0)
    # The first pin leaves two frames for three phones, and is passed over.
    path = search.best(scores, np.zeros(hmm.silence_index + 1), [(2, 3), (7, 4)])
    assert path.entries() == list("ababab") and path.starts[4:].tolist() == [7, 11]


def test_the_network_has_the_gradient_of_its_log_loss():
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in [(4, 6), (3, 6), (3, 6)]]
    features, blocks = rng.normal(0, 0.3, (5, 7, 4)), rng.integers(3, size=(5, 2))
    targets = rng.dirichlet(np.ones(7), 5)

    def loss():
        scores = BoundaryNetwork(*weights).score(features, blocks)
        return np.mean(np.logaddexp.reduce(scores, 1) - (scores * targets).sum(1))

    gradients = find_gradients(BoundaryNetwork(*weights), features, blocks, targets, np.ones(1))
    for array, gradient in zip(weights, gradients, strict=True):
        for place in np.ndindex(array.shape):
            before = loss()
            array[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-4)


def test_a_speakers_transform_undoes_a_linear_distortion():
    rng = np.random.default_rng(0)
    means = rng.normal(0, 3, (12, 3))[rng.integers(12, size=50_000)]
    clean = means + rng.normal(size=means.shape)
    heard = (clean @ (np.eye(3) + rng.normal(0, 0.2, (3, 3))) + 1).astype(np.float32)
    transform = fit_fmllr(heard, np.ones_like(means), means, len(means))
    assert (
        np.abs(apply_fmllr(heard, transform) - clean).mean()
        < 0.05
        < 0.5
        < np.abs(heard - clean).mean()
    )


def test_marks_hold_each_token_to_its_frames():
    hmm, frames = make_phone_loop("ab", 1, False), np.zeros((8, 1), np.float32)
    search = TranscriptSearch(PhoneNumbers(hmm), Reader(None).read("", "ab"), Latitude.PAUSES)
    features = AudioFeatures(None, frames, np.zeros(8, bool), 0.08)
    marks = [MarkedToken(slice(1, 3), [0], [0], 0), MarkedToken(slice(3, 7), [1], [1], 1)]
    for own, expected in [([], [0] * 7 + [1]), (marks, [SILENCE, 0, 0, 1, 1, 1, 1, SILENCE])]:
        _, path = Utterance(features, search, own, projected=frames).find_path(
            lambda rows: np.tile([2, 1, 0], (len(rows), 1)), np.zeros(hmm.silence_index + 1)
        )
        assert path.pdfs.tolist() == expected
