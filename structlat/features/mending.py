"""Training tags that break their own scheme."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from structlat.errors import warn
from structlat.metrics.chunks import can_follow, chunks_of


def mended(sentences: Iterable[list[str]], scheme: str, known: set[str]) -> Iterator[list[str]]:
    """Rewrite each ill-formed sentence so that it has the chunks that conlleval reads in it."""
    legal, roles = cache(partial(can_follow, scheme)), {tag[0] for tag in known}
    inside, last, single = (b if b in roles else a for a, b in zip("IES", "MLU", strict=True))
    gap = next((tag[1] for tag in sorted(known) if len(tag) > 1), "-")
    faults = first = 0
    for number, given in enumerate(sentences, 1):
        if all(map(legal, ["O", *given], [*given, "O"])):
            yield given
            continue
        faults, first = faults + 1, first or number
        tags, before = ["O"] * len(given), ("", -1)
        for kind, start, end in chunks_of(given):
            marks = [
                "B" if scheme != "iob1" or before == (kind, start) else "I",
                *inside * (end - start - 1),
            ]
            if scheme == "bioes":
                marks[-1] = last if len(marks) > 1 else single
            tags[start:end], before = [mark + (kind and gap + kind) for mark in marks], (kind, end)
        yield tags
    if faults:
        warn(
            f"mended ill-formed {scheme.upper()} tags in {faults} of the sentences, first in "
            f"sentence {first}; to learn them as they are, set the scheme to none"
        )
