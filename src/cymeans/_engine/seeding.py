"""Ways to choose rows as starting centres. Both draw the random numbers that scikit-learn draws."""

from __future__ import annotations

import math

import numpy as np

from cymeans import _kernels
from cymeans._kernels.limits import check_spread


def plusplus_rows(
    rows: _kernels.active.Rows,
    n_clusters: int,
    stream: np.random.RandomState,
    n_trials: int | None = None,
) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): keep the best of a few draws a seed."""
    if n_trials is None:
        n_trials = 2 + int(math.log(n_clusters))
    at_once = _kernels.active.MAX_CANDIDATES
    seeder = _kernels.active.Seeder(rows, n_clusters)
    seeds = [seeder.draw(stream.random_sample())]
    seeder.add(seeds[0])
    check_spread(rows.array, "X", seeder.potential)
    for _ in range(1, n_clusters):
        candidates = list(map(seeder.draw, stream.random_sample(n_trials).tolist()))
        gains = []
        for start in range(0, n_trials, at_once):
            gains += seeder.try_rows(candidates[start : start + at_once])
        seeds.append(candidates[gains.index(max(gains))])
        seeder.add(seeds[-1])
    return np.array(seeds)


def random_rows(
    rows: _kernels.active.Rows, n_clusters: int, stream: np.random.RandomState
) -> np.ndarray:
    """Different rows, drawn by weight; they repeat only if too few have any."""
    weights = np.ones(len(rows.array)) if rows.weights is None else rows.weights
    weights = weights / weights.sum()
    count = min(n_clusters, int(np.count_nonzero(weights)))
    return np.resize(stream.choice(len(weights), count, replace=False, p=weights), n_clusters)
