"""On real entities."""

from structlat import Tagger


def test_raw_text_and_its_confidences(corpora):
    from recipes import spans

    documents = spans.documents_of("wikigold")
    tagger = Tagger().fit(documents["train"], dev=documents["dev"])
    assert tagger.evaluate(documents["test"])["f1"] >= 0.69
    assert 85 <= float(spans.near_nine_tenths(tagger, documents["test"]).partition("%")[0]) <= 95


def test_few_sentences_of_crfsuites_features(corpora):
    from recipes import spans

    splits = spans.CORPORA["spanish"]()
    train, test = (
        (list(map(spans.tutorial_features, sentences[:size])), labels[:size])
        for (sentences, labels), size in [(splits["train"], 600), (splits["test"], None)]
    )
    assert Tagger().fit(*train).evaluate(*test)["f1"] >= 0.629
