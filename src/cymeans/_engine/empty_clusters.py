"""Ways to give rows to a cluster that has none.

Each takes the partition and the centres that produced it, and returns how many rows it moved. None
empties another cluster or separates equal rows for ever, so a fit ends even when there are fewer
distinct rows than clusters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from cymeans import _kernels
from cymeans._engine.partition import Partition
from cymeans._engine.randomness import Randomness

Refill = Callable[[Partition, np.ndarray, Randomness], int]

_VALUES_PER_CHUNK = 2**18  # bounds the temporary arrays


def _take_farthest(partition: Partition, centers: np.ndarray, randomness: Randomness) -> int:
    # Each other cluster may have to keep one of them, so n_clusters rows are enough.
    return _hand_over(partition, _top_distinct(_distances(partition, centers), len(centers)))


def _take_random(partition: Partition, centers: np.ndarray, randomness: Randomness) -> int:
    keys = _distances(partition, centers)
    weights = partition.rows.weights
    for start in range(0, len(keys), _VALUES_PER_CHUNK):
        chunk = slice(start, start + _VALUES_PER_CHUNK)
        # The largest of weight / exponential is a draw by weight (Efraimidis and Spirakis, 2006).
        waits = randomness.stream.standard_exponential(len(keys[chunk]))
        keys[chunk] = (keys[chunk] > 0) * (1 if weights is None else weights[chunk]) / waits
    return _hand_over(partition, _top_distinct(keys, len(centers)))


def _split_largest(partition: Partition, centers: np.ndarray, randomness: Randomness) -> int:
    sums = partition.sums
    n_moved = 0
    for cluster in np.flatnonzero(np.equal(sums.sizes(), 0)):
        divisible_weights = np.where(np.greater(sums.spreads(), 0), sums.weights(), 0)
        if not divisible_weights.any():
            break
        half = _far_half(partition, int(divisible_weights.argmax()))
        partition.move(half, int(cluster))
        n_moved += len(half)
    return n_moved


def _keep(partition: Partition, centers: np.ndarray, randomness: Randomness) -> int:
    return 0


REFILLS: dict[str, Refill] = {
    "farthest": _take_farthest,
    "random": _take_random,
    "split": _split_largest,
    "keep": _keep,
}


def _distances(partition: Partition, centers: np.ndarray) -> np.ndarray:
    """Each row's squared distance to its centre; zero for a row without weight."""
    distances = _kernels.active.own_distances(partition.rows, centers, partition.labels)
    if partition.rows.weights is not None:
        distances[partition.rows.weights == 0] = 0
    return distances


def _top_distinct(keys: np.ndarray, count: int) -> np.ndarray:
    """The first row with each of the `count` largest positive keys, largest first.

    Equal rows have equal distances, and only one of them is of use as a centre.
    """
    top = np.empty(0, np.intp)
    start = 0
    while start < len(keys):
        # Small chunks first: they raise the floor, which then excludes most of the later rows.
        stop = start + min(start + 4 * count, _VALUES_PER_CHUNK)
        floor = keys[top[0]] if len(top) == count else 0
        rows = np.concatenate([top, start + np.flatnonzero(keys[start:stop] > floor)])
        top = rows[np.unique(keys[rows], return_index=True)[1][-count:]]
        start = stop
    return top[::-1]


def _hand_over(partition: Partition, candidates: Iterable[int]) -> int:
    """Move one candidate to each empty cluster, passing over any that is the last in its own."""
    sizes = partition.sums.sizes()
    empty = np.flatnonzero(np.equal(sizes, 0))
    taken: list[int] = []
    for row in candidates:
        if len(taken) == len(empty):
            break
        donor = partition.labels[row]
        if sizes[donor] > 1:
            sizes[donor] -= 1
            taken.append(row)
    partition.move(np.array(taken, np.intp), empty[: len(taken)])
    return len(taken)


def _far_half(partition: Partition, cluster: int) -> np.ndarray:
    """The rows that lie beyond a cluster's mean, on the side of its farthest row."""
    X, weights = partition.rows.array, partition.rows.weights
    members = np.flatnonzero(partition.labels == cluster)
    if weights is not None:
        members = members[weights[members] > 0]
    mean = partition.sums.mean(cluster)
    chunks = np.array_split(members, 1 + len(members) * X.shape[1] // _VALUES_PER_CHUNK)
    chunks = [chunk for chunk in chunks if len(chunk)]

    def farthest(rows: np.ndarray) -> int:
        return int(rows[np.square(X[rows] - mean).sum(axis=1).argmax()])

    direction = X[farthest(np.array([farthest(chunk) for chunk in chunks]))] - mean
    return np.concatenate(
        [chunk[((X[chunk] - mean) * direction).sum(axis=1) > 0] for chunk in chunks]
    )
