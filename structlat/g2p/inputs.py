"""From a lexicon to the entries that can be learned, and those as a structure."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from structlat.arguments import check_count
from structlat.errors import StructlatError, warn
from structlat.g2p.alphabet import letters_of
from structlat.g2p.defaults import LOSSES, SMALL_LEXICON, Beam
from structlat.g2p.em_alignment import LONGEST_READING
from structlat.g2p.model import TransducerModel
from structlat.g2p.structure import Transducer
from structlat.io.lexicons.lexicon import Entry, Lexicon, entries_of
from structlat.io.text import without_invisibles
from structlat.kernels.lattice import MAX_REFERENCES
from structlat.learn.folds import cross_fit
from structlat.losses import Edit, Function, Hamming, SequenceLoss
from structlat.ragged import Ints
from structlat.search.k_best import Example, Judge

Result = TypeVar("Result")


def keep_learnable(lexicon: Lexicon) -> Lexicon:
    """Return the lexicon without its entries that have too many phones, which a warning lists."""
    entries = entries_of(lexicon)
    if not "".join(lexicon).isprintable():
        if changed := [word for word, _ in entries if without_invisibles(word) != word]:
            warn(f"dropped invisible characters from {len(changed)} words, such as {changed[0]!r}")
        entries = [(without_invisibles(word), phones) for word, phones in entries]
    unsplit = {phones[0] for _, phones in entries if len(phones) == 1 and len(phones[0]) > 3}
    if len(unsplit) > max(len(entries) / 2, 10):
        raise StructlatError(
            f"pronunciations such as {min(unsplit)!r} need spaces between their phones"
        )
    kept: Lexicon = {}
    skipped = []
    for word, phones in entries:
        if len(phones) > LONGEST_READING * len(letters_of(word)):
            skipped.append((word, phones))
        else:
            kept.setdefault(word, []).append(phones)
    report_skipped(skipped, f"they have over {LONGEST_READING} phones a letter")
    if not kept:
        raise StructlatError("no entry of the lexicon can be learned")
    return kept


def report_skipped(entries: list[Entry], reason: str) -> None:
    if entries:
        listing = "".join(f"\n  {word}\t{' '.join(phones)}" for word, phones in entries)
        warn(f"skipped {len(entries)} of the entries, since {reason}:{listing}")


def is_small(lexicon: Lexicon) -> bool:
    return sum(map(len, lexicon)) < SMALL_LEXICON


def scoring_loss(given: object) -> SequenceLoss | Function:
    """Return the loss on held-out words, which have no first alignment for Hamming loss."""
    loss = LOSSES.resolve(given)
    return Edit() if isinstance(loss, Hamming) else loss


def deal_words(lexicon: Lexicon, folds: int, seed: int) -> Ints:
    """Return a random fold for each word."""
    check_count("seed", seed, 0)
    return np.random.default_rng(seed).permutation(len(lexicon)) % folds


def select_words(lexicon: Lexicon, indices: Ints) -> Lexicon:
    return dict(map(list(lexicon.items()).__getitem__, indices.tolist()))


def cross_fit_words(
    lexicon: Lexicon, folds: int, seed: int, fit: Callable[[Lexicon, Lexicon], Result], purpose: str
) -> Iterator[Result]:
    """Call `cross_fit` with a function of two lexicons: a fold, and the other words."""

    def fit_indices(held_out: Ints, kept: Ints) -> Result:
        return fit(select_words(lexicon, held_out), select_words(lexicon, kept))

    return cross_fit(deal_words(lexicon, folds, seed), fit_indices, purpose)


def structure_of(
    model: TransducerModel, lexicon: Lexicon, loss: SequenceLoss | Hamming | Function, beam: Beam
) -> Transducer:
    """Return an example for each word, whose references are its pronunciations.

    Hamming loss is against one alignment, so under it each pronunciation is an example.
    """
    together = 1 if isinstance(loss, Hamming) else MAX_REFERENCES
    examples = [
        (word, variants[start : start + together])
        for word, variants in lexicon.items()
        for start in range(0, len(variants), together)
    ]
    spellings = model.alphabet.encode_words([word for word, _ in examples])
    references = model.references([variants for _, variants in examples])
    data = Transducer(model.machine, len(model.weights), spellings, references, beam=beam)
    searched = judge_of(model, examples, loss) if isinstance(loss, Function) else loss
    return replace(data, loss=searched)


def judge_of(
    model: TransducerModel,
    examples: Iterable[tuple[str, list[list[str]]]],
    loss: SequenceLoss | Function,
) -> Judge:
    loss = loss if isinstance(loss, Function) else Function(loss)
    named = [Example(f"the word {word!r}", variants) for word, variants in examples]
    return Judge(loss.function, loss.k, model.alphabet.phones, named, backward=True).calibrated()
