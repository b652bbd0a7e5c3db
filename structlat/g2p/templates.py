"""The transducer's feature templates. A model stores its own, so these are only the defaults.

Words are read from the end, so a negative offset looks toward the end of the word, where the
phones are already chosen.
"""

import numpy as np

from structlat.kernels.layouts import (
    HIGH,
    LOW,
    MARK_SHIFT,
    ORDER,
    PHONE_BITS,
    SOUNDS,
    TRAIT,
    VOWEL_SHIFT,
)
from structlat.ragged import Ints

# Views of a word: one integer a letter. Those from ENDING on describe its place in the word;
# STEM is the whole word up to the letter.
LETTER, CLASS, VOWEL, CASE, ENDING, BEGINNING, SYLLABLE, NEXT_VOWEL, STEM = range(9)
# Traits of a reading.
WHOLE, FIRST, LAST, MODIFIERS = range(4)

ONE_PHONE, TWO_PHONES = (1 << PHONE_BITS) - 1, (1 << 2 * PHONE_BITS) - 1
LAST_VOWEL = ONE_PHONE << VOWEL_SHIFT
MARKS = 3 << MARK_SHIFT  # how many phones so far bear the mark that words have one of

LONGEST_NGRAM = 6  # readings

LetterTemplate = tuple[int, int, int, int, int, int]


def _row(view: int, low: int, high: int, order: int = 0, sounds: int = 0) -> LetterTemplate:
    return view, low, high, order, sounds, -1


def _shared(
    trait: int, view: int = LETTER, low: int = 0, high: int = -1, sounds: int = 0
) -> LetterTemplate:
    return view, low, high, 0, sounds, trait


BARE_LETTER = _row(LETTER, 0, 0)


def letter_templates(small: bool, has_modifiers: bool = True) -> list[LetterTemplate]:
    """Return the default templates. Only a small lexicon gains from wide windows and classes.

    Only a large lexicon has enough words to show how their ends decide which vowels are stressed.
    If a large lexicon marks no stress, tone or length, most templates for those are left out.
    """
    windows = [(low, high) for low in range(-4, 1) for high in range(5) if high - low <= 5]
    widest = [(0, 5), (-1, 5), (-2, 4), (-3, 3)] if small else []
    of_classes = [(-1, 0), (0, 1), (-1, 1), (-2, 2)] if small else []
    with_last_vowel = [LETTER] if small else [LETTER, ENDING, BEGINNING]
    neighbours = [(-1, -1), (1, 1), (-2, -1), (1, 2)]
    of_modifiers = [
        *(_shared(MODIFIERS, LETTER, *span) for span in neighbours),
        _shared(MODIFIERS, VOWEL, -2, 2),
        _shared(MODIFIERS, SYLLABLE, 0, 0),
    ]
    return [
        *(_row(LETTER, *span) for span in windows + widest),
        *(_row(STEM, low, low) for low in (0, -1, -2, -3)),
        *(_row(CLASS, *span) for span in of_classes),
        *(_row(VOWEL, *span) for span in [(-1, 1), (-2, 2), (-3, 0), (0, 3), (-4, 1), (-1, 4)]),
        *(_row(view, 0, 0) for view in (CASE, ENDING, BEGINNING, SYLLABLE, NEXT_VOWEL)),
        *(of_modifiers if small or has_modifiers else ()),
        _shared(LAST, LETTER, 1, 1),
        _shared(FIRST, LETTER, -1, -1),
        _shared(FIRST, NEXT_VOWEL, 0, 0),
        *(_row(LETTER, -order, 0, order) for order in range(1, LONGEST_NGRAM + 1)),
        _row(LETTER, 0, 0, sounds=ONE_PHONE),
        _row(LETTER, 0, 0, sounds=TWO_PHONES),
        *(_row(view, 0, 0, sounds=LAST_VOWEL) for view in with_last_vowel),
        _shared(WHOLE, sounds=ONE_PHONE),
        _shared(WHOLE, sounds=TWO_PHONES),
        _shared(MODIFIERS, sounds=ONE_PHONE),
        _shared(MODIFIERS, sounds=LAST_VOWEL),
        _shared(MODIFIERS, VOWEL, 0, 0, sounds=MARKS),
    ]


def group_of(templates: Ints) -> Ints:
    """Number each template's group: static rows, static shared, stateful rows, stateful shared."""
    stateful = (templates[:, ORDER] > 0) | (templates[:, SOUNDS] != 0)
    return 2 * stateful + (templates[:, TRAIT] >= 0)


def template_array(templates: list[LetterTemplate]) -> Ints:
    array = np.array(templates, np.int64)
    return array[np.argsort(group_of(array), kind="stable")]


def is_valid(templates: Ints) -> bool:
    lowest = [LETTER, -99, -99, 0, 0, -1]
    highest = [STEM, 99, 99, LONGEST_NGRAM, 1 << 62, MODIFIERS]
    return bool(
        templates.shape[1:] == (6,)
        and 0 < len(templates) <= 1000
        and ((lowest <= templates) & (templates <= highest)).all()
        and (templates[:, HIGH] >= templates[:, LOW] - 1).all()
        and (np.diff(group_of(templates)) >= 0).all()
    )
