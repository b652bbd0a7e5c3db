"""Aligning parts of recordings: read them, adapt to their speakers, search, judge and refine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from structlat.errors import InputError
from structlat.io.speech.recordings import Excerpt, span_of
from structlat.parallel import Map
from structlat.speech.acoustic.phone_sets import PhoneNumbers
from structlat.speech.align.graph import Latitude
from structlat.speech.align.judging import Judgement
from structlat.speech.align.offsets import TypedTokens
from structlat.speech.align.search import TranscriptSearch
from structlat.speech.align.speakers import Scorers, adapt_to_speakers, follow_fit
from structlat.speech.align.tiers import make_tiers
from structlat.speech.align.turns import AlignedTurn
from structlat.speech.align.utterance import Utterance
from structlat.speech.audio.cmvn import apply_cmvn
from structlat.speech.audio.front_ends import AudioFeatures
from structlat.speech.batches import attempt
from structlat.speech.boundaries.refiner import FirstPass
from structlat.speech.model import SpeechModel
from structlat.text.reader import Reader
from structlat.text.transcript import Transcript

FOLDS = 4
_FEWEST_FOUND = 4  # words of a text that is too long for its audio; fewer may fit by chance


def count_rounds(model: SpeechModel) -> int:
    """A network's first alignment is good enough for one round of adaptation."""
    return 0 if not model.adapts else 1 if model.acoustic.network else 2


class Part(NamedTuple):
    """One turn of a recording, or the whole of one that has none."""

    speaker: str | None
    excerpt: Excerpt
    tokens: TypedTokens  # of the whole recording
    first: int  # of those, in this part
    is_placed: bool = False  # whether its span is the aligner's own choice, and not the user's

    @property
    def size(self) -> int:
        return sum(len(token.split()) for token in self.excerpt.tokens or ())


@dataclass(frozen=True)
class PartAligner:
    model: SpeechModel
    reader: Reader
    numbers: PhoneNumbers
    latitude: Latitude
    on_searched: Callable[[float], object] = lambda frames: None  # moves the progress bar

    def align(self, parts: Sequence[Part], mapper: Map) -> list[AlignedTurn | InputError]:
        utterances, scorers = self.prepare(parts, mapper)

        def finish(number: int) -> AlignedTurn:
            if isinstance(utterance := utterances[number], InputError):
                raise utterance
            return self.finish(utterance, scorers, parts[number].is_placed)

        return list(mapper(partial(attempt, finish), range(len(parts))))

    def read(self, part: Part) -> tuple[AudioFeatures, Transcript]:
        excerpt = part.excerpt
        transcript = self.reader.read(excerpt.name, excerpt.tokens or [])
        transcript = part.tokens.locate(transcript, part.first, part.size)
        self.numbers.check(excerpt.name, transcript, self.reader.spoken_noise)
        features = self.model.extract(excerpt)
        may_drop = transcript.has_words and self.latitude == Latitude.UNSPOKEN
        if not may_drop and self._is_too_long(transcript, features):
            raise features.too_short()  # before its graph is built
        return features, transcript

    def _is_too_long(self, transcript: Transcript, features: AudioFeatures) -> bool:
        return transcript.fewest_phones() * self.numbers.hmm.fewest_frames > len(features.frames)

    def prepare(
        self, parts: Sequence[Part], mapper: Map
    ) -> tuple[list[Utterance | InputError], Scorers]:
        """Read the parts and adapt to their speakers. Also returns what scores their frames."""
        acoustic, adapts = self.model.acoustic, self.model.adapts
        outcomes = list(mapper(partial(attempt, self.read), parts))
        read = [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
        has_network, extracted = acoustic.network is not None, [features for features, _ in read]
        normalised, _ = apply_cmvn(extracted, acoustic.global_stats, pools=has_network)
        utterances = [
            Utterance(
                features,
                TranscriptSearch(self.numbers, transcript, self.latitude, adapts, self.on_searched),
                projected=acoustic.project(features.frames),
            )
            for features, (_, transcript) in zip(normalised, read, strict=True)
        ]
        scorers = Scorers(acoustic.projected_emission, [acoustic.projected_emission])
        if adapts and utterances:
            scorers = adapt_to_speakers(
                acoustic, utterances, count_rounds(self.model), mapper, FOLDS
            )
        ready = iter(utterances)
        return [o if isinstance(o, InputError) else next(ready) for o in outcomes], scorers

    def finish(self, utterance: Utterance, scorers: Scorers, is_placed: bool) -> AlignedTurn:
        """Search for the last time, judge the path, and refine its boundaries."""
        acoustic, shift = self.model.acoustic, self.model.front_end.frame_shift
        search, features, adapts = utterance.search, utterance.features, self.model.adapts
        scores, path = utterance.find_path(scorers.held_out, acoustic.graph_weights)
        if path and search.transcript.has_words and not adapts:
            follow_fit([utterance])  # which no earlier pass has measured
            path = search.best(scores, acoustic.graph_weights)
        is_lost = path and not is_placed and len(path.words) < _FEWEST_FOUND
        if path is None or (is_lost and self._is_too_long(search.transcript, features)):
            raise features.too_short()

        judged, score = Judgement(search, scores, path), path.score / scores.margin
        if adapts:  # the words are settled, so their own frames may help to place their edges
            del scores
            scores = utterance.score(scorers.whole)
        first = FirstPass(acoustic, shift, utterance, judged.path, scores.emission)
        start, _ = span_of(features.recording) or (0.0, 0.0)
        times, spreads = self.model.refiner.refine(first)
        times = (times + start).round(9)
        # The confidences are calibrated for an aligner of words, and for no other model.
        tiers = make_tiers(first, times.tolist(), judged.confidences if adapts else None)
        typed, words = features.recording.typed, [word for word in tiers.words if word.label]
        return AlignedTurn(
            tiers,
            list(judged.judge_tokens(typed.text, words)) if typed else [],
            list(judged.find_doubts(times, shift, spreads if self.model.takes_ipa else None)),
            judged.find_worst_fit(shift, start),
            score,
            path.exact,
            search.transcript.unknown,
            list(chain(*judged.list_unknown_phones())),
        )
