"""Under NUMBA_DISABLE_JIT the kernels run as plain Python, and give the same results."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import structlat
from structlat import decode
from tests import samples
from tests.conftest import FIXTURES, ROOT


def run_decoders():
    rng = np.random.default_rng(0)
    for labels, dtype in [(3, np.float64), (70, np.float32)]:
        scores = rng.standard_normal((6, labels)).astype(dtype)
        between = rng.standard_normal((labels, labels)).astype(dtype)
        yield [(path.path, path.score) for path in decode.viterbi([scores] * 12, between)]
        yield [path.path for path in decode.viterbi(np.stack([scores] * 32)[:, :, :3])]
        yield decode.viterbi(scores, between).path
        yield decode.marginals(scores, between).labels
    scores, between = scores[:, :4], between[:4, :4]
    yield decode.marginals(scores, 200 * between).labels
    yield [path.path for path in decode.k_best(scores, between, 5)]
    yield [decode.loss_augmented(scores, between, [1, 2], "edit", sign).path for sign in (2, -2)]
    yield decode.forced_alignment(scores, between, [1, 2]).segments
    yield decode.semi_markov(scores.reshape(3, 2, 4), between).segments
    yield decode.ctc_align(scores, [1, 1]).segments, decode.ctc_log_likelihood(scores, [1, 1])
    yield decode.ctc_loss_augmented(scores, [1, 1]).path
    vocabulary = decode.Vocabulary(["<pad>", "|", "a", "b"], lexicon=["ab", "baa", "a"])
    found = decode.ctc_beam_search(scores, 3, vocabulary=vocabulary, hot_words=["ab"])
    yield [(string.text, string.score) for string in found]


def run_stored_models():
    """These find their weights by hashes, which must wrap round as compiled code does."""
    speech = samples.spoken(["MA"])[0]
    models = {path.stem[8:]: structlat.load(path) for path in FIXTURES.glob("format1-*.model")}
    yield models["g2p"].predict_nbest(["cice", "shaxo"], 2)
    yield models["tag"].predict_nbest(samples.tagged(2, seed=1)[0], 2)
    yield models["speech"].predict([speech])
    for name, text in [("speech", "MA"), ("aligner", "m a")]:
        [alignment] = models[name].align([speech], [text])
        yield [(phone.start, phone.end) for phone in alignment.phones]


def run_training():
    sentences, labels = samples.tagged(6)
    yield structlat.Tagger(epochs=1).fit(sentences, labels).predict_nbest(sentences[:2], 1)
    lexicon = samples.lexicon(4)
    yield structlat.G2P(epochs=1).fit(lexicon).predict_nbest(list(lexicon), 1)


def flatten(value):
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]


@pytest.mark.parametrize("run", [run_decoders, run_stored_models, run_training])
def test_uncompiled_results_are_the_same(run, tmp_path):
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-m", __name__, run.__name__],
        cwd=ROOT,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.iterdir())  # nothing was compiled
    expected = [pytest.approx(x, 1e-4) if isinstance(x, float) else x for x in flatten(list(run()))]
    assert json.loads(done.stdout) == expected


if __name__ == "__main__":
    print(json.dumps(flatten(list(globals()[sys.argv[1]]()))))
