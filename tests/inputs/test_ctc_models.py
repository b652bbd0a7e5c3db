"""Vocabularies, scores and language models, as the toolkits that train CTC models give them."""

import numpy as np
import pytest
from pytest import approx

from structlat import InputError, StructlatError, decode

LETTERS = ["|", "a", "c", "k", "l", "t"]


def heard(said, labels, doubt=()):
    """Log probabilities that favour the labels that were said, and come near to the `doubt`."""
    chances = np.full((len(said), len(labels)), 1e-5)
    chances[range(len(doubt)), list(map(labels.index, doubt))] = 0.5
    chances[range(len(said)), list(map(labels.index, said))] = 1
    return np.log(chances / chances.sum(1, keepdims=True))


def text_of(frames, labels, *, lexicon=None, language_model=None, **options):
    vocabulary = decode.Vocabulary(labels, lexicon=lexicon, language_model=language_model)
    return decode.ctc_beam_search(frames, vocabulary=vocabulary, **options)[0].text


def arpa(unigrams, counts=""):
    rows = "".join(f"{score}\t{word}\n" for word, score in unigrams.items())
    head = f"\\data\\\nngram 1={len(unigrams) + 3}\n{counts}\n\\1-grams:\n"
    return f"{head}-99\t<s>\n-1\t</s>\n-6\t<unk>\n{rows}\n\\end\\\n"


@pytest.mark.parametrize("blank", ["[PAD]", "<pad>", "<blank>", "<blk>", ""])
def test_the_blank_is_found_by_its_name(blank):
    labels = [*LETTERS, "[UNK]", blank]
    frames = heard(["t", blank, "a", "l", blank, "l", "|", blank, "c"], labels)
    assert text_of(frames, labels) == text_of(frames, labels, blank=-1) == "tall c"
    assert text_of(frames, labels, lexicon=["tall", "c"]) == "tall c"


@pytest.mark.parametrize("first", ["<s>", "_"])
@pytest.mark.parametrize("blank", [0, 1])
def test_of_two_labels_named_like_the_blank_the_one_in_use_is_taken(first, blank):
    labels = [first, "<pad>", "</s>", "<unk>", *LETTERS]
    frames = heard(["l", labels[blank], "l"], labels)
    [found] = decode.ctc_beam_search(frames, vocabulary=decode.Vocabulary(labels))
    assert found.path.tolist() == [8, 8]


@pytest.mark.parametrize("first", ["b", " ", "<unk>"])
def test_label_0_is_not_taken_for_the_blank_without_a_reason(first):
    labels = [first, "a", "t", "_"]
    with pytest.raises(StructlatError, match=f"label 0 is '{first}'.*blank="):
        text_of(heard("a__t", labels), labels)
    assert text_of(heard("a__t", labels), labels, blank=-1) == "at"


def test_label_0_is_the_blank_if_it_looks_or_acts_like_one():
    assert text_of(heard("aatt", ["-", "a", "t"]), ["-", "a", "t"]) == "at"
    assert text_of(heard("a??t", ["?", "a", "t"]), ["?", "a", "t"]) == "at"


def test_added_tokens_that_have_no_scores_are_passed_over(write):
    labels = [*LETTERS, "[UNK]", "[PAD]"]
    frames, model = heard(["c", "a", "[PAD]", "t"], labels), write("lm", arpa({"cat": -1}))
    added = {label: number for number, label in enumerate([*labels, "<s>", "</s>", "<pad>"])}
    plain, found = (
        decode.ctc_beam_search(frames, 3, vocabulary=decode.Vocabulary(x, language_model=model))
        for x in (labels, added)
    )
    assert found[0].text == "cat" and repr(found) == repr(plain)


@pytest.mark.parametrize(
    ("labels", "advice"),
    [
        (["", "a", "b", "c"], r"Is it this model's.*\['c'\]"),
        (["[PAD]", "a"], "any tokens that were added"),
        (["a", "b"], 'list the blank too: put ""'),
    ],
)
def test_a_vocabulary_of_another_size_gets_the_advice_that_fits(labels, advice):
    with pytest.raises(StructlatError, match=advice):
        text_of(np.zeros((2, 3)), labels)


@pytest.mark.parametrize(
    "said",
    [
        "le ca@@ f@@ é noir",
        "le</w> ca f é</w> noir</w>",
        "le </w> ca f é </w> noir",
        "le▁ ca f é▁ noir▁",
        "le Ġca f Ã © Ġnoir",
        "<s> ▁le ▁ca f <0xC3> <0xA9> ▁noir </s>",
        "<sos/eos> l e <space> c a f é <space> n o i r <sos/eos>",
        "[CLS] le ca ##f ##é noir [SEP]",
    ],
)
def test_the_marks_of_word_pieces_are_not_text(said, write):
    labels, words = ["<blank>", *dict.fromkeys(said.split())], ["le", "café", "noir"]
    frames, model = heard(said.split(), labels), write("lm", arpa(dict.fromkeys(words, -1)))
    for options in ({}, {"lexicon": words}, {"language_model": model}, {"hot_words": ["café"]}):
        assert text_of(frames, labels, **options) == "le café noir"


def test_a_mark_that_is_text_stays():
    maltese = ["<pad>", "|", "Ġ", "ġ", "a"]
    assert text_of(heard("Ġa|ġa", maltese), maltese) == "Ġa ġa"
    byte_level = ["<pad>", "Ġa", "Ġb", "##", "@@", "|"]
    assert text_of(heard(byte_level[1:], byte_level), byte_level) == "a b##@@|"


DECODERS = {
    "best path": decode.ctc_best_path,
    "align": lambda batch: decode.ctc_align(batch, [[1, 2]] * len(batch)),
    "likelihood": lambda batch: decode.ctc_log_likelihood(batch, [[1, 2]] * len(batch)),
    "augmented": lambda batch: decode.ctc_loss_augmented(batch, [[1, 2]] * len(batch)),
    "beam": lambda batch: [found for [found] in decode.ctc_beam_search(batch)],
}


def figures(found):
    if isinstance(found, float):
        return [found]
    return [found.score, *found.path, *getattr(found, "confidences", ())]


@pytest.mark.parametrize("name", DECODERS)
def test_logits_and_probabilities_give_what_log_probabilities_do(name):
    logits = 3 * np.random.default_rng(0).standard_normal((90, 5))
    chances = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    forms = [np.log(chances), logits, logits - 50, logits - logits.max(1, keepdims=True), chances]
    alone = [DECODERS[name]([form])[0] for form in forms]
    for found in [*alone, *DECODERS[name](forms)]:
        assert figures(found) == approx(figures(alone[0]))


@pytest.mark.parametrize(
    ("of_labels", "of_words"), [(str.upper, str.lower), (str.lower, str.upper)]
)
def test_words_match_labels_of_another_case(of_labels, of_words, write):
    labels, [cat, a] = ["<pad>", *map(of_labels, LETTERS)], map(of_words, ["cat", "a"])
    frames = heard(of_labels("a|kat"), labels, of_labels("a|cat"))
    model = write("lm", arpa({cat: -1, a: -1, of_labels("t"): -3, of_labels("l"): -3}))
    assert text_of(frames, labels) == of_labels("a kat")
    assert text_of(frames, labels, language_model=model) == of_labels("a cat")
    assert text_of(frames, labels, hot_words=["Cat"]) == of_labels("a cat")
    assert text_of(frames, labels, lexicon=[a, cat], hot_words=["Cat"]) == of_words("a cat")


def test_labels_for_single_bytes_do_not_hide_the_case_of_the_others():
    labels = ["<blk>", "▁C", "▁K", "AT", *(f"<0x{byte:02X}>" for byte in range(256))]
    frames = heard(["▁K", "AT"], labels, ["▁C"])
    assert text_of(frames, labels, hot_words=["cat"]) == "CAT"


def test_a_model_of_one_case_scores_labels_of_both(write):
    labels = ["<pad>", *LETTERS, "C", "K"]
    model = write("lm", arpa({"cat": -1}))
    assert text_of(heard("Kat", labels, "Cat"), labels, language_model=model) == "Cat"


def test_a_model_of_both_cases_gives_each_string_once(write):
    labels = ["<pad>", "|", "A", "ß"]
    model = write("lm", arpa({"aß": -2, "Aß": -1}))
    vocabulary = decode.Vocabulary(labels, language_model=model)
    found = decode.ctc_beam_search(heard("Aß", labels), 5, vocabulary=vocabulary, lm_weight=1)
    assert len({tuple(item.path) for item in found}) == 5
    assert found[0].score - found[0].log_probability == approx(-2 * np.log(10))


def test_pronunciations_match_a_model_of_another_case(write):
    labels, lexicon = ["<blk>", "T", "UW"], {"TOO": "T UW", "TWO": "T UW"}
    for likely, other in [("too", "two"), ("two", "too")]:
        model = write("lm", arpa({likely: -1, other: -3}))
        found = text_of(heard(["T", "UW"], labels), labels, lexicon=lexicon, language_model=model)
        assert found == likely.upper()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("iARPA\n\n" + arpa({"a": -1}), "lm:1: .*iARPA.*compile-lm"),
        ("qARPA 1 256\n" + arpa({"a": -1}), "lm:1: .*qARPA.*quantize-lm"),
        (arpa({"a": -1}, "ngram 1000000000=0\n"), "lm:3: .*at most 100 words"),
        (arpa({"a": -1}, f"ngram 2={'9' * 5000}\n"), "lm:3: expected ngram N=COUNT"),
    ],
    ids=["iARPA", "qARPA", "order", "count"],
)
def test_a_file_that_is_not_quite_arpa_is_refused_by_cause(text, message, write):
    with pytest.raises(InputError, match=message):
        decode.Vocabulary(["", *LETTERS], language_model=write("lm", text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 10**7}, "beam must be .* to 100,000"),
        ({"hot_words": {"cat": 800}}, "'cat' is too large.*limit is 500"),
        ({"hot_words": {"cat": -800}}, "'cat' is too large"),
        ({"word_bonus": 800}, "word_bonus must be from -500 to 500"),
        ({"lm_weight": 800}, "lm_weight must be from -20 to 20"),
    ],
)
def test_a_setting_past_its_limit_is_refused(options, message):
    with pytest.raises(StructlatError, match=message):
        text_of(heard("kat", ["", *LETTERS]), ["", *LETTERS], **options)


def test_bonuses_at_their_limits_do_not_overflow():
    labels = ["", "▁cat", "▁kat"]
    options = {"hot_words": {"cat": 166, "cat cat": 83}, "word_bonus": 500}
    assert text_of(heard(["▁kat", "", "▁kat"], labels), labels, **options).count("cat") == 2


@pytest.mark.parametrize("bonus", [-500, 500])
def test_large_bonuses_that_meet_give_finite_scores(bonus):
    labels, rng = ["", "▁a", "b", "▁ab"], np.random.default_rng(0)
    options = {"vocabulary": decode.Vocabulary(labels), "word_bonus": bonus}
    hot_words = {"a": bonus, "ab ab": 125, "a a a": -bonus // 4}
    for beam in (1, 3, 100):
        batch = 3 * rng.standard_normal((100, 8, 4))
        for row in decode.ctc_beam_search(batch, 2, beam=beam, hot_words=hot_words, **options):
            assert row and all(np.isfinite(found.score) for found in row)


def test_a_hot_phrase_with_too_many_pronunciations_is_refused():
    labels, lexicon = ["", "A", "B"], {"w": [["A"], ["B"]]}
    frames = heard("AB", labels)
    assert text_of(frames, labels, lexicon=lexicon, hot_words=["w " * 8]) == "w w"
    with pytest.raises(StructlatError, match="ways to pronounce it may be at most 100,000"):
        text_of(frames, labels, lexicon=lexicon, hot_words=["w " * 14])
