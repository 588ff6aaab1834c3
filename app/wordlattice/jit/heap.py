"""A binary min-heap of (key, value) rows, for use inside kernels."""

from wordlattice.core.arrays import Longs
from wordlattice.jit.compile import inner


@inner
def push(heap: Longs, size: int, key: int, value: int) -> int:
    """Add an entry and return the new size. The caller keeps within the heap's room."""
    at = size
    while at > 0 and heap[(at - 1) >> 1, 0] > key:
        parent = (at - 1) >> 1
        heap[at, 0], heap[at, 1] = heap[parent, 0], heap[parent, 1]
        at = parent
    heap[at, 0], heap[at, 1] = key, value
    return size + 1


@inner
def pop(heap: Longs, size: int) -> int:
    """Remove row 0, which has the least key, and return the new size."""
    size -= 1
    key, value = heap[size, 0], heap[size, 1]
    at, child = 0, 1
    while child < size:
        child += heap[child + 1, 0] < heap[child, 0]  # row `size` still holds `key`, so this stays in range
        if heap[child, 0] >= key:
            break
        heap[at, 0], heap[at, 1] = heap[child, 0], heap[child, 1]
        at, child = child, 2 * child + 1
    heap[at, 0], heap[at, 1] = key, value
    return size
