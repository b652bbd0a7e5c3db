"""From a transcript's tokens to their pronunciations."""

import unicodedata
from collections.abc import Callable, Sequence

from structlat.errors import InputError
from structlat.io.lexicon import Lexicon

Guess = Callable[[list[str]], list[list[str]]]


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


class Pronouncer:
    """Without a lexicon every token is a phone. With one, case and end punctuation may differ."""

    def __init__(self, lexicon: Lexicon | None, guess: Guess | None = None) -> None:
        self.lexicon, self._guess = None if lexicon is None else dict(lexicon), guess
        self._folded = {word.casefold(): word for word in reversed(lexicon or {})}

    def entry(self, token: str) -> str | None:
        """The token as the lexicon spells it; "" for bare punctuation; None if it has no entry."""
        token = unicodedata.normalize("NFC", token)
        if self.lexicon is None:
            return token
        bare = token.strip("".join(filter(_is_punctuation, token)))
        for form in (token, token.replace("’", "'"), bare.replace("’", "'")):
            if form in self.lexicon or form.casefold() in self._folded:
                return form if form in self.lexicon else self._folded[form.casefold()]
        if bare and self._guess is not None and (phones := self._guess([bare])[0]):
            self.lexicon[bare], self._folded[bare.casefold()] = [phones], bare
            return bare
        return None if bare else ""

    def entries(self, name: str, tokens: Sequence[str]) -> list[str]:
        found = [self.entry(token) for token in tokens]
        if missing := sorted(
            {token for token, entry in zip(tokens, found, strict=True) if entry is None}
        ):
            raise InputError(
                name, f"not in the lexicon: {' '.join(missing)}; add them, or pass --g2p MODEL"
            )
        return [entry or "" for entry in found]

    def variants(self, entry: str) -> list[list[str]]:
        return [[entry]] if self.lexicon is None else self.lexicon[entry]
