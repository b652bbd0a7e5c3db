"""Accuracy on the dev splits of real corpora of entities."""

from structlat import Tagger


def test_raw_text_and_its_confidences(corpora):
    from recipes import spans

    documents = spans.documents_of("wikigold")
    tagger = Tagger().fit(documents["train"], dev=documents["dev"])
    assert tagger.evaluate(documents["dev"])["f1"] >= 0.74
    assert 85 <= float(spans.near_nine_tenths(tagger, documents["dev"]).partition("%")[0]) <= 95


def test_few_sentences_of_crfsuites_features(corpora):
    from recipes import spans

    splits = spans.CORPORA["spanish"]()
    train, dev = (
        (list(map(spans.tutorial_features, sentences[:size])), labels[:size])
        for (sentences, labels), size in [(splits["train"], 600), (splits["dev"], None)]
    )
    assert Tagger().fit(*train).evaluate(*dev)["f1"] >= 0.59  # 0.57 without tied weights
