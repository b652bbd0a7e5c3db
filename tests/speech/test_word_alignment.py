"""Aligners that are trained on words, and what is latent in any alignment of words."""

import pickle

import numpy as np
import pytest

import structlat
from structlat import Aligner, InputError, Recording, StructlatWarning, Turn
from structlat.speech.align import search
from tests import samples
from tests.conftest import FIXTURES

AUDIO, TURNS, WORDS = samples.interview(30, seed=2)
KINDS = "word_aligner", "word_recognizer", "aligner"
TEXT = [word for word, *_ in WORDS]


def worst_error(segments, words=WORDS):
    spoken = [segment for segment in segments if segment.label]
    assert [segment.label for segment in spoken] == [word[0] for word in words]
    return np.abs(np.array([s[1:3] for s in spoken]) - [word[1:3] for word in words]).max()


def test_untimed_words_train_an_aligner_that_survives_saving(word_aligner, tmp_path):
    word_aligner.save(tmp_path / "model")
    [found] = word_aligner.align([AUDIO], [TEXT])
    assert worst_error(found.words) < 0.04 and not found.quality.flag
    for copy in structlat.load(tmp_path / "model"), pickle.loads(pickle.dumps(word_aligner)):
        assert copy.align([AUDIO], [TEXT])[0].phones == found.phones


def test_one_long_recording_is_cut_at_its_turns_to_train():
    audio, turns, _ = samples.interview(80)
    model = Aligner(lexicon=samples.WORDS, flat_start=True).fit([Recording(audio, turns=turns)])
    assert worst_error(model.align([AUDIO], [TEXT])[0].words) < 0.04


def test_an_aligner_of_words_is_evaluated_on_the_edges_of_words(word_aligner):
    scores = word_aligner.evaluate([AUDIO], [[word[:3] for word in WORDS]])
    assert scores["boundaries"] == 2 * len(WORDS) and scores["within_40ms"] == 1
    late = [(word, start + 0.1, end + 0.1) for word, start, end, _ in WORDS]
    assert word_aligner.score([AUDIO], [late]) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_each_speaker_gets_tiers_without_gaps(kind, request):
    [found] = request.getfixturevalue(kind).align([Recording(AUDIO, turns=TURNS)])
    assert list(found.speakers) == ["Ann", "Zoë"] and worst_error(found.words) < 0.04
    for name, tiers in found.speakers.items():
        assert worst_error(tiers.words, [word for word in WORDS if word[3] == name]) < 0.04
        for tier in tiers:
            edges = [0, *(segment.end for segment in tier)]
            assert [segment.start for segment in tier] == edges[:-1]
            assert edges[-1] == pytest.approx(len(AUDIO) / 16000)


@pytest.mark.parametrize("kind", KINDS)
def test_a_lone_speaker_keeps_their_name(kind, request):
    [found] = request.getfixturevalue(kind).align([Recording(AUDIO, turns=TURNS[:1])])
    assert list(found.speakers) == [TURNS[0].speaker]


def test_only_the_times_of_a_turn_tell_two_like_sentences_apart(word_aligner):
    once = samples.spoken(["MA", "SI"])[0]
    seconds = len(once) / 16000
    for start in (0, seconds):
        recording = Recording(np.tile(once, 2), turns=[Turn(start, start + seconds, "MA SI")])
        [found] = word_aligner.align([recording])
        assert found.words[1].start == pytest.approx(start + 0.35, abs=0.03)


def test_a_turn_that_cannot_be_aligned_is_flagged_and_the_rest_are_kept(word_aligner):
    turns = [TURNS[0], TURNS[1]._replace(text="MA " * 99), TURNS[2]]
    with pytest.warns(StructlatWarning, match="at 0:0.*too short"):
        [found] = word_aligner.align([Recording(AUDIO, turns=turns)])
    assert found.quality.flag == "turn left out" and found.quality.worst_at == TURNS[1].start
    assert [s.label for s in found.words if s.label] == f"{turns[0].text} {turns[2].text}".split()


def test_an_aligner_whose_transcripts_spell_silence_out_allows_pauses_between_words():
    marked = [
        Recording(
            r.source,
            ["h#", *r.tokens, "h#"],
            [(0, r.times[0][0]), *r.times, (r.times[-1][1], len(r.source) / 16000)],
            r.speaker,
        )
        for r in samples.recordings(24)
    ]
    model = Aligner(lexicon=samples.WORDS, random_features=60, epochs=1, networks=False).fit(marked)
    assert worst_error(model.align([AUDIO], [TEXT])[0].words) < 0.04


def test_a_search_in_windows_finds_what_the_whole_search_does(word_aligner, monkeypatch):
    [whole] = word_aligner.align([AUDIO[:480_000]], [[w[0] for w in WORDS if w[2] < 30]])
    monkeypatch.setattr(search, "_WINDOW", 300)
    monkeypatch.setattr(search, "_QUICK_CELLS", 0)
    [in_windows] = word_aligner.align([whole.recording])
    assert whole.exact and not in_windows.exact
    assert worst_error(in_windows.words, [s for s in whole.words if s.label]) < 0.011


@pytest.mark.parametrize("kind", KINDS)
def test_an_unknown_word_is_spoken_noise_unless_that_is_refused(kind, request):
    model = request.getfixturevalue(kind)
    audio = samples.spoken(["MA", "SI", "MA"])[0]
    [found] = model.align([audio], ["MA, BOO MA!"])
    assert [s.label for s in found.words if s.label] == ["MA", "BOO", "MA"]
    assert [s.label for s in found.phones if s.label] == ["m", "a", "spn", "m", "a"]
    assert found.unknown_words == {"BOO": [["spn"]]}
    with pytest.raises(InputError, match="not in the lexicon: BOO"):
        model.align([audio], ["MA BOO MA"], spoken_noise=False)


@pytest.mark.parametrize("likelier", ["a", "A"])
def test_probabilities_choose_between_pronunciations_that_sound_alike(likelier, tmp_path):
    rows = [f"MA\t{0.9 if vowel == likelier else 0.1}\tm {vowel}\n" for vowel in "aA"]
    (tmp_path / "lexicon").write_text("".join(rows))
    model = structlat.load(FIXTURES / "format5-word-aligner.model")
    model.lexicon = structlat.read_lexicon(tmp_path / "lexicon", probabilities=True)
    [found] = model.align([samples.spoken(["MA"])[0]], ["MA"])
    assert [s.label for s in found.phones if s.label] == ["m", likelier]
