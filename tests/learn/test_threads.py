import numpy as np
import pytest
from pytest import approx

from structlat import G2P, Aligner, Recognizer, Stage, Tagger
from structlat.learn.optimiser import Optimiser
from structlat.learn.passes import Pass
from structlat.learn.surrogates import surrogate_named
from tests import samples
from tests.learn.problems import noisy_problem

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
        plain.apply(stage, surrogate_named("log").step(scored, 1.0))
        plain.regularise(stage, now=number == len(batches) - 1)
        seen.append(plain.weights.copy())
    Pass(stage, 4, jobs, 0.0, None).run(data, batches.ravel(), threaded, None)
    assert threaded.weights.tolist() == plain.weights.tolist() != approx([0] * 5)


@pytest.mark.parametrize("optimiser", ["sgd", "adagrad", "arow"])
def test_mixing_one_worker_is_plain_training(optimiser):
    data, stage = noisy_problem(flipped=0.1), Stage("hinge", optimiser=optimiser, l2=0.5)
    plan, plain, mixed = Pass(stage, 4, 1, 0.0, None), *(Optimiser(np.zeros(5), 300) for _ in "ab")
    for part in np.split(np.arange(300), [100]):
        plan.run(data, part, plain, None)
        snapshot = mixed.snapshot(len(part))
        plan.run(data, part, worker := Optimiser.for_worker(snapshot, len(part)), None)
        mixed.mix(snapshot, [worker.change_since(snapshot)])
    assert mixed.current(stage) == approx(plain.current(stage), abs=1e-4)
