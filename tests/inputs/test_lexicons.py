import pytest

from structlat import G2P, InputError, StructlatWarning, read_lexicon
from tests import samples
from tests.conftest import FIXTURES, cli

ENTRIES = samples.lexicon(80)
TEXT = samples.lexicon_text(ENTRIES)


def test_cmudict_as_published(write):
    text = (
        ";;; # A title\n;;;\n;;; # \n;;;\n!BANG  B AE1 NG\n#HASH  HH AE1 SH\n"
        ';SEMI  S EH1 M IY0\n"QUOTE  K W OW1 T\nA  AH0\nA(1)  EY1\n'
    )
    found = read_lexicon(write("cmudict-0.7b", text))
    assert list(found) == ["!BANG", "#HASH", ";SEMI", '"QUOTE', "A"]
    assert found["A"] == [["AH0"], ["EY1"]]


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_silence_and_noise_are_entries(write, gap):
    special = {"!SIL": [["sil"]], "<UNK>": [["spn"]], "[noise]": [["NOISE"]]}
    text = samples.lexicon_text(special | ENTRIES).replace("\t", gap)
    assert read_lexicon(write("lexicon", text)) == special | ENTRIES


def test_htks_output_symbols_are_not_phones(write):
    with pytest.warns(StructlatWarning, match="dict:1: left out 2 of HTK's output symbols"):
        found = read_lexicon(write("dict", "CAT [cat] k ae t\nA ax\nSENT-END [] sil\n"))
    assert found == {"CAT": [["k", "ae", "t"]], "A": [["ax"]], "SENT-END": [["sil"]]}


def test_a_header_can_be_declared_or_denied(write):
    assert read_lexicon(write("a", "mot\tAPI\n" + TEXT), header=True) == ENTRIES
    assert "word" in read_lexicon(write("b", "word\tphones\n" + TEXT), header=False)
    with pytest.warns(StructlatWarning, match="c:1: .*header=False"):
        assert read_lexicon(write("c", "word\tIPA\n" + TEXT)) == ENTRIES
    with pytest.warns(StructlatWarning, match="d:1: kept 'Wort'.*header=True"):
        read_lexicon(write("d", "Wort\tLaut\n" + TEXT))


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_probabilities_on_some_rows(write, gap):
    rows = [["kite", "0.99", "0.12", "1.0", "1.0", "k aj t"], ["bike", "b aj k"], ["a", "1", "ej"]]
    path = write("lexicon", "".join(gap.join(row) + "\n" for row in rows))
    with pytest.raises(InputError, match="lexicon:1: .*probabilities=True"):
        read_lexicon(path)
    assert read_lexicon(path, probabilities=True) == {
        "kite": [["k", "aj", "t"]],
        "bike": [["b", "aj", "k"]],
        "a": [["ej"]],
    }


@pytest.mark.parametrize("mark", ["\u200b", "\xad", "\u200d", "\u2060"])
def test_invisible_letters_are_dropped_and_named(write, mark):
    with pytest.warns(StructlatWarning, match="lexicon:2: .*invisible"):
        found = read_lexicon(write("lexicon", f"ma\tM A\nta{mark}xi\tT A{mark} K S I\n"))
    assert found["taxi"] == [list("TAKSI")]
    with pytest.warns(StructlatWarning, match="invisible"):
        model = G2P(epochs=1).fit(ENTRIES | {f"ta{mark}ta": [list("TATA")]})
    with pytest.warns(StructlatWarning, match="not in the lexicon"):
        model.predict([f"ma{mark}"])


def test_a_joiner_that_spells_is_kept(write):
    assert "می\u200cرود" in read_lexicon(write("lexicon", "می\u200cرود\tm i r\n"))


@pytest.mark.parametrize("gap", [" ", "\t", ","])
def test_swapped_columns(write, gap):
    text = "".join(f"{' '.join(phones)}{gap}{word}\n" for word, [phones] in ENTRIES.items())
    with pytest.raises(InputError, match="the columns look swapped"):
        read_lexicon(write("lexicon", text))


def test_one_long_word_costs_no_others(write):
    words = write("words", "ma\n" * 11_000 + "a" * 1001 + "\n" + "ta\n" * 11_000)
    done = cli("predict", FIXTURES / "format1-g2p.model", words, ok=False)
    assert len(done.stdout.splitlines()) == 22_000 and "words:11001: " in done.stderr
    with pytest.warns(StructlatWarning, match="lexicon:81: skipped.*limit of 1000"):
        assert read_lexicon(write("lexicon", TEXT + "a" * 1001 + "\tA\n")) == ENTRIES
