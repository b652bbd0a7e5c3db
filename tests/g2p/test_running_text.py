"""The ready English model, and running text."""

import re
import subprocess
import sys
import unicodedata

import pytest

import structlat
from builders import english_homographs
from corpora import cmudict, homographs
from structlat import G2P, StructlatError, StructlatWarning, arpabet_to_ipa, registry
from tests import samples
from tests.conftest import ROOT, cli


@pytest.fixture(scope="module")
def english():
    return structlat.load("english-g2p")


def test_it_holds_the_whole_dictionary_in_5_mb(english):
    dictionary = cmudict.whole()
    assert english.look_up(dictionary) == list(dictionary.values())
    assert registry.READY_MODELS["english-g2p"].stat().st_size <= 5_000_000
    [guess] = english.predict(["blorptastic"])
    assert " ".join(guess) == "B L AO0 R P T AE1 S T IH0 K"


def test_it_needs_nothing_beyond_the_core_install():
    absent = "cmudict", "scipy", "anyascii", "soundfile", "torch", "tokenizers", "nltk"
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); import structlat;"
        "print(*structlat.load('english-g2p').predict_text(['We live for $2.']))"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert said == "W IY1 | L IH1 V | F AO1 R | T UW1 | D AA1 L ER0 Z | .\n"


@pytest.mark.parametrize(
    "typed, spoken",
    [
        ("$1 or $1.50", "one dollar or one dollar and fifty cents"),
        ("$1500 and £5 million", "one thousand five hundred dollars and five million pounds"),
        ("in 1984, 2005 or 2019", "in nineteen eighty four, two thousand five or twenty nineteen"),
        ("1,984 is 12.5%", "one thousand nine hundred eighty four is twelve point five percent"),
        ("May 5, the 21st", "May fifth, the twenty first"),
        ("Dr. Lee of St. Paul", "Doctor Lee of Saint Paul"),
        ("on Elm St. at Oak Dr.", "on Elm Street at Oak Drive."),
        ("Mr. & Mrs. Li", "Mister and missus Li"),
        ("Henry VIII in Act II", "Henry the eighth in Act two"),
        ("Louis XIV's court", "Louis the fourteenth's court"),
        ("The VIP in Size XXL", "the VIP in size XXL"),
        ("No. 5 was -3 °C", "number five was minus three degrees Celsius"),
        ("1914–1918", "nineteen fourteen to nineteen eighteen"),
        ("at 3:45 p.m. today", "at three forty five PM today"),
        ("5kg", "five kilograms"),
        ("THIS IS US", "this is us"),
        ("don’t\xa0go", "don't go"),
        (unicodedata.normalize("NFD", "naïve ca\xadfé"), "naive cafe"),
    ],
)
def test_what_is_typed_is_read_as_it_is_spoken(english, typed, spoken):
    found, expected = english.predict_text([typed, spoken])
    assert found == expected and not re.search("[a-z]", found)


@pytest.mark.parametrize(
    "typed, phones",
    [
        ("the U.S. army", "DH AH0 | Y UW1 EH1 S | AA1 R M IY0"),
        ("the US.", "DH AH0 | Y UW2 EH1 S | ."),
        ("plan A by XQZ", "P L AE1 N | EY1 | B AY1 | EH1 K S K Y UW1 Z IY1"),
        ("(music) [sic] go|no", r"( | M Y UW1 Z IH0 K | ) | [ | S IH1 K | ] | G OW1 | \| | N OW1"),
        ("a tomato's-worth 😀", "AH0 | T AH0 M EY1 T OW2 Z | - | W ER1 TH | 😀"),
        (
            "I will read what I have read",
            "AY1 | W IH1 L | R IY1 D | W AH1 T | AY1 | HH AE1 V | R EH1 D",
        ),
        ("We record a record.", "W IY1 | R AH0 K AO1 R D | AH0 | R EH1 K ER0 D | ."),
        ("  ", ""),
    ],
)
def test_letters_marks_and_homographs(english, typed, phones):
    assert english.predict_text([typed]) == [phones]


def test_a_users_entries_outrank_homographs_and_rules(english):
    mine = {"read": "R AY1 D", "C++": "K AE1 P", "XQZ": "Z UW1"}
    [line] = english.predict_text(["Read C++, XQZ"], lexicon=mine)
    assert line == "R AY1 D | K AE1 P | , | Z UW1"


def test_another_alphabet_stays_as_it_was_written(english):
    with pytest.warns(StructlatWarning, match="gives no phones"):
        assert english.predict_text(["go 東京!"]) == ["G OW1 | 東京 | !"]
    assert english.predict_text(["x" * 2000 + "-y"]) == ["x" * 2000 + "-y"]


@pytest.mark.filterwarnings("ignore:.*gives no phones")
def test_most_homographs_of_the_evaluation_part_are_right(english, corpora, capsys):
    readings = english_homographs.list_readings(cmudict.whole())
    english_homographs.report(english, readings)
    assert float(re.search(r"([\d.]+)% are right", capsys.readouterr().out)[1]) >= 95
    assert len({tuple(phones) for phones in readings.values()}) == len(homographs.rows("wordids"))


def test_ipa(english):
    written = {
        "EH1 K S T R AH0": "ˈɛkstɹə",
        "IH0 K S T R IY1 M": "ɪkˈstɹim",
        "AE0 T L AE1 N T AH0": "ætˈlæntə",
        "B ER1 G ER0": "ˈbɝɡɚ",
        "S IH0 NG AH1": "sɪŋˈʌ",
        "k ae t": "kæt",
    }
    assert {phones: arpabet_to_ipa(phones) for phones in written} == written
    assert english.predict_text(['"Hello, $5!"'], ipa=True) == ['"həˈloʊ, ˈfaɪv ˈdɑlɚz!"']


def test_any_model_reads_text():
    model = G2P(epochs=2).fit(samples.lexicon(200) | {"six": "S I S", "dix": "T I S"})
    assert model.predict_text(["«Tamo, misho-ta?»"]) == [
        "« | T A M O | , | M I SH O | - | T A | ?»"
    ]
    assert model.predict_text(["6 10"], language="fr") == ["S I S | T I S"]
    with pytest.warns(StructlatWarning, match="'6'"):
        assert model.predict_text(["ta 6"]) == ["T A | 6"]
    with pytest.raises(StructlatError, match="language must be one of"):
        model.predict_text(["6"], language="xx")


def test_a_model_of_english_words_reads_numbers_in_its_own_phones():
    words = {"three": "θ r i", "eight": "e t", "twenty": "t w ɛ n t i", "dollars": "d ɑ l ɚ z"}
    assert G2P(epochs=1).fit(words).predict_text(["$23"]) == ["t w ɛ n t i | θ r i | d ɑ l ɚ z"]


def test_the_command_prints_a_line_for_each_line():
    assert (
        cli("predict", "english-g2p", "-", stdin="tomato\n").stdout == "tomato\tT AH0 M EY1 T OW2\n"
    )
    done = cli("predict", "english-g2p", "-", "--text", "--ipa", stdin="Go!\r\n\r\n2\tcats")
    assert done.stdout == "ˈɡoʊ!\n\nˈtu ˈkæts\n"
    refused = cli("predict", "english-g2p", "-", "--text", "--nbest", 2, ok=False)
    assert "--nbest does not apply with --text" in refused.stderr
