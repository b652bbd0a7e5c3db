import pytest

import structlat
from structlat import StructlatError, StructlatWarning, Tagger
from structlat.sweeps import best_so_far
from tests import samples
from tests.conftest import cli

TRAIN = samples.tagged(300)


def test_sweeps_on_the_command_line(tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    data.write_text(samples.columns_text(*TRAIN))
    train = ["train", "tag", data, "-o", model, "--loss", "hamming", "--surrogate", "log"]
    train += ["--epochs", 2, "--sweep"]
    best, worst = cli(*train, "l2=100000,0").stdout.splitlines()
    assert best.endswith("\tl2=0.0") and worst.endswith("\tl2=100000.0")
    assert structlat.load(model).l2 == 0
    assert "NAME=A,B" in cli(*train, "seed=1,2", ok=False).stderr


@pytest.mark.parametrize(
    ("grid", "size", "cause"),
    [
        ({"loss": ["edit"]}, 50, "cannot sweep"),
        ({"rate": []}, 50, "at least one value"),
        ({"rates": [1]}, 50, "unknown parameter"),
        ({"rate": [1]}, 5, "too few examples"),
    ],
)
def test_bad_sweeps_are_refused(grid, size, cause):
    with pytest.raises(StructlatError, match=cause):
        structlat.sweep(Tagger(epochs=1), grid, *samples.tagged(size))


def test_a_sweep_outlives_a_bad_combination_and_ctrl_c():
    class Interrupted(Tagger):
        def fit(self, *data):
            if self.surrogate == "ramp":
                raise KeyboardInterrupt
            return super().fit(*data)

    grid = {"surrogate": ["log", "hinge", "ramp"]}
    with pytest.warns(StructlatWarning, match="left surrogate=log out"):
        best = best_so_far(Interrupted(epochs=1, optimiser="arow"), grid, *TRAIN)
    assert best.surrogate == "hinge" and best.interrupted_
