"""Training a model that comes with a certificate, for any task whose loss can be measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from structlat import bounds
from structlat.arguments import check_choice, check_count
from structlat.errors import StructlatError, note
from structlat.learn import probit
from structlat.learn.pac_bayes import certify_best
from structlat.learn.trainer import Trainer
from structlat.learn.training import Run
from structlat.losses import ChunkF, Function
from structlat.parallel import thread_map
from structlat.ragged import Floats
from structlat.search.structure import Measurable
from structlat.values.options import TrainingOptions
from structlat.values.stage import Stage
from structlat.values.trained import Model, Trained

Example = TypeVar("Example")  # one input with its reference
Linear = TypeVar("Linear", bound=Model)

_PRIOR_NOISE = 0.1  # the deviation that a trained prior gives to the margin of one error
_TRAINED_PRIOR_SHARE = 0.6


@dataclass(frozen=True)
class Problem(Generic[Example, Linear]):
    """Labelled data, with all that a task must say to have a model of it measured or certified."""

    examples: list[Example]  # the units that are assumed to be independent
    example_name: str  # such as "sentence"
    # Fixes the features from some examples and, unless the prior's mean is zero, trains weights.
    fit_prior: Callable[[list[Example], bool], Trained[Linear]]
    # Its last argument keeps the references in any beam. Without it, the best answer is the
    # model's own prediction.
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
    with thread_map(options.jobs) as mapper:
        weights, certificate = certify_best(
            candidates=[model.weights] if zero else [centre, model.weights],
            data=problem.measurable(model, certifying, False),
            with_references=with_references,
            centre=centre,
            sigma=sigma,
            delta=delta,
            draws=draws,
            seed=options.seed,
            mapper=mapper,
            loss=problem.describe_loss(model),
            examples=problem.example_name,
            prior=prior,
            prior_examples=len(for_prior),
        )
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
