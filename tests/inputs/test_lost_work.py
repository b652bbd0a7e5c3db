"""Ctrl-C, full disks, and sizes at and past the limits."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from distributed import LocalCluster

import structlat
from corpora import cmudict
from structlat import Tagger
from tests import samples
from tests.conftest import FIXTURES, ROOT, cli, need
from tests.released.runs import noisy_tags

GIB = 1 << 30
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space


def command(*arguments):
    return [sys.executable, "-m", "structlat", *map(str, arguments)]


def limited(kind, size, *arguments, stdout=subprocess.PIPE):
    done = subprocess.run(
        command(*arguments),
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env=os.environ | ONE_THREAD,
        preexec_fn=lambda: resource.setrlimit(kind, (size, size)),
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def interrupted(folder, is_ready, *arguments):
    """Run a command, and press Ctrl-C once `is_ready` says so of its standard error."""
    log, env = folder / "stderr", os.environ | {"STRUCTLAT_CHECKPOINT_SECONDS": "0"}
    with log.open("w") as file:
        process = subprocess.Popen(
            command(*arguments),
            stderr=file,
            cwd=ROOT,
            env=env,
            preexec_fn=lambda: signal.signal(
                signal.SIGINT, signal.SIG_DFL
            ),  # a background job ignores it
        )
    try:
        while process.poll() is None and not is_ready(log.read_text()):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130, log.read_text()
    finally:
        process.kill()
    return log.read_text()


def test_ctrl_c_leaves_the_old_model(write, tmp_path):
    data, model = write("data", samples.columns_text(*noisy_tags(8000, 0))), tmp_path / "model"
    shutil.copy(FIXTURES / "format1-tag.model", model)
    arguments = "train", "tag", data, "-o", model, "--epochs", 50
    said = interrupted(tmp_path, lambda _: (tmp_path / "model.checkpoint").exists(), *arguments)
    assert model.read_bytes() == (FIXTURES / "format1-tag.model").read_bytes()
    assert "model.partial" in said and "interrupted" in cli("info", f"{model}.partial").stdout
    assert "interrupted" not in cli("info", model).stdout


def test_ctrl_c_while_dask_has_no_worker(write, tmp_path):
    data = write("data", samples.columns_text(*noisy_tags(8000, 0)))
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:

        def has_lost_its_worker(log):
            if (tmp_path / "model.checkpoint").exists():
                cluster.scale(0)
            return "Waiting for a worker" in log

        flags = "-o", tmp_path / "model", "--scheduler", cluster.scheduler_address, "--epochs", 50
        assert "saved" in interrupted(tmp_path, has_lost_its_worker, "train", "tag", data, *flags)
    assert structlat.load(tmp_path / "model").history_


def test_a_vocabulary_too_large_for_a_safetensors_header(tmp_path):
    words = [f"{number}" + "字" * 5000 for number in range(3200)]  # JSON spends 7 bytes on each 字
    tagger = Tagger(template="U0:%x[0,0]\n", epochs=1, surrogate="perceptron")
    tagger.fit([words], [["a", "b"] * 1600]).save(tmp_path / "model")
    assert structlat.load(tmp_path / "model").predict([words[:50]]) == tagger.predict([words[:50]])


@pytest.mark.parametrize("verb", ["train", "predict"])
def test_a_file_with_no_blank_line_is_refused_early(write, tmp_path, verb):
    data = write("data", "a X O\n" * 15_000_000)
    model = FIXTURES / "format1-tag.model"
    arguments = ["tag", data, "-o", tmp_path / "model"] if verb == "train" else [model, data]
    said = limited(resource.RLIMIT_AS, GIB, verb, *arguments).stderr
    assert "data:1: this sentence is over the limit" in said


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    path = tmp_path_factory.mktemp("g2p") / "model"
    structlat.G2P(epochs=1).fit(dict(list(cmudict.whole().items())[::12])).save(path)
    return path


@pytest.mark.parametrize("flags", [["--nbest", 101], ["--search", "exact"]])
def test_the_whole_lattice_of_a_long_word(write, english, flags):
    words = write("words", "cat\n" + "international" * 76 + "\ndog\n")
    done = limited(resource.RLIMIT_AS, 4 * GIB, "predict", english, words, *flags)
    assert done.returncode == 0 or "limit of" in done.stderr
    assert done.stdout.startswith("cat\t") and "\ndog\t" in done.stdout


def test_three_hours_at_48_khz(tmp_path):
    hum = np.sin(np.arange(48_000 * 60) / 20).astype(np.float32) / 4
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 48_000, 1, "PCM_U8") as file:
        for _ in range(180):
            file.write(hum)
    model = FIXTURES / "format1-speech.model"
    done = limited(resource.RLIMIT_AS, 4 * GIB, "predict", model, tmp_path / "long.wav")
    (tmp_path / "long.wav").unlink()
    assert done.returncode == 0 and done.stdout.endswith("(long)\n"), done.stderr


@pytest.fixture
def speech(write, tmp_path):
    audio, phones, _ = samples.spoken(["MA", "SI"])
    write("in/u.txt", " ".join(phones))
    soundfile.write(tmp_path / "in/u.wav", audio, 16_000)
    return "align", FIXTURES / "format1-aligner.model", tmp_path / "in", "-o", tmp_path / "out"


def test_a_full_disk_leaves_whole_files(speech, tmp_path):
    cli(*speech, "--plot")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    done = limited(resource.RLIMIT_FSIZE, 8000, *speech, "--plot")
    assert done.returncode == 1 and "u.png" in done.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_full_standard_output_is_named(write):
    need(os.path.exists("/dev/full"), "/dev/full")
    path = write("ref", "a\n")
    with open("/dev/full", "w") as full:
        done = limited(resource.RLIMIT_CORE, 0, "score", path, path, stdout=full)
    assert done.stderr.startswith("error: standard output: ") and done.stderr.count("\n") == 1


def test_labels_in_any_script_are_drawn_as_text(speech, write, tmp_path):
    write("in/u.txt", "妈 西")
    lexicon = write("lexicon", "妈\tm a\n西\ts i\n")
    said = cli(*speech, "--lexicon", lexicon, "--plot").stderr
    assert "missing from font" not in said and (tmp_path / "out/u.png").exists()
