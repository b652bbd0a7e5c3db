"""What every task shares: training options, held-out data, saving, and scikit-learn's protocol."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np

import structlat
from structlat import losses, registry
from structlat.arguments import check_choice
from structlat.cluster import connected
from structlat.errors import NotFittedError, StructlatError, note
from structlat.io.models.model_file import Contents, write_model
from structlat.io.outputs import checkpoint_outputs
from structlat.io.text import PathLike
from structlat.learn.checkpoint import Checkpoint
from structlat.learn.planning import as_in_the_theorems, plan_stages
from structlat.learn.shards import Shards, fingerprint
from structlat.learn.trainer import Trainer
from structlat.learn.training_set import TrainingSet
from structlat.loading import load
from structlat.migrations.formats import upgrade
from structlat.ragged import Array
from structlat.search.structure import Structure
from structlat.values.certificate import Certificate
from structlat.values.stage import Stage, TunedStages
from structlat.values.trained import EpochRecord

if TYPE_CHECKING:
    from sklearn.utils import Tags

Method = TypeVar("Method", bound=Callable[..., object])

_FEWEST_TO_HOLD_OUT = 40
_MOST_HELD_OUT = 1000
# These say how to run, and are not part of a model.
RUN_OPTIONS = ("jobs", "scheduler", "shards", "progress", "checkpoint", "encoder_cache")
# A model needs the later format only if one of its options is set, so they are saved only then.
_FORMAT_OF_OPTION = {
    **dict.fromkeys(["stacking", "folds", "incomplete", "unknown_label"], 3),
    **dict.fromkeys(["gazetteers", "encoder"], 4),
    **dict.fromkeys(["language", "flat_start"], 5),
    "effort": 6,
    **dict.fromkeys(["tied", "networks", "all_weights"], 7),
}


def interruptible(fit: Method) -> Method:
    """After Ctrl-C, let `fit` finish with the best weights so far, and then raise."""

    @functools.wraps(fit)
    def wrapped(self: "Estimator", *data: object, **options: object) -> object:
        self.interrupted_ = self._stopped_by_user = False
        fitted = fit(self, *data, **options)
        if self._stopped_by_user:
            self.interrupted_ = True
            raise KeyboardInterrupt
        return fitted

    return cast(Method, wrapped)


@dataclass(kw_only=True, eq=False)
class Estimator:
    """The options of every task. Those left as None take the task's tuned defaults.

    Args:
        surrogate: What the last stage minimises. A warm start is added where one is needed.
        loss: The task loss, as an object of `structlat.losses` or by its name.
        epochs: The most epochs for each stage.
        optimiser: Overrides that of the last stage, as do `rate`, `l2` and `cccp`. See `Stage`.
        l2: May also be "theorem", for the schedules of the paper's Theorems 1 and 3.
        stages: Stages of your own, in place of `surrogate` and its warm start.
        seed: The same seed and `jobs` give the same model.
        jobs: The number of threads.
        scheduler: The address of a Dask scheduler to run on.
        progress: Whether to show progress bars.
        checkpoint: A file from which a killed run goes on.

    Attributes:
        task: The name of the task, as `structlat train` and model files spell it.
        history_: A record of each epoch.
        interrupted_: True if Ctrl-C ended `fit` early. The model is then the best so far.
        certificate_: Set by `certify`, and dropped by any further training.
        sweep_: Set by `structlat.sweep`: each setting that was tried, with its dev loss.
    """

    surrogate: str | None = None
    loss: object = None  # each task narrows this
    epochs: int | None = None
    optimiser: str | None = None
    rate: float | None = None
    l2: float | str | None = None
    cccp: int | None = None
    stages: Sequence[Stage] | None = None
    seed: int = 0
    jobs: int = 1
    scheduler: str | None = None
    progress: bool = False
    checkpoint: PathLike | None = None

    task: ClassVar[str]

    # Without annotations, so that they are not parameters.
    interrupted_ = False
    certificate_ = cast(Certificate | None, None)
    sweep_ = cast(list[tuple[dict[str, object], float]] | None, None)
    _stopped_by_user = False  # becomes `interrupted_` once `fit` has made the model whole

    if TYPE_CHECKING:  # every task has these, each with its own arguments

        def fit(self, *data: Any, **options: Any) -> Self: ...

        def predict(self, *data: Any, **options: Any) -> list[Any]: ...

    _run_options = RUN_OPTIONS

    def __getstate__(self) -> dict[str, Any]:
        return {"current": dict(vars(self))}

    def __setstate__(self, state: Any) -> None:
        from structlat.migrations.pickles import convert_state

        if "current" in state:
            return vars(self).update(state["current"])
        state = convert_state(self.task, state)
        vars(self).update(state["attributes"])
        if "header" in state:
            contents = upgrade(Contents(json.loads(state["header"]), state["arrays"]))
            params = self.get_params()
            vars(self).update(contents.header["params"])
            self._import(contents)
            vars(self).update(params)
            self.history_: list[EpochRecord] = contents.header["history"]
            certificate = contents.header["certificate"]
            self.certificate_ = certificate and Certificate(**certificate)

    def _set_sweep(self, results: Any, interrupted: bool) -> Self:
        self.sweep_, self.interrupted_ = results, interrupted
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. `deep` is for scikit-learn, and changes nothing."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: object) -> Self:
        """Change arguments of the constructor, and return this estimator."""
        for name, value in params.items():
            check_choice("parameter", name, self.get_params())
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not trained: call fit or load")

    def _survives_fork(self) -> bool:
        return True

    # Model files.

    def save(self, path: PathLike) -> None:
        """Write the model as one file, which `structlat.load` opens.

        If writing fails, a file already at `path` stays whole. Once a finished model is saved, its
        checkpoints are deleted.
        """
        write_model(path, self._contents())
        if self.checkpoint and not self.interrupted_:
            for checkpoint, objection in checkpoint_outputs(self.checkpoint):
                if os.path.isfile(checkpoint) and not objection(Path(checkpoint)):
                    os.remove(checkpoint)

    def _export(self) -> Contents:
        """The task's arrays, and a header with a `summary` for `structlat info`."""
        raise NotImplementedError

    def _import(self, contents: Contents) -> None:
        """Take back what `_export` gave, and `require` that it is sound."""
        raise NotImplementedError

    def _saved_params(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name not in RUN_OPTIONS}

    def _contents(self) -> Contents:
        self._check_fitted()
        task_header, arrays = self._export()
        params = self._saved_params()
        for name in params.keys() & _FORMAT_OF_OPTION.keys():
            if _is_default(params[name], getattr(type(self), name)):
                del params[name]
            else:
                task_header["format"] = max(task_header.get("format", 1), _FORMAT_OF_OPTION[name])
        header: dict[str, object] = {
            "task": self.task,
            "written_by": structlat.__version__,
            "params": _as_json(params),
            # Without the times, the same seed gives the same bytes.
            "history": [{k: v for k, v in r.items() if k != "seconds"} for r in self.history_],
        }
        if self.interrupted_:
            header["interrupted"] = True
        if isinstance(self.loss, losses.Loss):
            header["loss_settings"] = _as_json(losses.settings_of(self.loss))
        return Contents(header | task_header, arrays)

    @classmethod
    def _from_contents(cls, contents: Contents) -> Self:
        params = dict(contents.header["params"])
        if params["stages"] is not None:
            params["stages"] = [Stage(**stage) for stage in params["stages"]]
        settings = contents.header.get("loss_settings")
        if settings is not None and params["loss"] in registry.LOSSES:
            params["loss"] = registry.resolve(registry.LOSSES[params["loss"]])(**settings)
        estimator = cls(**params)
        estimator._import(contents)
        estimator.history_ = contents.header["history"]
        estimator.interrupted_ = bool(contents.header.get("interrupted"))
        return estimator

    # Training.

    def _plan_stages(self, defaults: TunedStages, stacks: bool = False) -> list[Stage]:
        """The task's stages, with this estimator's options checked and applied."""
        return plan_stages(self, defaults, stacks)  # type: ignore[arg-type]

    def _train(self, stages: list[Stage], examples: TrainingSet, dev: Structure | None) -> Array:
        """The trained weights. Without `dev`, some examples are held out to choose when to stop."""
        self.certificate_ = None
        held_out, kept = self._choose_held_out(stages, examples, dev)
        train, held_out_data, initial, batch_size = examples.split(held_out, kept)
        dev, refit = dev or held_out_data, examples.refit and len(held_out) > 0
        if self.l2 == "theorem":
            size = train.size if isinstance(train, Shards) else examples.size
            stages = [*stages[:-1], as_in_the_theorems(stages[-1], size)]
        checkpoints: Sequence[Checkpoint | None] = [None, None]
        if self.checkpoint:
            run = Checkpoint.digest(stages, initial, fingerprint(train), dev, batch_size, self.seed)
            checkpoints = [Checkpoint(path, run) for path, _ in checkpoint_outputs(self.checkpoint)]

        with nullcontext() if self.scheduler is None else connected(self.scheduler) as cluster:
            trainer = Trainer(
                train,
                dev,
                batch_size,
                self.seed,
                self.jobs,
                self.progress,
                checkpoint=checkpoints[0],
                cluster=cluster,
            )
            weights = trainer.run(stages, initial)
            self._stopped_by_user = trainer.interrupted
            self._calibrate_unless_stopped(dev, weights)
            if refit and not self._stopped_by_user:
                retrained = self._refit(
                    replace(trainer, checkpoint=checkpoints[1]), stages, examples
                )
                self._stopped_by_user = retrained is None
                weights = weights if retrained is None else retrained
        if not np.isfinite(weights).all():
            raise StructlatError("training diverged: lower the rate, or scale the features down")
        self.history_ = trainer.history
        return weights

    def _choose_held_out(
        self, stages: list[Stage], examples: TrainingSet, dev: Structure | None
    ) -> list[Array]:
        """The indices of the examples to hold out, which may be none, and those of the others."""
        count, size = 0, examples.size
        stops_early = any(stage.patience for stage in stages)
        if dev is None and stops_early and size >= _FEWEST_TO_HOLD_OUT:
            count = min(size // (10 if examples.refit else 20), _MOST_HELD_OUT)
            note(f"Holding out {count:,} of {size:,} examples to choose when to stop.")
        return np.split(np.random.default_rng(self.seed).permutation(size), [count])

    def _refit(self, first: Trainer, stages: list[Stage], examples: TrainingSet) -> Array | None:
        """Run the epochs that the first run kept, on all the examples. None after Ctrl-C."""
        note("Training again on all the examples.")
        try:
            everything = examples.split(np.arange(0), np.arange(examples.size))
            trainer = replace(first, data=everything.train, dev=None)
            return trainer.run_again(stages, first.history, everything.initial_weights)
        except KeyboardInterrupt:
            return None

    def _calibrate_unless_stopped(self, dev: Structure | None, weights: Array) -> None:
        """A first Ctrl-C here costs the calibration, and not the trained weights."""
        try:
            if dev is not None:
                self._calibrate(dev, weights)
        except KeyboardInterrupt:
            if self._stopped_by_user:
                raise
            self._stopped_by_user = True

    def _calibrate(self, dev: Structure, weights: Array) -> None:
        """A task's chance to fit its confidences on data that the weights have not seen."""


def _is_default(value: object, default: object) -> bool:
    return value == default if isinstance(value, str) else value is default


def _as_json(value: object) -> object:
    """A parameter as JSON can hold it."""
    if isinstance(value, losses.Loss):
        return value.name
    if callable(value):  # a model file holds no code
        return losses.Function.__name__
    if isinstance(value, Stage):
        return _as_json(dataclasses.asdict(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    return [_as_json(item) for item in value] if isinstance(value, list | tuple) else value


Kind = TypeVar("Kind", bound=Estimator)


def initial_model(init: "Estimator | PathLike", kind: type[Kind]) -> Kind:
    start = load(init) if isinstance(init, str | os.PathLike) else init
    if not isinstance(start, kind):
        found = getattr(start, "task", type(start).__name__)
        raise StructlatError(f"cannot start a {kind.task} model from a {found} model")
    start._check_fitted()
    return start
