"""The sizes past which structlat refuses, before it takes the memory. See docs/limits.md."""

from structlat.errors import StructlatError

MAX_GAZETTEER_TYPES = 200
MAX_K_BEST = 10_000
MAX_STATES = 4096  # of a chain
MAX_CELLS = 1 << 29  # of one search's table
MAX_WORD_LENGTH = 1000
MAX_LATTICE_ARCS = 1 << 27  # of one word, in G2P's exact search
MAX_SENTENCE_LINES = 2_000_000  # in a column file
MAX_LINE_LENGTH = 1 << 24
MAX_PHONES = 500  # of a speech model
MAX_AUDIO_SECONDS = 4 * 3600


def check_cells(cells: int, what: str) -> None:
    if cells > MAX_CELLS:
        raise StructlatError(
            f"the search is too large: {what} is {cells:,}, and the limit is {MAX_CELLS:,}. "
            "Split the input into shorter sequences"
        )
