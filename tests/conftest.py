import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
DATA = Path(os.environ.get("STRUCTLAT_DATA") or ROOT.parent / "shared" / "data")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def need(present, what):
    """Skip without something that the test needs; in CI, fail."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture
def corpora(monkeypatch):
    need((DATA / "cmudict").is_dir(), "the public corpora: set STRUCTLAT_DATA to their folder")
    monkeypatch.setenv("STRUCTLAT_DATA", str(DATA))
    monkeypatch.setenv("NLTK_DATA", str(DATA / "nltk_data"))
    return DATA


def cli(*arguments, stdin="", ok=True, env=None):
    done = subprocess.run(
        [sys.executable, "-m", "structlat", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        cwd=ROOT,
        env=os.environ | (env or {}),
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def cli_here(*arguments):
    """Run a command in the working folder, whether or not it succeeds."""
    done = subprocess.run(
        [sys.executable, "-m", "structlat", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def forks(*arguments, **options):
    """Whether `predict` shares its work among forks, to judge by what it imports."""
    done = cli("predict", *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, **options)
    return "structlat.forks" in done.stderr
