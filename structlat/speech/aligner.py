"""Forced alignment, trained on words or on marked boundaries."""

from dataclasses import dataclass
from typing import Self

from structlat.errors import InputError
from structlat.executor import Executor
from structlat.guarantees.evidence import Evidence
from structlat.io.speech.alignments import Alignment
from structlat.io.speech.recordings import Recording
from structlat.io.text import PathLike
from structlat.loading import initial_model, open_initial
from structlat.metrics.boundaries import boundary_scores, segment_scores
from structlat.speech.align.run import align_each
from structlat.speech.base import SpeechEstimator
from structlat.speech.boundaries.segmental import SegmentalRefiner
from structlat.speech.held_out import judge_alignment, list_keys
from structlat.speech.inputs import RecordingsLike, TranscriptsLike, keep_timed, without_times
from structlat.speech.options import AlignerOptions
from structlat.text.reader import Reader


@dataclass(kw_only=True, eq=False)
class Aligner(AlignerOptions, SpeechEstimator):
    """Times the words and phones of a transcript. See docs/alignment.md.

    Trained on words, it adapts to each speaker that it aligns. Trained on phones with marked times,
    it has a second pass that learns where those times are put. `structlat.load("english")` and
    `structlat.load("universal")` give aligners that are ready to use.

    Args:
        loss: "tau-insensitive" (the default), the time by which a boundary is off beyond `tau`;
            "tau-alignment", the count of boundaries off by more than `tau`; or a
            `losses.BoundaryLoss`.
        tau: The tolerance in seconds, for a loss that is given by its name. The default is 0.005
            for the first loss and 0.01 for the second.
        flat_start: Whether training on words starts from nothing, and not from a ready model.
        networks: On marked phones, whether four small networks score each boundary beside the
            linear model that the stages train. By default they do, unless `init` has none.
        features: On words, the default becomes the ready models' "floored-fbank", or
            "floored-mfcc" for a flat start.

    It also takes the other options of speech, which docs/speech.md lists, and those of every task,
    in docs/training.md.
    """

    task = "aligner"

    @property
    def trained_on_words_(self) -> bool:
        """False if the model was trained on phones with marked times."""
        return not isinstance(self._model.refiner, SegmentalRefiner)

    def fit(
        self,
        recordings: RecordingsLike,
        transcripts: TranscriptsLike | None = None,
        *,
        dev: RecordingsLike | None = None,
        init: "Aligner | PathLike | None" = None,
    ) -> Self:
        """Train on phones with marked times or, if there are none, on words.

        The arguments are as for `Recognizer.fit`. If `init` was trained on words, as the ready
        models were, it adapts to the recordings and takes any marked times as corrections. See
        docs/corrections.md. If it was trained on marked phones, it keeps its first pass as it is,
        and only the second is trained.

        Without `init`, a word that has marked times is kept within them. Words with no corrections
        train no loss and no stages, so `dev` and the options of those are refused.

        Returns:
            This estimator.
        """
        from structlat.speech.training.aligner import train_aligner

        start = initial_model(init := open_initial(init), self)
        trained = train_aligner(self, recordings, transcripts, dev, start)
        return self._keep(trained, [*list_keys(recordings), *list_keys(dev or ())], init)

    def predict(
        self, recordings: RecordingsLike, transcripts: TranscriptsLike | None = None
    ) -> list[Alignment]:
        """Do the same as `align`."""
        return self.align(recordings, transcripts)

    def evaluate(
        self,
        recordings: RecordingsLike,
        transcripts: TranscriptsLike | None = None,
        *,
        executor: Executor | None = None,
    ) -> dict[str, float]:
        """Score against marked times. The arguments are those of `fit` and `align`.

        What is scored is the start of each phone or, if `trained_on_words_`, both ends of a word.

        Returns:
            What `structlat.metrics.boundary_scores` gives, such as `within_20ms`.
        """
        marked, found = self._align_marked(recordings, transcripts, executor or self._executor)
        if not self.trained_on_words_:
            starts = [[start for start, _ in recording.times or []] for recording in marked]
            return boundary_scores(starts, [[s.start for s in a.phones if s.label] for a in found])
        timed = (
            zip(recording.tokens or [], recording.times or [], strict=True) for recording in marked
        )
        theirs = ([(word, *time) for word, time in own] for own in timed)
        ours = ([s[:3] for s in one.words if s.label] for one in found)
        return segment_scores(list(zip(theirs, ours, strict=True)), ends=True)

    def _align_marked(
        self, recordings: RecordingsLike, transcripts: TranscriptsLike | None, executor: Executor
    ) -> tuple[list[Recording], list[Alignment]]:
        """Align recordings that have marked times, as if they had none."""
        model, language = self._model, self.language or self._model.language
        given = model.gather(recordings, transcripts, self.trained_on_words_, language)
        if not self.trained_on_words_:
            given = keep_timed(given, None)
            found = align_each(model, given, Reader(None), executor, None, self.progress)
            return given, list(found)
        for recording in given:
            if not recording.times:
                raise InputError(
                    recording.name, "its transcript needs a start and end for each word"
                )
        return given, self.align(list(map(without_times, given)), executor=executor)

    def _judge(
        self,
        inputs: RecordingsLike,
        outputs: TranscriptsLike | None,
        accept: str | None,
        spans: bool,
    ) -> Evidence:
        return judge_alignment(
            *self._align_marked(inputs, outputs, self._executor), self.trained_on_words_
        )

    def score(
        self, recordings: RecordingsLike, transcripts: TranscriptsLike | None = None
    ) -> float:
        """Return the share of boundaries within 20 ms. The arguments are those of `fit`."""
        return self.evaluate(recordings, transcripts)["within_20ms"]
