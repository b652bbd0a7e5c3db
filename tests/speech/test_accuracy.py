"""Small models of real speech, on dev data. Each bar is passed only with every part working."""

from corpora import an4, timit
from structlat import Aligner, Recognizer
from structlat.speech.boundaries.refiner import Refiner
from structlat.speech.boundaries.segmental import SegmentalRefiner

ONE_EPOCH = {"all_weights": True, "stacking": False, "epochs": 1}


def test_phones(corpora):
    # 35.7, and 39.8 without the bigram model.
    splits = timit.with_48_phones(timit.sample())
    model = Recognizer(random_features=300, **ONE_EPOCH).fit(splits["train"], dev=splits["dev"])
    assert model.evaluate(splits["dev"], fold="timit39")["rate"] < 0.375


def test_words_from_a_flat_start(corpora):
    # 14.1, and 28.4 without the bigram model.
    splits = an4.splits()
    model = Recognizer(lexicon=an4.lexicon(), random_features=100, **ONE_EPOCH)
    model.fit(splits["train"][::4], dev=splits["dev"][:10])
    assert model.evaluate(splits["dev"])["rate"] < 0.19


def test_boundaries_and_the_gain_of_the_second_pass(corpora, monkeypatch):
    splits = timit.with_48_phones(timit.sample())
    model = Aligner(random_features=100).fit(splits["train"][::2], dev=splits["dev"][:4])
    both_passes = model.evaluate(splits["dev"])
    assert both_passes["within_10ms"] > 0.74 and both_passes["within_20ms"] > 0.88
    monkeypatch.setattr(SegmentalRefiner, "refine", Refiner.refine)
    assert model.evaluate(splits["dev"])["within_10ms"] < both_passes["within_10ms"] - 0.04
