"""Training tags that break their own scheme."""

from itertools import pairwise

from structlat.errors import warn
from structlat.metrics.chunks import can_follow, chunks_of


def mended(sentences: list[list[str]], scheme: str, known: set[str]) -> list[list[str]]:
    """Rewrite each ill-formed sentence so that it has the chunks that conlleval reads in it."""
    pairs = {pair for tags in sentences for pair in pairwise(["O", *tags, "O"])}
    illegal = {pair for pair in pairs if not can_follow(scheme, *pair)}
    faulty = [
        i
        for i, tags in enumerate(sentences)
        if illegal and illegal & set(pairwise(["O", *tags, "O"]))
    ]
    roles = {tag[0] for tag in known}
    inside, last, single = (b if b in roles else a for a, b in zip("IES", "MLU", strict=True))
    gap = next((tag[1] for tag in sorted(known) if len(tag) > 1), "-")
    sentences = list(sentences)
    for index in faulty:
        tags, before = ["O"] * len(sentences[index]), ("", -1)
        for kind, start, end in chunks_of(sentences[index]):
            marks = [
                "B" if scheme != "iob1" or before == (kind, start) else "I",
                *inside * (end - start - 1),
            ]
            if scheme == "bioes":
                marks[-1] = last if len(marks) > 1 else single
            tags[start:end], before = [mark + (kind and gap + kind) for mark in marks], (kind, end)
        sentences[index] = tags
    if faulty:
        warn(
            f"mended ill-formed {scheme.upper()} tags in {len(faulty)} of the sentences, first in "
            f"sentence {faulty[0] + 1}; to learn them as they are, set the scheme to none"
        )
    return sentences
