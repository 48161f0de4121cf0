"""The rows of one call, with their weights and their metric.

The kernels know only squared Euclidean distance. For cosine they read each row at unit length,
where that distance is twice the cosine distance.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cymeans import _kernels
from cymeans._kernels.limits import check_spread
from cymeans._threads import threads_for

# Weights are rescaled outside this range, so that their products with squares stay in float64's.
_LEAST_TOP_WEIGHT, _MOST_TOP_WEIGHT = 1e-6, 1e6
_ROWS_PER_CHUNK = 2**14


class Dataset:
    """`X` is a float32 or float64 array or canonical CSR matrix; `weights` are checked float64."""

    __slots__ = ("X", "_cost_offset", "_cost_scale", "cosine", "rows")

    def __init__(
        self,
        X: Any,
        weights: np.ndarray | None,
        cosine: bool,
        n_clusters: int,
        n_threads: int | None,
    ) -> None:
        self.X = X
        self.cosine = cosine
        self._cost_scale = 0.5 if cosine else 1.0
        self._cost_offset = 0.0
        if weights is not None and not _LEAST_TOP_WEIGHT <= weights.max() <= _MOST_TOP_WEIGHT:
            exponent = math.frexp(weights.max())[1] - 1
            weights = np.ldexp(weights, -exponent)
            self._cost_scale *= 2.0**exponent
        self.rows = _kernels.active.Rows(X, weights, threads_for(X, n_clusters, n_threads), cosine)

    def set_zero_rows_aside(self) -> bool:
        """For cosine, take the weight from rows without a direction; say if any row keeps one."""
        if not self.cosine or not (zero := self.zero_rows()).any():
            return True
        weights = np.ones(len(zero)) if self.rows.weights is None else self.rows.weights.copy()
        self._cost_offset = 2 * float(weights[zero].sum())
        weights[zero] = 0
        self.rows = _kernels.active.Rows(self.X, weights, self.rows.n_threads, True)
        return bool(weights.any())

    def check_spread(self, cost: float) -> None:
        """`cost` is as the kernels count it."""
        if not self.cosine:
            check_spread(self.X, "X", cost)

    @property
    def resolution(self) -> float:
        """The squared distance up to which a row counts as lying at its centre."""
        if not self.cosine:
            return 0.0
        return (5e-7 if self.X.dtype == np.float32 else 1e-14) ** 2  # scaling to length 1 rounds

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        return chunks_of(self.rows.weights, self.X.shape[0])

    def subset(self, rows: np.ndarray, weights: np.ndarray) -> Dataset:
        """A copy of some rows, with new weights of at most 1."""
        subset = copy.copy(self)
        subset.X = np.ascontiguousarray(self.X[rows]) if self.is_dense else self.X[rows]
        uniform = weights.min() == 1
        subset.rows = _kernels.active.Rows(
            subset.X, None if uniform else weights, self.rows.n_threads, self.cosine
        )
        return subset

    @property
    def is_dense(self) -> bool:
        return type(self.X) is np.ndarray

    def centers_from(self, means: np.ndarray) -> np.ndarray:
        """The centres of clusters with these means."""
        if self.cosine:
            means = _scale_rows(means)
            means[~means.any(axis=1), 0] = 1  # where rows cancel, any direction is as good
        return means.astype(self.X.dtype, copy=False)

    def inertia(self, cost: float) -> float:
        """A cost from the kernels in the user's terms."""
        return (cost + self._cost_offset) * self._cost_scale

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Some rows as centres."""
        return self.rows.take(indices).astype(self.X.dtype, copy=False)

    def nearest(self, centers: np.ndarray) -> np.ndarray:
        """One assignment, with no bounds kept for another."""
        labels = _kernels.active.make_assigner(self.rows, len(centers), False).assign(centers)
        if self.cosine:
            labels[self.zero_rows()] = 0
        return labels

    def label_zero_rows(self, labels: np.ndarray) -> None:
        """Give the label of `nearest` to the rows that were set aside."""
        if self.cosine and self.rows.weights is not None:
            labels[self.zero_rows()] = 0

    def distances(self, centers: np.ndarray, squared: bool = False) -> np.ndarray:
        table = _kernels.active.distance_table(self.rows, centers, squared or self.cosine)
        if self.cosine:
            table /= 2
            table[self.zero_rows()] = 1
            if squared:
                table *= table
        return table

    def zero_rows(self) -> np.ndarray:
        origin = np.zeros((1, self.X.shape[1]))
        return _kernels.active.own_distances(self.rows, origin) == 0


def chunks_of(weights: np.ndarray | None, n_rows: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Ranges of rows with their weights, small enough for temporary arrays and for Ctrl-C."""
    for start in range(0, n_rows, _ROWS_PER_CHUNK):
        span = slice(start, min(start + _ROWS_PER_CHUNK, n_rows))
        yield span, np.ones(span.stop - start) if weights is None else weights[span]


def _scale_rows(matrix: np.ndarray) -> np.ndarray:
    return _kernels.active.Rows(matrix, None, 1, True).take(np.arange(len(matrix)))


def at_unit_length(centers: np.ndarray, name: str) -> np.ndarray:
    """Centres scaled for cosine; the same array if only rounding keeps them from unit length."""
    origin = np.zeros((1, centers.shape[1]))
    squares = _kernels.active.own_distances(_kernels.active.Rows(centers, None, 1), origin)
    if abs(squares - 1).max() <= 16 * np.finfo(centers.dtype).eps:
        return centers
    scaled = _scale_rows(centers)
    if not (has_direction := scaled.any(axis=1)).all():
        raise ValueError(
            f"Row {has_direction.argmin()} of {name} is all zeros, which has no direction for "
            "metric='cosine'."
        )
    return scaled
