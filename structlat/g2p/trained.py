"""What a trained G2P does: it predicts, aligns, proofreads a lexicon, and is scored."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np

from structlat.arguments import as_list, check_choice, check_count
from structlat.cluster import parallel_map
from structlat.errors import warn
from structlat.g2p.alphabet import letters_of
from structlat.g2p.candidates import Candidates
from structlat.g2p.defaults import (
    EXACT,
    LIST_SIZE,
    PREDICTION_WIDTH,
    REFERENCES_ONLY,
    Beam,
    beam_for_k_best,
)
from structlat.g2p.model import TransducerModel
from structlat.g2p.probabilities import Calibration
from structlat.g2p.rescoring import Rescorer
from structlat.g2p.structure import ScoredWords, Transducer, no_references
from structlat.io.lexicons.lexicon import entries_of
from structlat.io.lexicons.lexicon_forms import (
    LexiconLike,
    Pronunciation,
    Pronunciations,
    as_lexicon,
    as_phones,
    as_words,
    check_paired,
)
from structlat.learn.estimator import Estimator
from structlat.learn.predictions import Predictions
from structlat.limits import MAX_K_BEST
from structlat.metrics.edits import compare_each, pronunciation_rates
from structlat.parallel import index_blocks, slices
from structlat.ragged import Array, Ragged

Result = TypeVar("Result")
Words = LexiconLike | Iterable[str]  # a lexicon, or words whose pronunciations come beside them
AlignedWord = list[tuple[str, list[str]]]  # each character with its phones
References = list[list[list[str]]]  # for each word, its pronunciations
JudgedEntry = tuple[str, list[str], float, list[str]]


@dataclass(kw_only=True, eq=False)
class TrainedG2P(Estimator):
    """The half of `G2P` that needs no training code. `G2P` describes its options."""

    search: str = "beam"

    # Without annotations, so that they are not parameters.
    _model = cast(TransducerModel, None)
    _beam_margin = 0.0
    _rescorer = cast(Rescorer | None, None)
    _calibration = cast(Calibration | None, None)

    def predict(self, words: Iterable[str]) -> list[list[str]]:
        """The best pronunciations.

        Args:
            words: A list of words. A letter that training never saw gives no phones, and is named
                in a warning.

        Returns:
            The phones of each word.
        """
        self._check_fitted()
        if self._rescorer:
            return Predictions(phones for [(phones, _)] in self.predict_nbest(words, 1))
        phone_names = np.array(self._model.alphabet.phones, object)

        def pronounce(scored: ScoredWords) -> list[list[str]]:
            # Words are read from the end, so reversing the whole batch puts each in order.
            phones, offsets = scored.best_phones()
            return Ragged(phone_names[phones[::-1]], offsets[-1] - offsets[::-1]).lists()[::-1]

        found = self._predict_batches(as_words(words), self._prediction_beam(), pronounce)
        return Predictions(found)

    def predict_nbest(
        self, words: Iterable[str], k: int, *, probabilities: bool = False
    ) -> list[list[tuple[list[str], float]]]:
        """The k best distinct pronunciations.

        Args:
            words: A list of words.
            k: How many for each, at most.
            probabilities: Give the probability that each is right, in place of its score. A word's
                add up to less than 1, since all of them may be wrong.

        Returns:
            For each word, pairs (phones, score), best first. A score is not a log-probability.
        """
        check_count("k", k, 1, MAX_K_BEST)
        self._check_fitted()
        calibration = self._ready_calibration() if probabilities else None

        def ranked(candidates: Candidates) -> list[tuple[list[str], float]]:
            scores = candidates.scores
            if self._rescorer:  # so that no k changes which is first
                scores[LIST_SIZE:] = np.minimum(scores[LIST_SIZE:], scores[:LIST_SIZE].max())
            order = np.argsort(-scores, kind="stable")[:k]
            if calibration:
                scores = np.exp(calibration.log_probabilities(scores))
            phones = map(self._phones, candidates.readings[order])
            return list(zip(phones, scores[order].tolist(), strict=True))

        size = max(k, LIST_SIZE) if calibration or self._rescorer else k
        return list(map(ranked, self._k_best(as_words(words), size, self._rescorer)))

    def least_likely(self, lexicon: LexiconLike, count: int) -> list[JudgedEntry]:
        """The new entries that are most worth checking for typing errors.

        Args:
            lexicon: As for `fit`. A model learns the errors of its own lexicon, so for that one
                use `proofread`.
            count: How many, at most.

        Returns:
            (word, its phones, their probability, the predicted phones), least likely first. The
            probability is 0 if the readings that the model has learned cannot spell the phones.
        """
        check_count("count", count)
        self._check_fitted()
        calibration = self._calibration or Calibration()
        entries = entries_of(as_lexicon(lexicon))
        words = [word for word, _ in entries]
        rivals = self._k_best(words, LIST_SIZE, self._rescorer)
        given = self._aligned(words, [phones for _, phones in entries])
        if self._rescorer:
            given = self._rescorer.rescored(given)
        judged = []
        for (word, phones), listed, path in zip(entries, rivals, given, strict=True):
            own = self._model.alphabet.respelled(phones)
            others = [self._phones(readings) != own for readings in listed.readings]
            chances = calibration.log_probabilities(np.append(path.scores, listed.scores[others]))
            probability = float(np.exp(chances[0])) if path.scores.size else 0.0
            predicted = self._phones(listed.readings[listed.scores.argmax()])
            judged.append((word, phones, probability, predicted))
        return sorted(judged, key=lambda entry: entry[2])[:count]

    def align(
        self, words: Iterable[str], pronunciations: Iterable[Pronunciation]
    ) -> list[AlignedWord | None]:
        """Say which phones of a known pronunciation each character gives.

        Args:
            words: A list of words.
            pronunciations: One for each word.

        Returns:
            For each word, a list of (character, phones); or None if the readings that the model has
            learned cannot spell its pronunciation.
        """
        self._check_fitted()
        words = as_words(words)
        references = list(map(as_phones, as_list(pronunciations, "pronunciations")))
        check_paired(words, references)
        found = self._aligned(words, references)
        return [
            self._by_character(word, self._readings(path.readings[0])) if path.scores.size else None
            for word, path in zip(words, found, strict=True)
        ]

    def evaluate(
        self, words: Words, pronunciations: Iterable[Pronunciations] | None = None
    ) -> dict[str, float]:
        """Score the predictions against a lexicon. The arguments are as for `fit`.

        Returns:
            `wer` and `per` as fractions; the counts `words` and `wrong_words`; and, of phones,
            `errors`, `substitutions`, `deletions`, `insertions` and `reference_length`. Each word
            is compared with the closest of its pronunciations.
        """
        lexicon = as_lexicon(words, pronunciations)
        rows = zip(lexicon.values(), self.predict(lexicon), strict=True)
        return pronunciation_rates(compare_each(rows))

    def score(self, words: Words, pronunciations: Iterable[Pronunciations] | None = None) -> float:
        """Word accuracy, 1 - WER. The arguments are as for `fit`."""
        return 1 - self.evaluate(words, pronunciations)["wer"]

    def _unless_exact(self, beam: Beam) -> Beam:
        check_choice("search", self.search, ("beam", "exact"))
        return EXACT if self.search == "exact" else beam

    def _prediction_beam(self) -> Beam:
        return self._unless_exact(Beam(self._beam_margin, PREDICTION_WIDTH))

    def _ready_calibration(self) -> Calibration:
        if self._calibration is None:
            warn(
                "these probabilities are not calibrated, since the model has no measure of its own "
                "errors: train it again, on 200 words or more, or with a `dev` of 20 or more"
            )
        return self._calibration or Calibration()

    def _aligned(self, words: list[str], pronunciations: Iterable[list[str]]) -> list[Candidates]:
        references = [[phones] for phones in pronunciations]
        return self._predict_batches(words, REFERENCES_ONLY, ScoredWords.aligned, references)

    def _k_best(self, words: list[str], k: int, rescorer: Rescorer | None) -> list[Candidates]:
        """In the order of the linear model, whatever scores a rescorer then gives."""

        def listed(scored: ScoredWords) -> list[Candidates]:
            return rescorer.rescored(scored.k_best(k)) if rescorer else scored.k_best(k)

        beam = self._unless_exact(beam_for_k_best(k))
        # A network scores the words of one length together, so those should share a batch.
        order = np.argsort([len(word) if rescorer else 0 for word in words], kind="stable")
        in_order = self._predict_batches([words[index] for index in order], beam, listed)
        found = [in_order[place] for place in order.argsort()]
        short = [index for index, candidates in enumerate(found) if len(candidates.scores) < k]
        if short and beam != EXACT:  # there may be more outside the beam
            again = self._predict_batches([words[index] for index in short], EXACT, listed)
            for index, candidates in zip(short, again, strict=True):
                found[index] = candidates
        return found

    def _predict_batches(
        self,
        words: list[str],
        beam: Beam,
        decode: Callable[[ScoredWords], Sequence[Result]],
        references: References | None = None,
    ) -> list[Result]:
        model = self._model
        batch_size = 1 if beam == EXACT else 8192 // max(beam.width, PREDICTION_WIDTH)

        def predict_part(
            part: tuple[list[str], References | None],
        ) -> tuple[list[Result], dict[str, str]]:
            words, references = part
            data = Transducer(
                model.machine,
                len(model.weights),
                model.alphabet.encode_words(words),
                no_references(len(words)) if references is None else model.references(references),
                beam=beam,
                keep_references=references is not None,
            )
            results: list[Result] = []
            for batch in index_blocks(data.size, batch_size):
                results += decode(data.score(batch, model.weights))
            return results, data.spellings.unseen

        cuts = slices(len(words), 4 * batch_size)
        parts = ((words[cut], None if references is None else references[cut]) for cut in cuts)
        results: list[Result] = []
        unseen: dict[str, str] = {}
        for found, newly_unseen in parallel_map(predict_part, parts, self.jobs, self.scheduler):
            results += found
            unseen = newly_unseen | unseen
        for letter, word in sorted(unseen.items()):
            name = f"U+{ord(letter):04X} {unicodedata.name(letter, '')}".strip()
            warn(
                f"{letter!r} ({name}), as in {word!r}, was not in the lexicon and gives no phones",
                subject=letter,
            )
        return results

    def _readings(self, path: Array) -> list[list[str]]:
        """The phones of each letter, from the start of the word."""
        phone_names, readings = self._model.alphabet.phones, self._model.readings
        return [[phone_names[phone] for phone in readings[index][::-1]] for index in path[::-1]]

    def _phones(self, path: Array) -> list[str]:
        names, readings = self._model.alphabet.phones, self._model.readings
        return [names[phone] for index in path.tolist() for phone in readings[index]][::-1]

    def _by_character(self, word: str, readings: list[list[str]]) -> AlignedWord:
        """A character such as é is several letters, and gets all their phones."""
        remaining, aligned = iter(readings), []
        for character in unicodedata.normalize("NFC", word):
            known = filter(self._model.alphabet.knows, letters_of(character))
            aligned.append((character, [phone for _ in known for phone in next(remaining)]))
        return aligned
