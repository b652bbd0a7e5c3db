"""Chunk tags such as B-PER: their schemes, which may follow which, and the chunks they mark."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

from structlat.arguments import check_choice
from structlat.errors import warn

SCHEMES = ("iob2", "iob1", "ioe2", "ioe1", "bioes")
_OTHER_NAMES = {"iobes": "bioes", "bilou": "bioes"}
SCHEME_NAMES = (*SCHEMES, *_OTHER_NAMES)

_TAG = re.compile(r"([BIESLUM])(?:[-_](.+))?")
_OTHER_SPELLINGS = (
    re.compile(r"(?P<role>[BIESLUMbieslum])[-_.:/](?P<type>.+)"),  # b-per, B:PER
    re.compile(r"(?P<type>.+)[-_.:/](?P<role>[BIESLUMbieslum])"),  # PER-B
)
_ROLES = {"L": "E", "U": "S", "M": "I"}  # as BILOU and BMES spell them
_STRAY = 20  # what is this many times rarer than the rest is a slip, and does not tell the scheme

Chunk = tuple[str, int, int]  # its type, its first token, and the token after its last
Bigrams = Counter[tuple[Any, Any]]  # None is the edge of a sentence


def scheme_named(name: str) -> str:
    check_choice("scheme", name.lower() if isinstance(name, str) else name, SCHEME_NAMES)
    return _OTHER_NAMES.get(name.lower(), name.lower())


@lru_cache(maxsize=1 << 16)
def role_and_type(tag: str) -> tuple[str, str]:
    """Return the role (B, I, E, S or O) and the chunk type. Any other label counts as O."""
    match = _TAG.fullmatch(tag)
    return (_ROLES.get(match[1], match[1]), match[2] or "") if match else ("O", "")


def is_in_chunk(label: Hashable) -> bool:
    return isinstance(label, str) and role_and_type(label)[0] != "O"


@lru_cache(maxsize=1 << 16)
def usual_spelling(tag: str) -> str:
    """Return a chunk tag such as PER-B or b:PER as B-PER, and any other label as it is."""
    if not is_in_chunk(tag):
        for pattern in _OTHER_SPELLINGS:
            if match := pattern.fullmatch(tag):
                return f"{match['role'].upper()}-{match['type']}"
    return tag


def respelled(bigrams: Bigrams) -> Bigrams:
    """Return the counts with every tag in its usual spelling, and `o` as O if others change."""
    usual = {tag: usual_spelling(tag) for _, tag in bigrams if isinstance(tag, str)}
    if all(tag == spelling for tag, spelling in usual.items()):
        return bigrams
    usual["o"], counts = "O", Bigrams()
    for (before, after), count in bigrams.items():
        counts[usual.get(before, before), usual.get(after, after)] += count
    return counts


def are_chunk_tags(labels: Iterable[Hashable]) -> bool:
    tags = set(labels) - {"O"}
    if not tags or not all(map(is_in_chunk, tags)):
        return False
    typed = any(len(str(tag)) > 1 for tag in tags)
    return typed or ("B" in tags and bool(tags & {"I", "E"}))


def stray_labels(counts: Mapping[Any, int]) -> list[str]:
    """Return the few labels, such as `_` or `o`, that are not chunk tags where nearly all are."""
    inside = {label: count for label, count in counts.items() if is_in_chunk(label)}
    others = [label for label in counts if label not in inside and label != "O"]
    are_few = _STRAY * sum(counts[label] for label in others) <= sum(inside.values())
    are_strings = all(isinstance(label, str) for label in others)
    return others if are_few and are_strings and are_chunk_tags(inside) else []


def tag_bigrams(sentences: Iterable[Sequence[Hashable]]) -> Bigrams:
    """Count how often each tag follows each other one."""
    return Counter(pairwise(chain([None], chain.from_iterable([*s, None] for s in sentences))))


def tag_counts(bigrams: Bigrams) -> Counter[Any]:
    counts = Counter[Any]()
    for (_, tag), count in bigrams.items():
        if tag is not None:
            counts[tag] += count
    return counts


def _mark_chunks(counts: Mapping[Hashable, int]) -> bool:
    return are_chunk_tags(counts.keys() - stray_labels(counts))


def warn_of_other_spellings(bigrams: Bigrams) -> None:
    """Tags such as PER-B are scored as chunks, but a tagger learns only the usual spelling so."""
    counts = tag_counts(bigrams)
    if not _mark_chunks(counts) and _mark_chunks(tag_counts(respelled(bigrams))):
        tag = next(tag for tag in counts if isinstance(tag, str) and usual_spelling(tag) != tag)
        warn(
            f"tags such as {tag!r} are learned as plain labels, with no rule for their order "
            f"and no spans. To learn them as chunks, write them as {usual_spelling(tag)!r}"
        )


def scheme_of(bigrams: Bigrams) -> str | None:
    """Return the scheme that these tags break least, or None if they are not chunk tags."""
    counts = tag_counts(bigrams)
    if not _mark_chunks(counts):
        return None
    roles = Counter[str]()
    for tag, count in counts.items():
        roles[role_and_type(tag)[0]] += count
    commonest = max(roles[role] for role in "BES")
    used = {role for role in "BES" if roles[role] and _STRAY * roles[role] >= commonest}
    if "S" in used or used == {"B", "E"}:
        return "bioes"

    def faults(scheme: str) -> int:
        return sum(
            count
            for (before, after), count in bigrams.items()
            if not can_follow(scheme, before or "O", after or "O")
        )

    return min(("ioe2", "ioe1") if used == {"E"} else ("iob2", "iob1"), key=faults)


def can_follow(scheme: str, before: str, after: str) -> bool:
    """Return whether two tags may be neighbours. The edges of a sentence count as O."""
    (role, kind), (next_role, next_kind) = role_and_type(before), role_and_type(after)
    same_type = "O" not in (role, next_role) and kind == next_kind
    if scheme == "bioes":
        is_open = role in "BI"
        return (same_type and next_role in "IE") if is_open else next_role in "BSO"
    if scheme in ("iob2", "iob1"):
        needs_its_type_before = "I" if scheme == "iob2" else "B"
        return next_role in "BIO" and (same_type or next_role != needs_its_type_before)
    needs_its_type_after = "I" if scheme == "ioe2" else "E"
    return next_role in "IEO" and (same_type or role != needs_its_type_after)


def chunks_of(tags: Sequence[str], strict: str | None = None) -> list[Chunk]:
    """Return the chunks by conlleval's rule, or only those that a `strict` scheme allows."""
    found, start, open_kind, last_role = [], 0, None, "O"
    for index, (role, kind) in enumerate(map(role_and_type, [*tags, "O"])):
        if open_kind is not None and (role in "BSO" or last_role in "ES" or kind != open_kind):
            found.append((open_kind, start, index))
            open_kind = None
        if open_kind is None and role != "O":
            start, open_kind = index, kind
        last_role = role
    return found if strict is None else well_formed(found, tags, strict)


def well_formed(chunks: list[Chunk], tags: Sequence[str], scheme: str) -> list[Chunk]:
    """Return those of conlleval's chunks that seqeval's strict mode counts."""
    kept = []
    for kind, start, end in chunks:
        first, last = role_and_type(tags[start])[0], role_and_type(tags[end - 1])[0]
        if scheme == "iob2":
            is_sound = first == "B"
        elif scheme == "ioe2":
            is_sound = last == "E"
        elif scheme == "bioes":
            is_sound = first in "BS" and last in "ES"
        else:
            before = tags[start - 1] if start else "O"
            after = tags[end] if end < len(tags) else "O"
            if scheme == "iob1":
                # A needless B is left off its chunk. A lone B is lost before a needless one.
                if not can_follow(scheme, before, tags[start]):
                    start += 1
                is_sound = start < end and (last != "B" or can_follow(scheme, tags[end - 1], after))
            else:
                # A lone E counts only after an E of its type.
                opens = first != "E" or role_and_type(before) == ("E", kind)
                is_sound = opens and can_follow(scheme, tags[end - 1], after)
        if is_sound:
            kept.append((kind, start, end))
    return kept
