import threading
import time
from itertools import count

import numpy as np
import pytest
from pytest import approx

from structlat import G2P, Aligner, Recognizer, Stage, StructlatError, Tagger
from structlat.learn import surrogates
from structlat.learn.optimiser import Optimiser
from structlat.learn.passes import Pass
from structlat.parallel import relay, workers
from tests import samples
from tests.test_learning import noisy_problem

SPEECH = {"epochs": 1, "random_features": 30}
SAMPLED = [Stage("hinge", 2, "arow"), Stage("probit", 2, samples=3, l2=0.1)]
TASKS = {
    "tag": (lambda jobs: Tagger(stages=SAMPLED, jobs=jobs), samples.tagged(200)),
    "g2p": (lambda jobs: G2P(epochs=2, jobs=jobs), (samples.lexicon(300),)),
    "speech": (lambda jobs: Recognizer(jobs=jobs, **SPEECH), (samples.recordings(12),)),
    "aligner": (lambda jobs: Aligner(jobs=jobs, **SPEECH), (samples.recordings(5),)),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_same_seed_and_jobs_give_the_same_good_model(task, tmp_path):
    make, data = TASKS[task]
    for name in "ab":
        model = make(3).fit(*data)
        model.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    score = model.score(*data)
    assert score > 0.9
    assert model.set_params(jobs=1).score(*data) == score


@pytest.mark.parametrize("l2", [0.0, 2.0])
@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_a_batch_sees_the_weights_of_jobs_batches_before(jobs, l2):
    data, stage = noisy_problem(flipped=0.2), Stage("log", l2=l2)
    plain, threaded = (Optimiser(np.zeros(5), data.size) for _ in range(2))
    batches, seen = np.arange(data.size).reshape(-1, 4), [plain.weights.copy()] * jobs
    for number, batch in enumerate(batches):
        scored = data.score(batch, seen[number])
        plain.apply(stage, surrogates.step(surrogates.TABLE["log"], scored, 1.0))
        plain.regularise(stage, now=number == len(batches) - 1)
        seen.append(plain.weights.copy())
    Pass(stage, 4, jobs, 0.0, None).run(data, batches.ravel(), threaded, None)
    assert threaded.weights.tolist() == plain.weights.tolist() != approx([0] * 5)


def test_a_map_is_ordered_and_reads_only_a_little_ahead():
    source = count()
    with workers(2) as mapper:
        results = mapper(lambda n: time.sleep(0.002 * (n % 2 == 0)) or n, source)
        assert [next(results) for _ in range(20)] == list(range(20))
    assert next(source) <= 24


def test_results_before_a_bad_input_still_come_out():
    def source():
        yield from range(3)
        raise StructlatError("bad line")

    found = []
    with workers(4) as mapper, pytest.raises(StructlatError, match="bad line"):
        found.extend(mapper(str, source()))
    assert found == ["0", "1", "2"]


@pytest.mark.parametrize("failing", [0, 4, 8])
def test_a_failing_lane_stops_the_others(failing):
    done, before = [], threading.active_count()
    with pytest.raises(ZeroDivisionError):
        relay(100, 3, lambda n: 1 / (n - failing), lambda n, _: not done.append(n))
    assert done == list(range(len(done))) and len(done) <= failing
    assert threading.active_count() == before
