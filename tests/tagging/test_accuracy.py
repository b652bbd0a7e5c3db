"""On the dev splits of real corpora, the losses do what they are for."""

from structlat import Tagger


def test_f1_loss_finds_rare_entities(corpora):
    from corpora import wnut17

    splits = wnut17.splits()
    tagger = Tagger(loss="f1").fit(*splits["train"], dev=splits["dev"])
    assert tagger.evaluate(*splits["dev"])["f1"] >= 0.29  # 0.14 under Hamming loss


def test_beta_trades_precision_for_recall(corpora):
    from corpora import wikigold

    splits = wikigold.splits()
    taggers = (Tagger(loss=loss) for loss in ("f0.5", "f1", "f2"))
    found = [t.fit(*splits["train"], dev=splits["dev"]).evaluate(*splits["dev"]) for t in taggers]
    assert found[0]["recall"] < found[1]["recall"] < found[2]["recall"]
    assert found[0]["precision"] > found[1]["precision"] > found[2]["precision"]


def test_half_of_the_entities_hidden(corpora):
    from corpora import wikigold

    splits = wikigold.splits()
    sentences, labels = splits["train"]
    tagger = Tagger(incomplete=True)
    tagger.fit(sentences, wikigold.with_hidden_entities(labels, 0.5, 0), dev=splits["dev"])
    assert tagger.evaluate(*splits["dev"])["f1"] >= 0.655  # 0.61 if they are taken as O


def test_parts_of_speech(corpora):
    from corpora import nltk_corpora

    splits = nltk_corpora.treebank()
    tagger = Tagger().fit(*(part[:1500] for part in splits["train"]))
    assert tagger.score(*splits["dev"]) >= 0.951  # the perceptron gives 0.946
