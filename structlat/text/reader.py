"""From a transcript as it was typed to the words that may have been said, with their phones."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat

from structlat.errors import InputError, option
from structlat.io.lexicons.lexicon import Lexicon, probabilities_of
from structlat.io.text import without_invisibles
from structlat.text import english, ipa, orthography
from structlat.text.spelling_out import MONEY, SCALE_WORDS, SIGNS, is_english, spell_out
from structlat.text.transcript import NOISE, Reading, Transcript, Variant, Word

_SOUNDS = r"laugh\w*|cough\w*|sigh\w*|inaudible|unintelligible|crosstalk|noise|pause|applause|music"
_ANNOTATION = re.compile(
    rf"(\[[^\[\]]{{1,80}}\]|<[^<>]{{1,80}}>|\{{[^{{}}]{{1,80}}\}}|\(\([^()]{{0,80}}\)\)"
    rf"|\((?:{_SOUNDS})\)|\*(?:{_SOUNDS})\*)",
    re.I,
)
_ASIDE = re.compile(rf"{_ANNOTATION.pattern}|\([^()]{{1,80}}\)|\*[^*]{{1,80}}\*", re.I)
_CUT_OFF = re.compile(r"(?<=[^\W\d])[-‐‑]$")
_SENTENCE_END = re.compile(r"[.?!…。]\W*$")
_CANNOT_BE_SPOKEN = ("P", "S", "C", "Z")  # categories of Unicode, but for SIGNS


def _strip(text: str, keep: str = "") -> str:
    """Return the text without the punctuation at its ends."""
    marks = {c for c in text if unicodedata.category(c).startswith(_CANNOT_BE_SPOKEN)}
    return text.strip("".join(marks - SIGNS.keys() - set(keep)))


def _split_token(text: str) -> list[str]:
    """Split at dashes; failing that, at other marks; failing that, between letters and digits."""
    for pattern in (
        r"-{2,}|[—―…]|\.{3}",
        r"(?<=.)[-‐‑–](?=.)",
        rf"([{re.escape(''.join(SIGNS))}])|[/\\_()\[\]\"“”;!?]",
        r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)",
        r"[.,:，。、]",
    ):
        if len(pieces := list(filter(None, re.split(pattern, text)))) > 1:
            return pieces
    return []


def _split_text(text: str) -> Iterator[str]:
    """Split at spaces, but keep `$5 million` and an annotation such as `[door shuts]` whole."""
    for place, part in enumerate(_ANNOTATION.split(text)):
        tokens = [part] if place % 2 else part.split()
        start = 0
        while pair := tokens[start : start + 2]:
            has_scale = len(pair) > 1 and _strip(pair[1]).lower() in SCALE_WORDS
            size = 2 if has_scale and MONEY.fullmatch(_strip(" ".join(pair))) else 1
            yield " ".join(pair[:size])
            start += size


def _locate_spellings(token: str, spellings: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Find each in the token as it was typed, whatever its Unicode form and its apostrophes."""
    decompose = partial(unicodedata.normalize, "NFD")
    parts = [decompose(without_invisibles(c)) for c in token.replace("’", "'")]
    typed, sources = "".join(parts), [at for at, part in enumerate(parts) for _ in part]
    reached = 0
    for spelling in map(decompose, spellings):
        if (start := typed.find(spelling, reached)) < 0:  # its marks are in another order
            yield 0, len(token)
        else:
            reached = start + len(spelling)
            yield sources[start], sources[reached - 1] + 1


def _find_asides(text: str, offsets: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    starts = [start for start, _ in offsets]
    for aside in _ASIDE.finditer(text):
        first, end = (bisect_left(starts, offset) for offset in aside.span())
        if first < end:
            yield first, end


def _fold_spelling(word: str) -> str:
    return word.casefold().replace("’", "'")


def _make_word(label: str, entry: str, pronunciations: Sequence[Sequence[str]]) -> Word:
    return [Variant(label, entry, phones) for phones in pronunciations]


def _make_noise(label: str) -> Word:
    return _make_word(label, "", [[NOISE]])


def _relabel(word: Word, label: str) -> Word:
    return [variant._replace(label=label) for variant in word]


@dataclass
class Reader:
    """Reads transcripts. It knows nothing of the model that will align or learn from them."""

    lexicon: Lexicon | None  # if None, every token is a phone
    guess: Callable[[list[str]], list[list[str]]] | None = None  # a G2P, for unlisted words
    language: str | None = None
    spoken_noise: bool = True  # if False, a word that cannot be pronounced is an error
    # A recogniser must write what it is trained on. So a token that the lexicon lists has no other
    # reading, and no token is read as noise.
    for_recognition: bool = False
    takes_ipa: bool = False  # so that a tone or a stress that stands alone joins its phone
    spells: bool = False  # whether a word that has no pronunciation is read as it is spelled
    # Pronounces the words that the lexicon lacks, in place of CMUdict and its guesses.
    dictionary: Callable[[str], list[list[str]]] | None = None

    def __post_init__(self) -> None:
        self._has_cmudict = is_english(self.language or "") and not self.dictionary
        self._dictionary = english.look_up if self._has_cmudict else self.dictionary
        self._entries = {_fold_spelling(word): word for word in reversed(self.lexicon or {})}
        self._guessed_entries: dict[str, str] = {}  # the first spelling that was met, by folded one
        self._known_tokens: dict[str, Transcript] = {}
        self._looked_up: dict[str, Word] = {}

    @property
    def takes_words(self) -> bool:
        return self.lexicon is not None

    def read(self, name: str, tokens: Sequence[str]) -> Transcript:
        """Return the transcript of these tokens. Errors give `name` as their source."""
        if not self.takes_words:
            phones = (unicodedata.normalize("NFC", token) for token in tokens)
            return Transcript([[[_make_word(p, p, [[p]])]] for p in phones], {}, has_words=False)
        tokens = [" ".join(parts) for parts in map(str.split, tokens) if parts]
        text, reached = " ".join(tokens), 0
        sentence_starts, offsets = set[int](), list[tuple[int, int]]()
        whole = Transcript([], {}, sentence_starts, offsets=offsets)
        for token in self._regroup(tokens):
            if token not in self._known_tokens:
                self._known_tokens[token] = self._read_token(token)
            known, start = self._known_tokens[token], text.index(token, reached)
            whole.tokens.extend(known.tokens)
            whole.unknown.update(known.unknown)
            offsets += [(start + first, start + end) for first, end in known.offsets]
            reached = start + len(token)
            if _SENTENCE_END.search(token):
                sentence_starts.add(len(whole.tokens))
        if not self.spoken_noise and (missing := " ".join(list_unpronounced([whole]))):
            cure = f"add them, or pass a G2P model as {option('g2p')}"
            raise InputError(name, f"not in the lexicon: {missing}; {cure}")
        return whole._replace(asides=list(_find_asides(text, offsets)))

    def _regroup(self, tokens: Sequence[str]) -> Iterator[str]:
        """Split the text anew, but keep the lexicon's entries whole, such as `A[1]`."""
        pending: list[str] = []
        for token in tokens:
            if not token.isalpha() and self._from_lexicon(token):
                yield from (*_split_text(" ".join(pending)), token)
                pending = []
            else:
                pending.append(token)
        yield from _split_text(" ".join(pending))

    def _from_lexicon(self, spelling: str) -> Word:
        """Find a word in the user's lexicon, whatever its case and its kind of apostrophe."""
        lexicon = self.lexicon or {}
        entry = spelling if spelling in lexicon else self._entries.get(_fold_spelling(spelling), "")
        probabilities = chain(probabilities_of(lexicon).get(entry, ()), repeat(1.0))
        return [
            Variant(spelling, entry, self._join_marks(phones), math.log(probability))
            for phones, probability in zip(lexicon.get(entry, ()), probabilities, strict=False)
        ]

    def _join_marks(self, phones: Sequence[str]) -> Sequence[str]:
        return ipa.join_prosody(phones) if self.takes_ipa else phones

    def _look_up(self, spelling: str) -> Word:
        if spelling not in self._looked_up:
            self._looked_up[spelling] = self._find_listed(spelling)
        return self._looked_up[spelling]

    def _find_listed(self, spelling: str) -> Word:
        if (word := self._from_lexicon(spelling)) or not self._dictionary:
            return word
        return _make_word(spelling, spelling.casefold(), self._dictionary(spelling))

    def _guess_word(self, spelling: str) -> Word:
        guesses = list(filter(None, self.guess([spelling]))) if self.guess else []
        if not guesses and self._has_cmudict:
            guesses = english.guess(spelling)
        if not guesses and self.spells and (self.spoken_noise or not self.lexicon):
            guesses = orthography.guess(spelling)
        entry = self._guessed_entries.setdefault(spelling.casefold(), spelling)
        return _make_word(spelling, entry, list(map(self._join_marks, guesses)))

    def _read_token(self, token: str) -> Transcript:
        transcript, text = Transcript([], {}), unicodedata.normalize("NFC", token)
        if not _ANNOTATION.fullmatch(text):
            spellings = self._add_text(transcript, without_invisibles(text).replace("’", "'"))
            return transcript._replace(offsets=list(_locate_spellings(token, spellings)))
        listed = self._look_up(text)
        unknown = {text: [[NOISE]]} if self.for_recognition and not listed else {}
        return Transcript([[[listed or _make_noise(text)]]], unknown, offsets=[(0, len(token))])

    def _add_text(self, transcript: Transcript, text: str) -> list[str]:
        """Add the text as one token or, if it has no reading, add each of its pieces.

        Returns the spelling of each token that was added.
        """
        bare = _strip(text)
        if fraction := re.search(r"(?<![\w.])\.\d+$", text.rstrip(".,;:!?")):
            bare = fraction[0] if fraction[0][1:] == bare else bare
        listed = self._look_up_typed(text, bare)
        readings = [[listed]] if listed else []
        if not (listed and self.for_recognition):
            readings += self._spell_out(bare, transcript)
        is_cut_off = _CUT_OFF.search(_strip(text, "-‐‑")) and not _split_token(text)
        if is_cut_off and not self.for_recognition:
            readings = readings or [[word] for word in [self._guess_word(bare)] if word]
            readings.append([_make_noise(bare)])
        if readings:
            transcript.tokens.append(readings)
            return [listed[0].label if listed else bare]
        if pieces := _split_token(bare):
            pieces[-1] += text[text.rindex(bare) + len(bare) :]
            return [spelling for piece in pieces for spelling in self._add_text(transcript, piece)]
        if bare and (self.spoken_noise and not self.for_recognition or bare not in SIGNS):
            transcript.tokens.append([[self._note_unknown(bare, transcript)]])
            return [bare]
        return []

    def _look_up_typed(self, text: str, bare: str) -> Word:
        """Find a word that may have punctuation. `'em` and `goin'` keep their apostrophes."""
        forms = [text] if self._from_lexicon(text) else [_strip(text, "'"), bare]
        listed = next(filter(None, map(self._look_up, filter(None, forms))), [])
        # CMUdict's entries that end in a full stop are letters, such as `a.` and `u.s.`.
        if not listed and "." in bare:
            listed = self._look_up(f"{bare}.")
        elif listed and len(bare) == 1 and bare.isupper() and self._has_cmudict:
            listed = listed + self._look_up(f"{bare}.")
        kept = "'" if "'" in bare or text[:1] != text[-1:] else ""
        return _relabel(listed, _strip(listed[0].label, kept) or text) if listed else []

    def _note_unknown(self, spelling: str, transcript: Transcript) -> Word:
        """Return a guess or else spoken noise, and list the word among the unknown ones."""
        word = self._guess_word(spelling) or _make_noise(spelling)
        transcript.unknown[spelling] = [list(variant.phones) for variant in word]
        return word

    def _spell_out(self, text: str, transcript: Transcript) -> list[Reading]:
        """With no language, English is tried, and is kept only if the lexicon has its words."""
        spelled = spell_out(text, self.language or "en")
        readings = [list(map(self._look_up, words)) for words in spelled]
        if readings and not any(map(all, readings)) and self.language:
            return [[self._look_up(w) or self._note_unknown(w, transcript) for w in spelled[0]]]
        readings = list(filter(all, readings))
        if text.isalpha():  # an abbreviation keeps its own label
            return [[_relabel(way[0], text)] if len(way) == 1 else way for way in readings]
        return readings


def list_unpronounced(transcripts: Sequence[Transcript]) -> list[str]:
    """Return the unknown words that no G2P could pronounce."""
    unknown = chain.from_iterable(transcript.unknown.items() for transcript in transcripts)
    return sorted({word for word, phones in unknown if phones == [[NOISE]]})


def list_phones(transcripts: Sequence[Transcript]) -> set[str]:
    """Return the phones of every way in which the transcripts may have been said."""
    words = (word for transcript in transcripts for word in transcript.words())
    return {phone for word in words for variant in word for phone in variant.phones}
