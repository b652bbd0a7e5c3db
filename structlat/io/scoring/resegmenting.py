"""Sharing out the words of an STM hypothesis among the segments of an STM reference.

Two systems cut speech at different places, and STM has no time for each word. So the words of a
channel are aligned as a whole, and each goes to the segment of the reference word that it meets.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from structlat.errors import note
from structlat.io.text import NumberedLine
from structlat.io.transcription import stm
from structlat.io.transcription.stm import Channel, StmSegment
from structlat.io.unspaced import mixed_tokens


def share_out_segments(
    channels: dict[Channel, list[StmSegment]], name: str, lines: Iterable[NumberedLine]
) -> list[str]:
    """Return the words of an STM file for each of the `scored_segments`."""
    found = stm.read_stm(name, lines)
    stm.check_channels(channels, name, {key: segments[0].line for key, segments in found.items()})
    texts, ignored = [], 0
    for key, segments in channels.items():
        spoken = [segment for segment in found.get(key, []) if segment.is_scored]
        homes = _nearest(segments, spoken)
        # By home first, so that speakers who overlap come in the reference's order.
        placed = sorted(zip(homes, spoken, strict=True), key=lambda pair: pair[0])
        scored = [(home, segment.text) for home, segment in placed if segments[home].is_scored]
        ignored += len(placed) - len(scored)
        shares = _share_out(segments, scored)
        texts += [text for text, s in zip(shares, segments, strict=True) if s.is_scored]
    if ignored:
        note(f"{name}: {ignored:,} segments lie where the reference says not to score.")
    return texts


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


def _share_out(references: list[StmSegment], hypotheses: list[tuple[int, str]]) -> list[str]:
    """Return a text for each reference, from texts that each come with their nearest one."""
    from rapidfuzz.distance import Levenshtein  # which `structlat check` need not wait for

    expected = [(n, p) for n, s in enumerate(references) if s.is_scored for p in _pieces(s.text)]
    found = [(home, piece) for home, text in hypotheses for piece in _pieces(text)]
    sides = ([_letters(piece) for _, piece in side] for side in (expected, found))
    shares: list[list[str]] = [[] for _ in references]
    for run in Levenshtein.opcodes(*sides, score_hint=64):
        start = run.src_start
        for step, (home, piece) in enumerate(found[run.dest_start : run.dest_end]):
            if run.tag == "insert":  # it stays at home, unless that would change the words' order
                before = expected[start - 1][0] if start else home
                after = expected[start][0] if start < len(expected) else max(home, before)
                shares[min(max(home, before), after)].append(piece)
            else:
                shares[expected[start + step][0]].append(piece)
    return ["".join(pieces).strip() for pieces in shares]
