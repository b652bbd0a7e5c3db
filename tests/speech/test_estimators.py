import copy
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import soundfile
from pytest import approx

import structlat
from structlat import (
    G2P,
    Aligner,
    InputError,
    Recognizer,
    Recording,
    Stage,
    StructlatError,
    StructlatWarning,
)
from structlat.registry import SURROGATES
from structlat.search import long_paths
from structlat.speech.held_out import list_keys
from structlat.values.trained import Trained
from tests import samples
from tests.conftest import FIXTURES, ROOT
from tests.learn.damage import damaged, repair_stage
from tests.released.runs import FRAMES, as_frames, as_words
from tests.speech.conftest import SMALL, TEST, TRAIN


def test_timed_phones(recognizer):
    assert recognizer.history_[-1]["surrogate"].startswith(("ramp", "probit"))
    assert recognizer.score(TEST) > 0.95


def test_held_out_recordings_are_trained_on_in_the_end():
    model = Recognizer(all_weights=True, stacking=False, **SMALL).fit(samples.recordings(40))
    assert model.history_[-1]["dev_loss"] is not None and model.score(TEST) > 0.95


def test_a_flat_start_on_words(word_recognizer):
    assert word_recognizer.score(as_words(TEST, 1)) > 0.9


def test_the_language_model_tells_homophones_apart():
    def spelled(words):
        """MA is written MAH after SI."""
        return ["MAH" if pair == ("SI", "MA") else pair[1] for pair in pairwise(["", *words])]

    lexicon, texts = samples.WORDS | {"MAH": samples.WORDS["MA"]}, samples.sentences(60)
    audio = [samples.spoken(words, seed)[0] for seed, words in enumerate(texts)]
    idle = [Stage("perceptron", 1, rate=1e-9, patience=None)]  # so the warm start alone is tested
    model = Recognizer(lexicon=lexicon, random_features=20, stages=idle)
    model.fit(audio, list(map(spelled, texts)))
    for words in (["SI", "MA"], ["MIS", "MA"]):
        assert model.predict([samples.spoken(words, seed=99)[0]]) == [spelled(words)]


def test_a_recogniser_trains_on_text_as_it_is_typed():
    """`$5` is said as "five dollars" or as "five dollar", and only the audio tells which."""
    sounds = {"five": "MA", "dollars": "SI", "dollar": "MIS", "go": "SAM"}
    lexicon = {word: samples.WORDS[sound] for word, sound in sounds.items()}
    said = [["go", "five", "dollars"], ["five", "dollar", "go"], ["go", "dollar"], ["dollars"]]
    typed = ["Go, $5!", "$5—go.", "go dollar", "Dollars"]
    audio = [samples.spoken([sounds[w] for w in said[n % 4]], n)[0] for n in range(28)]
    model = Recognizer(lexicon=lexicon, **SMALL).fit(audio[:24], typed * 6)
    assert model.predict(audio[24:]) == said
    hmm = model._model.acoustic.hmm
    assert hmm.number_tokens(["dollar", "go"]) in hmm.bigrams
    assert hmm.number_tokens(["dollars", "go"]) not in hmm.bigrams
    assert model.evaluate(audio[24:25], typed[:1])["errors"] == 0


def test_a_recogniser_leaves_out_what_it_could_not_write():
    recordings = as_words(TRAIN[:3], 0)
    for text in ("BOO", "[laughter]"):
        bad = replace(recordings[0], tokens=["MA", text], id="bad")
        with pytest.warns(StructlatWarning, match="bad: not in the lexicon"):
            Recognizer(lexicon=samples.WORDS, **SMALL).fit([*recordings, bad])


def test_a_recogniser_with_a_language_needs_no_lexicon():
    model = Recognizer(language="en", **FRAMES).fit(as_frames(TRAIN[:2], 0), ["A 2", "a Be"])
    assert {"a", "two", "be"} <= set(model.lexicon_)


def test_ctrl_c_in_the_networks_keeps_the_segmental_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("structlat.speech.training.marked_aligner.fit_networks", interrupt)
    model, recordings = Aligner(epochs=1, **FRAMES), as_frames(TRAIN[:4], 0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(recordings)
    assert model.interrupted_ and model.score(recordings) > 0.8


USE_A_MODEL = """
import pickle, sys, structlat
from tests import samples

[recording] = samples.recordings(1)
for path in sys.argv[2:]:
    model = pickle.loads(pickle.dumps(structlat.load(path)))
    texts = [[("MA", 0.3, 0.6)]] if "word" in path or "speech" in path else None
    model.align([recording], ["MA"] if model.lexicon_ else None)
    list(model.transcribe([recording]))
    model.evaluate([recording], texts) if texts else model.evaluate([recording])
    model.save(sys.argv[1])
print(*sys.modules)
"""


def test_using_a_model_imports_no_training_code(tmp_path):
    names = "format1-speech", "format5-word-aligner", "format5-marked-aligner"
    paths = [tmp_path / "saved", *(f"{FIXTURES.relative_to(ROOT) / name}.model" for name in names)]
    command = [sys.executable, "-c", USE_A_MODEL, *paths]
    loaded = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert "structlat.speech.align.pipeline" in loaded
    training = "structlat.learn", "structlat.speech.training"
    assert not [name for name in loaded if name.startswith(training)]


def test_a_flat_start_on_phones():
    model = Recognizer(features="fbank", **SMALL).fit(
        [r.source for r in TRAIN], [r.tokens for r in TRAIN]
    )
    assert model.score([r.source for r in TEST], [r.tokens for r in TEST]) > 0.9


@pytest.mark.parametrize(
    ("surrogate", "loss"), [*product(SURROGATES, ["edit"]), ("ramp-both", "hamming")]
)
@pytest.mark.filterwarnings("ignore:.*does not train on the task loss")
def test_each_surrogate_alone_repairs_a_recognizer(recognizer, surrogate, loss):
    start = damaged(recognizer, TEST, shrink=0.02)
    model = Recognizer(stages=repair_stage(surrogate, 0.05, 0.03), loss=loss)
    assert model.fit(TRAIN[:12], init=start).score(TEST) > 0.9


@pytest.mark.parametrize(
    ("surrogate", "loss"), [*product(SURROGATES, [None]), ("ramp-both", "tau-alignment")]
)
def test_each_surrogate_alone_repairs_an_aligner(aligner, surrogate, loss):
    start, refiner = copy.copy(aligner), aligner._model.refiner
    noise = np.random.default_rng(0).standard_normal(len(refiner.weights), np.float32)
    start._keep(
        Trained(replace(aligner._model, refiner=replace(refiner, weights=0.02 * noise)), [])
    )
    model = Aligner(stages=repair_stage(surrogate, 0.01, 0.02), loss=loss)
    model.fit(TRAIN[:12], init=start)
    before, after = (m.evaluate(TEST)["mean_error_ms"] for m in (start, model))
    assert after < 0.75 * before


@pytest.mark.parametrize("kind", [Recognizer, Aligner])
def test_continuing_leaves_the_parameters_alone(kind, tmp_path):
    recordings = as_frames(TRAIN[:6], 0)
    start = kind(epochs=1, substates=1, **FRAMES).fit(recordings)
    model = kind(epochs=1, features="fbank")
    params = model.get_params()
    assert model.fit(recordings, init=start).get_params() == params
    model.save(tmp_path / "model")
    loaded = structlat.load(tmp_path / "model")
    assert loaded.frame_shift_ == model.frame_shift_ == 0.02
    assert loaded.evaluate(recordings) == model.evaluate(recordings)
    assert model.fit(TRAIN[:2]).frame_shift_ is None  # a new fit is on fbank, as it was told


def test_the_aligner(aligner, tmp_path):
    aligner.save(tmp_path / "model")
    result = structlat.load(tmp_path / "model").evaluate(TEST)
    assert result == aligner.evaluate(TEST) and result["within_10ms"] > 0.9
    with pytest.raises(StructlatError, match="marked times"):
        Aligner().fit(as_words(TRAIN, 0))


def test_the_same_seed_gives_the_same_file(tmp_path):
    for name in "ab":
        Recognizer(jobs=2, **SMALL).fit(TRAIN[:4]).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_users_own_frames(tmp_path):
    rng = np.random.default_rng(0)
    for index, recording in enumerate(TRAIN):
        frames = rng.standard_normal((len(recording.source) // 320, 40))
        for phone, (start, end) in zip(recording.tokens, recording.times, strict=True):
            frames[round(start * 50) : round(end * 50), "aims".index(phone)] += 9
        np.save(tmp_path / f"u{index}.npy", frames)
        rows = zip(recording.times, recording.tokens, strict=True)
        (tmp_path / f"u{index}.lab").write_text(
            "".join(f"{a:.3f} {b:.3f} {p}\n" for (a, b), p in rows)
        )
    with pytest.raises(InputError, match="frame shift"):
        Recognizer().fit(tmp_path)
    assert Recognizer(frame_shift=0.02, **SMALL).fit(tmp_path).score(tmp_path) > 0.95
    assert Aligner(frame_shift=0.02, networks=False, **SMALL).fit(tmp_path).score(tmp_path) > 0.9


@pytest.mark.parametrize(
    ("rate", "name", "subtype", "channels"),
    [
        (8000, "a.wav", "PCM_16", 1),
        (22050, "a.flac", "PCM_24", 2),
        (44100, "a.WAV", "FLOAT", 2),
        (48000, "a.sph", "PCM_16", 1),
    ],
)
def test_audio_as_users_have_it(aligner, tmp_path, rate, name, subtype, channels):
    words = ["MA", "SI"] * 20
    audio, _, times = samples.spoken(words, rate=rate)
    form = "NIST" if name.endswith("sph") else None
    soundfile.write(
        tmp_path / name, np.outer(audio, [1, 0.5][:channels]), rate, subtype, format=form
    )
    [found] = aligner.align([tmp_path / name], [words])
    assert [s.start for s in found.phones if s.label] == approx(
        [start for start, _ in times], abs=0.025
    )


@pytest.mark.parametrize("name", ["aligner", "word_recognizer"])
def test_tiers_are_gapless_and_end_with_the_audio(name, request):
    audio = samples.spoken(["MA", "SI"], pause=1)[0][:16123]
    [found] = request.getfixturevalue(name).align([audio], ["Ma, si!"])
    assert [s.label for s in found.words] == ["", "Ma", "si", ""]
    for tier in (found.phones, found.words):
        assert [0, *(s.end for s in tier)] == [*(s.start for s in tier), 1.0076875]
        assert all(s.start < s.end and 0 <= s.confidence <= 1 for s in tier)


@pytest.mark.parametrize("hiss", [0, 1])
def test_a_word_ends_where_the_speech_does(aligner, hiss):
    audio, _, times = samples.spoken(["SAM"], pause=20)
    audio[round(times[-1][1] * 16000) :] *= hiss
    [word] = [s for s in aligner.align([audio], ["SAM"])[0].words if s.label]
    assert word.end == approx(times[-1][1], abs=0.04)


def test_g2p_fills_in_missing_words(aligner):
    audio = samples.spoken(["MA", "SI"])[0]
    with pytest.raises(InputError, match="not in the lexicon: masi; .* as g2p="):
        aligner.align([audio], ["masi"], spoken_noise=False)
    guessing = copy.copy(aligner).set_params(g2p=G2P().fit(samples.WORDS))
    assert [s.label for s in guessing.align([audio], ["masi"])[0].phones if s.label] == list("masi")


def test_a_lexicon_may_differ_in_case_and_stress(recognizer):
    other = copy.copy(recognizer).set_params(lexicon={"ma": "M A1"})
    [found] = other.align([samples.spoken(["MA"])[0]], ["ma"])
    assert [s.label for s in found.phones] == ["", "M", "A1", ""]


def test_a_beam_finds_the_words_that_the_exact_search_does(word_recognizer, monkeypatch):
    words = ["MA", "SI"] * 60
    audio = samples.spoken(words)[0]
    [exact] = word_recognizer.predict([audio])
    monkeypatch.setattr(long_paths, "_MAX_TOKENS", 200_000)
    assert len(exact) > 100 and word_recognizer.predict([audio]) == [exact]
    monkeypatch.setattr(long_paths, "_MAX_TOKENS", 1)
    monkeypatch.setattr(long_paths, "_FIRST_BEAM", 0.001)
    hmm = (acoustic := word_recognizer._model.acoustic).hmm
    graph = hmm.reference_graph(hmm.number_tokens(["SAM"] * 200)).weighted(acoustic.graph_weights)
    path = long_paths.best_path(graph, np.random.default_rng(0).normal(size=(3000, hmm.num_pdfs)))
    assert not path.exact and np.sum(graph.symbol[path.arcs] >= 0) == 200


def test_a_search_in_windows_is_declared_and_finds_the_exact_path(word_recognizer, monkeypatch):
    words = ["MA", "SI"] * 60
    audio = samples.spoken(words)[0]
    [exact] = word_recognizer.align([audio], [words])
    monkeypatch.setattr("structlat.speech.align.search._MOST_CELLS", 200_000)
    [in_windows] = word_recognizer.align([audio], [words])
    assert exact.exact and not in_windows.exact and in_windows.phones == exact.phones
    [forced] = word_recognizer.align([audio], [["SAM"] * 200], verbatim=True)
    assert len([s for s in forced.words if s.label]) == 200


def test_one_long_recording_is_a_corpus():
    recording = Recording(*samples.spoken(["MA", "SI", "MIS"] * 25))
    assert Recognizer(**SMALL).fit([recording]).score([recording]) > 0.95
    assert Aligner(networks=False, **SMALL).fit([recording]).score([recording]) > 0.9


def test_a_bad_training_recording_is_named():
    short = Recording(TRAIN[0].source[:800], ["a", "i", "a"], id="short")
    with pytest.warns(StructlatWarning, match="short: .*too short"):
        Recognizer(**SMALL).fit([*TRAIN[:2], short])


def test_alignments_are_handed_over_before_later_speakers_fail(aligner):
    good = [replace(recording, speaker="early") for recording in as_words(TEST, 1)]
    bad, handed = Recording("missing.wav", good[0].tokens, speaker="late"), []
    with pytest.raises(InputError, match="missing"):
        aligner.align([*good, bad], on_aligned=handed.append)
    assert [found.words for found in handed] == [found.words for found in aligner.align(good)]


@pytest.mark.parametrize("name", ["format1-speech", "format5-word-aligner"])
def test_a_guarantee_on_no_recordings_is_refused(name):
    with pytest.raises(StructlatError, match="no held-out examples"):
        structlat.load(FIXTURES / f"{name}.model").guarantee([])


def test_marked_times_may_be_an_array():
    model = structlat.load(FIXTURES / "format5-marked-aligner.model")
    as_array = replace(TEST[0], times=np.array(TEST[0].times))
    assert model.evaluate([as_array]) == model.evaluate(TEST[:1])


def test_speakers_labels_in_a_text_are_not_trained_on_as_words():
    recordings = as_words(TRAIN[:6], 0)
    texts = [f"Ann: {r.tokens[0]}\n\nBob: {' '.join(r.tokens[1:])}" for r in recordings]
    audio = (recording.source for recording in recordings)
    model = Aligner(lexicon=samples.WORDS).fit(audio, iter(texts))  # a warning would fail this
    [found] = model.align([recordings[0].source], texts[:1])
    assert [word.label for word in found.words if word.label] == list(recordings[0].tokens)


@pytest.mark.parametrize("given", ["data", "audio/0.wav"])
def test_training_audio_is_known_again_wherever_a_path_leads(given, tmp_path):
    for name in "audio", "data":
        (tmp_path / name).mkdir()
    paths = [tmp_path / "audio" / f"{number}.wav" for number in range(3)]
    for path, recording in zip(paths, TRAIN, strict=False):
        soundfile.write(path, recording.source, recording.rate)
    (tmp_path / "data" / "wav.scp").write_text("".join(f"{p.stem} {p}\n" for p in paths))
    expected = paths if given == "data" else paths[:1]
    assert sorted(list_keys(tmp_path / given)) == sorted(list_keys(expected))
