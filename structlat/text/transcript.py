"""A transcript as the search takes it: every way in which its tokens may have been said."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

NOISE = "spn"  # Kaldi's name for the phone of spoken noise


class Variant(NamedTuple):
    """One pronunciation of one word."""

    label: str  # the word as the output shows it
    entry: str  # the word as the lexicon spells it; empty for spoken noise
    phones: Sequence[str]
    log_probability: float = 0.0


Word = list[Variant]
Reading = list[Word]  # such as "five dollars", for the token `$5`


class Transcript(NamedTuple):
    tokens: list[list[Reading]]  # the readings of each token, with the usual one first
    unknown: dict[str, list[list[str]]]  # the words that no lexicon has, with their phones
    sentence_starts: Collection[int] = ()  # places in `tokens`
    has_words: bool = True  # if not, each token is a phone
    offsets: Sequence[tuple[int, int]] = ()  # of each token, in the text with single spaces
    asides: Sequence[tuple[int, int]] = ()  # the runs of tokens in brackets, which may be unspoken

    def words(self) -> Iterator[Word]:
        """Yield the words of every reading."""
        return (word for readings in self.tokens for reading in readings for word in reading)

    def usual_entries(self) -> list[str]:
        """Return the words of the usual readings. A word with no entry keeps its label."""
        return [word[0].entry or word[0].label for usual, *_ in self.tokens for word in usual]

    def fewest_phones(self) -> int:
        def count(reading: Reading) -> int:
            return sum(min(len(variant.phones) for variant in word) for word in reading)

        return sum(min(map(count, readings)) for readings in self.tokens)
