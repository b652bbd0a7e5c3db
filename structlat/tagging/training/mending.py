"""Finding a corpus's scheme of chunk tags, and mending the sentences that break it."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise, product
from numbers import Number
from typing import Any

import numpy as np

from structlat.chunk_tags import (
    Bigrams,
    are_chunk_tags,
    can_follow,
    chunks_of,
    role_and_type,
    scheme_named,
    scheme_of,
    stray_labels,
    tag_counts,
    warn_of_other_spellings,
)
from structlat.errors import StructlatError, note, option, warn
from structlat.tagging.partial_labels import Label, Reference, allowed_by, is_partial


def choose_scheme(name: str | None, bigrams: Bigrams) -> str | None:
    if not tag_counts(bigrams):
        raise StructlatError("every label is unknown, so there is nothing to learn from")
    if name != "auto":
        return name and scheme_named(name)
    warn_of_other_spellings(bigrams)
    if scheme := scheme_of(bigrams):
        note(f"Took the labels as {scheme.upper()} tags; {option('scheme')} names another.")
    return scheme


def mend_tags(
    sentences: Iterator[list[Reference]], scheme: str | None, bigrams: Bigrams, known: set[Label]
) -> Iterator[list[Reference]]:
    """Return the sentences as the scheme allows them. The model already has the `known` labels."""
    if scheme is None:
        return sentences
    counts = tag_counts(bigrams)
    strays = set(stray_labels(counts))
    tags = known | counts.keys() - strays
    if not are_chunk_tags(tags):
        raise StructlatError(f"the labels are not all {scheme.upper()} tags")
    return _mend_chunks(_replace_strays(sentences, strays), scheme, tags)


def sort_labels(labels: set[Any]) -> list[Label]:
    if not (all(isinstance(x, str) for x in labels) or all(isinstance(x, Number) for x in labels)):
        raise StructlatError("labels must be all strings or all numbers")
    return sorted(label.item() if isinstance(label, np.generic) else label for label in labels)


def _mend_chunks(
    sentences: Iterable[list[Any]], scheme: str, tag_set: set[Any]
) -> Iterator[list[Reference]]:
    """Rewrite each ill-formed sentence so that it has the chunks that conlleval reads in it.

    In a sentence with partial labels, two tags that clash keep their types, and lose their roles.
    """

    @cache
    def is_legal(before: Reference, after: Reference) -> bool:
        pairs = list(product(allowed_by(before), allowed_by(after)))
        return not pairs or any(can_follow(scheme, str(a), str(b)) for a, b in pairs)

    # New tags are spelled as the corpus spells its own: BIOES, BILOU or BMES, with - or _.
    roles = {tag[0] for tag in tag_set}
    inside = "M" if "M" in roles else "I"
    last = "L" if "L" in roles else "E"
    single = "U" if "U" in roles else "S"
    joiner = next((tag[1] for tag in sorted(tag_set) if len(tag) > 1), "-")

    def tag(mark: str, kind: str) -> str:
        return f"{mark}{joiner}{kind}" if kind else mark

    def rewrite(given: list[str]) -> list[Reference]:
        tags: list[Reference] = ["O"] * len(given)
        chunks = chunks_of(given)
        starts = {(kind, start) for kind, start, _ in chunks}
        ends = {(kind, end) for kind, _, end in chunks}
        for kind, start, end in chunks:
            marks = [inside] * (end - start)
            if scheme in ("iob2", "bioes") or (scheme == "iob1" and (kind, start) in ends):
                marks[0] = "B"
            if scheme in ("ioe2", "bioes") or (scheme == "ioe1" and (kind, end) in starts):
                marks[-1] = single if marks[-1] == "B" else last
            tags[start:end] = [tag(mark, kind) for mark in marks]
        return tags

    def free_role(reference: Reference) -> Reference:
        marks = {"iob": ["B", inside], "ioe": [inside, last], "bio": ["B", inside, last, single]}
        allowed = set(allowed_by(reference))
        kinds = {role_and_type(str(label))[1] for label in allowed - {"O"}}
        allowed.update(tag(mark, kind) for kind in kinds for mark in marks[scheme[:3]])
        return frozenset(allowed) if kinds else reference

    faults = first_fault = 0
    for number, given in enumerate(sentences, 1):
        legal = list(map(is_legal, ["O", *given], [*given, "O"]))
        if all(legal):
            yield given
            continue
        faults += 1
        first_fault = first_fault or number
        if any(map(is_partial, given)):
            sides = pairwise(legal)
            yield [x if all(both) else free_role(x) for x, both in zip(given, sides, strict=True)]
        else:
            yield rewrite(given)
    if faults:
        warn(
            f"mended ill-formed {scheme.upper()} tags in {faults} of the sentences, first in "
            f"sentence {first_fault}; to learn them as they are, set the scheme to none"
        )


def _replace_strays(sentences: Iterable[list[Any]], strays: set[str]) -> Iterator[list[Any]]:
    """Yield the sentences with O for each of these labels, which a warning names."""
    named: set[str] = set()
    for number, given in enumerate(sentences, 1):
        if strays.isdisjoint(given):
            yield given
            continue
        for label in sorted(strays.intersection(given) - named):
            named.add(label)
            warn(
                f"took the label {label!r}, first in sentence {number}, as O, since it is not a "
                "chunk tag; to learn it, set the scheme to none, and if it marks a label that is "
                "missing, name it as the unknown label"
            )
        yield ["O" if label in strays else label for label in given]
