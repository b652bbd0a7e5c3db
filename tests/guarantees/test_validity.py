"""Each promise fails no more often than delta allows, in 500 trials from sources of known truth.

A source is a few kinds of text, each with a probability. So the true rate under any threshold is a
short sum, which is worked out here with none of the product's code.
"""

from itertools import product

import numpy as np
import pytest

from structlat import StructlatError
from structlat.guarantees.evidence import Evidence, Measure, Outputs
from structlat.guarantees.promises import make_guarantee

TRIALS, DELTA = 500, 0.1
LEVELS = np.linspace(0.3, 0.99, 24).round(4).tolist()
BLANK = Measure("none", np.zeros(400), np.ones(400), is_binary=True)


def together(sizes, chance_of_right):
    """Texts whose spans have one confidence, and are all right or all wrong."""
    return [
        (share * (chance if right else 1 - chance), [(level, right)] * size)
        for (size, share), level, right in product(sizes.items(), LEVELS, (True, False))
        for chance in [chance_of_right(level, size)]
    ]


def apart():
    """Texts of three spans, each of which is right as often as its confidence says."""
    return [
        (np.prod([c if right else 1 - c for c, right in spans]), spans)
        for levels in product(LEVELS[3::4], repeat=3)
        for spans in (
            list(zip(levels, rights, strict=True)) for rights in product((True, False), repeat=3)
        )
    ]


SOURCES = {
    "one output each": together({1: 1}, lambda level, _: level),
    "independent spans": apart(),
    "ten spans together": together({10: 1}, lambda level, _: level),
    "overconfident": together({4: 1}, lambda level, _: 0.62 + 0.3 * level),
    "rare long texts are wrong": together({2: 97, 40: 3}, lambda level, n: level * (n == 2)),
    "just too often wrong": together({0: 1, 5: 2}, lambda level, _: 0.795),
}


def draw(source, count, seed):
    chances = np.array([chance for chance, _ in source])
    kinds = np.random.default_rng(seed).choice(len(source), count, p=chances / chances.sum())
    texts = [source[kind][1] for kind in kinds]
    rows = [(number, *span) for number, spans in enumerate(texts) for span in spans]
    units, confidences, is_right = map(np.array, zip(*rows, strict=True))
    sizes, right = np.array(list(map(len, texts))), np.bincount(units, is_right, count)
    measures = [
        Measure.of_shares("mean", zip(sizes - right, sizes, strict=True)),
        Measure("pooled", sizes - right, 1.0 * sizes, "spans"),
        Measure("any", 1.0 * (right < sizes), np.ones(count), is_binary=True),
    ]
    # For recall, each span stands for a true one, and its confidence is the model's in finding it.
    candidates = Outputs("span", units, confidences, np.ones(len(units), bool), sizes)
    return Evidence("text", measures, Outputs("span", units, confidences, is_right), candidates)


def true_rate(source, count):
    """`count` gives a text's errors and its size."""
    errors, size = np.sum([chance * np.array(count(spans), float) for chance, spans in source], 0)
    return errors / size if size else 0.0


def wrong(spans):
    return sum(not right for _, right in spans)


def weighed(limit, errors, size):
    return np.array([errors, size]) * min(1, limit / max(size, 1))


@pytest.mark.parametrize("name", SOURCES)
def test_the_share_of_the_accepted_that_is_wrong(name):
    source, failures, promised, truths = SOURCES[name], 0, 0, {}
    for seed in range(TRIALS):
        try:
            found = make_guarantee(
                draw(source, 400, seed)._replace(measures=[BLANK]), 0.2, None, DELTA
            )
        except StructlatError:
            continue
        policy = threshold, limit = found.acceptance.threshold, found.acceptance.limit

        def count(spans, threshold=threshold, limit=limit):
            accepted = sorted((s for s in spans if s[0] >= threshold), key=lambda s: -s[0])[:limit]
            return wrong(accepted), len(accepted)

        if policy not in truths:
            truths[policy] = true_rate(source, count)
        failures, promised = failures + (truths[policy] > 0.2), promised + 1
    assert failures <= DELTA * TRIALS
    assert promised > TRIALS / 3 or name in ("just too often wrong", "rare long texts are wrong")


@pytest.mark.parametrize("name", SOURCES)
def test_the_bounds_and_the_recall(name):
    source, failures, gaps, truths = SOURCES[name], np.zeros(4), [], {}
    mean = true_rate(source, lambda spans: (wrong(spans) / max(len(spans), 1), 1))
    any_wrong = true_rate(source, lambda spans: (wrong(spans) > 0, 1))
    for seed in range(TRIALS):
        found = make_guarantee(draw(source, 400, seed), None, 0.7, DELTA)
        key = limit, threshold, most = found.bounds[1].limit, *found.acceptance[1:3]
        if key not in truths:
            truths[key] = (
                true_rate(source, lambda s, n=limit: weighed(n, wrong(s), len(s))),
                true_rate(
                    source,
                    lambda s, t=threshold, n=most: weighed(n, sum(c < t for c, _ in s), len(s)),
                ),
            )
        pooled, missed = truths[key]
        failures += np.less(
            [*(own.bound for own in found.bounds), 0.3], [mean, pooled, any_wrong, missed]
        )
        gaps.append(found.bound - mean)
    # The exact binomial bound may use all of delta, so its count has the trials' own noise.
    assert failures[[0, 1, 3]].max() <= DELTA * TRIALS and failures[2] <= 1.3 * DELTA * TRIALS
    assert np.mean(gaps) < 0.08


def test_taking_spans_as_independent_would_fail_these_trials():
    source, failures = SOURCES["just too often wrong"], 0
    for seed in range(200):
        outputs = draw(source, 400, seed).outputs
        alone = outputs._replace(units=np.arange(count := len(outputs.units)))
        blank = Measure("none", np.zeros(count), np.ones(count))
        try:
            failures += bool(make_guarantee(Evidence("span", [blank], alone), 0.2, None, DELTA))
        except StructlatError:
            continue
    assert failures > DELTA * 200


def test_the_number_of_examples_that_is_asked_for_is_about_enough():
    source, asked = together({3: 1}, lambda level, _: 0.9), []
    for seed in range(40):
        try:
            make_guarantee(draw(source, 100, seed), 0.15, None, DELTA)
        except StructlatError as error:
            words = str(error).replace(",", "").split()
            asked += [int(words[words.index("About") + 1])] if "About" in words else []
    count, passed = 100 + int(np.median(asked)), 0
    for seed in range(40):
        try:
            passed += bool(make_guarantee(draw(source, count, 100 + seed), 0.15, None, DELTA))
        except StructlatError:
            continue
    assert len(asked) > 10 and passed > 15 and count < 1500
