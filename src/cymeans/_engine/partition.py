"""The rows' labels, and the cluster sums that follow them."""

from __future__ import annotations

import numpy as np

from cymeans import _kernels


class Partition:
    def __init__(self, rows: _kernels.active.Rows, n_clusters: int) -> None:
        self.rows = rows
        self._assigner = _kernels.active.make_assigner(rows, n_clusters, True)
        self.labels = self._assigner.labels
        self.sums = _kernels.active.ClusterSums(rows, n_clusters)

    def assign(self, centers: np.ndarray) -> int:
        """Give each row its nearest centre; return how many changed cluster."""
        return self.sums.follow(self._assigner.assign(centers))

    def move(self, rows: np.ndarray, clusters: np.ndarray | int) -> None:
        """Put some rows in other clusters, whatever their nearest centre."""
        self._assigner.relabel(rows, np.full(len(rows), clusters, np.int32))
        self.sums.follow(self.labels)


def nearest_labels(rows: _kernels.active.Rows, centers: np.ndarray) -> np.ndarray:
    """One assignment, with no bounds kept for another."""
    return _kernels.active.make_assigner(rows, len(centers), False).assign(centers)
