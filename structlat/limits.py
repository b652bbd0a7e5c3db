"""The sizes past which structlat refuses, before it takes the memory. See docs/limits.md."""

from structlat.errors import StructlatError

MOST_RESULTS = 10_000  # k, for k best
MOST_STATES = 4096  # of a chain
MOST_CELLS = 1 << 29  # of one search's table
LONGEST_WORD = 1000
LONGEST_LINE = 1 << 24
MOST_PHONES = 500  # of a speech model
LONGEST_AUDIO = 4 * 3600  # seconds


def check_cells(cells: int, what: str) -> None:
    if cells > MOST_CELLS:
        raise StructlatError(
            f"the search is too large: {what} is {cells:,}, and the limit is {MOST_CELLS:,}. "
            "Split the input into shorter sequences"
        )
