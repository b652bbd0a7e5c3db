"""The sizes past which structlat refuses, before it takes the memory. See docs/limits.md."""

from structlat.errors import StructlatError

MAX_GAZETTEER_TYPES = 200
MAX_K_BEST = 10_000
MAX_BEAM = 100_000  # prefixes, in CTC's beam search
# That search multiplies probabilities, and a float holds factors from about e^-700 to e^700.
MAX_BONUS = 500  # nats, for a word or a whole hot phrase
MAX_LM_WEIGHT = 20
MAX_HOT_PHRASE_SYMBOLS = 100_000  # over all the ways to pronounce one phrase
MAX_NGRAM_ORDER = 100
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
