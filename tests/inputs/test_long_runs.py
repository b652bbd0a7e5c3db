"""A long run of one character, in raw text or in a cell, takes linear time."""

import resource
import subprocess
import sys

import pytest

from tests.conftest import ROOT


def printed_by(program):
    """Run a program that takes a second if it is linear, and hours if it is quadratic."""
    done = subprocess.run(
        [sys.executable, "-c", program],
        capture_output=True,
        text=True,
        cwd=ROOT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (60, 60)),
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("run", "tokens"), [(r'" " * 4_000_000', 2), (r'"\U0001f1eb\U0001f1f7" * 500_000', 500_002)]
)
def test_a_long_run_of_one_thing_in_raw_text(run, tokens):
    program = (
        "from structlat.tagging.raw_text.tokenizer import Tokenizer, pieces\n"
        f"tokenizer, text = Tokenizer.for_spans([]), 'Hello' + {run} + 'there'\n"
        "print(sum(len(tokenizer(piece).words) for piece in pieces([text])))"
    )
    # A piece may end between the halves of a flag.
    assert tokens <= int(printed_by(program)) <= tokens * 1.001


def test_a_long_formula_that_ends_in_a_line_break():
    program = (
        "from structlat.io.separators import as_text_cell\n"
        "print(len(as_text_cell('=' + 'a' * 1_000_000 + '\\n')))"
    )
    assert printed_by(program) == "1000003"
