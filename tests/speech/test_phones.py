"""Any phone in IPA: its features, the model that is lent to it, and phones from spellings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structlat
from structlat.speech.acoustic.lending import lend_phones
from structlat.speech.acoustic.phone_sets import PhoneNumbers, as_ipa, name_models
from structlat.text import ipa, orthography

CHART = "pbtdʈɖcɟkɡqɢʔmɱnɳɲŋɴʙrʀⱱɾɽɸβfvθðszʃʒʂʐçʝxɣχʁħʕhɦɬɮʋɹɻjɰlɭʎʟʘǀǃǂǁɓɗʄɠʛʍwɥʜʢʡɕʑɺɧ"
VOWELS = "iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒ"


@pytest.fixture(scope="module")
def universal():
    return structlat.load("universal")._model.acoustic


@given(st.sampled_from(CHART + VOWELS), st.text("ʰʷʲˠˤːˑʼ˞˥˩̥̬̤̰̪̃̆̈́̀͡", max_size=4))
def test_every_letter_has_features_whatever_its_diacritics(letter, marks):
    assert np.isfinite(ipa.describe(letter + marks, 3)).all()


@pytest.mark.parametrize(
    "spellings",
    [["t͡ʃ", "tʃ", "ʧ", "t͜ʃ"], ["g", "ɡ"], ["ã", "a\u0303"], ["a", "ˈa", "á", "a˥˩", "a1"]]
    + [["kʼ", "k'"], ["aː", "a:"], ["ç", "c\u0327"]],
)
def test_the_spellings_of_one_sound_share_a_model(spellings):
    assert len(name_models(spellings)) == 1


def test_a_phone_has_its_nearest_in_english():
    numbers = PhoneNumbers(hmm := structlat.load("english")._model.acoustic.hmm)
    expected = {"ɑː": "AA", "t͡ʃ": "CH", "pʰ": "P", "ɔ̃": "AO", "ʈ": "T", "ɓ": "B", "ai": "AY"}
    assert {phone: hmm.phones[numbers.nearest(phone)] for phone in expected} == expected
    assert numbers.nearest("QQ") == numbers.nearest("語") == -1


def test_doubled_vowels_are_not_taken_for_arpabet():
    assert as_ipa(["a", "e", "i", "aa", "ae", "ao", "y"])[-1] == "y"
    assert as_ipa(["aa", "ae", "ao", "y"])[-1] == "j"


def test_marks_that_stand_alone_join_their_phones():
    assert ipa.join_prosody(["ˈ", "m", "a", "ː", "˨˩", ".", "n", "a"]) == ["ˈm", "aː˨˩", "n", "a"]


def test_lending_keeps_the_phones_that_the_lender_has(universal):
    lent = lend_phones(universal, {"q": "q", "s": "s"})
    frames = np.random.default_rng(0).normal(size=(9, universal.frame_width)).astype(np.float32)
    ours, theirs = (m.network.score(m.project(frames)) for m in (lent, universal))
    first = 3 * universal.hmm.phones.index("s")
    assert ours[:, 3:6] == pytest.approx(theirs[:, first : first + 3], abs=1e-4)
    assert lent.phone_frames[1] == pytest.approx(universal.phone_frames[first // 3], rel=1e-4)


def test_a_new_phone_starts_from_its_nearest_at_each_of_its_ends(universal):
    lent = lend_phones(universal, {name: name for name in ("ms", "aː", "a")})

    def nearest(pdf):
        own, others = lent.network.outputs[:-1, pdf], universal.network.outputs[:-1, pdf % 3 :: 3]
        return universal.hmm.phones[np.linalg.norm(others.T - own, axis=1).argmin()]

    assert (nearest(0), nearest(2)) == ("m", "s")
    assert lent.phone_frames[1] > 1.5 * lent.phone_frames[2]


def test_a_long_input_gives_the_network_the_same_frames_as_a_short_one(universal):
    frames = np.random.default_rng(0).normal(size=(2100, universal.frame_width)).astype(np.float32)
    whole, part = (universal.network.embed(own) for own in (frames, frames[1000:1100]))
    assert whole[1020:1080] == pytest.approx(part[20:80], abs=1e-3)


def test_the_network_gives_what_its_training_in_torch_does():
    import torch

    from builders.aligners.network import Network

    torch.manual_seed(0)
    trained, frames = Network(["", "a", "tʃ"]), torch.randn(40, 40)
    network = trained.export()
    expected = trained(frames[None])[0].detach().numpy()
    assert network.score(network.embed(frames.numpy()))[8:-8] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("Mālama", "m aː l a m a"),
        ("shida", "ʃ i d a"),
        ("ɗaŋɔ", "ɗ a ŋ ɔ"),
        ("čaša", "t͡ʃ a ʃ a"),
        ("tulli", "t u lː i"),
        ("молоко", "m o l o k o"),
        ("さくら", "s a k u r a"),
        ("Hawaiʻi", "h a w a i ʔ i"),
        ("canción", "k a n s i o n"),
    ],
)
def test_a_spelling_stands_for_its_sounds(word, phones):
    assert phones.split() in orthography.guess(word)


@given(st.text(max_size=12))
def test_every_guess_is_ipa(word):
    guesses = orthography.guess(word)
    assert len(guesses) <= 12 and all(guesses)
    assert all(ipa.describe(phone, 3) is not None for phones in guesses for phone in phones)
