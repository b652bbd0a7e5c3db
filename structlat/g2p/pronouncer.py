"""Where a word's pronunciation comes from: a user's lexicon, the model's own, or its weights."""

import unicodedata
from dataclasses import dataclass

from structlat.g2p.known_words import Variants, look_up_in_any_case
from structlat.g2p.pronouncing import Decoding, G2PModel
from structlat.io.lexicons.lexicon import Lexicon

Ranked = list[tuple[list[str], float]]


@dataclass(frozen=True)
class Pronouncer:
    model: G2PModel
    how: Decoding
    lexicon: Lexicon  # the user's, in NFC
    uses_known: bool

    def _find_given(self, word: str) -> Variants:
        return list(map(list, self.lexicon.get(unicodedata.normalize("NFC", word), ())))

    def look_up_given(self, word: str) -> Variants:
        return look_up_in_any_case(self._find_given, word) if self.lexicon else []

    def look_up(self, word: str) -> Variants:
        given, known = self.look_up_given(word), self.model.known
        return known.look_up(word) if known and self.uses_known and not given else given

    def guess(self, words: list[str]) -> list[list[str]]:
        return self.model.predict(words, self.how) if words else []

    def predict(self, words: list[str]) -> list[list[str]]:
        found = list(map(self.look_up, words))
        guesses = iter(self.guess([w for w, own in zip(words, found, strict=True) if not own]))
        return [variants[0] if variants else next(guesses) for variants in found]

    def predict_nbest(self, words: list[str], k: int, probabilities: bool) -> list[Ranked]:
        """A word's listed pronunciations come first, and share all of its probability."""
        found = list(map(self.look_up, words))
        asked = [w for w, own in zip(words, found, strict=True) if not (own and probabilities)]
        guesses = iter(self.model.predict_nbest(asked, k, probabilities, self.how) if asked else ())
        results = []
        for variants in found:
            ranked = [] if variants and probabilities else next(guesses)
            if variants:
                value = ranked[0][1] if ranked else 1 / len(variants)
                others = [pair for pair in ranked if pair[0] not in variants]
                ranked = [*((phones, value) for phones in variants), *others][:k]
            results.append(ranked)
        return results
