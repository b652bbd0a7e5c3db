"""The entities that a sentence's IOB2 tags mark."""

from collections.abc import Sequence

Entity = tuple[int, int, str]  # its first token, the token after its last, and its type


def entities_of(tags: Sequence[str]) -> list[Entity]:
    """An I- tag that follows no entity of its type starts one."""
    found: list[Entity] = []
    for place, tag in enumerate(tags):
        if tag[0] == "I" and found and found[-1][1:] == (place, tag[2:]):
            found[-1] = found[-1][0], place + 1, tag[2:]
        elif tag != "O":
            found.append((place, place + 1, tag[2:]))
    return found
