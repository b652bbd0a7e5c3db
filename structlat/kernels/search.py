"""A priority queue and a visited set for best-first searches."""

from structlat.kernels.jit import inline, inner
from structlat.ragged import Floats, Ints


@inline
def _before(priority: Floats, first: int, second: int) -> bool:
    # Among equals the newest goes first, so a search dives through ties instead of fanning out.
    return priority[first] > priority[second] or (
        priority[first] == priority[second] and first > second
    )


@inner
def push(heap: Ints, size: int, priority: Floats, node: int) -> int:
    """Add a node to a max-heap and return the new size."""
    hole = size
    while hole > 0 and _before(priority, node, heap[(hole - 1) >> 1]):
        heap[hole] = heap[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap[hole] = node
    return size + 1


@inner
def drop_top(heap: Ints, size: int, priority: Floats) -> int:
    """Remove `heap[0]` and return the new size."""
    size -= 1
    node, hole = heap[size], 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and _before(priority, heap[child + 1], heap[child]):
            child += 1
        if not _before(priority, heap[child], node):
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = node
    return size


@inner
def first_visit(visited: Ints, key: int) -> bool:
    """Record a hash in a zeroed table whose length is a power of two; say whether it was new."""
    key |= 1
    cell = (key >> 20) & (len(visited) - 1)
    while visited[cell] != 0:
        if visited[cell] == key:
            return False
        cell = (cell + 1) & (len(visited) - 1)
    visited[cell] = key
    return True
