"""Keys and emissions by templates, against attributes that are spelled out one token at a time."""

import random

import numpy as np
import pytest

from structlat import Tagger
from structlat.io.tags.sentences import Sentences
from structlat.tagging.features.template_encoder import TemplateEncoder
from structlat.tagging.features.template_keys import Distinct
from structlat.tagging.features.templates import NAME_END, NAME_START, NEARBY, TOKEN, apply_view

WORDS = ["a", "the", "Ada", "Lovelace", "IBM", "x1", "Zoë", "walking", "walked", ""]


def corpus(seed, size):
    rng = random.Random(seed)
    lengths = [1, 0, *(rng.randint(0, 12) for _ in range(size))]
    return [[(rng.choice(WORDS), rng.choice("NV")) for _ in range(n)] for n in lengths]


def spelled_out(sentence, place, atom):
    """The atom's value, or None."""
    is_name = [word[:1].isupper() for word, _ in sentence] + [False]
    if atom.anchor != TOKEN and not is_name[place]:
        return None
    step = {NAME_START: -1, NAME_END: 1}.get(atom.anchor)
    while step and is_name[place + step]:
        place += step
    place += atom.offset
    if not 0 <= place < len(sentence):
        return place if place < 0 else place - len(sentence) + 1
    text = sentence[place][atom.column]
    return apply_view(text, atom) if len(text) >= atom.size else None


@pytest.mark.parametrize("seed", range(3))
def test_two_places_share_an_attribute_only_if_it_is_spelled_the_same(seed):
    sentences = corpus(seed, 60)
    blank = TemplateEncoder.for_token(("a", "N"), few_features=False)
    encoder, tokens = blank.extend(Sentences.of(sentences))
    number_of, expected = {}, []
    for sentence in sentences:
        for place in range(len(sentence)):
            for index, atoms in enumerate(encoder.templates):
                values = [spelled_out(sentence, place, atom) for atom in atoms]
                name = "nearby" if atoms and atoms[0].anchor == NEARBY else index, *values
                expected.append(
                    -1 if None in values else number_of.setdefault(name, len(number_of))
                )
    assert tokens.attributes.tolist() == [number for number in expected if number >= 0]
    assert encoder.encode(Sentences.of(sentences)).attributes.tolist() == expected


@pytest.mark.parametrize("template", [None, "U:%x[0,0]\nB", "U:%x[-900,1]/%x[2,0]\nB"])
def test_prediction_scores_tokens_as_training_does(template):
    sentences = corpus(0, 30)
    labels = [[word[:1] + tag for word, tag in sentence] for sentence in sentences]
    model = Tagger(template=template, epochs=1).fit(sentences, labels)._model.chain
    for new in map(Sentences.of, [corpus(1, 90), [[("new", "N")]], [[]]]):
        states, found = model.layout.states, model.score(new)._emission
        expected = model._emissions(model.encoder.encode(new), None)
        assert np.allclose(found[:, :states], expected[:, :states], atol=1e-5)
        assert (found[:, states:] == -np.inf).all()


@pytest.mark.parametrize(
    "spread", [1, 1 << 32, 0x2545F4914F6CDD1D], ids=["one cell", "runs", "hashes"]
)
def test_distinct_keys_are_numbered_as_they_first_occur(spread):
    keys = np.random.default_rng(0).integers(-40, 40, 300) * spread
    examples, kind_of = Distinct.of(keys)
    assert keys[examples].tolist() == list(dict.fromkeys(keys.tolist()))
    assert keys[examples[kind_of]].tolist() == keys.tolist()
