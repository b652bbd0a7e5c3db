import numpy as np
import pytest
import soundfile

import structlat


def test_full_timit_layout(tmp_path):
    from corpora import timit

    for speaker in ("TRAIN/DR1/FCJF0", "TEST/DR1/MDAB0", "TEST/DR1/FAKS0"):
        (tmp_path / speaker).mkdir(parents=True)
        for sentence in ("SA1", "SX13"):
            soundfile.write(
                tmp_path / speaker / f"{sentence}.WAV", np.zeros(800), 16000, format="NIST"
            )
            (tmp_path / speaker / f"{sentence}.PHN").write_text("0 200 h#\n200 400 q\n400 800 ux\n")
    splits = timit.full(tmp_path)
    assert {split: [r.speaker for r in found] for split, found in splits.items()} == {
        "train": ["fcjf0"],
        "dev": ["faks0"],
        "test": ["mdab0"],
    }
    [folded] = timit.with_48_phones(splits)["test"]
    assert (folded.tokens, folded.times) == (["sil", "uw"], [(0, 0.0125), (0.0125, 0.05)])


def test_the_real_corpora_have_their_stated_sizes(corpora):
    from corpora import an4, timit

    assert (
        sum(len(structlat.metrics.fold_phones(r.tokens, "timit39")) for r in timit.sample()["test"])
        == 1229
    )
    splits = an4.splits()
    assert sum(len(r.tokens) for r in splits["test"]) == 773
    assert len({r.speaker for r in splits["dev"]}) == 9


def test_a_missing_corpus_says_what_to_do(monkeypatch):
    from corpora import MissingCorpus, nltk_corpora

    monkeypatch.setattr("nltk.download", lambda *_, **__: False)
    with pytest.raises(MissingCorpus, match="nltk.downloader absent"):
        nltk_corpora.folder("absent")
