"""Putting text together, without the GIL."""

from structlat.kernels.jit import kernel, unsigned
from structlat.ragged import Ints


@kernel
def join_rows(text: Ints, starts: Ints, ends: Ints, tails: Ints, chosen: Ints, joined: Ints) -> int:
    """Write each range of the text, and then its chosen row of `tails`. Returns the length.

    A tail's last number is its length. All of it is copied, and the next row overwrites the rest.
    """
    length = 0
    for row in range(len(starts)):
        for place in range(starts[row], ends[row]):
            joined[unsigned(length + place - starts[row])] = text[unsigned(place)]
        length += ends[row] - starts[row]
        tail = tails[chosen[row]]
        for place in range(len(tail)):
            joined[unsigned(length + place)] = tail[place]
        length += tail[-1]
    return length
