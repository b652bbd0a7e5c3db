"""Training a model that comes with a PAC-Bayes certificate, for any task that has a `Problem`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from structlat import bounds
from structlat.arguments import check_choice, check_count
from structlat.errors import StructlatError, note
from structlat.learn import probit
from structlat.learn.loss_values import noisy_losses, surrogate_values
from structlat.learn.trainer import Trainer
from structlat.learn.training import Run
from structlat.losses import ChunkF, Function
from structlat.ragged import Floats
from structlat.search.structure import Measurable
from structlat.values.certificate import Certificate
from structlat.values.options import TrainingOptions
from structlat.values.stage import Stage
from structlat.values.trained import Model, Trained

Example = TypeVar("Example")  # one input with its reference
Linear = TypeVar("Linear", bound=Model)

_PRIOR_NOISE = 0.1  # the deviation that a trained prior gives to the margin of one error
_TRAINED_PRIOR_SHARE = 0.6
_MONTE_CARLO_SHARE = 0.2  # of delta


@dataclass(frozen=True)
class Problem(Generic[Example, Linear]):
    """Labelled data, with all that a task must say to have a model of it measured or certified."""

    examples: list[Example]  # the units that are assumed to be independent
    example_name: str  # such as "sentence"
    # Takes (examples, zero). It fixes the features and, unless `zero`, trains the prior's weights.
    fit_prior: Callable[[list[Example], bool], Trained[Linear]]
    # Takes (model, examples, keep_references). If the references are not kept in the beam, the
    # best answer is the model's own prediction.
    measurable: Callable[[Linear, list[Example], bool], Measurable]
    describe_loss: Callable[[Linear], str]
    zero_prior_share: float = 0.05  # of the examples, to fix the features of a zero prior
    loss_scale: float = 1.0  # the score that one error is worth in training
    surrogate: str = "probit"  # the estimator of the probit loss that the structure can answer
    sigma_for: Callable[[Measurable, Floats, float, float], float] = probit.sigma_for


def check_countable(loss: object) -> None:
    if isinstance(loss, ChunkF | Function):
        raise StructlatError(
            "certificates and `losses` need a loss that counts each example's errors and has an "
            f"exact search, which {loss.name} is not. Use Hamming loss, costs or edit distance"
        )


def certify(
    problem: Problem[Example, Linear],
    options: TrainingOptions,
    delta: float,
    prior: str,
    prior_share: float | None,
    draws: int,
) -> Trained[Linear]:
    """Train a prior and a posterior. `Estimator.certify` describes the arguments."""
    check_choice("prior", prior, ("trained", "zero"))
    check_count("draws", draws)
    bounds.kl_bound(0, 0, 1, delta)  # refuses a bad delta before the training
    zero = prior == "zero"
    for_prior, certifying = _split_examples(problem, prior_share, zero, options.seed)

    note(f"Making the prior from {len(for_prior):,} examples; {len(certifying):,} will certify.")
    trained = problem.fit_prior(for_prior, zero)
    if trained.interrupted:
        return trained
    model = trained.model
    centre, sigma = np.zeros_like(model.weights), 1.0
    if not zero:
        centre, sample = model.weights, problem.measurable(model, for_prior[:64], True)
        sigma = problem.sigma_for(sample, centre, _PRIOR_NOISE, problem.loss_scale)
    with_references = problem.measurable(model, certifying, True)
    posterior = _train_posterior(problem, options, with_references, centre, sigma, zero)
    model = model.with_weights(posterior.weights)

    note("Measuring the noisy predictor.")
    make_certificate = partial(
        Certificate,
        loss=problem.describe_loss(model),
        examples=problem.example_name,
        prior=prior,
        prior_examples=len(for_prior),
    )
    candidates = [model.weights] if zero else [centre, model.weights]
    data = problem.measurable(model, certifying, False)
    weights, certificate = _certify_best(
        options, candidates, data, centre, sigma, delta, draws, make_certificate
    )
    if not centre.any():
        certificate.others.update(_ramp_bounds(with_references, weights, data.loss_limits(), delta))
    history = posterior.history if zero else trained.history
    return Trained(model.with_weights(weights), history, certificate=certificate)


def _split_examples(
    problem: Problem[Example, Linear], share: float | None, zero: bool, seed: int
) -> list[list[Example]]:
    """Return the examples that make the prior, and those that certify."""
    examples = problem.examples
    if share is None:
        share = problem.zero_prior_share if zero else _TRAINED_PRIOR_SHARE
    count = int(np.ceil(share * len(examples))) if 0 <= share < 1 else -1
    prior_needs_data = not zero or problem.zero_prior_share > 0
    if not (1 if prior_needs_data else 0) <= count < len(examples):
        raise StructlatError(
            f"a prior share of {share} of {len(examples)} examples leaves a part empty"
        )
    order = np.random.default_rng(seed).permutation(len(examples))
    return [[examples[i] for i in np.sort(part)] for part in np.split(order, [count])]


def _train_posterior(
    problem: Problem[Example, Linear],
    options: TrainingOptions,
    data: Measurable,
    centre: Floats,
    sigma: float,
    zero: bool,
) -> Run:
    """Minimise Catoni's bound, which is the probit loss plus a multiple of the KL divergence."""
    if zero:
        stage, strength = Stage(problem.surrogate, epochs=20, rate=0.5 * sigma), 1.2
    else:
        stage, strength = Stage(problem.surrogate, epochs=1, rate=0.05 * sigma), 4.0
        stage = replace(stage, loss_scale=problem.loss_scale / 4)
    l2 = strength * float(data.loss_limits().mean()) / sigma**2
    stage = replace(stage, epochs=options.epochs or stage.epochs, l2=l2, sigma=sigma, patience=None)
    batch_size = int(np.clip(data.size // 100, 1, 32))
    trainer = Trainer(data, None, batch_size, options.seed, options.jobs, options.progress, centre)
    return Run(trainer.run_whole([stage], centre), trainer.history)


def _certify_best(
    options: TrainingOptions,
    candidates: list[Floats],
    data: Measurable,
    centre: Floats,
    sigma: float,
    delta: float,
    draws: int,
    make_certificate: Callable[..., Certificate],
) -> tuple[Floats, Certificate]:
    """Return the candidate with the best bound. `centre` and `sigma` must not depend on the data.

    A PAC-Bayes bound holds for all posteriors at once, so choosing one is free. Each Monte Carlo
    estimate can fail on its own, so they share their part of delta.
    """
    n, limits = data.size, data.loss_limits()
    passes, seed, jobs = -(-draws // n), options.seed, options.jobs
    main_delta = delta * (1 - _MONTE_CARLO_SHARE)
    estimate_delta = (delta - main_delta) / len(candidates)
    divergences = [
        float(np.square(weights - centre, dtype=np.float64).sum() / (2 * sigma**2))
        for weights in candidates
    ]
    weights, best = centre, None
    for index in np.argsort(divergences).tolist():
        divergence = divergences[index]
        if best and bounds.kl_bound(0.0, divergence, n, main_delta) >= best.bound:
            break  # not even a loss of zero would make up for this divergence
        losses = noisy_losses(data, candidates[index], sigma, passes, seed + index, jobs)
        mean = float(np.minimum(losses / limits[:, None], 1).mean())
        limit = bounds.monte_carlo_bound(mean, losses.size, estimate_delta)
        catoni = bounds.theorem_2(limit, divergence, n, main_delta)
        found = make_certificate(
            bound=bounds.kl_bound(limit, divergence, n, main_delta),
            delta=delta,
            n=n,
            sigma=sigma,
            divergence=divergence,
            empirical_loss=mean,
            empirical_limit=limit,
            draws=n * passes,
            others={"theorem_2" if centre.any() else "corollary_1": catoni},
        )
        if best is None or found.bound < best.bound:
            weights, best = candidates[index], found
    assert best is not None
    return weights, best


def _ramp_bounds(
    data: Measurable, weights: Floats, limits: Floats, delta: float
) -> dict[str, float]:
    """Return the bounds of Theorem 4 and (15), where the structure can bound |phi| and count S.

    Dividing an example's features by their bound changes no prediction and gives |phi| <= 1.
    Lemma 1 is concave in ln|S|, so the mean of that may stand for each example's own.
    """
    extents = data.extents()
    if extents is None:
        return {}
    norms, log_size = np.maximum(extents[0], 1e-12), float(extents[1].mean())
    ramps = np.fromiter(surrogate_values(data, weights, "ramp", norms / limits), float) / norms
    ramp, norm = float(np.minimum(ramps, 1).mean()), float(np.linalg.norm(weights))
    given = ramp, norm, log_size, data.size, delta
    return {
        "theorem_4": bounds.theorem_4(*given),
        "theorem_4_sigma": bounds.best_sigma(*given),
        "equation_15": bounds.equation_15(*given),
    }
