"""K-means in plain NumPy: the definition that the package must agree with."""

import numpy as np


def squared_distances(X, centers):
    X = np.ascontiguousarray(X, np.float64)
    return np.stack([((X - center) ** 2).sum(axis=1) for center in centers], axis=1)


def assign(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def inertia(X, centers, labels, weights=None):
    distances = ((X.astype(np.float64) - centers[labels]) ** 2).sum(axis=1)
    return float(distances.sum() if weights is None else (distances * weights).sum())


def update_centers(X, labels, centers, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    moved = centers.astype(X.dtype)
    for cluster in np.unique(labels[weights > 0]):
        members = (labels == cluster) & (weights > 0)
        moved[cluster] = np.average(X[members].astype(np.float64), 0, weights[members])
    return moved


def refill_empty_clusters(X, labels, centers, weights):
    """Give each empty cluster the next farthest row; return whether any moved."""
    if len(np.unique(labels[weights > 0])) == len(centers):
        return False
    distances = squared_distances(X, centers)[np.arange(len(X)), labels] * (weights > 0)
    firsts = np.flatnonzero(distances)
    firsts = firsts[np.unique(X[firsts], axis=0, return_index=True)[1]]
    candidates = sorted(firsts, key=lambda row: (distances[row], -row))
    refilled = False
    for cluster in np.setdiff1d(np.arange(len(centers)), labels[weights > 0]):
        while candidates:
            row = candidates.pop()
            if np.count_nonzero(weights[labels == labels[row]]) > 1:
                labels[row], refilled = cluster, True
                break
    return refilled


def lloyd(X, centers, weights=None, max_iter=300, tol=1e-4):
    """Return the final labels and the centres after each iteration."""
    weights = np.ones(len(X)) if weights is None else weights
    mean = np.average(X.astype(np.float64), 0, weights)
    variance = np.average((X - mean) ** 2, 0, weights).mean()
    path = []
    while len(path) < max_iter:
        labels = assign(X, centers)
        refilled = refill_empty_clusters(X, labels, centers, weights)
        previous, centers = centers, update_centers(X, labels, centers, weights)
        path.append(centers)
        shifts = ((centers.astype(np.float64) - previous) ** 2).sum(axis=1)
        gain = (shifts[labels] * weights).sum()
        small = shifts.sum() <= tol * variance
        if small and not refilled and gain <= 10 * tol * inertia(X, centers, labels, weights):
            break
    return assign(X, centers), path


def kmeans_plusplus(X, n_clusters, seed, weights=None, n_trials=None):
    """Return the chosen rows."""
    weights = np.ones(len(X)) if weights is None else weights
    stream = np.random.RandomState(seed)
    chosen = [stream.choice(len(X), p=weights / weights.sum())]
    nearest = squared_distances(X, X[chosen])[:, 0]
    while len(chosen) < n_clusters:
        costs = np.cumsum(weights * nearest)
        draws = stream.uniform(size=n_trials or 2 + int(np.log(n_clusters)))
        candidates = np.searchsorted(costs, draws * costs[-1])
        outcomes = np.minimum(squared_distances(X, X[candidates]).T, nearest)
        best = ((nearest - outcomes) * weights).sum(axis=1).argmax()
        chosen.append(candidates[best])
        nearest = outcomes[best]
    return np.array(chosen)
