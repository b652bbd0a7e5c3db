"""Each bound beside the loss that it names, measured on fresh data by this file's own code."""

import random
from dataclasses import replace

import pytest

from structlat import G2P, Recognizer, Tagger
from structlat.losses import LabelLoss
from tests import samples


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        before, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(before[j] + 1, row[-1] + 1, before[j - 1] + (x != y)))
    return row[-1]


def check(model, bound, inputs, references, loss, draws=10):
    """The bound holds, and is near enough that a wrong scale would show either way."""
    losses = [
        min(loss(reference, predicted), 1)
        for seed in range(draws)
        for reference, predicted in zip(references, model.noisy(seed).predict(inputs), strict=True)
    ]
    measured = sum(losses) / len(losses)
    assert 0.05 < measured <= bound < 1
    assert model.certificate_.empirical_loss == pytest.approx(measured, abs=0.06)


def noisy_sentences(size, seed):
    """A third of the labels are random, and a few are seen only once."""
    rng = random.Random(seed)
    sentences = [rng.choices("abc", k=rng.randint(2, 8)) for _ in range(size)]

    def label(word):
        draw = rng.random()
        return f"once{draw}" if draw < 0.004 else rng.choice("ABC") if draw < 0.35 else word.upper()

    return sentences, [list(map(label, sentence)) for sentence in sentences]


def every_cost(cost):
    return {a: {b: cost for b in "ABC" if b != a} for a in "ABC"}


@pytest.mark.parametrize("prior", ["trained", "zero"])
@pytest.mark.parametrize(
    ("table", "largest"),
    [(every_cost(0.1), 0.1), (every_cost(0.001), 0.001), (every_cost(7), 7), ({"A": {"B": 3}}, 3)],
    ids=["0.1", "0.001", "7", "uneven"],
)
def test_costs(table, largest, prior):
    def loss(reference, predicted):
        pairs = zip(reference, predicted, strict=True)
        total = sum(table.get(a, {}).get(b, a != b) for a, b in pairs)
        return total / (len(reference) * largest)

    def among_the_named(sentences, labels):
        return sentences, [[label if len(label) == 1 else "A" for label in row] for row in labels]

    tagger = Tagger(loss=table, epochs=3)
    bound = tagger.certify(
        *among_the_named(*noisy_sentences(1500, 0)), prior=prior, draws=3000
    ).bound
    check(tagger, bound, *among_the_named(*noisy_sentences(500, 1)), loss)


def test_a_cost_matrix():
    sentences, labels = noisy_sentences(2000, 0)
    labels = [[int(label != "A") for label in row] for row in labels]
    costs = [[0, 0.05], [0.2, 0]]
    tagger = Tagger(loss=costs, epochs=3)
    bound = tagger.certify(sentences[:1500], labels[:1500], draws=3000).bound

    def loss(reference, predicted):
        return sum(costs[a][b] for a, b in zip(reference, predicted, strict=True)) / (
            0.2 * len(reference)
        )

    check(tagger, bound, sentences[1500:], labels[1500:], loss)


def test_a_users_own_label_loss_with_labels_that_the_prior_never_saw():
    class RareLabelsMatter(LabelLoss):
        def cost(self, reference, predicted):
            return 0.0 if reference == predicted else 0.02 if len(reference) == 1 else 0.04

    def loss(reference, predicted):
        wrong = [a for a, b in zip(reference, predicted, strict=True) if a != b]
        return sum(0.5 if len(a) == 1 else 1 for a in wrong) / len(reference)

    tagger = Tagger(loss=RareLabelsMatter(), epochs=3)
    certificate = tagger.certify(*noisy_sentences(1500, 0), draws=3000)
    assert "(0.04)" in certificate.loss
    check(tagger, certificate.bound, *noisy_sentences(500, 1), loss)


@pytest.mark.parametrize("prior", ["trained", "zero"])
@pytest.mark.parametrize("name", ["hamming", "edit"])
def test_hamming_and_edit_on_tags(name, prior):
    def loss(reference, predicted):
        wrong = sum(a != b for a, b in zip(reference, predicted, strict=True))
        return (wrong if name == "hamming" else edit_distance(reference, predicted)) / len(
            reference
        )

    tagger = Tagger(loss=name, epochs=3)
    bound = tagger.certify(*noisy_sentences(1000, 0), prior=prior, draws=2000).bound
    check(tagger, bound, *noisy_sentences(500, 1), loss)


def relative_edits(reference, predicted):
    return edit_distance(reference, predicted) / len(reference)


@pytest.mark.parametrize("prior", ["trained", "zero"])
def test_edit_on_pronunciations(prior):
    rng = random.Random(0)
    entries = [
        (word, [rng.choice("AEIO") if rng.random() < 0.15 else phone for phone in phones])
        for word, [phones] in samples.lexicon(1500).items()
    ]
    rng.shuffle(entries)
    model = G2P(epochs=2)
    bound = model.certify(entries[:1000], prior=prior, draws=2000).bound
    check(model, bound, *zip(*entries[1000:], strict=True), relative_edits)


def test_edit_on_speech():
    rng = random.Random(0)
    recordings = [
        replace(
            r,
            times=None,
            speaker=None,
            tokens=[rng.choice("aims") if rng.random() < 0.25 else p for p in r.tokens],
        )
        for r in samples.recordings(400)
    ]
    model = Recognizer(epochs=1, random_features=20)
    bound = model.certify(recordings[:300], prior_share=0.3, draws=400).bound
    fresh = recordings[300:]
    check(model, bound, fresh, [r.tokens for r in fresh], relative_edits, draws=3)
