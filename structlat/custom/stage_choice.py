"""The stages that a user's structure can answer, and the search among them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from structlat import registry
from structlat.custom.options import CustomOptions
from structlat.custom.problem import Searcher
from structlat.custom.searched import Searched
from structlat.errors import StructlatError
from structlat.learn import probit
from structlat.learn.planning import plan_stages
from structlat.learn.surrogates import surrogate_named
from structlat.learn.tuning import Trial, Tuner, best_of
from structlat.ragged import Floats, Ragged
from structlat.search.structure import Measurable
from structlat.values.stage import Stage, TunedStages

_CONVEX, _LAST = ("hinge", "perceptron", "log"), ("ramp-both", "probit")
_MOST_EPOCHS = 20


def missing_methods(structure: object, surrogate_name: str) -> list[str]:
    if not isinstance(structure, Searcher):
        return []
    surrogate = surrogate_named(surrogate_name)
    needed = (query.user_method for query in (surrogate.push_down, surrogate.pull_up))
    return [method for method in needed if not hasattr(structure, method)]


def sigma_by_length(data: Measurable, weights: Floats, noise: float, loss_scale: float) -> float:
    """Divide the noise by the usual length of the features, asking only for the best answers."""
    scored = data.score(np.arange(min(data.size, 50)), weights)
    if isinstance(data, Searched):
        lengths = np.array([np.linalg.norm(values) for _, values in scored.best().parts])
    else:
        offsets, _, values = scored.features_of(scored.best())  # type: ignore[attr-defined]
        lengths = np.sqrt(Ragged(np.square(values, dtype=np.float64), offsets).sums())
    return noise * loss_scale / (2 * float(lengths.mean()) or 1.0)


@dataclass(frozen=True)
class StageChoice:
    options: CustomOptions
    data: Measurable

    def _allows(self, surrogate: str) -> bool:
        return not missing_methods(self.options.structure, surrogate)

    @cached_property
    def _unit(self) -> float:
        """About the size of weight at which the features of one error score 1."""
        zeros = np.zeros(self.data.dimension, np.float32)
        if self._allows("probit"):
            return probit.sigma_for(self.data, zeros, 1.0, 1.0)
        return sigma_by_length(self.data, zeros, 1.0, 1.0)

    def _usual_rate(self, optimiser: str) -> float:
        return {"arow": 4 * self._unit**2, "adagrad": self._unit, "sgd": self._unit**2}[optimiser]

    @property
    def _convex(self) -> str | None:
        return next(filter(self._allows, _CONVEX), None)

    @property
    def _named_last(self) -> str | None:
        """The last stage's surrogate, where the options or the structure leave no choice."""
        options = self.options
        if options.surrogate or (self._convex and options.l2 != "theorem" and not options.cccp):
            return options.surrogate
        return "ramp-both" if self._allows("ramp-both") else "probit-unbiased"

    def _stage(self, surrogate: str, optimiser: str, rate: float) -> Stage:
        sigma = self._unit / 2 if surrogate_named(surrogate).high_variance else None
        return Stage(surrogate, _MOST_EPOCHS, optimiser, rate, sigma=sigma, patience=3)

    def untuned(self) -> list[Stage]:
        """Return the stages for when nothing can be held out, and check the options."""
        rate, convex = self._unit, self._convex
        last = self._named_last or convex
        assert last is not None
        warm = Stage(convex, rate=rate) if convex else None
        final = self._stage(last, "adagrad", rate)
        tuned = TunedStages(warm, final, rate, high_variance_rate=rate / 10 if warm else rate)
        stages = plan_stages(self.options, tuned)
        for stage in stages:
            if missing := missing_methods(self.options.structure, stage.surrogate):
                usable = ", ".join(filter(self._allows, registry.SURROGATES))
                raise StructlatError(
                    f"{stage.surrogate} needs the structure's method `{missing[0]}`. "
                    f"Its methods allow: {usable}"
                )
        return stages

    def _stage_at(self, surrogate: str, optimiser: str, is_last: bool, rate: float) -> Stage:
        options, stage = self.options, self._stage(surrogate, optimiser, rate)
        scale = surrogate_named(surrogate).relative_loss_scale
        named = {name: getattr(options, name) for name in ("rate", "l2", "cccp") if is_last}
        stage = replace(stage, **{name: x for name, x in named.items() if x is not None})
        return replace(stage, epochs=options.epochs or stage.epochs, loss_scale=scale)

    def _tune_alone(self, tuner: Tuner, surrogate: str, is_last: bool) -> Trial:
        optimisers = ["arow", "adagrad"] if surrogate_named(surrogate).has_margin else ["adagrad"]
        if is_last and (self.options.optimiser or self.options.rate):
            optimisers = [self.options.optimiser or "adagrad"]
        return best_of(
            tuner.climb(partial(self._stage_at, surrogate, name, is_last), self._usual_rate(name))
            for name in optimisers
        )

    def _tune_after(self, tuner: Tuner, warm: Trial, surrogate: str, climbs: bool) -> Trial:
        before, kind = warm.stages[-1], surrogate_named(surrogate)
        optimiser = before.optimiser if kind.has_margin and not self.options.rate else "adagrad"
        optimiser = self.options.optimiser or optimiser
        rate = before.rate if optimiser == before.optimiser else self._usual_rate(optimiser)
        rate /= 10 if kind.high_variance else 1
        stage_at = partial(self._stage_at, surrogate, optimiser, True)
        return tuner.climb(stage_at, rate) if climbs else tuner.attempt(stage_at(rate))

    def tune(self, tuner: Tuner) -> Trial:
        """Search for what the options leave open."""
        convex, named = self._convex, self._named_last
        if named and not (convex and surrogate_named(named).needs_warm_start):
            return self._tune_alone(tuner, named, is_last=True)
        assert convex is not None
        self._tune_alone(tuner, convex, is_last=not named)
        warm = tuner.go_on_from_best()
        if named:
            return self._tune_after(tuner, warm, named, climbs=True)
        rivals = [
            self._tune_after(tuner, warm, name, False) for name in _LAST if self._allows(name)
        ]
        if not rivals or best_of(rivals).loss >= warm.loss:
            return warm
        rival = self._tune_after(tuner, warm, best_of(rivals).stages[-1].surrogate, climbs=True)
        return rival if rival.clearly_beats(warm) else warm
