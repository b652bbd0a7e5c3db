"""What every estimator shares: scikit-learn's protocol, model files, pickles and certificates.

An estimator is thin. It holds the options and a frozen model, and it imports training code only
when it is asked to train.
"""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, cast

import numpy as np

import structlat
from structlat import losses, registry
from structlat.arguments import check_choice, parse_size
from structlat.errors import NotFittedError, StructlatError, option
from structlat.executor import Executor
from structlat.guarantees.evidence import Evidence
from structlat.guarantees.seen import check_unseen, make_sketch
from structlat.io.models.model_file import FORMAT, Contents, file_size, packed, write_model
from structlat.io.outputs import remove_checkpoints
from structlat.io.text import PathLike
from structlat.migrations.formats import upgrade
from structlat.values.certificate import Certificate
from structlat.values.guarantee import Acceptance, Guarantee
from structlat.values.options import RUN_OPTIONS, TrainingOptions
from structlat.values.stage import Stage
from structlat.values.trained import EpochRecord, Model, ModelT, SweepResult, Trained

if TYPE_CHECKING:
    from sklearn.utils import Tags

    from structlat.guarantees.thresholds import ThresholdRow
    from structlat.learn.budget import Budget
    from structlat.learn.certifying import Problem

_ROOM_FOR_GUARANTEE = 600  # bytes, so that a model keeps to its size once it is given one


@dataclass(kw_only=True, eq=False)
class Estimator(TrainingOptions, Generic[ModelT]):
    """The members that every estimator has.

    Attributes:
        task: The name of the task, as `structlat train` and model files spell it.
    """

    task: ClassVar[str]
    _model_class: ClassVar[type[Model]]
    _run_options: ClassVar[tuple[str, ...]] = RUN_OPTIONS  # a task may have more

    _trained: Trained[ModelT] | None = field(default=None, init=False, repr=False)

    if TYPE_CHECKING:  # every task has these, each with its own arguments

        def fit(self, *data: Any, **options: Any) -> Self: ...

        def predict(self, *data: Any, **options: Any) -> list[Any]: ...

    @property
    def history_(self) -> list[EpochRecord]:
        """A record of each epoch of training."""
        return self._fitted().history

    @property
    def interrupted_(self) -> bool:
        """True if Ctrl-C ended `fit` early. The model is then the best that it had found."""
        return self._trained is not None and self._trained.interrupted

    @property
    def certificate_(self) -> Certificate | None:
        """The certificate that `certify` gave. Any further training drops it."""
        return self._trained.certificate if self._trained else None

    @property
    def guarantee_(self) -> Guarantee | None:
        """What `guarantee` last gave. Any further training drops it."""
        return self._trained.guarantee if self._trained else None

    @property
    def _acceptance(self) -> Acceptance | None:
        return self.guarantee_.acceptance if self.guarantee_ else None

    @property
    def sweep_(self) -> list[SweepResult] | None:
        """Each setting that `structlat.sweep` tried, with its dev loss."""
        return self._trained.sweep if self._trained else None

    @property
    def _model(self) -> ModelT:
        return self._fitted().model

    @property
    def _executor(self) -> Executor:
        return Executor(self.jobs, self.scheduler)

    def _fitted(self) -> Trained[ModelT]:
        if self._trained is None:
            raise NotFittedError(f"this {type(self).__name__} is not trained: call fit or load")
        return self._trained

    def _keep(
        self,
        trained: Trained[ModelT],
        keys: Iterable[str] = (),
        start: "Estimator[ModelT] | None" = None,
    ) -> Self:
        """End a `fit`. After Ctrl-C the estimator keeps the best model so far, and then raises.

        `keys` are the training examples, as `_list_keys` gives them. They are added to the sketch
        of what `start`, the initial model, had seen.
        """
        seen = make_sketch(keys, start._fitted().seen if start else trained.seen)
        self._trained = replace(trained, seen=seen)
        if trained.interrupted:
            raise KeyboardInterrupt
        return self

    # scikit-learn's protocol.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` is for scikit-learn, and is unused."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.init}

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
        return self._trained is not None

    # Guarantees.

    def _list_keys(self, inputs: Any) -> Iterable[str]:
        """Return a text by which to recognise each input later. An iterator is left unread."""
        return ()

    def _judge(self, inputs: Any, outputs: Any, accept: str | None, spans: bool) -> Evidence:
        """Compare the model's predictions with the truth. `spans` asks for every likely span."""
        raise NotImplementedError

    def _gather_evidence(
        self, inputs: object, outputs: object, accept: str | None, spans: bool
    ) -> Evidence:
        if accept is not None and self.task != "tag":
            raise StructlatError(f"{option('accept')} is for taggers")
        if not (evidence := self._judge(inputs, outputs, accept, spans)).size:
            raise StructlatError("there are no held-out examples")
        return evidence

    def guarantee(
        self,
        inputs: object,
        outputs: object = None,
        *,
        max_error: float | None = None,
        min_recall: float | None = None,
        accept: str | None = None,
        delta: float = 0.05,
        assume_unseen: bool = False,
    ) -> Guarantee:
        """Bound this model's loss on new data, and choose what it may accept unchecked.

        See docs/guarantees.md.

        Args:
            inputs: Held-out data, as the first argument of `evaluate`.
            outputs: Its second argument.
            max_error: The most that may be wrong among the accepted outputs, from 0 to 1.
            min_recall: In place of that, the least share of the true spans that must be found.
            accept: For a tagger, "spans" or whole "texts". The default is spans, if it finds any.
            delta: The probability with which each promise may fail.
            assume_unseen: Whether to go on, even if the model has met much of this data.

        Returns:
            The guarantee, which is also kept as `guarantee_` and saved with the model. With a
            threshold, the model's predictions then say whether they are accepted.

        Raises:
            StructlatError: If the data cannot support the promise. It says how much more would.
        """
        from structlat.guarantees.promises import make_guarantee

        shares = {"max_error": max_error, "min_recall": min_recall, "delta": delta}
        for name, share in shares.items():
            if share is not None and not 0 < share < 1:
                raise StructlatError(f"{name} must lie between 0 and 1, and not be {share}")
        if max_error is not None and min_recall is not None:
            raise StructlatError(f"give {option('max_error')} or {option('min_recall')}, not both")
        if accept and max_error is None:
            raise StructlatError(f"{option('accept')} has no effect without {option('max_error')}")
        inputs = list(inputs) if isinstance(inputs, Iterator) else inputs
        if not assume_unseen:
            check_unseen(self._list_keys(inputs), self._fitted().seen)
        evidence = self._gather_evidence(inputs, outputs, accept, min_recall is not None)
        guarantee = make_guarantee(evidence, max_error, min_recall, delta)
        self._trained = replace(self._fitted(), guarantee=guarantee)
        return guarantee

    def threshold_table(
        self,
        inputs: object,
        outputs: object = None,
        *,
        thresholds: Sequence[float] | None = None,
        accept: str | None = None,
    ) -> "list[ThresholdRow]":
        """Measure what each threshold on the confidences would give. This promises nothing.

        Args:
            inputs: As for `guarantee`.
            outputs: As for `guarantee`.
            thresholds: The thresholds to try. By default, fifteen from 0.99 down to 0.01.
            accept: As for `guarantee`.

        Returns:
            A dict for each `threshold`, with the `share_accepted` of the predictions and the
            `error` among those. For spans, `precision` and `recall` are those of `predict_spans`
            with that threshold.
        """
        from structlat.guarantees.thresholds import THRESHOLDS, tabulate

        evidence = self._gather_evidence(inputs, outputs, accept, spans=True)
        if evidence.outputs is None:
            raise StructlatError("this model has no confidences to put a threshold on")
        return tabulate(evidence, THRESHOLDS if thresholds is None else thresholds)

    # Certificates.

    def _problem(self, inputs: Any, outputs: Any, model: ModelT | None) -> "Problem[Any, Any]":
        """Describe data to measure `model` on or, without a model, to certify a new one on."""
        raise StructlatError(f"{type(self).__name__} has no certificates and no `losses`")

    def losses(
        self,
        inputs: object,
        outputs: object = None,
        *,
        names: Iterable[str] = ("task", "log", "hinge", "ramp", "ramp-good", "probit"),
        sigma: float = 1.0,
        draws: int = 10,
        normalise: bool = True,
    ) -> dict[str, float]:
        """Measure this model's task loss and its surrogates on labelled data.

        Args:
            inputs: The first argument of `fit`.
            outputs: The second argument of `fit`.
            names: Which of "task", "log", "hinge", "ramp", "ramp-good" and "probit" to measure.
            sigma: For "probit", the deviation of the noise on each weight.
            draws: For "probit", the number of draws of noise for each example.
            normalise: Whether to divide each example's errors by its length, as the paper's bounds
                need.

        Returns:
            The mean of each loss over the examples. "hinge" and "log" are infinite if the model
            cannot produce some reference.
        """
        from structlat.learn.loss_values import mean_losses

        model = self._model
        problem = self._problem(inputs, outputs, model)
        data, weights = problem.measurable(model, problem.examples, True), model.weights
        return mean_losses(self, data, weights, names, sigma, draws, normalise)

    def certify(
        self,
        inputs: object,
        outputs: object = None,
        *,
        delta: float = 0.05,
        prior: str = "trained",
        prior_share: float | None = None,
        draws: int = 20_000,
        dev: object = None,
        init: object = None,
    ) -> Certificate:
        """Train, and bound the loss of `noisy()` on new data. See docs/certificates.md.

        Args:
            inputs: The first argument of `fit`.
            outputs: The second argument of `fit`.
            delta: The probability with which the bound may fail.
            prior: "trained" to centre the prior on a model of part of the data, or "zero".
            prior_share: The random share of the data that makes the features and the prior. The
                rest certifies. The default is 0.6, or 0.05 for a zero prior.
            draws: The fewest Monte Carlo draws that measure the noisy predictor.
            dev: This is refused, since nothing shows that the certifying examples did not shape it.
            init: This is refused for the same reason.

        Returns:
            The certificate, which is also kept as `certificate_` and saved with the model.
        """
        from structlat.learn.certifying import certify

        if init is not None or dev is not None:
            raise StructlatError(
                "cannot certify with an initial model or a dev set: nothing shows that the "
                "certifying examples did not shape it. Give certify all the data to split"
            )
        if self.get_params().get("max_size") is not None:
            raise StructlatError(
                "a certificate's noise needs every weight, and so takes no max_size"
            )
        problem = self._problem(inputs, outputs, None)
        self._keep(
            certify(problem, self, delta, prior, prior_share, draws), self._list_keys(inputs)
        )
        return cast(Certificate, self.certificate_)

    def noisy(self, seed: int | None = None) -> Self:
        """Return a copy with one draw of the certified noise on its weights.

        The certificate bounds the mean loss over such draws.

        Args:
            seed: Chooses the draw. By default each call makes a new one.
        """
        if self.certificate_ is None:
            raise StructlatError("this model has no certificate: train it with `certify`")
        model, drawn = self._model, replace(self)
        noise = np.random.default_rng(seed).standard_normal(len(model.weights), np.float32)
        model = model.with_weights(model.weights + np.float32(self.certificate_.sigma) * noise)
        return drawn._keep(Trained(model, self.history_), start=self)

    # Model files and pickles.

    def save(self, path: PathLike) -> None:
        """Write the model as one file, which `structlat.load` opens.

        If writing fails, a file already at `path` stays whole. Once a finished model is saved, its
        checkpoints are deleted.
        """
        write_model(path, self._file_contents())
        if self.checkpoint and not self.interrupted_:
            remove_checkpoints(self.checkpoint)

    def _file_contents(self) -> Contents:
        header, arrays = self._contents()
        params = self._saved_params()
        header["params"] = _as_json({n: v for n, v in params.items() if n not in self._run_options})
        if isinstance(self.loss, losses.Loss):
            header["loss_settings"] = _as_json(losses.settings_of(self.loss))
        # Without the times, the same seed gives the same bytes.
        header["history"] = [{k: v for k, v in r.items() if k != "seconds"} for r in self.history_]
        contents = Contents(header, arrays)
        return contents if params.get("max_size") is None else packed(contents)

    def _budget(
        self, keys: Iterable[str], start: "Estimator[ModelT] | None"
    ) -> "Budget[ModelT] | None":
        """Return what `max_size` allows. The arguments are those that `_keep` will have."""
        from structlat.learn.budget import Budget

        if (size := self.get_params().get("max_size")) is None:
            return None
        seen = make_sketch(keys, start._fitted().seen if start else ())

        def measure(trained: Trained[ModelT]) -> int:
            holder = replace(self)
            holder._trained = replace(trained, seen=seen)
            return file_size(holder._file_contents()) + _ROOM_FOR_GUARANTEE

        return Budget(parse_size("max_size", size), measure)

    def _saved_params(self) -> dict[str, object]:
        """Return the parameters as a model file should hold them."""
        return self._shareable_params()

    def _shareable_params(self) -> dict[str, object]:
        """Return the parameters as a pickle of the trained estimator should hold them."""
        return self.get_params()

    def _contents(self) -> Contents:
        header, arrays = self._model.to_contents()
        about = {
            "task": self.task,
            "written_by": structlat.__version__,
            "history": self.history_,
            "interrupted": self.interrupted_,
            "certificate": self.certificate_ and self.certificate_.as_dict(),
            "seen": list(self._fitted().seen),
            **({"guarantee": self.guarantee_.as_dict()} if self.guarantee_ else {}),
        }
        return Contents(about | header, arrays)

    def _restore(self, contents: Contents) -> Self:
        """Take the trained model that `_contents` gave to a file or a pickle."""
        header, model = contents.header, cast(ModelT, self._model_class.from_contents(contents))
        certificate = header["certificate"] and Certificate(**header["certificate"])
        guarantee = Guarantee.from_dict(header["guarantee"]) if "guarantee" in header else None
        self._trained = Trained(
            model,
            header["history"],
            bool(header["interrupted"]),
            certificate,
            guarantee=guarantee,
            seen=sorted(map(int, header.get("seen", ()))),
        )
        return self

    @classmethod
    def _from_contents(cls, contents: Contents) -> Self:
        params = dict(contents.header["params"])
        if params["stages"] is not None:
            params["stages"] = [Stage(**stage) for stage in params["stages"]]
        settings = contents.header.get("loss_settings")
        if settings is not None and params["loss"] in registry.LOSSES:
            params["loss"] = registry.resolve(registry.LOSSES[params["loss"]])(**settings)
        return cls(**params)._restore(contents)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds the model as its file would, and so names none of the model's classes."""
        attributes = {name: value for name, value in vars(self).items() if name != "_trained"}
        if self._trained is None:
            return {"attributes": attributes}
        header, arrays = self._contents()
        return {
            "attributes": attributes | self._shareable_params(),
            "header": json.dumps(header | {"format": FORMAT}),
            "arrays": arrays,
            "sweep": self.sweep_,
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if "attributes" not in state:
            from structlat.migrations.pickles import convert_state

            state = convert_state(self.task, state)
        vars(self).update(state["attributes"])
        if "header" in state:
            contents = upgrade(Contents(json.loads(state["header"]), dict(state["arrays"])))
            self._trained = replace(self._restore(contents)._fitted(), sweep=state["sweep"])


def _as_json(value: object) -> object:
    """Return a parameter in a form that JSON can hold."""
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
