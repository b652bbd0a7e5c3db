"""Labels that are unknown, or known only to be one of a few. Training keeps them latent."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence, Set
from itertools import chain
from typing import TypeVar

from structlat.arguments import IGNORE_INDEX
from structlat.chunk_tags import Bigrams
from structlat.errors import StructlatError, warn
from structlat.io.tags.column_checks import ENOUGH_TOKENS, why_nothing_to_score

Label = str | int | float
Reference = Label | frozenset[Label]  # what is known of one token's label
GivenLabel = Label | Set[Label] | None
Plain = TypeVar("Plain", bound=Label)

UNKNOWN = frozenset[Label]()  # any label at all


def unknown_marks(unknown_label: Label | None) -> set[Label | None]:
    return {None, IGNORE_INDEX, str(IGNORE_INDEX), unknown_label}


def as_references(
    sentences: Sequence[Sequence[GivenLabel]], unknown_label: Label | None, first: int = 0
) -> list[list[Reference]]:
    """Return each token's label, set of labels, or UNKNOWN. `first` numbers the first sentence."""
    marks = unknown_marks(unknown_label)
    try:
        if not any(isinstance(x, Set) or x in marks for x in set(chain.from_iterable(sentences))):
            return sentences  # type: ignore[return-value]
    except TypeError:  # a set cannot be hashed
        pass

    def reference(given: GivenLabel, sentence: int) -> Reference:
        options = given if isinstance(given, Set) else [given]
        if isinstance(given, frozenset) and given == UNKNOWN:
            return UNKNOWN
        if not options or not all(isinstance(option, Hashable) for option in options):
            raise StructlatError(
                f"sentence {sentence} has the label {given!r:.60}. Give a label, a set of the "
                "labels that it may be, or None if it is unknown"
            )
        if not marks.isdisjoint(options):
            return UNKNOWN
        labels = frozenset(option for option in options if option is not None)
        return labels if len(labels) > 1 else next(iter(labels))

    return [[reference(x, n) for x in labels] for n, labels in enumerate(sentences, first)]


def is_partial(reference: object) -> bool:
    return isinstance(reference, frozenset)


def allowed_by(reference: Reference, labels: Collection[Label] = ()) -> Collection[Label]:
    """Return the labels that a token may have: all of `labels`, if nothing is known of it."""
    return (reference or labels) if isinstance(reference, frozenset) else (reference,)


def plain_bigrams(bigrams: Bigrams) -> Bigrams:
    """Count a label with an unsure neighbour as following itself, for telling the scheme.

    Every scheme that is told by its faults allows that, so such a label favours none.
    """
    plain = Counter({pair: n for pair, n in bigrams.items() if not any(map(is_partial, pair))})
    for before, after in bigrams.keys() - plain.keys():
        for label in allowed_by(after):
            plain[label, label] += bigrams[before, after]
    return plain


def completed(references: Iterable[Reference], prediction: Iterable[Label]) -> list[Label]:
    """Return the reference, with each open label as predicted wherever that is allowed."""
    return [
        label if label in (allowed := allowed_by(reference, [label])) else min(allowed)
        for reference, label in zip(references, prediction, strict=True)
    ]


def keep_known(
    labels: Sequence[Sequence[Plain | Set[Plain] | None]],
    predictions: list[list[Plain]],
    unknown_label: Label | None,
) -> tuple[list[list[Plain]], list[list[Plain]]]:
    """Return plain references and their predictions, without the tokens of unknown label."""
    references = as_references(labels, unknown_label)
    if sum(map(len, references)) >= ENOUGH_TOKENS:  # a few sentences may well have no entity
        written = {label for x in set(chain.from_iterable(references)) for label in allowed_by(x)}
        if fault := why_nothing_to_score(written, set(chain.from_iterable(predictions))):
            if written != {"O"}:
                raise StructlatError(fault)
            warn("the reference has no entities, so each that is found counts as an error")
    if references is labels:
        return references, predictions  # type: ignore[return-value]
    kept_references, kept_predictions = [], []
    for known, predicted in zip(references, predictions, strict=True):
        places = [place for place, reference in enumerate(known) if reference != UNKNOWN]
        kept_predictions.append([predicted[place] for place in places])
        kept_references.append(completed((known[p] for p in places), kept_predictions[-1]))
    return kept_references, kept_predictions  # type: ignore[return-value]
