"""The phones, tokens and bigrams of a new HMM."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from structlat.errors import StructlatError
from structlat.io.lexicons.lexicon import Lexicon
from structlat.io.lexicons.lexicon_forms import overlay_lexicons
from structlat.limits import MAX_PHONES
from structlat.speech.acoustic.hmm import Hmm
from structlat.text.transcript import Reading, Transcript

SILENCES = ("sil", "h#", "pau", "sp", "<sil>", "silence", "_", "#", "<p:>", "[sil]", "!sil")
_WHOLE_LEXICON = 1000  # up to this size, words that no transcript has can be recognised too


def make_hmm(
    lexicon: Lexicon | None, transcripts: Sequence[Transcript], substates: int, skips: bool
) -> Hmm:
    """Return an HMM with the phones and tokens of these transcripts, and no bigrams yet."""
    words = (word for transcript in transcripts for word in transcript.words())
    entries = [(variant.entry, tuple(variant.phones)) for word in words for variant in word]
    if not (spoken := {phone for _, phones in entries for phone in phones}):
        raise StructlatError("the transcripts are all empty")
    if len(spoken) > MAX_PHONES:
        raise StructlatError(
            f"{len(spoken):,} phones are over the limit of {MAX_PHONES}. "
            "If the transcripts are words, give a lexicon"
        )
    if lexicon and len(lexicon) <= _WHOLE_LEXICON:
        entries += [(w, tuple(p)) for w in lexicon for p in lexicon[w] if spoken.issuperset(p)]
    silence = _find_written_silence(transcripts) if lexicon is None else None
    phones = [*sorted(spoken), ""] if silence is None else sorted(spoken)
    numbers, variants = {p: n for n, p in enumerate(phones)}, dict[str, list[list[int]]]()
    for token, own in dict.fromkeys(entries):
        variants.setdefault(token, []).append([numbers[phone] for phone in own])
    return Hmm(
        phones=phones,
        silence=numbers[silence or ""],
        optional_silence=silence is None,
        substates=substates,
        skips=skips,
        tokens=sorted(variants),
        variants=[variants[token] for token in sorted(variants)],
        bigrams=[],
    )


def _find_written_silence(transcripts: Sequence[Transcript]) -> str | None:
    """Return the label that transcripts use for silence, if it is a usual name for that.

    Opening and closing every transcript is not enough: so does the vowel of `a m a` and `a s a`.
    """
    texts = (transcript.usual_entries() for transcript in transcripts)
    ends = Counter(token for tokens in texts for token in [*tokens[:1], *tokens[-1:]])
    for token, count in ends.most_common():
        if token.lower() in SILENCES and count >= len(transcripts):
            return token
    return None


def add_bigrams(hmm: Hmm, texts: Iterable[Sequence[str]]) -> Hmm:
    edge = len(hmm.tokens)
    pairs = {pair for text in texts for pair in pairwise([edge, *hmm.number_tokens(text), edge])}
    return replace(hmm, bigrams=sorted(map(list, pairs)))


def keep_known_readings(hmm: Hmm, transcripts: Sequence[Transcript]) -> list[Transcript]:
    """Drop the readings that a trained model cannot write. Raise if a token is left with none."""
    missing: set[str] = set()

    def lacking(reading: Reading) -> set[str]:
        return {v.entry for word in reading for v in word if v.entry not in hmm.token_index}

    def keep(readings: list[Reading]) -> list[Reading]:
        if not (known := [reading for reading in readings if not lacking(reading)]):
            missing.update(lacking(readings[0]))
        return known

    kept = [one._replace(tokens=list(map(keep, one.tokens))) for one in transcripts]
    if missing:
        raise StructlatError(f"the initial model does not have: {' '.join(sorted(missing)[:20])}")
    return kept


def add_guessed_words(lexicon: Lexicon, hmm: Hmm) -> Lexicon:
    """Return the lexicon with the model's other words.

    They take the vocabulary's order, so that nobody can read the transcripts off them.
    """
    guessed = {
        token: [[hmm.phones[phone] for phone in phones] for phones in variants]
        for token, variants in zip(hmm.tokens, hmm.variants, strict=True)
        if token not in lexicon
    }
    return overlay_lexicons(lexicon, guessed)
