"""Training an aligner: choosing between words and marked phones, and checking the options."""

import os
from collections.abc import Sequence
from dataclasses import replace

from structlat import losses
from structlat.errors import StructlatError, note
from structlat.io.folders import Folder
from structlat.io.speech.recordings import leave_out_of_training, timed_phones
from structlat.io.speech.words_and_phones import read_words_and_phones
from structlat.io.transcription.transcripts import TranscriptOptions
from structlat.speech import defaults
from structlat.speech.acoustic.phone_sets import without_case_or_stress
from structlat.speech.inputs import (
    RecordingsLike,
    TranscriptsLike,
    gather_recordings,
    list_transcripts,
)
from structlat.speech.model import SpeechModel
from structlat.speech.options import AlignerOptions, make_reader
from structlat.speech.training.corpus import Setup, set_up
from structlat.speech.training.corrected_aligner import train_on_corrections
from structlat.speech.training.corrected_inputs import read_corrected
from structlat.speech.training.idle_options import changed_stage_options, refuse_idle
from structlat.speech.training.marked_aligner import train_on_marks
from structlat.speech.training.word_aligner import train_on_words
from structlat.text import english
from structlat.text.reader import Reader
from structlat.text.spelling_out import is_english
from structlat.values.trained import Trained


def train_aligner(
    options: AlignerOptions,
    recordings: RecordingsLike,
    transcripts: TranscriptsLike | None,
    dev: RecordingsLike | None,
    start: SpeechModel | None,
) -> Trained[SpeechModel]:
    reader = make_reader(options, start)
    setup, loss = set_up(options, reader, start), _resolve_loss(options)
    if start and start.adapts:
        return _continue_from_words(options, setup, start, recordings, transcripts, dev)
    if isinstance(recordings, str | os.PathLike) and transcripts is None:
        timed_labels = timed_phones(recordings, TranscriptOptions(words=False))
    else:
        # A text is read again if it proves to be words, since it may then name its speakers.
        transcripts = None if transcripts is None else list_transcripts(transcripts)
        recordings = gather_recordings(recordings, transcripts, setup.front_end, False, None, None)
        timed_labels = [token for r in recordings if r.times for token in r.tokens or []]
    words = trains_on_words(reader, timed_labels)
    if start and words:
        raise StructlatError("an aligner of words cannot start from one of marked phones")
    if not words:
        refuse_idle("on marked phones, which borrow nothing anyway", flat_start=options.flat_start)
        return train_on_marks(options, setup, loss, recordings, transcripts, dev)
    _refuse_options_of_marks(options, dev is not None, has_corrections=False)
    given = setup.gather(recordings, transcripts)
    return Trained(train_on_words(setup, given, options.flat_start), [])


def _continue_from_words(
    options: AlignerOptions,
    setup: Setup,
    start: SpeechModel,
    recordings: RecordingsLike,
    transcripts: TranscriptsLike | None,
    dev: RecordingsLike | None,
) -> Trained[SpeechModel]:
    """Adapt an aligner of words to the recordings, and learn from any corrections among them."""
    refuse_idle("with an initial model to start from", flat_start=options.flat_start)
    if isinstance(recordings, str | os.PathLike) and transcripts is None:
        folder = Folder(recordings, leave_out_of_training)
        reading = TranscriptOptions(True, language=setup.reader.language)
        recordings = read_words_and_phones(folder, reading, not setup.front_end.reads_audio)
    given = setup.gather(recordings, transcripts)
    corrected = read_corrected(given, setup.reader)
    _refuse_options_of_marks(options, dev is not None, any(corrected.corrections))
    if any(corrected.corrections):
        return train_on_corrections(setup, start, corrected, _resolve_loss(options))
    if any(recording.times for recording in given):
        note("No times were corrected, so the aligner only adapts to the recordings.")
    return Trained(train_on_words(setup, given, flat_start=False), [])


def _refuse_options_of_marks(options: AlignerOptions, has_dev: bool, has_corrections: bool) -> None:
    reason = "on an aligner of words. It is for phones with marked times"
    random_features = options.random_features not in (0, AlignerOptions.random_features)
    refuse_idle(reason, dev=has_dev, networks=options.networks, random_features=random_features)
    if not has_corrections:
        has_own_loss = _resolve_loss(options) != defaults.ALIGNER_LOSSES.resolve(None)
        refuse_idle(
            f"{reason}, or for corrections",
            tau=options.tau is not None and has_own_loss,
            loss=has_own_loss,
            **changed_stage_options(options, defaults.ALIGNER_STAGES),
        )


def trains_on_words(reader: Reader, timed_labels: Sequence[str]) -> bool:
    """Say whether transcripts are taken as words, given a sample of their labels that have times.

    They are if there are pronunciations, unless those labels are phones.
    """
    if (lexicon := reader.lexicon) is None:
        return False
    phones = {p for variants in lexicon.values() for own in variants for p in own}
    phones = set(map(without_case_or_stress, phones or english.PHONES))
    labels = [label.strip(".,?!").casefold() for label in timed_labels]
    words, has_cmudict = {word.casefold() for word in lexicon}, is_english(reader.language or "")
    as_words = sum(w in words or (has_cmudict and bool(english.look_up(w))) for w in labels)
    as_phones = sum(without_case_or_stress(label) in phones for label in labels)
    return not labels or (2 * as_words > len(labels) and 2 * as_phones < len(labels))


def _resolve_loss(options: AlignerOptions) -> losses.BoundaryLoss:
    loss = defaults.ALIGNER_LOSSES.resolve(options.loss)
    if options.tau is None:
        return loss
    if loss is options.loss or not hasattr(loss, "tau"):
        raise StructlatError("tau applies only to a tau loss that is given by its name")
    return replace(loss, tau=options.tau)
