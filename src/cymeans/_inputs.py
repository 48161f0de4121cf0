"""Turns what users pass as data into arrays that the kernels accept, or says why it cannot."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from cymeans import _kernels
from cymeans._kernels.limits import check_values
from cymeans._threads import thread_limit

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

# Below this many rows x features x centres, padded for the fixed costs, a second thread saves less
# time than finding the thread limit takes.
_LEAST_THREADED_SIZE = 4_000_000


def as_numbers(values: Any, name: str) -> np.ndarray:
    """A float32 or float64 array of any shape; the same memory if it already is one."""
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Drop or fill them first.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from error
    if array.dtype.kind == "O":
        for kind in set(map(type, array.flat)):
            if not issubclass(kind, numbers.Real | np.bool_):
                raise ValueError(f"{name} must hold real numbers, but holds {kind.__name__}.")
    elif array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, but has dtype {array.dtype}.")
    narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.require(array, _FLOAT32 if narrow else _FLOAT64, "A")


def as_matrix(X: Any, name: str = "X") -> np.ndarray:
    """A non-empty 2-D float array. The kernels check its values as they read them."""
    if not (
        type(X) is np.ndarray and (X.dtype is _FLOAT64 or X.dtype is _FLOAT32) and X.flags.aligned
    ):
        X = as_numbers(X, name)
    if X.ndim != 2:
        advice = ""
        if X.ndim == 1:
            advice = (
                " Use .reshape(-1, 1) for a single feature or .reshape(1, -1) for a single row."
            )
        raise ValueError(f"{name} must be 2-D (rows, features), but has shape {X.shape}.{advice}")
    if not X.size:
        raise ValueError(f"{name} needs at least one row and one feature, but has shape {X.shape}.")
    return X


def as_centers(centers: Any, name: str, n_features: int) -> np.ndarray:
    """A finite, C-ordered matrix as wide as the data."""
    centers = np.ascontiguousarray(as_matrix(centers, name))
    if centers.shape[1] != n_features:
        raise ValueError(f"{name} has {centers.shape[1]} features, but X has {n_features}.")
    check_values(centers, name)
    return centers


def in_width_of(X: np.ndarray, centers: np.ndarray, name: str) -> np.ndarray:
    """A copy of finite centres with X's dtype."""
    if centers.itemsize > X.itemsize and np.abs(centers).max() > np.finfo(X.dtype).max:
        raise ValueError(f"{name} has values too large for X's {X.dtype}.")
    return centers.astype(X.dtype)


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have shape ({n_rows},), one weight for each row of X, "
            f"but has shape {weights.shape}."
        )
    least, most = weights.min(), weights.max()
    if not np.isfinite(least + most):
        raise ValueError("sample_weight contains NaN or infinity.")
    if least < 0:
        raise ValueError(f"sample_weight must not be negative, but contains {least:g}.")
    if most == 0:
        raise ValueError("sample_weight is zero for every row; at least one must have weight.")
    return np.ascontiguousarray(weights, _FLOAT64)


def as_labels(labels: Any, n_rows: int, n_clusters: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.dtype.kind not in "iu" or labels.shape != (n_rows,):
        raise ValueError(
            f"labels must be {n_rows} integers, one for each row of X, "
            f"but has shape {labels.shape} and dtype {labels.dtype}."
        )
    if labels.min() < 0 or labels.max() >= n_clusters:
        raise ValueError(
            f"labels must lie between 0 and {n_clusters - 1}, "
            f"but range from {labels.min()} to {labels.max()}."
        )
    return labels.astype(np.int32)


def as_rows(
    X: np.ndarray, sample_weight: Any, n_clusters: int, n_threads: int | None
) -> _kernels.active.Rows:
    """Bundle a checked matrix with its weights and the threads that its size is worth."""
    n_rows, n_features = X.shape
    weights = None if sample_weight is None else as_weights(sample_weight, n_rows)
    threaded = n_rows * (n_features + 8) * (n_clusters + 16) >= _LEAST_THREADED_SIZE
    return _kernels.active.Rows(X, weights, thread_limit(n_threads) if threaded else 1)
