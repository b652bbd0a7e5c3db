"""Training an aligner on words, from a trained model's phones or else from a flat start."""

from dataclasses import replace
from typing import NamedTuple

from structlat import registry
from structlat.errors import StructlatError, note, warn
from structlat.io.speech.recordings import Recording
from structlat.loading import load
from structlat.parallel import Map, thread_map
from structlat.speech.acoustic.lending import lend_phones, make_phone_loop
from structlat.speech.acoustic.model import AcousticModel
from structlat.speech.acoustic.phone_sets import PhoneNumbers, name_models
from structlat.speech.align.graph import Latitude
from structlat.speech.align.utterance import Utterance
from structlat.speech.audio.front_ends import FlooredFbank, FlooredMfcc, Mfcc
from structlat.speech.boundaries.medians import DurationRefiner
from structlat.speech.model import SpeechModel
from structlat.speech.training import borrowing
from structlat.speech.training.borrowing import CannotBorrow
from structlat.speech.training.corpus import NothingUsable, Setup, SpeechCorpus, cut_keeping_times
from structlat.speech.training.flat_start import make_untrained, train_from_flat_start
from structlat.speech.training.projections import fit_compact_pca
from structlat.text import english
from structlat.text.arpabet import is_arpabet
from structlat.text.reader import Reader, list_phones, list_unpronounced
from structlat.text.spelling_out import is_english


class Borrowed(NamedTuple):
    """A trained model with the phones of a lexicon added, and the speech that it is to learn."""

    whole: SpeechModel
    part: AcousticModel  # of the phones that the speech needs
    utterances: list[Utterance]

    def learn(self, mapper: Map) -> "Borrowed":
        note("Adapting the nearest phones of a trained model.")
        learned = borrowing.adapt_phones(self.part, self.utterances, mapper)
        whole = replace(self.whole, acoustic=borrowing.put_back(self.whole.acoustic, learned))
        return Borrowed(whole, learned, self.utterances)


def train_on_words(setup: Setup, recordings: list[Recording], flat_start: bool) -> SpeechModel:
    excerpts = cut_keeping_times(recordings, words=True)
    with thread_map(setup.options.jobs) as mapper:
        if setup.start:
            return borrow(setup, setup.start, excerpts, mapper).learn(mapper).whole
        name = "english" if is_arpabet(_list_lexicon_phones(setup.reader)) else "universal"
        try:
            if not flat_start:
                return _try_to_borrow(setup, name, excerpts, mapper).learn(mapper).whole
        except CannotBorrow as reason:
            note(f"Borrowing nothing from {name}: {reason}.")
        return _train_alone(setup, excerpts, mapper)


def _list_lexicon_phones(reader: Reader) -> set[str]:
    phones = {p for variants in (reader.lexicon or {}).values() for own in variants for p in own}
    return phones.union(english.PHONES if is_english(reader.language or "") else ())


def _read(setup: Setup, excerpts: list[Recording], fine: bool = False) -> SpeechCorpus:
    corpus = setup.read_corpus(excerpts, fine=fine)
    if not any(transcript.tokens for transcript in corpus.transcripts):
        raise NothingUsable("none of the recordings can be used")
    return corpus


def _make_utterances(setup: Setup, corpus: SpeechCorpus, model: AcousticModel) -> list[Utterance]:
    numbers = PhoneNumbers(model.hmm)
    utterances = setup.make_utterances(corpus, numbers, Latitude.UNTRANSCRIBED, quick=True)
    for utterance in utterances:
        utterance.projected = model.project(utterance.features.frames)
    return utterances


def _tell_of(utterances: list[Utterance]) -> None:
    if noises := list_unpronounced([utterance.search.transcript for utterance in utterances]):
        listing = " ".join(noises[:20]) + " ..." * (len(noises) > 20)
        warn(f"{len(noises):,} words are not in the lexicon, and count as spoken noise: {listing}")
    if any(utterance.marks for utterance in utterances):
        note("Keeping each word that has marked times within them.")


def _train_alone(setup: Setup, excerpts: list[Recording], mapper: Map) -> SpeechModel:
    if isinstance(setup.front_end, Mfcc | FlooredFbank):
        setup = setup._replace(front_end=FlooredMfcc())
    lexicon, language, corpus = setup.reader.lexicon, setup.reader.language, _read(setup, excerpts)
    phones = sorted(name_models(_list_lexicon_phones(setup.reader)))
    pca = fit_compact_pca([features.frames for features in corpus.features])
    hmm = make_phone_loop(phones, setup.substates, setup.skips)
    model = make_untrained(hmm, corpus.global_stats, pca)
    _tell_of(utterances := _make_utterances(setup, corpus, model))
    model = train_from_flat_start(model, utterances, mapper)
    return SpeechModel(setup.front_end, model, lexicon, language, DurationRefiner(), adapts=True)


def _try_to_borrow(setup: Setup, name: str, excerpts: list[Recording], mapper: Map) -> Borrowed:
    lender: SpeechModel = load(registry.READY_MODELS[name])._model
    if not isinstance(setup.front_end, Mfcc | FlooredMfcc | FlooredFbank):
        raise CannotBorrow(f"its features are {lender.front_end.name}")
    if setup.substates != lender.acoustic.hmm.substates:
        raise CannotBorrow(f"its phones have {lender.acoustic.hmm.substates} sub-states")
    return borrow(setup, lender, excerpts, mapper)


def borrow(
    setup: Setup, lender: SpeechModel, excerpts: list[Recording], mapper: Map, fine: bool = False
) -> Borrowed:
    """Start each phone of the lexicon as the lender's own, or else from its nearest."""
    is_asked_for = setup.start is not None
    reader = replace(setup.reader, takes_ipa=lender.takes_ipa)
    setup = setup._replace(start=lender, front_end=lender.front_end, reader=reader)
    corpus, own = _read(setup, excerpts, fine), lender.acoustic.hmm.tokens
    spoken = list_phones(corpus.transcripts)
    sounds = name_models(spoken | _list_lexicon_phones(reader))
    acoustic = lend_phones(lender.acoustic, dict.fromkeys(own) | sounds)
    whole = replace(lender, acoustic=acoustic, lexicon=reader.lexicon, language=reader.language)
    whole = replace(whole, spells=reader.spells)
    part = whole.for_phones(spoken).acoustic if lender.takes_ipa else acoustic
    utterances = _make_utterances(setup, corpus, part)
    has_counterpart = {name: name in own or bool(sound) for name, sound in sounds.items()}
    try:
        borrowing.check_counterparts(part, has_counterpart, utterances, mapper)
    except CannotBorrow as reason:
        if is_asked_for:
            raise StructlatError(f"cannot start from the initial model: {reason}") from None
        raise
    _tell_of(utterances)
    return Borrowed(whole, part, utterances)
