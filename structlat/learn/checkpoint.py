"""Where a run has got to, and the file from which a killed run goes on."""

import hashlib
import os
import pickle
import time
from dataclasses import dataclass, field
from types import SimpleNamespace

import structlat
from structlat.errors import StructlatError, note, warn
from structlat.io.models.model_file import Contents, read_model, write_model
from structlat.io.text import PathLike
from structlat.learn.optimiser import Optimiser
from structlat.ragged import Floats
from structlat.values.trained import EpochRecord

_SECONDS = "STRUCTLAT_CHECKPOINT_SECONDS"


@dataclass
class Progress:
    """What a run needs to resume, besides the optimiser. Each epoch is seeded by its number."""

    best: Floats  # the weights kept so far
    frozen: Floats | None = None  # CCCP's weights
    stage: int = 0
    epoch: int = 0  # done in this stage
    best_epoch: int = 0
    best_loss: float | None = None
    sigma: float = 0.0  # probit's noise in this stage
    history: list[EpochRecord] = field(default_factory=list)


class Checkpoint:
    def __init__(self, path: PathLike, run: str) -> None:
        """`run` is the `digest` of this run. A file that holds another digest is ignored."""
        self._path, self._run = path, run
        self._due = time.monotonic() + float(os.environ.get(_SECONDS, 10))

    @staticmethod
    def digest(*run: object) -> str:
        """Return a hash of whatever decides the result of training."""
        digest = hashlib.sha1(structlat.__version__.encode(), usedforsecurity=False)
        try:
            pickle.dump(run, SimpleNamespace(write=digest.update), 5)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise StructlatError(f"a checkpoint needs data that pickle can take: {error}") from None
        return digest.hexdigest()

    def restore(self, optimiser: Optimiser) -> Progress | None:
        if not os.path.exists(self._path):
            return None
        try:
            header, arrays = read_model(self._path)
        except StructlatError as error:
            warn(f"starting afresh: {error}")
            return None
        if header.get("run") != self._run or arrays["state"].shape != optimiser.state.shape:
            warn(f"starting afresh: {self._path} is from other data or settings")
            return None
        optimiser.weights[:], optimiser.state[:] = arrays["weights"], arrays["state"]
        optimiser.clock, optimiser.shrunk_at = header["clocks"]
        progress = Progress(arrays["best"], arrays.get("frozen"), **header["progress"])
        note(f"Resuming from {self._path}, after {len(progress.history)} epochs.")
        return progress

    def write_if_due(self, progress: Progress, optimiser: Optimiser) -> None:
        """Write, unless the last time was so recent that writing would slow training down."""
        started = time.monotonic()
        if started < self._due:
            return
        counters = dict(vars(progress))
        arrays = {"weights": optimiser.weights, "state": optimiser.state}
        for name in ("best", "frozen"):
            if (array := counters.pop(name)) is not None:
                arrays[name] = array
        header = {
            "run": self._run,
            "progress": counters,
            "clocks": [optimiser.clock, optimiser.shrunk_at],
        }
        try:
            write_model(self._path, Contents(header, arrays), durable=False)
        except StructlatError as error:
            warn(f"going on without a checkpoint: {error}")
        spent = time.monotonic() - started
        self._due = started + spent + float(os.environ.get(_SECONDS, max(10, 50 * spent)))
