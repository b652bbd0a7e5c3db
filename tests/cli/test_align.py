import csv
import json
import shutil

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import structlat
from tests import samples
from tests.conftest import FIXTURES, cli

MODEL = FIXTURES / "format5-word-aligner.model"
AUDIO, TURNS, WORDS = samples.interview(6, seed=3)


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def tiers_of(path):
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False)
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}


@pytest.fixture
def data(tmp_path):
    folder, end = tmp_path / "data" / "day 1", TURNS[-1].end
    folder.mkdir(parents=True)
    soundfile.write(folder / "talk.wav", AUDIO, 16000)
    grid = textgrid.Textgrid()
    for name in ("Ann", "Zoë"):
        # Each turn reaches into the next speaker's.
        own = [(t.start, min(t.end + 0.2, end), f'"{t.text}!"') for t in TURNS if t.speaker == name]
        grid.addTier(textgrid.IntervalTier(name, own, 0, end))
    grid.addTier(textgrid.PointTier("events", [(1.5, "a door")], 0, end))
    grid.save(str(folder / "talk.TextGrid"), "long_textgrid", True)
    return folder


def test_an_interview_keeps_its_speakers_tiers_and_folders(data, tmp_path):
    out = tmp_path / "out"
    done = cli("align", MODEL, data.parent, "-o", out, "--keep-folders", "--fail-if-flagged")
    assert done.stderr.splitlines()[-1].startswith("0 of 1 recordings to check")
    tiers = tiers_of(out / "day 1" / "talk.TextGrid")
    assert tiers.items() >= tiers_of(data / "talk.TextGrid").items()
    rows = rows_of(out / "segments.csv")
    for name in ("Ann", "Zoë"):
        own = [word for word in WORDS if word[3] == name]
        assert [entry[2] for entry in tiers[f"{name} - words"]] == [word[0] for word in own]
        edges = np.array([entry[:2] for entry in tiers[f"{name} - words"]])
        assert edges == pytest.approx(np.array([word[1:3] for word in own]), abs=0.04)
        listed = [row for row in rows if row["speaker"] == name]
        assert [(row["word"], row["phone"]) for row in listed] == [
            (word, phone) for word, *_ in own for phone in samples.WORDS[word][0]
        ]
        starts = [entry[0] for entry in tiers[f"{name} - phones"]]
        assert [float(row["start"]) for row in listed] == pytest.approx(starts, abs=1e-4)
    assert all(0.5 < float(row["confidence"]) <= 1 for row in rows)


def test_the_tables_name_what_to_check_and_what_to_add(tmp_path):
    texts = {"good": "MA SI MA", "=1+2": "MA [door shuts] BOO", "long": "MA " * 99}
    for name, text in texts.items():
        soundfile.write(tmp_path / f"{name}.wav", samples.spoken(["MA", "SI", "MA"])[0], 16000)
        (tmp_path / f"{name}.txt").write_text(text)
    out = tmp_path / "out"
    assert "1 of 3 recordings to check" in cli("align", MODEL, tmp_path, "-o", out, ok=False).stderr
    first, *rest = rows_of(out / "quality.csv")
    assert first["id"] == "long" and "too short" in first["flag"]
    assert {row["id"]: row["flag"] for row in rest} == {"good": "", "'=1+2": ""}
    assert structlat.read_lexicon(out / "unknown_words.txt")["BOO"] == [["spn"]]
    assert {row["id"] for row in rows_of(out / "segments.csv")} == {"good", "'=1+2"}
    assert {len(line.split()) for line in (out / "words.ctm").read_text().splitlines()} == {6}
    options = "--unit", "word-boundary", "--json"
    assert json.loads(cli("score", out, out, *options).stdout)["mean_error_ms"] == 0


def test_training_on_a_textgrid_of_utterances(data, tmp_path):
    (tmp_path / "lexicon").write_text(samples.lexicon_text(samples.WORDS))
    options = "--lexicon", tmp_path / "lexicon", "--flat-start", "--language", "de"
    assert "flat start" in cli("train", "aligner", data, "-o", tmp_path / "model", *options).stderr
    assert structlat.load(tmp_path / "model").language == "de"
    cli("align", tmp_path / "model", data, "-o", tmp_path / "out")
    assert len(tiers_of(tmp_path / "out/talk.TextGrid")["Zoë - words"]) == sum(
        w[3] == "Zoë" for w in WORDS
    )
    shutil.copy(data / "talk.wav", tmp_path / "out")
    scores = json.loads(cli("evaluate", tmp_path / "model", tmp_path / "out", "--json").stdout)
    assert scores["boundaries"] == 2 * len(WORDS)


def test_a_file_called_english_wins_over_the_ready_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "english").mkdir()  # such as a folder of recordings
    assert structlat.load("english").language == "en"
    (tmp_path / "english").rmdir()
    shutil.copy(MODEL, "english")
    assert "MA" in structlat.load("english").lexicon_


def test_english_on_typed_transcripts_with_one_swapped_and_one_halved(corpora, tmp_path):
    from corpora import excerpts80

    recordings = excerpts80.recordings()[:20]
    texts = [recording.tokens for recording in recordings]
    texts[3], texts[7] = texts[4], texts[7][: len(texts[7]) // 2]
    for recording, text in zip(recordings, texts, strict=True):
        shutil.copy(recording.source, tmp_path)
        (tmp_path / f"{recording.id}.txt").write_text(" ".join(text), "utf-8")
    command = "align", "english", tmp_path, "-o", tmp_path / "out"
    assert "2 of 20 recordings to check" in cli(*command).stderr
    worst = rows_of(tmp_path / "out/quality.csv")[:2]
    assert {row["id"] for row in worst if row["flag"]} == {recordings[3].id, recordings[7].id}
    cli(*command, "--fail-if-flagged", ok=False)


def test_a_recogniser_strips_punctuation_as_an_aligner_does(tmp_path):
    soundfile.write(tmp_path / "u.wav", samples.spoken(["MA", "SI"])[0], 16000)
    (tmp_path / "u.txt").write_text("MA, SI")
    cli("align", FIXTURES / "format1-speech.model", tmp_path, "-o", tmp_path / "out")
    assert tiers_of(tmp_path / "out/u.TextGrid")["words"][0][2] == "MA"
