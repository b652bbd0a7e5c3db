"""The beam search's lexicon, language model and hot words, against scoring each string whole."""

import gzip
import math
import pickle
from itertools import product

import numpy as np
import pytest
from pytest import approx

from structlat import InputError, StructlatError, StructlatWarning, decode
from tests.oracle import ctc_strings, log_softmax, log_sum

WORDS = ["a", "b", "ab", "ba", "abb"]
PRONUNCIATIONS = {"a": ["A"], "b": ["B"], "ab": ["A B", "B"], "ba": ["A B"], "abb": ["B A B"]}
PRONUNCIATIONS = {word: [way.split() for way in ways] for word, ways in PRONUNCIATIONS.items()}
# Each has the text of a label string, and the number of symbols that a word may have.
ALPHABETS = {
    "letters": (["<pad>", "a", "b", "|"], lambda s: "".join(s).replace("|", " "), 2),
    "sentencepiece": (["", "▁a", "b", "▁ba"], lambda s: "".join(s).replace("▁", " "), 2),
    "wordpiece": (["[PAD]", "a", "##b", "ba"], lambda s: " ".join(["", *s]).replace(" ##", ""), 2),
    "subword-nmt": (["", "a@@", "b", "a"], lambda s: " ".join([*s, ""]).replace("@@ ", ""), 2),
    "word ends": (["", "a</w>", "b", "ab</w>"], lambda s: "".join(s).replace("</w>", " "), 2),
    "trailing": (
        ["", "a", "b▁", "<s>"],
        lambda s: "".join(s).replace("<s>", "").replace("▁", " "),
        2,
    ),
    "byte-level": (["", "Ġa", "b", "Ġ"], lambda s: "".join(s).replace("Ġ", " "), 2),
    "upper case": (["<pad>", "A", "B", "|"], lambda s: "".join(s).replace("|", " "), 2),
    "both cases": (["<pad>", "a", "A", "|"], lambda s: "".join(s).replace("|", " "), 1),
    "whole words": (["", "a", "ab", "c"], " ".join, 3),
}


def random_model(rng):
    """For each n-gram, its log probability and back-off weight. Some lack their suffixes."""
    ngrams = [(word,) for word in ["<s>", "</s>", "<unk>", *WORDS]]
    for order in (1, 2):
        longer = product([g for g in ngrams if len(g) == order], [*WORDS, "</s>"])
        ngrams += [(*context, word) for context, word in longer if rng.random() < 0.5]
    return {
        g: (-round(2 * rng.random(), 2), -round(rng.random(), 2) * (len(g) < 3)) for g in ngrams
    }


def arpa_text(model):
    sections = [[g for g in model if len(g) == order] for order in (1, 2, 3)]
    lines = ["", "\\data\\", *(f"ngram {n}={len(s)}" for n, s in enumerate(sections, 1))]
    for order, section in enumerate(sections, 1):
        lines += ["", f"\\{order}-grams:"]
        lines += [f"{model[g][0]}\t{' '.join(g)}\t{model[g][1] or ''}".rstrip() for g in section]
    return "\n".join([*lines, "", "\\end\\", ""])


def sentence_score(model, words):
    def conditional(ngram):
        if ngram in model:
            return model[ngram][0]
        return model.get(ngram[:-1], (0, 0))[1] + conditional(ngram[1:])

    words = ("<s>", *(word if word in WORDS else "<unk>" for word in words), "</s>")
    return math.log(10) * sum(
        conditional(words[max(n - 3, 0) : n]) for n in range(2, len(words) + 1)
    )


def occurrences(phrase, words):
    return sum(words[n : n + len(phrase.split())] == phrase.split() for n in range(len(words)))


@pytest.fixture
def model_file(tmp_path):
    def write(seed=0, change=lambda text: text):
        model = random_model(np.random.default_rng(seed))
        (tmp_path / "lm.arpa").write_text(change(arpa_text(model)))
        return model, tmp_path / "lm.arpa"

    return write


@pytest.mark.filterwarnings("ignore:the labels cannot spell")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("alphabet", "has_lexicon"),
    [*product(ALPHABETS, [False]), *product(list(ALPHABETS)[:-2], [True])],
)
def test_each_string_has_the_score_of_its_words(alphabet, has_lexicon, seed, model_file):
    (labels, text_of, symbols), (model, path) = ALPHABETS[alphabet], model_file(seed)
    frames, hot = (
        np.random.default_rng(seed).standard_normal((5, 4)),
        {"a a": -1} if alphabet == "both cases" else {"ab": 2.0, "a ab": 0.5, "a a": -1},
    )
    expected = {}
    for string, paths in ctc_strings(log_softmax(frames), 0).items():
        written = text_of([labels[label] for label in string]).split()
        words = [word.lower() for word in written]
        unknown = [word for word in words if word not in WORDS]
        if not (has_lexicon and unknown):
            spelling = -math.log(symbols + 1) * len("".join(unknown))
            score = 0.7 * (sentence_score(model, words) + spelling) + 1.3 * len(words)
            for phrase, bonus in hot.items():
                size = len(phrase.split() if alphabet == "whole words" else phrase.replace(" ", ""))
                score += bonus * size * occurrences(phrase, words)
            total = log_sum(list(paths.values()))
            text = " ".join(words if has_lexicon else written)
            expected[string] = (approx(total + score, abs=1e-5), approx(total), text)
    vocabulary = decode.Vocabulary(
        labels, lexicon=WORDS if has_lexicon else None, language_model=path
    )
    options = {"vocabulary": vocabulary, "hot_words": hot, "lm_weight": 0.7, "word_bonus": 1.3}
    found = decode.ctc_beam_search(frames, 2000, **options)
    assert {tuple(x.path): (x.score, x.log_probability, x.text) for x in found} == expected


@pytest.mark.parametrize("seed", range(3))
def test_pronunciations_with_homophones_and_no_separator(seed, model_file):
    (model, path), labels = model_file(seed), ["A", "B", "_"]
    frames = np.random.default_rng(seed).standard_normal((4, 3))

    def readings(phones):
        if not phones:
            yield []
        for word, ways in PRONUNCIATIONS.items():
            for way in ways:
                if phones[: len(way)] == way:
                    yield from ([word, *rest] for rest in readings(phones[len(way) :]))

    expected = [
        (string, " ".join(words), log_sum(list(paths.values())) + sentence_score(model, words))
        for string, paths in ctc_strings(log_softmax(frames), 2).items()
        for words in readings([labels[label] for label in string])
    ]
    vocabulary = decode.Vocabulary(labels, lexicon=PRONUNCIATIONS, language_model=path)
    found = decode.ctc_beam_search(
        frames, 2000, 2, vocabulary=vocabulary, lm_weight=1, word_bonus=0
    )
    found = sorted((tuple(item.path.tolist()), item.text, item.score) for item in found)
    assert [row[:2] for row in found] == [row[:2] for row in sorted(expected)]
    assert [row[2] for row in found] == approx([row[2] for row in sorted(expected)], abs=1e-5)


def spoken(text, labels, doubt=""):
    """Frames that favour the text, and come near to the `doubt`."""
    frames = np.full((len(text), len(labels)), -9.0)
    frames[range(len(doubt)), list(map(labels.index, doubt))] = -1
    frames[range(len(text)), list(map(labels.index, text))] = 0
    return frames


@pytest.mark.parametrize(
    ("labels", "heard", "hot"), [("_ acekty", "cat", "kyt"), ("_北京背景", "背景", "北京")]
)
def test_a_hot_word_survives_a_beam_of_one(labels, heard, hot):
    options = {"beam": 1, "vocabulary": decode.Vocabulary(list(labels))}
    frames = spoken(heard, labels, hot)
    assert decode.ctc_beam_search(frames, **options)[0].text == heard
    assert decode.ctc_beam_search(frames, hot_words=[hot], **options)[0].text == hot


def test_a_beam_that_ends_inside_a_word_is_widened():
    vocabulary = decode.Vocabulary({"a": 2, "_": 0, "b": 3, " ": 1}, lexicon=["a", "abab"])
    [found] = decode.ctc_beam_search(spoken("aba", "_ ab"), beam=1, vocabulary=vocabulary)
    assert found.text in ("a", "a a")


def test_composed_and_decomposed_letters_spell_alike():
    vocabulary = decode.Vocabulary(["_", " ", "e", "\u0301"], lexicon=["é"])
    assert (
        decode.ctc_beam_search(spoken("e\u0301", "_ e\u0301"), vocabulary=vocabulary)[0].text == "é"
    )


def test_a_model_as_people_save_it(model_file, tmp_path):
    path, frames = model_file()[1], np.random.default_rng(0).standard_normal((9, 4))
    other = "made by a toolkit\n" + path.read_text().replace("\t", " ")
    (tmp_path / "lm.gz").write_bytes(gzip.compress(other.replace("\n", "\r\n").encode("utf-8-sig")))
    first, second = (
        decode.ctc_beam_search(frames, 5, vocabulary=decode.Vocabulary("_ab ", language_model=p))
        for p in (path, tmp_path / "lm.gz")
    )
    assert repr(first) == repr(second)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("\\end\\", ""), "cut short"),
        (lambda text: text.replace("\\data\\", ""), "no \\\\data"),
        (lambda text: "mmap lm \0" + text, "KenLM binary"),
        (lambda text: text.replace("1=8", "1=9"), "declares 9 1-grams, but has 8"),
        (lambda text: text.replace("\tab\t", "\tab\tx"), "lm.arpa:13: expected a log probability"),
        (lambda text: text.replace("\tab\t", "\tzz\t"), r"lm.arpa:\d+: the word 'ab' is not among"),
        (
            lambda text: text.replace("\\end", "\\4-grams:\n-1 <s> <s> a a\n\\end"),
            r"lm.arpa:\d+: this n-gram, less its last word",
        ),
    ],
)
def test_a_bad_model(change, message, model_file):
    with pytest.raises(InputError, match=message):
        decode.Vocabulary("_ab ", language_model=model_file(change=change)[1])


def test_words_that_the_labels_cannot_give(model_file):
    with pytest.raises(StructlatError, match="same alphabet"):
        decode.Vocabulary("_xy ", language_model=model_file()[1])
    with pytest.warns(StructlatWarning, match="1 of the 2 words of the lexicon, such as 'ax'"):
        closed = decode.Vocabulary("_ab ", lexicon=["ab", "ax"])
    for vocabulary, message in [
        (closed, "'c' is not in the lexicon"),
        (decode.Vocabulary("_ab "), "cannot spell the hot word 'c'"),
        (decode.Vocabulary("ab "), "3 labels, but log_probs has 4"),
    ]:
        with pytest.raises(StructlatError, match=message):
            decode.ctc_beam_search(np.zeros((2, 4)), vocabulary=vocabulary, hot_words=["c"])


def test_a_pickled_vocabulary_holds_only_what_it_was_given():
    with pytest.warns(StructlatWarning, match="cannot spell"):
        vocabulary = decode.Vocabulary(["<pad>", "|", "a", "b"], lexicon=["ab", "baa", "c"])
    stored, frames = pickle.dumps(vocabulary), np.random.default_rng(0).standard_normal((9, 4))
    assert b"Speller" not in stored and b"Words" not in stored
    before, after = (
        [(found.text, found.score) for found in decode.ctc_beam_search(frames, 5, vocabulary=each)]
        for each in (vocabulary, pickle.loads(stored))
    )
    assert before == after
