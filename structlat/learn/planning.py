"""From a task's tuned stages and the user's options to the stages that are run."""

from dataclasses import replace

from structlat.arguments import check_count
from structlat.cluster import connected
from structlat.errors import StructlatError, warn
from structlat.io.outputs import Inputs, check_outputs, checkpoint_outputs
from structlat.learn.surrogates import surrogate_named
from structlat.values.options import TrainingOptions
from structlat.values.stage import Stage, TunedStages


def plan_stages(options: TrainingOptions, tuned: TunedStages, stacks: bool = False) -> list[Stage]:
    """Check the options, and return the task's stages with those options applied."""
    check_count("seed", options.seed, 0)
    check_count("jobs", options.jobs)
    if options.checkpoint:
        check_outputs(checkpoint_outputs(options.checkpoint), Inputs(), overwrite=None)
    if options.scheduler is not None:
        with connected(options.scheduler):  # fails now, and not after the features are made
            pass
    if options.stages is not None and (options.surrogate or not options.stages):
        raise StructlatError("give either a surrogate or a list of at least one stage")
    stages = list(options.stages or stages_for(options.surrogate, tuned))
    if options.epochs is not None:
        check_count("epochs", options.epochs)
        stages = [replace(stage, epochs=options.epochs) for stage in stages]
    *earlier, last = stages
    overrides = {name: getattr(options, name) for name in ("optimiser", "rate", "l2", "cccp")}
    if options.l2 == "theorem":
        overrides["l2"] = None  # `train` sets it, once the number of examples is known
        if surrogate_named(last.surrogate).l2_schedule is None:
            raise StructlatError("the theorems' schedules are for the ramp and probit losses")
    if options.optimiser and options.optimiser != last.optimiser and options.rate is None:
        rate = 0.1 * tuned.gradient_rate if options.optimiser == "sgd" else tuned.gradient_rate
        overrides["rate"] = 0.2 * rate if earlier else rate  # smaller steps after a warm start
    overrides = {name: value for name, value in overrides.items() if value is not None}
    stages = [*earlier, replace(last, **overrides)]
    for stage in stages:
        if stage.optimiser == "arow" and not surrogate_named(stage.surrogate).has_margin:
            raise StructlatError(f"arow needs a margin, which {stage.surrogate} does not have")
    _warn_of_idle_options(options, stages, stacks)
    return stages


def stages_for(name: str | None, tuned: TunedStages) -> list[Stage]:
    """Return the stages that train a surrogate well. The default is the task's final surrogate."""
    name = name or tuned.final.surrogate
    surrogate = surrogate_named(name)
    optimiser, rate = tuned.final.optimiser, tuned.final.rate
    if not surrogate.has_margin:
        optimiser, rate = "adagrad", tuned.gradient_rate
    if surrogate.high_variance:
        rate = tuned.high_variance_rate or tuned.gradient_rate / 200
    loss_scale = tuned.final.loss_scale * surrogate.relative_loss_scale
    last = replace(
        tuned.final, surrogate=name, optimiser=optimiser, rate=rate, loss_scale=loss_scale
    )
    if tuned.warm is None:
        return [last]
    if surrogate.needs_warm_start:
        return [tuned.warm, last]
    return [replace(last, epochs=tuned.warm.epochs + last.epochs)]


def as_in_the_theorems(stage: Stage, examples: int) -> Stage:
    """Apply the paper's learning rule (4) or (11): L2 on a schedule, unit noise, no early stop."""
    surrogate = surrogate_named(stage.surrogate)
    assert surrogate.l2_schedule is not None
    sigma = 1.0 if surrogate.noisy_step else stage.sigma
    return replace(stage, l2=surrogate.l2_schedule(examples), sigma=sigma, patience=None)


def _warn_of_idle_options(options: TrainingOptions, stages: list[Stage], stacks: bool) -> None:
    surrogates = [surrogate_named(stage.surrogate) for stage in stages]
    name, last, loss = stages[-1].surrogate, surrogates[-1], options.loss
    if options.l2 == "theorem" and not last.has_theorem:
        warn(f"Theorem 3 is about `ramp` alone: {name} takes its schedule, with no guarantee")
    if stages[-1].cccp and last.noisy_step is not None:
        warn(f"cccp has no effect on {name}")
    is_plain = loss is None or getattr(loss, "name", str(loss)) == "hamming"
    if not (is_plain or stacks or any(surrogate.uses_task_loss for surrogate in surrogates)):
        warn(
            f"{name} does not train on the task loss, so the chosen loss or costs only decide "
            "when to stop. Hinge, ramp and probit train on it"
        )
