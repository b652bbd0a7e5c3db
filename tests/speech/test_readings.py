"""Transcripts as people type them."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlat
from structlat.speech.phone_sets import nearest_in_english
from structlat.speech.pronouncing import Pronouncer
from structlat.speech.readings import Reader

HMM = structlat.load("english")._acoustic.hmm


def script_of(text, lexicon=None, language="en"):
    return Reader(HMM, Pronouncer(lexicon or {}), language).read("name", text.split())


def readings(text, **options):
    slots = script_of(text, **options).slots
    ways = ([" ".join(word[0].word for word in reading) for reading in slot] for slot in slots)
    return {" ".join(way) for way in product(*ways)}


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("1984", "nineteen eighty four"),
        ("1984", "one thousand nine hundred and eighty four"),
        ("1,200,", "one thousand two hundred"),
        ("3.14", "three point one four"),
        (".5", "point five"),
        ("007", "oh oh seven"),
        ("$5.50", "five dollars and fifty cents"),
        ("$0.01", "one cent"),
        ("£1", "one pound"),
        ("$2 million.", "two million dollars"),
        ("2nd", "second"),
        ("the 1980s", "the nineteen eighties"),
        ("9:05", "nine oh five"),
        ("3/4", "three quarters"),
        ("10-12", "ten to twelve"),
        ("50%", "fifty percent"),
        ("salt & pepper", "salt and pepper"),
        ("Mr. Smith", "Mr Smith"),
        ("low-high", "low high"),
        ("wait—no – yes--well...so", "wait no yes well so"),
        ("“Don’t,” (she said).", "Don't she said"),
        ("'tis 'good'", "'tis good"),
        ("so [door shuts] <unk>, (laughs)", "so [door shuts] <unk> (laughs)"),
        ("café", "café"),
    ],
)
def test_a_typed_form_has_its_spoken_reading(typed, said):
    assert said in readings(typed)


def test_what_cannot_be_pronounced_is_spoken_noise():
    script = script_of("[laughter] 你好 blorptastic Smithers's")
    first_phones = [list(slot[0][0][0].labels) for slot in script.slots]
    assert first_phones[:2] == [["spn"], ["spn"]] and first_phones[2][:2] == ["B", "L"]
    assert first_phones[3][-2:] == ["IH0", "Z"]
    assert set(script.unknown) == {"你好", "blorptastic", "Smithers's"}


def test_a_cut_off_word_may_be_its_letters_or_noise():
    [slot] = script_of("bec-").slots
    assert [reading[0][0].labels[0] for reading in slot] == ["B", "spn"]


def test_the_users_lexicon_wins_and_numbers_are_read_in_its_language():
    lexicon = {"zwei": [["T", "S", "V", "AY1"]], "die": [["D", "IY1"]]}
    assert readings("2", lexicon=lexicon, language="de") == {"zwei"}
    [[[[variant]]]] = script_of("Die", lexicon).slots
    assert variant.labels == ["D", "IY1"]


def test_ipa_has_its_nearest_english_phones():
    assert nearest_in_english(["aː", "t͡ʃ", "pʰ", "ɔ̃", "ǃ"]) == ["AA", "CH", "P", "AO", None]


@given(st.text("ab1 05$%.,:-—'’\"[]<>/&é", max_size=14) | st.text(max_size=6))
def test_any_text_is_read_and_no_letter_or_digit_is_passed_over(text):
    slots = script_of(text).slots
    assert all(v.word and v.phones for slot in slots for way in slot for word in way for v in word)
    assert slots or not any(c.isalpha() or c.isdecimal() for c in text)
