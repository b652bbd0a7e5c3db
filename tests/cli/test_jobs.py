"""`predict` prints the same whether one process does the work, or forks share it."""

import sys

import pytest

import structlat
from tests import samples
from tests.conftest import FIXTURES, cli, forks

SENTENCES, LABELS = samples.tagged(50)
WORDS = [[word for word, _ in sentence] for sentence in SENTENCES]
# Each is several blocks long.
COLUMNS = samples.columns_text([[(word,) for word in words] for words in WORDS], LABELS) * 300
LINES = "".join(" ".join(words) + "\n" for words in WORDS) * 500


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    path = tmp_path_factory.mktemp("jobs") / "model"
    structlat.Tagger().fit(WORDS, LABELS).save(path)
    return path


def messages(done):
    return [line for line in done.stderr.splitlines() if not line.startswith("Compiling")]


def same_with_two_jobs(*arguments, **options):
    one, two = (cli("predict", *arguments, "--jobs", jobs, **options) for jobs in (1, 2))
    assert one.stdout
    assert one.stdout.splitlines() == two.stdout.splitlines()
    assert messages(one) == messages(two)
    return two


@pytest.mark.parametrize(
    ("text", "flags"),
    [(COLUMNS, []), (COLUMNS, ["--nbest", 2]), (LINES, ["--lines"]), (LINES, ["--text"])],
    ids=["columns", "nbest", "lines", "text"],
)
def test_tags(tagger, text, flags):
    same_with_two_jobs(tagger, "-", *flags, stdin=text)


def test_a_bad_row_is_named_after_the_blocks_before_it(tagger):
    failed = same_with_two_jobs(tagger, "-", stdin=COLUMNS + "a b c d\n", ok=False)
    assert f":{len(COLUMNS.splitlines()) + 1}: " in failed.stderr


def test_pronunciations_and_their_warnings():
    model, words = FIXTURES / "format1-g2p.model", [*samples.lexicon(200), "taж"] * 15
    assert "ж" in same_with_two_jobs(model, "-", stdin="\n".join(words)).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_only_several_jobs_fork(tagger):
    assert [forks(tagger, "-", "--jobs", jobs, stdin="the\n") for jobs in (1, 2)] == [False, True]


def test_compiling_is_announced_once(tagger, tmp_path):
    empty_cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = cli("predict", tagger, "-", "--jobs", 2, stdin=COLUMNS, env=empty_cache)
    assert done.stderr.count("Compiling") == 1
