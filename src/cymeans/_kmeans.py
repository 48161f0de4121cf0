"""The KMeans estimator."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from cymeans import _kernels
from cymeans._engine.empty_clusters import REFILLS
from cymeans._engine.lloyd import Iteration, Run, Settings, run_lloyd
from cymeans._engine.partition import nearest_labels
from cymeans._engine.randomness import Randomness
from cymeans._engine.seeding import plusplus_rows, random_rows
from cymeans._errors import EmptyClusterWarning, NotFittedError
from cymeans._estimator import Estimator
from cymeans._inputs import as_centers, as_matrix, as_rows, in_width_of
from cymeans._kernels.limits import check_spread
from cymeans._parameters import (
    check_choice,
    check_count,
    check_flag,
    check_n_clusters,
    check_n_threads,
    check_random_state,
    check_tolerance,
)

_SEEDINGS = {"auto": plusplus_rows, "k-means++": plusplus_rows, "random": random_rows}
_ALGORITHMS = ("auto", "lloyd", "elkan")
_BOOLS = (bool, np.bool_)
_RANDOM_RESTARTS = 10  # scikit-learn's n_init="auto" for starts that are not spread out


class KMeans(Estimator):
    """K-means clustering.

    Each label is the row's nearest returned centre by float64 subtraction, and one seed gives the
    same bits on any number of threads.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"auto", "k-means++", "random"}, array-like or callable, default="auto"
        The starting centres. "auto" is greedy k-means++. An array has shape
        (n_clusters, n_features). A callable is called as ``init(X, n_clusters, random_state=...)``
        and returns such an array.
    n_init : int or "auto", default="auto"
        The number of starts; the lowest inertia is kept. "auto" is 10 for "random" or a callable
        and 1 otherwise. An array is one start, whatever this says.
    max_iter : int, default=300
        The most iterations of one start.
    tol : float, default=1e-4
        A start has converged when no label changes, or when the summed squared shift of the centres
        is at most `tol` times the features' mean variance and lowered the inertia by at most
        ``10 * tol`` of its value.
    algorithm : {"auto", "lloyd", "elkan"}, default="auto"
        All three run Lloyd's iteration, skipping the distances that cannot change a label.
    empty_cluster : {"farthest", "random", "split", "keep"}, default="farthest"
        What a cluster without rows gets: the row farthest from its own centre, a random row, half
        of the largest cluster, or nothing, so that its centre stays in place.
    keep_history : bool, default=False
        Whether to record each iteration in `history_`.
    n_threads : int, optional
        The most threads to use. By default, the limit that :func:`build_info` reports.
    verbose : int, default=0
        If positive, print each iteration's inertia, shift and rows moved.
    random_state : int, RandomState, Generator or None
        None draws from NumPy's global stream.
    copy_x : bool, default=True
        Has no effect: X is never changed, so it needs no copy.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        float32 for float32 or float16 input, otherwise float64.
    labels_ : ndarray of int32, of shape (n_samples,)
    inertia_ : float
        The weighted sum of the rows' squared distances to their centres.
    n_iter_ : int
        The iterations of the start that was kept.
    converged_ : bool
        False if that start ran out of iterations.
    history_ : list of Iteration, or None
        That start's iterations, if `keep_history` is set.
    n_features_in_ : int

    Examples
    --------
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 1], [9, 8], [9, 9]])
    >>> model.cluster_centers_.tolist()
    [[9.0, 8.5], [0.0, 0.5]]
    >>> model.predict([[1, 1]]).tolist()
    [1]
    """

    cluster_centers_: np.ndarray
    labels_: np.ndarray
    inertia_: float
    n_iter_: int
    converged_: bool
    history_: list[Iteration] | None
    n_features_in_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        algorithm: str = "auto",
        empty_cluster: str = "farthest",
        keep_history: bool = False,
        n_threads: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.algorithm = algorithm
        self.empty_cluster = empty_cluster
        self.keep_history = keep_history
        self.n_threads = n_threads
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, each counting `sample_weight` times. `y` is ignored."""
        settings = self._settings()
        X = as_matrix(X)
        n_clusters = check_n_clusters(self.n_clusters, len(X))
        rows = as_rows(X, sample_weight, n_clusters, check_n_threads(self.n_threads))
        randomness = Randomness(self.random_state)

        best: Run | None = None
        for centers in self._starts(rows, n_clusters, randomness):
            run = run_lloyd(rows, centers, settings, randomness)
            if best is None or run.improves_on(best):
                best = run
        assert best is not None
        check_spread(X, "X", best.inertia)
        if best.n_empty and self.empty_cluster != "keep":
            _warn_of_empty_clusters(best)

        self.cluster_centers_ = best.centers
        self.labels_ = best.labels
        self.inertia_ = best.inertia
        self.n_iter_ = best.n_iter
        self.converged_ = best.converged
        self.history_ = best.history
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The index of each row's nearest centre."""
        return nearest_labels(*self._rows_and_centers(X))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each centre, as an array of shape (n_samples, n_clusters)."""
        return _kernels.active.distance_table(*self._rows_and_centers(X), False)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return ``transform(X)``."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of X about the fitted centres, negated so that higher is better."""
        rows, centers = self._rows_and_centers(X, sample_weight)
        return -_kernels.active.inertia(rows, centers, nearest_labels(rows, centers))

    def _settings(self) -> Settings:
        check_choice(self.algorithm, "algorithm", _ALGORITHMS)
        check_flag(self.copy_x, "copy_x")
        check_random_state(self.random_state)
        verbose = self.verbose
        return Settings(
            check_count(self.max_iter, "max_iter"),
            check_tolerance(self.tol, "tol"),
            REFILLS[check_choice(self.empty_cluster, "empty_cluster", REFILLS)],
            check_flag(self.keep_history, "keep_history"),
            bool(verbose if isinstance(verbose, _BOOLS) else check_count(verbose, "verbose", 0)),
        )

    def _starts(
        self, rows: _kernels.active.Rows, n_clusters: int, randomness: Randomness
    ) -> Iterator[np.ndarray]:
        """The starting centres of each restart, as new arrays."""
        init, X = self.init, rows.array
        n_init = None
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            n_init = check_count(self.n_init, "n_init", 1, "'auto' or ")
        if isinstance(init, str) or init is None:
            seeding = _SEEDINGS[check_choice(init, "init", _SEEDINGS, ", an array or a callable")]
            for _ in range(n_init or (_RANDOM_RESTARTS if init == "random" else 1)):
                yield np.ascontiguousarray(X[seeding(rows, n_clusters, randomness.stream)])
        elif callable(init):
            for _ in range(n_init or _RANDOM_RESTARTS):
                centers = init(X, n_clusters, random_state=randomness.stream)
                yield _as_start(centers, "the result of init", X, n_clusters)
        else:
            yield _as_start(init, "init", X, n_clusters)

    def _rows_and_centers(
        self, X: Any, sample_weight: Any = None
    ) -> tuple[_kernels.active.Rows, np.ndarray]:
        try:
            centers = self.cluster_centers_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            ) from None
        X = as_matrix(X)
        # Users reorder and replace the centres of a fitted model.
        centers = np.ascontiguousarray(as_matrix(centers, "cluster_centers_"))
        if X.shape[1] != centers.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{centers.shape[1]} features as input."
            )
        return as_rows(X, sample_weight, len(centers), check_n_threads(self.n_threads)), centers


def _as_start(centers: Any, name: str, X: np.ndarray, n_clusters: int) -> np.ndarray:
    centers = as_centers(centers, name, X.shape[1])
    if len(centers) != n_clusters:
        raise ValueError(f"{name} has {len(centers)} rows, but n_clusters={n_clusters}.")
    return in_width_of(X, centers, name)


def _warn_of_empty_clusters(run: Run) -> None:
    n_clusters = len(run.centers)
    cause = (
        "X has too few distinct rows that have weight"
        if run.inertia == 0
        else "the fit stopped before the rest were refilled; lower tol or raise max_iter"
    )
    warnings.warn(
        f"Only {n_clusters - run.n_empty} of the {n_clusters} clusters have rows: {cause}.",
        EmptyClusterWarning,
        stacklevel=3,
    )
