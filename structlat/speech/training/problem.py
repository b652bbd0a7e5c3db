"""Recordings as a problem to certify a recogniser on, or to measure the paper's losses on."""

from dataclasses import replace

from structlat import losses
from structlat.io.speech.recordings import Recording
from structlat.learn.certifying import Problem, check_countable
from structlat.speech import defaults
from structlat.speech.audio.front_ends import make_front_end
from structlat.speech.inputs import RecordingsLike, TranscriptsLike, gather_recordings
from structlat.speech.model import SpeechModel
from structlat.speech.options import RecognizerOptions, make_reader
from structlat.speech.training import recognizer
from structlat.speech.training.idle_options import changed_stage_options, refuse_idle
from structlat.values.trained import Trained


def describe_recordings(
    options: RecognizerOptions,
    recordings: RecordingsLike,
    transcripts: TranscriptsLike | None,
    model: SpeechModel | None,
) -> Problem[Recording, SpeechModel]:
    check_countable(loss := recognizer.held_out_loss(options))
    assert isinstance(loss, losses.SequenceLoss)
    reader = make_reader(options, model)
    front_end = model.front_end if model else make_front_end(options.features, options.frame_shift)
    words = reader.takes_words

    def fit_prior(examples: list[Recording], zero: bool) -> Trained[SpeechModel]:
        if zero:
            changed = changed_stage_options(options, recognizer.tuned_stages(options, words))
            changed.pop("epochs")  # the certified weights are trained for that many
            stages = {n: getattr(options, n) for n in ("stacking", "folds", "all_weights")}
            refuse_idle("on a zero prior, which is not trained", **changed, **stages)
        # Normalising by speaker would make one recording's output depend on others.
        trained = recognizer.train_recognizer(options, [replace(r, speaker=None) for r in examples])
        return replace(trained, model=replace(trained.model, cmvn_per_recording=True))

    text = f"its {loss._UNITS} over its {'words' if words else 'phones'}, capped at 1"
    return Problem(
        gather_recordings(recordings, transcripts, front_end, words, reader.language, None),
        "recording",
        fit_prior,
        lambda model, examples, _: recognizer.prepare_scoring(options, model, examples, None),
        lambda model: text,
        loss_scale=(defaults.WORD_STAGE if words else defaults.PHONE_STAGE).loss_scale,
    )
