"""Refusing the options of speech that a run would accept and then ignore."""

from structlat.errors import StructlatError
from structlat.learn.planning import stages_for
from structlat.speech.base import SpeechEstimator
from structlat.values.stage import TunedStages


def refuse_idle(reason: str, **is_set: object) -> None:
    """Raise if any of these options is set. `reason` finishes "NAME has no effect"."""
    for name, value in is_set.items():
        if value:
            raise StructlatError(f"{name} has no effect {reason}")


def changed_stage_options(model: SpeechEstimator, tuned: TunedStages) -> dict[str, bool]:
    """Say of each option of the stages whether it asks for anything but the tuned ones."""
    stages = stages_for(None, tuned)
    names = "surrogate", "epochs", "optimiser", "rate", "l2", "cccp"
    changed = {
        name: getattr(model, name) not in (None, getattr(stages[-1], name)) for name in names
    }
    return changed | {"stages": model.stages is not None and list(model.stages) != stages}


def feature_options_of(trained: SpeechEstimator) -> dict[str, object]:
    """Return the options that a model which continues from this one takes over from it."""
    return {
        "features": trained._front_end.name,
        "frame_shift": trained.frame_shift_,
        "random_features": len(trained._acoustic.fourier.phases),
        "substates": trained._acoustic.hmm.substates,
    }
