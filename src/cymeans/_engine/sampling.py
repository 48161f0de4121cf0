"""Weighted samples whose cost for any centres estimates that of all the rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cymeans import _kernels
from cymeans._engine.dataset import Dataset, chunks_of

_NO_ROWS = np.empty(0, np.intp)


def rows_at(
    shares: np.ndarray | None, n_rows: int, fractions: np.ndarray, excluded: np.ndarray = _NO_ROWS
) -> np.ndarray:
    """The rows at some fractions of the cumulative shares, which are all equal if None."""
    if shares is None and not len(excluded):
        return np.minimum(fractions * n_rows, n_rows - 1).astype(np.intp)

    def remaining_shares() -> Iterator[tuple[int, np.ndarray]]:
        for span, chunk in chunks_of(shares, n_rows):
            if len(excluded):
                chunk = chunk.copy()
                chunk[excluded[(span.start <= excluded) & (excluded < span.stop)] - span.start] = 0
            yield span.start, chunk

    edges = np.cumsum([0, *(chunk.sum() for _, chunk in remaining_shares())])
    order = fractions.argsort(kind="stable")
    targets = np.minimum(fractions[order] * edges[-1], np.nextafter(edges[-1], 0))
    cuts = targets.searchsorted(edges)
    rows = np.empty(len(targets), np.intp)
    for index, (first, chunk) in enumerate(remaining_shares()):
        if len(part := targets[cuts[index] : cuts[index + 1]]):
            totals = chunk.cumsum()
            # Whatever rounding leaves over, a draw lands on a row that has a share.
            part = np.minimum(part - edges[index], np.nextafter(totals[-1], 0))
            rows[order[cuts[index] : cuts[index + 1]]] = first + totals.searchsorted(part, "right")
    return rows


def importance(data: Dataset, centers: np.ndarray) -> np.ndarray:
    """Each row's share of the cost, plus its share of its cluster: its "sensitivity".

    The first keeps rows that are far from every centre in a sample; the second, small clusters.
    """
    labels = data.nearest(centers)
    shares = _kernels.active.own_distances(data.rows, centers, labels)
    cost, cluster_weights = 0.0, np.zeros(len(centers))
    for span, weights in data.chunks():
        cost += float((shares[span] * weights).sum())
        cluster_weights += np.bincount(labels[span], weights, len(centers))
    floors = 1 / (len(centers) * np.maximum(cluster_weights, 1e-100))
    for span, weights in data.chunks():
        shares[span] = shares[span] * weights / (cost or 1) + floors.take(labels[span]) * weights
    return shares


def draw_sample(
    data: Dataset, shares: np.ndarray | None, size: int, stream: np.random.RandomState
) -> Dataset:
    """At most `size` rows, one from each equal stretch of `shares`, so sorted data is covered."""
    fractions = (np.arange(size) + stream.random_sample(size)) / size
    rows, counts = np.unique(rows_at(shares, data.X.shape[0], fractions), return_counts=True)
    weights = counts.astype(np.float64)
    if shares is not None:
        weights *= (1 if data.rows.weights is None else data.rows.weights[rows]) / shares[rows]
    return data.subset(rows, weights / weights.max())
