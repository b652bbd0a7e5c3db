"""The 19 attributes a token of CRF++'s chunking example, as (column, offsets) and as a template."""

WINDOWS = [
    *((0, (offset,)) for offset in range(-2, 3)),
    *((0, (offset, offset + 1)) for offset in (-1, 0)),
    *((1, tuple(range(first, first + n))) for n in (1, 2, 3) for first in range(-2, 4 - n)),
]
TEMPLATE = (
    "".join(
        f"U{index:02}:{'/'.join(f'%x[{offset},{column}]' for offset in offsets)}\n"
        for index, (column, offsets) in enumerate(WINDOWS)
    )
    + "B\n"
)
