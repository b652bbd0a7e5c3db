"""Lexicons in IPA as dictionaries print it, and files that are not lexicons."""

import json

import pytest

from structlat import InputError, StructlatWarning, read_lexicon
from tests import samples
from tests.conftest import cli

PRINTED = {"chin": "ˈtʃɪn", "jeep": "ˈd͡ʒiːp", "attack": "ə.ˈtʰæk", "cats": "kæts"}
PHONES = {"chin": "tʃ ɪ n", "jeep": "d͡ʒ iː p", "attack": "ə tʰ æ k", "cats": "k æ t s"}
WORDS = list(samples.lexicon(80))


def spaced(lexicon):
    return {word: ", ".join(map(" ".join, variants)) for word, variants in lexicon.items()}


@pytest.mark.parametrize(
    "row", ["{}\t/{}/", "{}\t[{}]", "{}\t{}", "{} /{}/", '"{}","/{}/"', "{}\t/{}/\tnoun"]
)
def test_unspaced_ipa_is_cut_into_phones(write, row):
    text = "".join(row.format(*entry) + "\n" for entry in PRINTED.items())
    assert spaced(read_lexicon(write("lexicon", text))) == PHONES


def test_variants_tones_and_marks(write):
    text = (
        "tuna\t/ˈtuːnə/, /ˈtjuːnə/\nbutton\t/bʌt(ə)n/\nbà mẹ\t/ɓa˨˩ mɛ˧ˀ/\nndo\t/ⁿdõ/\n<unk>\tspn\n"
    )
    assert spaced(read_lexicon(write("lexicon", text))) == {
        "tuna": "t uː n ə, t j uː n ə",
        "button": "b ʌ t ə n, b ʌ t n",
        "bà mẹ": "ɓ a ˨˩ m ɛ ˧ˀ",
        "ndo": "ⁿd õ",
        "<unk>": "spn",
    }


def test_spaced_phones_between_slashes_stay_as_written(write):
    found = read_lexicon(write("lexicon", "kite\t/k aɪ t/\nby\t/b aɪ/, /b ə/\n"))
    assert spaced(found) == {"kite": "k aɪ t", "by": "b aɪ, b ə"}
    found = read_lexicon(write("lexicon", "about  /ax b aw1 t/\nover  /ow1 v axr/\n"))
    assert spaced(found) == {"about": "ax b aw1 t", "over": "ow1 v axr"}


def test_ipa_with_a_header_and_probabilities(write):
    text = "Wort\tAussprache\n" + "".join(f"{w}\t0.5\t/{p}/\n" for w, p in PRINTED.items())
    with pytest.warns(StructlatWarning, match="lexicon:1: skipped"):
        assert spaced(read_lexicon(write("lexicon", text), probabilities=True)) == PHONES


def test_ipa_as_a_reference_to_score(write):
    reference = write("ref", "".join(f"{word}\t/{ipa}/\n" for word, ipa in PRINTED.items()))
    predicted = write("hyp", "".join(f"{word}\t{ipa}\n" for word, ipa in PHONES.items()))
    found = json.loads(cli("score", reference, predicted, "--json").stdout)
    assert (found["errors"], found["reference_length"]) == (0, 14)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([f"/{ipa}/\t{word}" for word, ipa in PRINTED.items()], "swapped"),
        ([f"{ipa}\t{word}" for word, ipa in PHONES.items()], "swapped"),
        ([f"{word}\t{n + 1}" for n, word in enumerate(WORDS)], "counts"),
        ([f"{word}\t{['NOUN', 'VERB'][n % 2]}" for n, word in enumerate(WORDS)], "one label"),
        (["Ada NNP B-PER", "left VBD O"], "chunk tags"),
        ([f"utt{n} the {word}ington road" for n, word in enumerate(WORDS)], "other words"),
    ],
)
def test_what_is_no_lexicon_is_refused(write, rows, cause):
    with pytest.raises(InputError, match=f"lexicon:\\d+: .*{cause}"):
        read_lexicon(write("lexicon", "\n".join(rows)))


def test_units_that_are_whole_words_or_syllables_are_kept(write):
    whole = {word: [[word.upper()]] for word in WORDS}
    syllables = {chr(0x4E00 + n): [[f"ʂ{word[:2]}ŋ"]] for n, word in enumerate(WORDS)}
    for lexicon in (whole, syllables):
        assert read_lexicon(write("lexicon", samples.lexicon_text(lexicon))) == lexicon
