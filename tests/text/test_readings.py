"""Transcripts as people type them."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structlat.text.reader import Reader


def transcript_of(text, lexicon=None, language="en"):
    return Reader(lexicon or {}, language=language).read("name", text.split())


def readings(text, **options):
    tokens = transcript_of(text, **options).tokens
    ways = ([" ".join(word[0].label for word in reading) for reading in token] for token in tokens)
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
    transcript = transcript_of("[laughter] 你好 blorptastic Smithers's")
    first_phones = [list(token[0][0][0].phones) for token in transcript.tokens]
    assert first_phones[:2] == [["spn"], ["spn"]] and first_phones[2][:2] == ["B", "L"]
    assert first_phones[3][-2:] == ["IH0", "Z"]
    assert set(transcript.unknown) == {"你好", "blorptastic", "Smithers's"}


def test_a_cut_off_word_may_be_its_letters_or_noise():
    [token] = transcript_of("bec-").tokens
    assert [reading[0][0].phones[0] for reading in token] == ["B", "spn"]


def test_the_users_lexicon_wins_and_numbers_are_read_in_its_language():
    lexicon = {"zwei": [["T", "S", "V", "AY1"]], "die": [["D", "IY1"]]}
    assert readings("2", lexicon=lexicon, language="de") == {"zwei"}
    [[[[variant]]]] = transcript_of("Die", lexicon).tokens
    assert variant.phones == ["D", "IY1"]


def test_a_lexicon_may_have_typographic_apostrophes():
    reader = Reader({"don’t": [["d"]]})
    assert reader.read("name", ["don’t", "Don't,"]).usual_entries() == ["don’t"] * 2


def test_a_recogniser_takes_a_listed_token_as_it_stands():
    lexicon = {word: [["a"]] for word in ("dr", "doctor", "drive")}
    for for_recognition, count in [(False, 3), (True, 1)]:
        [ways] = Reader(lexicon, for_recognition=for_recognition).read("name", ["Dr."]).tokens
        assert len(ways) == count and ways[0][0][0].entry == "dr"


@given(st.text("ab1 05$%.,:-—'’\"[]<>/&é", max_size=14) | st.text(max_size=6))
def test_any_text_is_read_and_no_letter_or_digit_is_passed_over(text):
    tokens = transcript_of(text).tokens
    assert all(
        v.label and v.phones for token in tokens for way in token for word in way for v in word
    )
    assert tokens or not any(c.isalpha() or c.isdecimal() for c in text)
