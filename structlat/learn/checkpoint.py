"""Where a run has got to, and the file from which a killed run goes on."""

import dataclasses
import hashlib
import logging
import os
import pickle
import time
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import structlat
from structlat.errors import StructlatError, warn
from structlat.io.model_file import Contents, read_model, write_model
from structlat.learn.optimiser import Optimiser
from structlat.ragged import Array

_SECONDS = "STRUCTLAT_CHECKPOINT_SECONDS"


@dataclass
class Progress:
    """With the optimiser, all that a run needs: each epoch's randomness comes from its number."""

    best: Array
    frozen: Array | None = None
    stage: int = 0
    epoch: int = 0  # done in this stage
    best_epoch: int = 0
    best_loss: float | None = None
    sigma: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)


class Checkpoint:
    def __init__(self, path: str, *run: Any) -> None:
        """`run` is whatever decides the result. It is pickled only to be hashed."""
        digest = hashlib.sha1(structlat.__version__.encode(), usedforsecurity=False)
        try:
            pickle.dump(run, SimpleNamespace(write=digest.update), 5)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise StructlatError(f"a checkpoint needs data that pickle can take: {error}") from None
        self._path, self.run = path, digest.hexdigest()
        self._due = time.monotonic() + float(os.environ.get(_SECONDS, 10))

    def restore(self, optimiser: Optimiser) -> Progress | None:
        if not os.path.exists(self._path):
            return None
        try:
            header, arrays = read_model(self._path)
        except StructlatError as error:
            warn(f"starting afresh: {error}")
            return None
        if header.get("run") != self.run:
            warn(f"starting afresh: {self._path} is from other data or settings")
            return None
        optimiser.weights[:], optimiser.memory[:] = arrays["weights"], arrays["memory"]
        optimiser.clock, optimiser.shrunk_at = header["clocks"]
        progress = Progress(arrays["best"], arrays.get("frozen"), **header["progress"])
        logging.getLogger("structlat").info(
            f"Resuming from {self._path}, after {len(progress.history)} epochs."
        )
        return progress

    def offer(self, progress: Progress, optimiser: Optimiser) -> None:
        """Write, unless the last time was so recent that writing would slow training down."""
        started = time.monotonic()
        if started < self._due:
            return
        facts = {f.name: getattr(progress, f.name) for f in dataclasses.fields(progress)}
        arrays = {
            name: array for name in ("best", "frozen") if (array := facts.pop(name)) is not None
        }
        arrays |= {"weights": optimiser.weights, "memory": optimiser.memory}
        header = {
            "run": self.run,
            "progress": facts,
            "clocks": [optimiser.clock, optimiser.shrunk_at],
        }
        try:
            write_model(self._path, Contents(header, arrays), durable=False)
        except StructlatError as error:
            warn(f"going on without a checkpoint: {error}")
        spent = time.monotonic() - started
        self._due = started + spent + float(os.environ.get(_SECONDS, max(10, 50 * spent)))
