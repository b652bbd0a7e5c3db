"""What every task shares: training options, held-out data, saving, and scikit-learn's protocol."""

import copy
import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

import structlat
from structlat import bounds
from structlat.cluster import connected
from structlat.errors import NotFittedError, StructlatError, check_choice, check_count
from structlat.io.model_file import Contents, write_model
from structlat.io.text import PathLike
from structlat.learn.checkpoint import Checkpoint
from structlat.learn.shards import Shards, fingerprint
from structlat.learn.stage import Defaults, Stage, plan
from structlat.learn.trainer import Record, Trainer
from structlat.parallel import workers
from structlat.ragged import Array
from structlat.structures.questions import Structure, Subset

Method = TypeVar("Method", bound=Callable[..., Any])

_FEWEST_TO_HOLD_OUT = 40
_MOST_HELD_OUT = 1000
# These say how to run, and are not part of a model.
RUN_OPTIONS = ("jobs", "scheduler", "shards", "progress", "checkpoint")


def each(items: Iterable[Any], what: str) -> Iterator[Any]:
    """The items, refusing the string that is so easily passed in place of a list."""
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise StructlatError(f"expected a list of {what}, not {items!r:.60}")
    return iter(items)


def listed(items: Iterable[Any], what: str) -> list[Any]:
    return list(items if type(items) is list else each(items, what))


def interruptible(fit: Method) -> Method:
    """After Ctrl-C, let `fit` finish with the best weights so far, and then raise."""

    @functools.wraps(fit)
    def wrapped(self: "Estimator", *data: Any, **options: Any) -> Any:
        self._interrupted = self._stopped = False
        fitted = fit(self, *data, **options)
        if self._stopped:
            self._interrupted = True
            raise KeyboardInterrupt
        return fitted

    return cast(Method, wrapped)


@dataclass(kw_only=True, eq=False)
class Estimator:
    """Options left as None take the task's tuned defaults. See docs/training.md."""

    surrogate: str | None = None
    loss: Any = None
    epochs: int | None = None  # the most for each stage
    optimiser: str | None = None  # this and the next three apply to the last stage
    rate: float | None = None
    l2: float | str | None = None  # "theorem" for the schedules of Theorems 1 and 3
    cccp: int | None = None
    stages: Sequence[Stage] | None = None  # in place of `surrogate` and its warm start
    seed: int = 0
    jobs: int = 1
    scheduler: str | None = None  # the address of a Dask scheduler
    progress: bool = False
    checkpoint: PathLike | None = None  # a file from which a killed run goes on

    _stopped = False  # by Ctrl-C, in the training now under way
    _interrupted = False  # and the model is the best until then
    certificate_ = cast(Any, None)  # set by `certify`, and dropped by any further training
    sweep_ = cast(Any, None)  # set by `sweep`

    _TASK: ClassVar[str]
    _LOSSES: ClassVar[tuple[str, ...]]  # the default first

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            check_choice("parameter", name, tuple(self.get_params()))
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def save(self, path: PathLike) -> None:
        """Write the model as one file. If that fails, a file already there stays whole."""
        write_model(path, self._contents())
        for done in [] if self._interrupted else filter(None, self._checkpoints()):
            Path(done).unlink(missing_ok=True)

    def _checkpoints(self) -> list[str | None]:
        """For the first run, and for the one on all the examples."""
        return [
            self.checkpoint and f"{os.fspath(self.checkpoint)}{end}" or None for end in ("", "2")
        ]

    def _contents(self) -> Contents:
        self._check_fitted()
        own = self._export()
        header = {
            "task": self._TASK,
            "written_by": structlat.__version__,
            "params": _plain(self._saved_params()),
            # Without the times, the same seed gives the same bytes.
            "history": [{k: v for k, v in r.items() if k != "seconds"} for r in self.history_],
            **own.header,
        }
        return Contents(header, own.arrays)

    def _saved_params(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name not in RUN_OPTIONS}

    @classmethod
    def _from(cls, contents: Contents) -> Self:
        estimator = cls(**contents.header["params"])
        if estimator.stages is not None:
            estimator.stages = [Stage(**stage) for stage in contents.header["params"]["stages"]]
        estimator._import(contents)
        estimator.history_ = contents.header["history"]
        return estimator

    def _export(self) -> Contents:
        """The task's arrays, and a header with a `summary` for `structlat info`."""
        raise NotImplementedError

    def _import(self, contents: Contents) -> None:
        raise NotImplementedError

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not trained: call fit or load")

    def _loss_name(self) -> str:
        check_choice("loss", self.loss or self._LOSSES[0], self._LOSSES)
        return self.loss or self._LOSSES[0]

    def _initial(self, init: Any) -> Self:
        """The trained estimator that `init` is or names."""
        start = init if isinstance(init, Estimator) else structlat.load(init)
        if not isinstance(start, type(self)):
            raise StructlatError(f"cannot start a {self._TASK} model from a {start._TASK} model")
        start._check_fitted()
        return start

    def _plan(self, defaults: Defaults) -> list[Stage]:
        check_count("seed", self.seed, 0)
        check_count("jobs", self.jobs)
        if self.scheduler is not None:
            with connected(self.scheduler):  # fails now, and not after the features are made
                pass
        if self.stages is not None and (self.surrogate or not self.stages):
            raise StructlatError("give either a surrogate or a list of at least one stage")
        stages = list(self.stages or plan(defaults, self.surrogate))
        if self.epochs is not None:
            check_count("epochs", self.epochs)
            stages = [replace(stage, epochs=self.epochs) for stage in stages]
        chosen = {name: getattr(self, name) for name in ("optimiser", "rate", "l2", "cccp")}
        if self.l2 == "theorem":
            chosen["l2"] = None  # it needs the number of examples
            if not stages[-1].surrogate.startswith(("ramp", "probit")):
                raise StructlatError("the theorems' schedules are for the ramp and probit losses")
        if self.optimiser not in (None, stages[-1].optimiser) and self.rate is None:
            scale = {"sgd": 0.1, "adagrad": 1.0, "arow": 1.0}.get(str(self.optimiser), 1.0)
            chosen["rate"] = scale * defaults.gradient_rate * (0.2 if len(stages) > 1 else 1)
        stages[-1] = replace(stages[-1], **{k: v for k, v in chosen.items() if v is not None})
        return stages

    def _learn(
        self,
        stages: list[Stage],
        data: Structure | Shards,
        weights: Array | Callable[[Array], Array],
        batch: int,
        dev: Structure | None,
        unguided: Structure | None = None,
        refit: bool = False,
    ) -> Array:
        """Train, holding out part of any data in memory if there is no `dev`.

        `weights` is where to start, or a function that finds that from the examples it may see.
        `unguided` is the same data as it should be scored when held out. With `refit`, the epochs
        that the held-out part chose are then run again on everything.
        """
        self.certificate_ = None
        if self.l2 == "theorem":
            stages = [*stages[:-1], _as_in_the_theorems(stages[-1], data.size)]
        rest = data
        if dev is None and not isinstance(data, Shards):
            held, kept = self._held_out(stages, data.size, 10 if refit else 20)
            if len(held):
                dev, rest = Subset(unguided or data, held), Subset(data, kept)

        def start(examples: Structure | Shards) -> Array:
            if not callable(weights):
                return weights
            return weights(
                examples.examples if isinstance(examples, Subset) else np.arange(data.size)
            )

        (first, second), initial = self._checkpoints(), start(rest)
        run = stages, initial, fingerprint(rest), dev, batch, self.seed
        saver = Checkpoint(first, *run) if first else None
        with nullcontext() if self.scheduler is None else connected(self.scheduler) as cluster:
            options = self.seed, self.jobs, self.progress
            trainer = Trainer(rest, dev, batch, *options, checkpoint=saver, cluster=cluster)
            trained, interrupted = trainer.run(stages, initial), trainer.interrupted
            if dev is not None:
                self._calibrate(dev, trained)
            if refit and rest is not data and not interrupted:
                self._say("Training again on all the examples.")
                best = {r["stage"]: r["epoch"] for r in trainer.history if r["best"]}
                stages = [replace(stage, epochs=best[n]) for n, stage in enumerate(stages)]
                saver = Checkpoint(second, saver.run) if saver and second else None
                again = replace(trainer, data=data, dev=None, checkpoint=saver)
                try:
                    retrained, interrupted = again.run(stages, start(data)), again.interrupted
                    trained = trained if interrupted else retrained
                except KeyboardInterrupt:  # in the warm start
                    interrupted = True
        self._stopped = interrupted
        if not np.isfinite(trained).all():
            raise StructlatError("training diverged: lower the rate, or scale the features down")
        self.history_: list[Record] = trainer.history
        return trained

    def _held_out(self, stages: list[Stage], size: int, one_in: int = 20) -> list[Array]:
        """The examples that choose when to stop, which may be none, and the others."""
        count = 0
        if size >= _FEWEST_TO_HOLD_OUT and any(stage.patience for stage in stages):
            count = min(size // one_in, _MOST_HELD_OUT)
            self._say(f"Holding out {count:,} of {size:,} examples to choose when to stop.")
        return np.split(np.random.default_rng(self.seed).permutation(size), [count])

    def _map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Results in order, from the cluster or from threads. `items` is read as it is needed."""
        if self.scheduler is None:
            with workers(self.jobs) as mapper:
                yield from mapper(work, items)
        else:
            with connected(self.scheduler) as cluster:
                yield from cluster.map(work, items)

    def _single(self) -> Self:
        """A copy that works on its caller's thread, to be called from `_map`."""
        single = copy.copy(self)
        single.jobs, single.scheduler = 1, None
        return single

    def _calibrate(self, dev: Structure, weights: Array) -> None:
        """A task's chance to fit its confidences on data that the weights have not seen."""

    def _say(self, message: str) -> None:
        logging.getLogger("structlat").info(message)


def _as_in_the_theorems(stage: Stage, n: int) -> Stage:
    """The learning rule (4) or (11): L2 on a schedule, unit noise, and no early stopping."""
    if stage.surrogate.startswith("probit"):
        return replace(stage, l2=bounds.probit_schedule(n), sigma=1.0, patience=None)
    return replace(stage, l2=bounds.ramp_schedule(n), patience=None)


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it."""
    if isinstance(value, Stage):
        return _plain(dataclasses.asdict(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
