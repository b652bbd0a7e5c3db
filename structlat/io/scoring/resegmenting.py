"""Sharing out the words of a CTM or STM hypothesis among the segments of an STM reference."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from structlat.errors import InputError, note, warn
from structlat.io.text import NumberedLine
from structlat.io.transcription.stm import Channel, CtmWord, StmSegment, read_ctm, read_stm
from structlat.io.unspaced import mixed_tokens


def share_out(
    channels: dict[Channel, list[StmSegment]], name: str, format: str, lines: Iterable[NumberedLine]
) -> list[str]:
    """Return the hypothesis's words for each segment that is scored."""
    if format not in ("stm", "ctm"):
        raise InputError(name, f"an STM reference needs times, as in CTM or STM, not {format}")
    found = read_ctm(name, lines) if format == "ctm" else read_stm(name, lines)
    for key in found.keys() - channels.keys():
        cause = f"the reference has no recording {key[0]!r} with a channel {key[1]!r}"
        raise InputError(name, cause, found[key][0].line)
    if silent := sorted(channels.keys() - found.keys()):
        warn(f"{name}: no words for {len(silent)} of the channels, such as {' '.join(silent[0])!r}")
    texts, ignored = [], 0
    for key, segments in channels.items():
        own: list[Any] = found.get(key, [])
        shares = _by_middle(segments, own) if format == "ctm" else _by_alignment(segments, own)
        for segment, share in zip(segments, shares, strict=True):
            if segment.is_scored:
                texts.append("".join(share).strip())
            else:
                ignored += len(share)
    if ignored:
        items = "words" if format == "ctm" else "segments"
        note(f"{name}: {ignored:,} {items} lie where the reference says not to score.")
    return texts


def _by_middle(references: list[StmSegment], words: list[CtmWord]) -> list[list[str]]:
    """Give each word to the first segment that ends after its middle, or else to the last.

    So a word between two segments is an insertion in the later one, as it is in sclite.
    """
    shares: list[list[str]] = [[] for _ in references]
    home = 0
    for word in words:
        while word.middle >= references[home].end and home < len(references) - 1:
            home += 1
        shares[home].append(f" {word.word}")
    return shares


def _nearest(references: list[StmSegment], hypotheses: list[StmSegment]) -> list[int]:
    """Return the index of the reference that each hypothesis overlaps best, or else the next."""
    starts = [segment.start for segment in references]
    latest_ends = list(accumulate((segment.end for segment in references), max))

    def nearest(segment: StmSegment) -> int:
        def shared_time(index: int) -> float:
            other = references[index]
            both = min(segment.end, other.end) - max(segment.start, other.start)
            either = max(segment.end, other.end) - min(segment.start, other.start)
            return both / either if either else 1.0

        first = bisect_right(latest_ends, segment.start)
        candidates = range(first, bisect_left(starts, segment.end))
        return max(candidates, key=shared_time, default=min(first, len(references) - 1))

    return list(map(nearest, hypotheses))


def _pieces(text: str) -> list[str]:
    """Cut the text into tokens, each with the space before it, so that they join up again."""
    return [
        " " * (place == 0) + token
        for word in text.split()
        for place, token in enumerate(mixed_tokens(word))
    ]


def _letters(piece: str) -> str:
    return "".join(filter(str.isalnum, piece.casefold()))


def _by_alignment(references: list[StmSegment], hypotheses: list[StmSegment]) -> list[list[str]]:
    """Return the pieces for each reference that is scored, and the segments within each other one.

    Two systems cut speech at different places, and STM has no time for each word. So the words are
    aligned as a whole, and each goes to the segment of the reference word that it meets.
    """
    from rapidfuzz.distance import Levenshtein  # which `structlat check` need not wait for

    shares: list[list[str]] = [[] for _ in references]
    spoken, found = [segment for segment in hypotheses if segment.is_scored], []
    # By home first, so that speakers who overlap come in the reference's order.
    placed = zip(_nearest(references, spoken), spoken, strict=True)
    for home, segment in sorted(placed, key=lambda pair: pair[0]):
        if references[home].is_scored:
            found += [(home, piece) for piece in _pieces(segment.text)]
        else:
            shares[home].append(segment.text)
    expected = [(n, p) for n, s in enumerate(references) if s.is_scored for p in _pieces(s.text)]
    sides = ([_letters(piece) for _, piece in side] for side in (expected, found))
    for run in Levenshtein.opcodes(*sides, score_hint=64):
        start = run.src_start
        for step, (home, piece) in enumerate(found[run.dest_start : run.dest_end]):
            if run.tag == "insert":  # it stays at home, unless that would change the words' order
                before = expected[start - 1][0] if start else home
                after = expected[start][0] if start < len(expected) else max(home, before)
                shares[min(max(home, before), after)].append(piece)
            else:
                shares[expected[start + step][0]].append(piece)
    return shares
