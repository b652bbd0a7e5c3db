"""Training that is interrupted or killed."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import structlat
from structlat import G2P, Recognizer, StructlatWarning, Tagger
from structlat.learn.trainer import Trainer
from tests import samples
from tests.conftest import ROOT, cli

CHECKPOINT_SECONDS = "STRUCTLAT_CHECKPOINT_SECONDS"


class Killed(BaseException):
    pass


@pytest.mark.parametrize("epochs_done", [1, 3, 5])
@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda **k: Tagger(epochs=2, l2=0.1, **k), samples.tagged(60)),
        (lambda **k: G2P(epochs=2, surrogate="ramp", cccp=2, **k), (samples.lexicon(60),)),
        (lambda **k: Recognizer(epochs=6, random_features=20, **k), (samples.recordings(3),)),
    ],
    ids=["tag", "g2p", "speech"],
)
def test_a_resumed_run_ends_with_the_same_model(make, data, epochs_done, tmp_path, monkeypatch):
    calls, original, fatal = [], Trainer._epoch, None

    def counted(*arguments):
        if len(calls) == fatal:
            raise Killed
        calls.append(1)
        return original(*arguments)

    monkeypatch.setattr(Trainer, "_epoch", counted)
    monkeypatch.setenv(CHECKPOINT_SECONDS, "0")
    make().fit(*data).save(tmp_path / "whole")
    total, fatal = len(calls), len(calls) + epochs_done
    with pytest.raises(Killed):
        make(checkpoint=tmp_path / "state").fit(*data)
    fatal = None
    make(checkpoint=tmp_path / "state").fit(*data).save(tmp_path / "resumed")
    assert len(calls) == 2 * total  # no epoch was run twice
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]


def test_a_checkpoint_of_other_data_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv(CHECKPOINT_SECONDS, "0")
    sentences, tagger = [["a"], ["b"]], Tagger(checkpoint=tmp_path / "state")
    tagger.fit(sentences, [["x"], ["y"]])
    with pytest.warns(StructlatWarning, match="other data"):
        assert tagger.fit(sentences, [["y"], ["x"]]).predict(sentences) == [["y"], ["x"]]


def stopped_by(number, *arguments):
    """Send a signal to a training command once it has written a checkpoint."""
    checkpoint = f"{arguments[-1]}.checkpoint"
    process = subprocess.Popen(
        [sys.executable, "-m", "structlat", *map(str, arguments), "--quiet"],
        cwd=ROOT,
        env=os.environ | {CHECKPOINT_SECONDS: "0"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not os.path.exists(checkpoint) and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(number)
    return process.communicate()[1], process.returncode


def test_ctrl_c_and_kill_on_the_command_line(tmp_path):
    data, model, whole = tmp_path / "data", tmp_path / "model", tmp_path / "whole"
    data.write_text(samples.columns_text(*samples.tagged(30)), "utf-8")
    train = "train", "tag", data, "--epochs", 40, "-o"
    said, status = stopped_by(signal.SIGINT, *train, model)
    assert status == 130 and "best model so far" in said and "Traceback" not in said
    assert structlat.load(model).score(*samples.tagged(30)) > 0.9

    (tmp_path / "model.checkpoint").unlink()
    before = model.read_bytes()
    assert (
        stopped_by(signal.SIGKILL, *train, model)[1] == -signal.SIGKILL
        and model.read_bytes() == before
    )
    assert "Resuming" in cli(*train, model).stderr
    cli(*train, whole, "--curve", tmp_path / "curve", "--curve-plot", tmp_path / "curve.png")
    assert model.read_bytes() == whole.read_bytes()
    curve = [json.loads(line) for line in (tmp_path / "curve").read_text().splitlines()]
    assert len(curve) == 80 and curve[0]["objective"] > curve[39]["objective"]
    assert (tmp_path / "curve.png").stat().st_size


def test_a_write_that_fails_midway_leaves_the_old_model(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    program = (
        "import resource, sys, structlat\n"
        "model = structlat.load('tests/fixtures/format1-tag.model')\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "try: model.save(sys.argv[1])\n"
        "except structlat.InputError as error: print(error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert "earlier file is unchanged" in done.stdout
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
