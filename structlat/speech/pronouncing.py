"""From a transcript's tokens to their pronunciations."""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain, repeat

from structlat.errors import InputError
from structlat.io.lexicons.lexicon import Lexicon, probabilities_of
from structlat.io.lexicons.lexicon_forms import overlaid
from structlat.io.text import without_invisibles

Guess = Callable[[list[str]], list[list[str]]]


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


class Pronouncer:
    """Without a lexicon every token is a phone. With one, case and end punctuation may differ."""

    def __init__(self, lexicon: Lexicon | None, guess: Guess | None = None) -> None:
        """`guess` pronounces words that the lexicon lacks, and they are then added to it."""
        self.lexicon = None if lexicon is None else overlaid(lexicon, {})
        self._guess, self._guessed = guess, set[str]()
        self._folded = {word.casefold(): word for word in reversed(lexicon or {})}

    @property
    def takes_words(self) -> bool:
        return self.lexicon is not None

    def entry(self, token: str) -> str | None:
        """The token as the lexicon spells it; "" for bare punctuation; None if it has no entry."""
        token = unicodedata.normalize("NFC", token)
        if self.lexicon is None:
            return token
        bare = token.strip("".join(filter(_is_punctuation, token)))
        for form in (token, token.replace("’", "'"), without_invisibles(bare).replace("’", "'")):
            if form in self.lexicon or form.casefold() in self._folded:
                return form if form in self.lexicon else self._folded[form.casefold()]
        if bare and self._guess is not None and (phones := self._guess([bare])[0]):
            self.lexicon[bare], self._folded[bare.casefold()] = [phones], bare
            self._guessed.add(bare)
            return bare
        return None if bare else ""

    def entries(self, name: str, tokens: Sequence[str]) -> list[str]:
        """The `entry` of each token, which must have one. `name` is for the message."""
        found = [self.entry(token) for token in tokens]
        missing = {token for token, entry in zip(tokens, found, strict=True) if entry is None}
        if missing:
            listing = " ".join(sorted(missing))
            raise InputError(name, f"not in the lexicon: {listing}; add them, or pass --g2p MODEL")
        return [entry or "" for entry in found]

    def lexicon_to_keep(self, vocabulary: Sequence[str]) -> Lexicon | None:
        """Return the lexicon for a model, with only those guessed words that it can recognise.

        They take the vocabulary's order, so that nobody can read the transcripts off them.
        """
        if self.lexicon is None or not self._guessed:
            return self.lexicon
        kept = overlaid(self.lexicon, {})
        guesses = {word: kept.pop(word) for word in self._guessed}
        return overlaid(kept, {word: guesses[word] for word in vocabulary if word in guesses})

    def listed(self, spelling: str) -> list[tuple[list[str], float]]:
        """Its pronunciations with their probabilities, in any case but with no other change."""
        lexicon = self.lexicon or {}
        word = spelling if spelling in lexicon else self._folded.get(spelling.casefold(), "")
        weights = chain(probabilities_of(lexicon).get(word, ()), repeat(1.0))
        return list(zip(lexicon.get(word, ()), weights, strict=False))

    def guessed(self, spelling: str) -> list[list[str]]:
        return list(filter(None, self._guess([spelling]))) if self._guess else []

    def as_in_lexicon(self, tokens: Sequence[str]) -> list[str]:
        """A reference to score against. A token that has no entry stays as it is."""
        return [entry or token for token in tokens if (entry := self.entry(token)) != ""]

    def variants(self, entry: str) -> list[list[str]]:
        return [[entry]] if self.lexicon is None else self.lexicon[entry]
