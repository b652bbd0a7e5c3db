import pickle
from itertools import pairwise, product

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import structlat
from structlat import Document, StructlatError, StructlatWarning, Tagger, metrics
from structlat.chunk_tags import chunks_of
from structlat.io.tags.sentences import Sentences
from structlat.tagging.raw_text import tokenizer
from structlat.tagging.raw_text.tokenizer import Tokenizer
from tests import samples
from tests.conftest import FIXTURES
from tests.spans.conftest import PEOPLE, PLACES, documents, triples

AWKWARD = [
    "👩‍👩‍👧",
    "🇩🇪",
    "e\u0301",
    "\u0301",
    "\r\n",
    "\r",
    "他在",
    "。",
    "\ud83d",
    "\0",
    "\xa0",
    ". ",
]
TEXTS = st.lists(
    st.sampled_from([*PEOPLE, *PLACES, *AWKWARD, " ", " went to "]) | st.text(max_size=2)
)
PLAIN = Tokenizer.for_spans([])


def cut(tokenizer, text):
    return " | ".join(" ".join(words) for words in tokenizer(text).sentences)


@given(st.lists(TEXTS.map("".join), max_size=4))
def test_a_spans_offsets_give_its_text(tagger, texts):
    texts = [f"{text} Alan went to London. {text}" for text in texts]
    for text, spans in zip(texts, tagger.predict_spans(texts), strict=True):
        assert spans and spans == tagger.predict_spans([text])[0]
        assert all(text[s.start : s.end] == s.text and 0 <= s.confidence <= 1 for s in spans)
        assert all(a.end <= b.start for a, b in pairwise(spans))


@given(
    TEXTS.map("".join),
    st.sampled_from([PLAIN, Tokenizer.like(["St.", "a-b", "@c", "'s"], ["St."])]),
)
def test_tokens_hold_every_visible_character(text, tokenizer):
    words, starts, ends, _ = tokenizer(text)
    assert [text[a:b] for a, b in zip(starts, ends, strict=True)] == words and all(words)
    gaps = [text[a:b] for a, b in zip([0, *ends], [*starts, len(text)], strict=True)]
    assert regex.fullmatch(r"[\s\p{Cc}\u200b\ufeff]*", "".join(gaps))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Mr. Li's U.S.-based firm won. It paid $3,500.25!",
            "Mr . Li 's U . S . - based firm won . | It paid $ 3,500.25 !",
        ),
        ("我在北京。他来了", "我 在 北 京 。 | 他 来 了"),
        ("नमस्ते दुनिया। ठीक", "नमस्ते दुनिया । | ठीक"),
        ("e\u0301te\u0301👩‍👩‍👧🇩🇪🇫🇷", "e\u0301te\u0301 👩‍👩‍👧 🇩🇪 🇫🇷"),
        ("See https://a.b/c?d=1.", "See https://a.b/c?d=1 ."),
        (
            "Title\r\n" + "a" * 40 + " New\r\nYork\r\n\r\nnext",
            "Title | " + "a" * 40 + " New York | next",
        ),
    ],
)
def test_tokens_and_sentences(text, expected):
    assert cut(PLAIN, text) == expected


def test_the_data_shapes_the_tokeniser():
    like_columns = Tokenizer.like(["Inc.", "well-known", "'s", "O'Hara"], ["Inc."])
    assert (
        cut(like_columns, "O'Neil's low-cost Acme Inc. Won.")
        == "O'Neil 's low-cost Acme Inc. Won ."
    )

    def trained_on(text, *names):
        spans = [structlat.Span(n := text.index(x), n + len(x), "X", x) for x in names]
        return Tokenizer.for_spans([Document(text, spans), Document("Ask Capt. Cook", [])])

    assert cut(trained_on("Capt. A\nB", "Capt. A\nB"), "Capt. Jo\nLi") == "Capt. Jo Li"
    assert (
        cut(trained_on("Brig. A", "Brig. A"), "Brig. Jo") == "Brig . | Jo"
    )  # only one text had it
    names = "Coca-Cola", "Rolls-Royce", "Jay-Z"
    assert cut(trained_on(" ".join(names), *names), "Wal-Mart's") == "Wal-Mart 's"
    with_cut = trained_on(" ".join(names) + " Oslo-based", *names, "Oslo")
    assert cut(with_cut, "Wal-Mart") == "Wal - Mart"
    assert cut(PLAIN, "Capt. Jo\nLi") == "Capt . | Jo | Li"


def test_every_way_of_giving_spans_trains_the_same_model(tagger):
    train, new = documents(60), documents(10, seed=1)
    texts, spans = [d.text for d in train], [d.spans for d in train]
    expected = tagger.predict_spans(d.text for d in new)
    assert list(map(triples, expected)) == [d.spans for d in new]
    assert tagger.evaluate(new)["f1"] == 1 and tagger.history_[-1]["stacking"]
    records = [{"text": d.text, "label": d.spans} for d in train]
    for data in [(texts, spans), (records,), (list(zip(texts, spans, strict=True)),)]:
        assert Tagger(epochs=3).fit(*data).predict_spans(d.text for d in new) == expected
    for dev in (new[:2], ([d.text for d in new], [d.spans for d in new])):
        assert Tagger(epochs=1).fit(train, dev=dev).history_[0]["dev_loss"] < 0.5


def test_spans_that_tags_cannot_give_are_named():
    spans = [(0, 6, "NORP"), (12, 20, "LOC"), (6, 7, "PLURAL"), (7, 8, "GAP")]
    others = [Document("We saw New York", [(7, 15, "LOC")])] * 8
    with pytest.warns(StructlatWarning) as caught:
        model = Tagger().fit([Document("Germans saw New York", spans, "a.jsonl:7"), *others])
    cut, shared, blank = (str(warning.message) for warning in caught)
    assert "of 12" in cut and "a.jsonl:7: NORP 'German' at 0-6, in 'Germans'" in cut
    assert "PLURAL 's'" in shared and "GAP" in blank
    assert model.classes_ == ["B-LOC", "B-NORP", "I-LOC", "O"]


def test_a_sentence_never_ends_inside_a_span():
    model = Tagger().fit(["We saw Yahoo! News"], [[(7, 18, "ORG")]])
    assert model.predict([["Yahoo", "!", "News"]]) == [["B-ORG", "I-ORG", "I-ORG"]]


def test_a_long_text_is_tagged_in_pieces(tagger):
    text = "Alan went to London.\r\n" * 8000
    spans = tagger.predict_spans(["", text])[1]
    assert [text[span.start : span.end] for span in spans] == ["Alan", "London"] * 8000
    for whole in (text, "x" * 150_000):
        parts = list(tokenizer.pieces(whole[n : n + 999] for n in range(0, len(whole), 999)))
        assert parts == list(tokenizer.pieces([whole])) and "".join(parts) == whole
        assert max(map(len, parts)) <= tokenizer.PIECE


def test_a_saved_model_keeps_its_tokeniser_and_confidences(tagger):
    tagger.save("model")
    texts = ["Bob went to Paris. 서울에서"]
    for copy in (structlat.load("model"), pickle.loads(pickle.dumps(tagger))):
        assert copy.predict_spans(texts) == tagger.predict_spans(texts)
        assert copy._model.tokenizer == tagger._model.tokenizer is not None


def test_a_model_of_tokens_reads_raw_text_too():
    model = Tagger().fit([["St.", "Louis", "won"], ["won"]], [["B-LOC", "I-LOC", "O"], ["O"]])
    found = model.predict_spans(["St. Louis won", ["won"], [], ["St.", "Louis", "won"]])
    assert list(map(triples, found)) == [[(0, 9, "LOC")], [], [], [(0, 9, "LOC")]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.predict_spans("one text"), "expected a list of texts"),
        (lambda t: t.predict_spans([None]), "text 0 must be a string"),
        (lambda t: Tagger().fit([["a"]], [["DT"]]).predict_spans(["a"]), "finds no spans"),
        (lambda t: structlat.load(FIXTURES / "format1-tag.model").predict_spans([""]), "raw text"),
        (lambda t: Tagger().fit([{"text": "a", "marks": [1]}]), "none of the 1 texts has a span"),
        (lambda t: Tagger().fit(["a", "b"], [[], [(0, 5, "X")]]), "document 1: .*outside"),
        (lambda t: Tagger().certify(documents(50)), "independent sentences"),
    ],
)
def test_a_misuse_is_explained(tagger, call, message):
    with pytest.raises(StructlatError, match=message):
        call(tagger)


@pytest.mark.parametrize(
    "params", [{}, {"chunk_ends": False}, {"substates": 2, "chunk_ends": False}, {"scheme": None}]
)
def test_chunk_posteriors_agree_with_enumeration(params):
    model = Tagger(**params).fit([["a", "b", "c", "a"]], [["B-X", "I-X", "O", "B-Y"]])._model.chain
    model.weights[:] = np.random.default_rng(0).standard_normal(len(model.weights))
    scored = model.score(Sentences.of([["c"], ["a", "b", "d", "a"]]))
    states, transitions = model.label_states, scored._transitions.scores.astype(float)
    masses, total = {}, 0
    for path in product(range(len(states.label_of)), repeat=4):
        score = transitions[-2, path[0]] + transitions[-1, path[-1]]
        score += sum(transitions[pair] for pair in pairwise(path))
        weight = np.exp((score + scored._emission[range(1, 5), path].sum()) / 8)
        total += weight
        for chunk in chunks_of([states.labels[n] for n in states.label_of[list(path)]]):
            masses[chunk] = masses.get(chunk, 0) + weight
    chunks = np.array([(start + 1, end + 1, "XY".index(kind)) for kind, start, end in masses])
    expected = np.array(list(masses.values())) / total
    assert scored.chunk_posteriors(chunks, 8.0) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("with_dev", [True, False])
def test_a_confidence_is_the_chance_of_being_right(with_dev):
    def sample(size, seed):
        labels = np.random.default_rng(seed).choice(["PER", "LOC"], size, p=[0.75, 0.25])
        return [Document("see Paris", [(4, 9, str(label))]) for label in labels]

    model = Tagger().fit(sample(600, 0), dev=sample(600, 1) if with_dev else None)
    [[span]] = model.predict_spans(["see Paris"])
    assert span.label == "PER" and span.confidence == pytest.approx(0.75, abs=0.06)


def test_the_least_sure_texts_are_the_unfamiliar_ones(tagger):
    texts = ["Alan went to London.", "", "Then Xu Quux Blorp saw Zim", "It rained 🌧️ all day."]
    ranked = tagger.least_sure(texts, 3)
    assert len(ranked) == 3 and ranked[0][0] == 2 and ranked[0][1] < ranked[1][1]


def test_span_scores():
    reference = [[(0, 3, "A"), (0, 3, "B"), (5, 6, "A")], []]
    found = metrics.span_scores(reference, [[(0, 3, "A")], [(5, 6, "A")]])
    assert (found["precision"], found["recall"]) == (1 / 2, 1 / 3)
    assert found["types"]["A"]["f1"] == 0.5


def test_the_weights_by_label_give_the_scores():
    sentences, labels = samples.tagged(30)
    features = [[{"word": word} for word, _ in sentence] for sentence in sentences]
    model = Tagger(chunk_ends=False).fit(features, labels)
    states, transitions = model.state_features_, model.transition_features_
    scores = {tuple(tags): x for tags, x in model.predict_nbest([features[0][:3]], 99)[0]}

    def by_hand(tags):
        pairs = zip(sentences[0], tags, strict=False)
        emitted = sum(states.get((f"word:{word}", tag), 0) for (word, _), tag in pairs)
        return emitted + sum(transitions[pair] for pair in pairwise(tags))

    first, second = ("B-NP", "I-NP", "O"), ("B-NP", "B-VP", "O")
    assert by_hand(first) - by_hand(second) == pytest.approx(scores[first] - scores[second], 1e-4)
    with_ends = Tagger().fit(features, labels)
    assert with_ends.transition_features_.keys() == transitions.keys()
    assert ("O", "I-NP") not in transitions and with_ends.state_features_["word:the", "B-NP"] > 0
