def test_nltk_adapters(corpora):
    import nltk

    from corpora import nltk_corpora
    from structlat.nltk import NLTKChunker, NLTKTagger

    nltk_corpora.folder("conll2000")
    tagged, trees = nltk.corpus.conll2000.tagged_sents(), nltk.corpus.conll2000.chunked_sents()
    assert NLTKTagger.train(tagged[:800], epochs=2).accuracy(tagged[800:1000]) > 0.9
    assert NLTKChunker.train(trees[:800], epochs=2).accuracy(trees[800:1000]).f_measure() > 0.87
