"""Refusing the options of speech that a run would accept and then ignore."""

from structlat.errors import StructlatError
from structlat.learn.planning import stages_for
from structlat.values.options import TrainingOptions
from structlat.values.stage import TunedStages


def refuse_idle(reason: str, **is_set: object) -> None:
    """Raise if any of these options is set. `reason` finishes "NAME has no effect"."""
    for name, value in is_set.items():
        if value:
            raise StructlatError(f"{name} has no effect {reason}")


def changed_stage_options(options: TrainingOptions, tuned: TunedStages) -> dict[str, bool]:
    """Say of each option of the stages whether it asks for anything but the tuned ones."""
    stages = stages_for(None, tuned)
    names = "surrogate", "epochs", "optimiser", "rate", "l2", "cccp"
    changed = {n: getattr(options, n) not in (None, getattr(stages[-1], n)) for n in names}
    return changed | {"stages": options.stages is not None and list(options.stages) != stages}
