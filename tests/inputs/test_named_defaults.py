"""Naming an option's default gives the default's model, and like data gets a like default."""

import random

import numpy as np
import pytest

from structlat import G2P, Stage, StructlatError, StructuredModel, Tagger
from structlat.g2p import defaults as g2p_defaults
from structlat.learn.planning import stages_for
from structlat.tagging import defaults as tag_defaults
from tests import samples
from tests.released import runs

EVERY_TASK = {"l2": 0.0, "cccp": 0, "seed": 0, "jobs": 1, "progress": False}
# These are off by default, and have no other name for that. The default's stages differ in length,
# so no one number of epochs is the default.
UNNAMED = {"scheduler", "checkpoint", "shards", "encoder", "encoder_cache", "template", "epochs"}
UNNAMED |= {"unknown_label", "structure", "vectors", "teacher", "max_size"}
TAGGER = EVERY_TASK | {"surrogate": "probit", "optimiser": "arow", "incomplete": False}
TAGGER |= {"substates": 1, "chunk_ends": True, "gazetteers": [], "conllu_field": "upos"}
TAGGER |= {"int8": True, "device": "cpu"}
CHUNKS = TAGGER | {"loss": "f1", "stacking": True, "folds": 3, "scheme": "iob2"}
UNTIED = {"tied": False, "rate": 0.1, "stages": stages_for(None, tag_defaults.STAGES)}
TIED = {"tied": True, "rate": 0.01, "stages": stages_for(None, tag_defaults.TIED_STAGES)}
WORDS, TAGS = runs.noisy_tags(40, 0)  # the fewest that are folded
PLAIN_TAGS = [[tag[-1] * 2 for tag in tags] for tags in TAGS]


def tagging(sentences, labels):
    def outcome(**named):
        return Tagger(epochs=1, **named).fit(sentences, labels).predict_nbest(sentences[:5], 3)

    return outcome


def pronouncing(**named):
    model = G2P(epochs=2, **named).fit(runs.noisy_lexicon(60, 0))
    return model.predict_nbest(list(samples.lexicon(5, seed=1)), 3)


def classifying(**named):
    return StructuredModel(runs.signs, epochs=2, **named).fit(*runs.points(60, 0)).weights_.tolist()


G2P_DEFAULTS = EVERY_TASK | {"surrogate": "probit", "optimiser": "arow", "rate": 0.05}
G2P_DEFAULTS |= {"loss": "edit", "effort": "normal", "search": "beam", "stacking": False}
G2P_DEFAULTS |= {"known_words": True}
G2P_DEFAULTS |= {"stages": stages_for(None, g2p_defaults.SMALL.stages)}
PLAIN = TAGGER | UNTIED | {"loss": "hamming", "stacking": False, "scheme": None}
CASES = {
    "chunks": (Tagger, tagging(WORDS, TAGS), CHUNKS | UNTIED),
    "own features": (Tagger, tagging(runs.as_dicts(WORDS), TAGS), CHUNKS | TIED),
    "plain labels": (Tagger, tagging(WORDS, PLAIN_TAGS), PLAIN),
    "g2p": (G2P, pronouncing, G2P_DEFAULTS),
    "custom": (StructuredModel, classifying, EVERY_TASK | {"loss": lambda y, guess: y != guess}),
}


@pytest.mark.parametrize("case", CASES)
def test_naming_a_default_gives_the_default_model(case):
    kind, outcome, named = CASES[case]
    expected = outcome()
    assert [name for name, value in named.items() if outcome(**{name: value}) != expected] == []
    # Only a stacking stage has folds.
    idle = set() if named.get("stacking") else {"folds"}
    searched = {"surrogate", "optimiser", "rate", "stages"} if kind is StructuredModel else set()
    assert kind().get_params().keys() <= named.keys() | UNNAMED | idle | searched


def test_tying_is_an_option_of_its_own():
    own_features = tagging(runs.as_dicts(WORDS), TAGS)
    assert own_features(surrogate="probit") == own_features()
    stages = [Stage("hinge", 2, "arow", 0.01)]
    assert own_features(stages=stages, tied=False) != own_features(stages=stages)
    assert tagging(WORDS, TAGS)(stages=stages, tied=True) != tagging(WORDS, TAGS)(stages=stages)


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [(PLAIN_TAGS, {}, "needs chunk tags"), (TAGS, {"surrogate": "log"}, "not for log")],
)
def test_tying_is_refused_where_it_cannot_be_done(labels, options, cause):
    with pytest.raises(StructlatError, match=cause):
        Tagger(tied=True, **options).fit(WORDS, labels)


def rare_entities(size):
    """Sentences in which a name follows its cue four times in ten."""
    rng = random.Random(0)
    sentences = [["met", f"w{rng.random()}"[:12].replace(".", ""), "today"] for _ in range(size)]
    return sentences, [["O", "B-PER" if rng.random() < 0.4 else "O", "O"] for _ in sentences]


def test_entities_in_columns_get_the_loss_that_raw_text_gets():
    sentences, labels = rare_entities(50)
    texts = [" ".join(words) for words in sentences]
    spans = [
        [(4, 4 + len(words[1]), "PER")] * (tags[1] != "O")
        for words, tags in zip(sentences, labels, strict=True)
    ]
    new = [["met", "somebody", "today"]]
    from_columns, from_text = Tagger().fit(sentences, labels), Tagger().fit(texts, spans)
    assert from_columns.predict_nbest(new, 2) == from_text.predict_nbest(new, 2)


def test_a_large_corpus_that_is_mostly_chunks_gets_hamming_loss(monkeypatch):
    monkeypatch.setattr(tag_defaults, "FEW_TOKENS", 100)
    assert np.mean([tag == "O" for tags in TAGS for tag in tags]) < 0.5
    assert tagging(WORDS, TAGS)() == tagging(WORDS, TAGS)(loss="hamming")
    sparse = tagging(*rare_entities(60))
    assert sparse() == sparse(loss="f1") != sparse(loss="hamming")
