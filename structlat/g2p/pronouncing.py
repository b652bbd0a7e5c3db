"""A trained G2P model: it predicts, aligns, judges a lexicon's entries, and is saved."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

import numpy as np

from structlat.errors import warn
from structlat.executor import Executor
from structlat.g2p.alphabet import letters_of
from structlat.g2p.candidates import CandidateList
from structlat.g2p.defaults import (
    EXACT,
    LIST_SIZE,
    PREDICTION_WIDTH,
    REFERENCES_ONLY,
    Beam,
    beam_for_k_best,
)
from structlat.g2p.homographs import Homographs
from structlat.g2p.known_words import KnownWords
from structlat.g2p.model import TransducerModel
from structlat.g2p.probabilities import ListCalibration
from structlat.g2p.rescoring import Rescorer
from structlat.g2p.structure import ScoredWords, Transducer, no_references
from structlat.io.lexicons.lexicon import Entry
from structlat.io.models.model_file import Contents, require
from structlat.parallel import index_blocks, slices
from structlat.ragged import Floats, Ints, Ragged

if TYPE_CHECKING:
    from structlat.g2p.running_text import SpokenChunk

Result = TypeVar("Result")
AlignedWord = list[tuple[str, list[str]]]  # each character with its phones
References = list[list[list[str]]]  # for each word, its pronunciations
JudgedEntry = tuple[str, list[str], float, list[str]]


class Decoding(NamedTuple):
    """How to search. None of it is part of a model."""

    exact: bool
    executor: Executor

    def unless_exact(self, beam: Beam) -> Beam:
        return EXACT if self.exact else beam

    def prediction_beam(self, margin: float) -> Beam:
        return self.unless_exact(Beam(margin, PREDICTION_WIDTH))


@dataclass(frozen=True)
class G2PModel:
    """All that a trained `G2P` holds. Its methods of the same names have the documentation."""

    transducer: TransducerModel
    beam_margin: float
    entry_count: int  # of its training lexicon
    calibration: ListCalibration | None = None
    rescorer: Rescorer | None = None  # at high effort
    known: KnownWords | None = None  # which the methods here never consult
    language: str | None = None  # in which running text's numbers are read
    homographs: Homographs | None = None

    @cached_property
    def recent_text(self) -> "dict[Hashable, dict[str, SpokenChunk]]":
        """What running text has read of late, for each way of reading it."""
        return {}

    @property
    def weights(self) -> Floats:
        return self.transducer.weights

    def with_weights(self, weights: Floats) -> Self:
        rounded = weights.astype(np.float16).astype(np.float32)
        return replace(self, transducer=replace(self.transducer, weights=rounded))

    def predict(self, words: list[str], how: Decoding) -> list[list[str]]:
        if self.rescorer:
            return [phones for [(phones, _)] in self.predict_nbest(words, 1, False, how)]
        phone_names = np.array(self.transducer.alphabet.phones, object)

        def pronounce(scored: ScoredWords) -> list[list[str]]:
            # Words are read from the end, so reversing the whole batch puts each in order.
            phones, offsets = scored.best_phones()
            return Ragged(phone_names[phones[::-1]], offsets[-1] - offsets[::-1]).lists()[::-1]

        return self._decode(words, how.prediction_beam(self.beam_margin), pronounce, how)

    def predict_nbest(
        self, words: list[str], k: int, probabilities: bool, how: Decoding
    ) -> list[list[tuple[list[str], float]]]:
        if probabilities and self.calibration is None:
            warn(
                "these probabilities are not calibrated, since the model has no measure of its own "
                "errors: train it again, on 200 words or more, or with a `dev` of 20 or more"
            )

        def rank(candidates: CandidateList) -> list[tuple[list[str], float]]:
            scores = candidates.scores
            if self.rescorer:  # so that no k changes which is first
                scores[LIST_SIZE:] = np.minimum(scores[LIST_SIZE:], scores[:LIST_SIZE].max())
            order = np.argsort(-scores, kind="stable")[:k]
            if probabilities:
                scores = np.exp((self.calibration or ListCalibration()).log_probabilities(scores))
            phones = map(self.phones_of, candidates.readings[order])
            return list(zip(phones, scores[order].tolist(), strict=True))

        size = max(k, LIST_SIZE) if probabilities or self.rescorer else k
        return list(map(rank, self.candidate_lists(words, size, how)))

    def least_likely(self, entries: list[Entry], count: int, how: Decoding) -> list[JudgedEntry]:
        calibration, words = self.calibration or ListCalibration(), [word for word, _ in entries]
        rivals = self.candidate_lists(words, LIST_SIZE, how)
        given = self.reference_paths(words, [phones for _, phones in entries], how)
        if self.rescorer:
            given = self.rescorer.rescore(given)
        judged = []
        for (word, phones), listed, path in zip(entries, rivals, given, strict=True):
            own = self.transducer.alphabet.respell(phones)
            others = [self.phones_of(readings) != own for readings in listed.readings]
            chances = calibration.log_probabilities(np.append(path.scores, listed.scores[others]))
            probability = float(np.exp(chances[0])) if path.scores.size else 0.0
            predicted = self.phones_of(listed.readings[listed.scores.argmax()])
            judged.append((word, phones, probability, predicted))
        return sorted(judged, key=lambda entry: entry[2])[:count]

    def align(
        self, words: list[str], pronunciations: list[list[str]], how: Decoding
    ) -> list[AlignedWord | None]:
        paths = self.reference_paths(words, pronunciations, how)
        return [
            self._split_by_character(word, path.readings[0]) if path.scores.size else None
            for word, path in zip(words, paths, strict=True)
        ]

    def reference_paths(
        self, words: list[str], pronunciations: Iterable[list[str]], how: Decoding
    ) -> list[CandidateList]:
        """Return the best path that spells each pronunciation, or an empty list if none does."""
        references = [[phones] for phones in pronunciations]
        return self._decode(words, REFERENCES_ONLY, ScoredWords.reference_paths, how, references)

    def candidate_lists(self, words: list[str], k: int, how: Decoding) -> list[CandidateList]:
        """Return each word's k best in the linear model's order, with any rescorer's scores."""
        rescorer = self.rescorer

        def list_best(scored: ScoredWords) -> list[CandidateList]:
            return rescorer.rescore(scored.k_best(k)) if rescorer else scored.k_best(k)

        beam = how.unless_exact(beam_for_k_best(k))
        # A network scores the words of one length together, so those should share a batch.
        order = np.argsort([len(word) if rescorer else 0 for word in words], kind="stable")
        in_order = self._decode([words[index] for index in order], beam, list_best, how)
        found = [in_order[place] for place in order.argsort()]
        short = [index for index, candidates in enumerate(found) if len(candidates.scores) < k]
        if short and beam != EXACT:  # there may be more outside the beam
            again = self._decode([words[index] for index in short], EXACT, list_best, how)
            for index, candidates in zip(short, again, strict=True):
                found[index] = candidates
        return found

    def _decode(
        self,
        words: list[str],
        beam: Beam,
        decode: Callable[[ScoredWords], Sequence[Result]],
        how: Decoding,
        references: References | None = None,
    ) -> list[Result]:
        model = self.transducer
        batch_size = 1 if beam == EXACT else 8192 // max(beam.width, PREDICTION_WIDTH)

        def decode_part(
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
        for found, newly_unseen in how.executor.map(decode_part, parts):
            results += found
            unseen = newly_unseen | unseen
        for letter, word in sorted(unseen.items()):
            name = f"U+{ord(letter):04X} {unicodedata.name(letter, '')}".strip()
            warn(
                f"{letter!r} ({name}), as in {word!r}, was not in the lexicon and gives no phones",
                subject=letter,
            )
        return results

    def phones_of(self, path: Ints) -> list[str]:
        names, readings = self.transducer.alphabet.phones, self.transducer.readings
        return [names[phone] for index in path.tolist() for phone in readings[index]][::-1]

    def _split_by_character(self, word: str, path: Ints) -> AlignedWord:
        """Give each character its phones. One such as é is several letters, and gets all theirs."""
        remaining, aligned = map(self.phones_of, path[::-1, None]), []
        for character in unicodedata.normalize("NFC", word):
            known = filter(self.transducer.alphabet.knows, letters_of(character))
            aligned.append((character, [phone for _ in known for phone in next(remaining)]))
        return aligned

    def to_contents(self) -> Contents:
        model = self.transducer
        header, arrays = model.to_contents()
        summary = {
            "entries": self.entry_count,
            "letters": len(model.alphabet.letters) - 1,
            "phones": len(model.alphabet.phones),
            "chunks": len(model.readings),
            "weights": len(model.weights),
            "known_words": self.known.word_count if self.known else 0,
        }
        rescorer, networks = self.rescorer.to_contents() if self.rescorer else (None, {})
        header |= {"summary": summary, "margin": self.beam_margin}
        header |= {"calibration": self.calibration, "rescorer": rescorer, "language": self.language}
        if self.known:
            header["known"], own = self.known.to_contents()
            arrays |= own
        if self.homographs:
            header["homographs"] = vars(self.homographs)
        return Contents(header, arrays | networks)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        header, transducer = contents.header, TransducerModel.from_contents(contents)
        calibration = rescorer = None
        if numbers := header["calibration"]:
            calibration = ListCalibration(*map(float, numbers))
            require(np.isfinite(numbers).all() and min(numbers[0], numbers[-1]) > 0, "calibration")
        if header["rescorer"]:
            own = Contents(header["rescorer"], contents.arrays)
            rescorer = Rescorer.from_contents(own, transducer)
        margin, entries = abs(float(header["margin"])), header["summary"]["entries"]
        known = homographs = None
        if "known" in header:
            known = KnownWords.from_contents(Contents(header["known"], contents.arrays), transducer)
        if "homographs" in header:
            homographs = Homographs.from_dict(header["homographs"])
        language = header.get("language") and str(header["language"])
        return cls(transducer, margin, entries, calibration, rescorer, known, language, homographs)
