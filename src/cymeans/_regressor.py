"""Linear regression by gradient descent.

Vectors here end with the intercept's entry and are in the columns' own units. Standardising is an
origin that the kernels subtract and a rate for each column, so it needs no copy of the data.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cymeans import _kernels
from cymeans._engine.randomness import Randomness
from cymeans._errors import DivergenceError
from cymeans._estimator import Estimator
from cymeans._inputs import as_matrix, as_numbers, as_weights, is_sparse
from cymeans._kernels.limits import MAX_MAGNITUDE, MIN_SPREAD, check_spread, check_values
from cymeans._parameters import (
    check_amount,
    check_choice,
    check_count,
    check_flag,
    check_n_threads,
    check_random_state,
)
from cymeans._threads import threads_for

_EPSILON = float(np.finfo(np.float64).eps)

# A spread below this share of a column's mean is rounding, which must not be scaled up.
_LEAST_RELATIVE_SPREAD = 16 * _EPSILON
# Any column that check_spread passes has this standard deviation, unless weights hide its rows.
_LEAST_SPREAD = 1e-6 * MIN_SPREAD
# A loss this many times the starting one has diverged; waiting for it leaves a curve to look at.
_RUNAWAY_GROWTH = 1e3
# Noisy steps from a start that was already near the optimum may end this many times above it.
_NOISE_GROWTH = 2
# Changes below this share of the loss count as rounding.
_LOSS_PRECISION = 1e-9

# Standardised curvature counts as none if the rounding of the input could cause it, or collinear
# columns would get huge coefficients. The limits are columns that agree to ten and to four digits.
_NO_CURVATURE = (1e-20, 1e-8)
# Three random rows a column show about a sixth of the curvature in their worst direction.
_SAMPLE_ROWS_PER_COLUMN = 3
# Fewer rows would miss rare values, and save next to nothing.
_LEAST_SAMPLE = 512
# The sample's factor then takes 32 MB.
_MOST_SAMPLED_COLUMNS = 2000
# A direction whose terms cancel to this share of their size changes predictions only by rounding.
_LEAST_EFFECT = 1e-12
# One that is less conjugate to the rest is their rounding, and steps along it would feed on it.
_MOST_OVERLAP = 1e-6
# Remembered directions may take this much, or a quarter of the input's size if that is more.
_DIRECTION_BYTES = 32_000_000
# The largest curvature is needed only within a factor of two, and these reach that.
_PROBE_ROWS, _PROBE_ITERATIONS = 256, 6

# Beyond this many rows, a full shuffle and its cache misses would take twice as long as the steps.
_LEAST_RUNS = 2**16
# A run then fills a page, and the runs that take turns fit in the second cache.
_LONGEST_RUN, _RUNS_TOGETHER = 32, 256
# NumPy cannot be interrupted while it copies, and transposes quickest in pieces that fit the cache.
_VALUES_PER_COPY = 2**16


class GradientDescentRegressor(Estimator):
    """Linear regression by gradient descent on half the weighted mean squared error.

    Parameters
    ----------
    method : {"batch", "sgd", "minibatch"}, default="batch"
        Each step follows the gradient of all the rows, of one row, or of `batch_size` rows.
    learning_rate : "auto" or float, default="auto"
        A number is the textbook's constant rate; one that is too large raises
        :class:`DivergenceError`. "auto" takes its steps from the data and ends each epoch with an
        exact search along the epoch's direction and the earlier ones, so the loss never rises.
    batch_size : int, default=32
        The rows of a step, for "minibatch".
    max_iter : int, default=1000
        The most epochs. An epoch visits every row.
    tol : float, default=1e-3
        The fit has converged when a bound shows that at most this share of the loss could still be
        removed. With 0, "auto" goes on until only rounding is left, and a number for `max_iter`.
    fit_intercept : bool, default=True
    standardize : bool, default=True
        Whether to descend as if each column had mean 0 and variance 1, and y had mean 0. Without
        an intercept, columns are only scaled. The results are in the original units either way.
    n_threads : int, optional
        The most threads to use. By default, the limit that :func:`build_info` reports.
    random_state : int, RandomState, Generator or None
        Shuffles the rows for "sgd" and "minibatch". None draws from NumPy's global stream.

    Attributes
    ----------
    coef_ : ndarray of float64, of shape (n_features,)
    intercept_ : float
    n_iter_ : int
        The epochs that were run.
    converged_ : bool
        Whether the result was shown to be within `tol` of the least-squares loss.
    loss_history_ : ndarray of shape (n_iter_,)
        The loss over all the rows after each epoch.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only after a fit on a frame whose column names are all strings.

    Examples
    --------
    >>> model = GradientDescentRegressor().fit([[50, 2], [80, 3], [120, 3]], [130, 200, 280])
    >>> model.coef_.round(6).tolist(), round(model.intercept_, 6)
    ([2.0, 10.0], 10.0)
    """

    coef_: np.ndarray
    intercept_: float
    n_iter_: int
    converged_: bool
    loss_history_: np.ndarray

    def __init__(
        self,
        method: str = "batch",
        *,
        learning_rate: float | str = "auto",
        batch_size: int = 32,
        max_iter: int = 1000,
        tol: float = 1e-3,
        fit_intercept: bool = True,
        standardize: bool = True,
        n_threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit y to the rows of X, each counting `sample_weight` times."""
        method = check_choice(self.method, "method", ("batch", "sgd", "minibatch"))
        rate = _check_rate(self.learning_rate)
        batch_size = check_count(self.batch_size, "batch_size")
        max_iter, tol = check_count(self.max_iter, "max_iter"), check_amount(self.tol, "tol")
        check_random_state(self.random_state)
        matrix = _with_adjacent_features(as_matrix(_require_dense(X)))
        problem = _Problem(
            self._rows(matrix, _unit_weights(sample_weight, len(matrix))),
            self._targets(y, len(matrix)),
            check_flag(self.fit_intercept, "fit_intercept"),
            check_flag(self.standardize, "standardize"),
        )
        batch_size = {"batch": len(matrix), "sgd": 1}.get(method, min(batch_size, len(matrix)))
        randomness = Randomness(self.random_state)
        if rate is None:
            points = _conjugate_descent(problem, _proposer(problem, batch_size, randomness))
            tol = max(tol, _EPSILON)
        else:
            points = _textbook_descent(problem, rate, batch_size, randomness)

        losses, converged = [], False
        with np.errstate(all="ignore"):  # a diverging run may overflow before it is caught
            for point in points:
                losses.append(point.loss)
                converged = tol > 0 and problem.is_solved(point, tol, len(losses))
                is_last = converged or len(losses) == max_iter
                if rate and _has_diverged(problem, losses, batch_size, is_last):
                    raise DivergenceError(rate, problem.in_units_of_y(losses))
                if is_last:
                    break

        coef, intercept = problem.line(point)
        results = {
            "coef_": coef,
            "intercept_": intercept,
            "n_iter_": len(losses),
            "converged_": bool(converged),
            "loss_history_": problem.in_units_of_y(losses),
            "n_features_in_": matrix.shape[1],
        }
        self._store_fit(X, results)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """``X @ coef_ + intercept_``, in float64."""
        coef = np.append(self._fitted("coef_"), 0.0)
        matrix = self._as_fitted_matrix(_require_dense(X), len(coef) - 1)
        products = _kernels.active.row_products(self._rows(matrix), np.zeros(len(coef)), coef)
        if not np.isfinite(products).all():
            check_values(matrix, "X")
        products += self.intercept_
        return products

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted R²: 1 for perfect predictions, 0 for those as good as y's mean."""
        predictions = self.predict(X)
        targets = self._targets(y, len(predictions))
        weights = _unit_weights(sample_weight, len(targets))
        error = _root_mean_square(targets - predictions, weights)
        spread = _root_mean_square(targets - _mean(targets, weights), weights)
        if not spread:  # as in scikit-learn
            return float(error == 0)
        return 1 - (error / spread) * (error / spread)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is already imported.
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())

    def _rows(self, X: np.ndarray, weights: np.ndarray | None = None) -> _kernels.active.Rows:
        return _kernels.active.Rows(X, weights, threads_for(X, 1, check_n_threads(self.n_threads)))

    def _targets(self, y: Any, n_rows: int) -> np.ndarray:
        if y is None:
            raise ValueError("This model requires y to be passed, but the target y is None.")
        targets = as_numbers(_require_dense(y, "y"), "y")
        if targets.shape not in ((n_rows,), (n_rows, 1)):
            raise ValueError(
                f"y must have shape ({n_rows},), one target for each row of X, "
                f"but has shape {targets.shape}."
            )
        check_values(targets.reshape(-1, 1), "y")
        return np.asarray(targets.reshape(-1), np.float64)


# Pickles name the public class, and so outlast this module.
GradientDescentRegressor.__module__ = "cymeans"


@dataclass(frozen=True)
class _Point:
    coef: np.ndarray
    loss: float
    gradient: np.ndarray


class _Problem:
    """The loss of one fit, with y in a unit that keeps its squares far from float64's limits."""

    def __init__(
        self, rows: _kernels.active.Rows, y: np.ndarray, fit_intercept: bool, standardize: bool
    ) -> None:
        X, weights = rows.array, rows.weights
        self.rows = rows
        self.offset = _mean(y, weights) if fit_intercept and standardize else 0.0
        self.targets = y - self.offset
        size = _root_mean_square(self.targets, weights)
        self.unit = math.ldexp(1, math.frexp(size)[1])  # a power of two, so no digit changes
        if weights is not None:
            self.targets[weights == 0] = 0
        self.targets /= self.unit

        # About the heaviest row, a constant column is exactly zero and a distant one loses nothing.
        pivot = np.append(X[0 if weights is None else weights.argmax()], -float(fit_intercept))
        pivot = pivot.astype(np.float64) if fit_intercept else np.zeros(len(pivot))
        means, squares, products = _kernels.active.column_moments(rows, pivot, self.targets)
        if not (np.abs(pivot) + np.sqrt(squares) <= MAX_MAGNITUDE).all():
            check_values(X, "X")
        for column in np.flatnonzero((squares <= MIN_SPREAD**2) & (np.hypot(means, products) > 0)):
            check_spread(np.append(X[:, column], pivot[column])[:, None], f"X[:, {column}]")
        means[-1 if fit_intercept else 0 :] = 0
        self.center = pivot + means
        spread = np.sqrt(np.maximum(squares - means**2, 0))
        varies = spread > np.maximum(_LEAST_RELATIVE_SPREAD * np.abs(self.center), _LEAST_SPREAD)
        self.scaling = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
        # Finer differences than these would be lost in the rounding of `predict`.
        precision = max(float(np.finfo(X.dtype).eps) / 4, 2 * _LEAST_RELATIVE_SPREAD)
        rounding = precision * np.hypot(spread, self.center) * self.scaling
        # A column that does not vary has no gradient, so any curvature will do for it.
        self.least_curvature = np.where(varies, np.clip(rounding**2, *_NO_CURVATURE), 1)
        self.stride = max(1, len(X) // max(_SAMPLE_ROWS_PER_COLUMN * len(pivot), _LEAST_SAMPLE))

        self.origin = self.center if standardize else np.append(np.zeros(X.shape[1]), pivot[-1])
        self.rates = self.scaling**2 if standardize else np.ones(len(pivot))
        self.sizes = np.hypot(spread, self.center - self.origin)  # of the columns as they are read
        gradient = (self.origin - pivot) * _mean(self.targets, weights) - products
        self.start = _Point(np.zeros(len(pivot)), (size / self.unit) ** 2 / 2, gradient)

    def at(self, coef: np.ndarray) -> _Point:
        kernels = _kernels.active
        return _Point(coef, *kernels.loss_and_gradient(self.rows, self.origin, coef, self.targets))

    def reach(self, coef: np.ndarray) -> float:
        """How large predictions would be if no terms cancelled. Their rounding is in proportion."""
        return float((np.abs(coef) * self.sizes).sum())

    def is_solved(self, point: _Point, tol: float, n_epochs: int) -> bool:
        """Whether at most `tol` of the loss, or only rounding, lies above the least loss.

        That excess is g' H^-1 g / 2. Slow progress says nothing about it, since H may be nearly
        singular. But rows only add to H, so a sample's part in its place gives an upper bound.
        """
        allowed = tol * point.loss + np.square(4 * _EPSILON * self.reach(point.coef))
        if point.loss <= allowed:
            return True
        centered = point.gradient - (self.center - self.origin) * point.gradient[-1]
        gradient, width = self.scaling * centered, len(centered)
        if (gradient**2 / self.least_curvature).sum() / 2 <= allowed:
            return True
        # The sample waits until the epochs have cost as much as it will, and it has a chance.
        n_rows = len(self.targets)
        is_affordable = width <= _MOST_SAMPLED_COLUMNS and width**2 <= n_epochs * n_rows
        if not (is_affordable and np.square(gradient).sum() * self.stride / 4 <= allowed):
            return False
        return self._sample_hessian.inverse_form(gradient) / 2 <= allowed

    @cached_property
    def _sample_hessian(self) -> _kernels.active.HessianFactor:
        """What evenly spaced rows add to the Hessian of the standardised columns."""
        X, weights = self.rows.array, self.rows.weights
        weights = None if weights is None else weights[:: self.stride].copy()
        sample = _kernels.active.Rows(X[:: self.stride], weights, 1)
        scaling = self.scaling / math.sqrt(len(X))
        return _kernels.active.HessianFactor(sample, self.center, scaling, self.least_curvature)

    def line(self, point: _Point) -> tuple[np.ndarray, float]:
        """The coefficients and the intercept in the original units."""
        coef = point.coef * self.unit
        return coef[:-1], float(self.offset - (coef * self.origin).sum())

    def in_units_of_y(self, losses: list[float]) -> np.ndarray:
        return np.array([math.inf if math.isnan(x) else x * self.unit * self.unit for x in losses])


def _textbook_descent(
    problem: _Problem, rate: float, batch_size: int, randomness: Randomness
) -> Iterator[_Point]:
    """The point after each epoch of steps at a constant rate."""
    rows, origin, targets, point = problem.rows, problem.origin, problem.targets, problem.start
    rates = rate * problem.rates
    while True:
        if batch_size == len(targets):  # measuring the last loss found this step's gradient
            coef = point.coef - rates * point.gradient
        else:
            order = randomness.stream.permutation(len(targets))
            coef, _ = _kernels.active.descend(
                rows, origin, point.coef, targets, order, batch_size, rates, None
            )
        point = problem.at(coef)
        yield point


def _has_diverged(problem: _Problem, losses: list[float], batch_size: int, is_last: bool) -> bool:
    start = problem.start.loss
    if not is_last:
        return not losses[-1] <= _RUNAWAY_GROWTH * start
    if batch_size < len(problem.targets):
        return not losses[-1] <= _NOISE_GROWTH * start
    # A full step raises the loss only at a rate that would go on raising it.
    return not losses[-1] <= min(start, *losses) + _LOSS_PRECISION * start


def _conjugate_descent(
    problem: _Problem, propose: Callable[[_Point], np.ndarray]
) -> Iterator[_Point]:
    """After each epoch, the lowest point in the span of the directions proposed so far.

    For gradients this is Hestenes and Stiefel's conjugate gradient method. Keeping the directions
    admits any others, and bounds the epochs by the number of columns however they are correlated.
    """
    point, X = problem.start, problem.rows.array
    width = len(point.coef)
    room = max(_DIRECTION_BYTES, X.nbytes // 4) // (2 * point.coef.nbytes)
    # Each direction has curvature 1, and its image is the change of the gradient along it.
    directions, images = np.empty((2, max(2, min(width, len(X), room)), width))
    count, rounding, restart_loss = 0, 0.0, point.loss
    while True:
        if count == len(directions):  # the last one alone keeps plain gradients conjugate
            directions[0], images[0], count = directions[-1], images[-1], 1
        direction = propose(point)
        for _ in range(2):  # the second round removes the rounding of the first
            direction = direction - _apply(directions[:count].T, _apply(images[:count], direction))
        direction /= problem.reach(direction) or 1
        rise, image = _kernels.active.loss_and_gradient(
            problem.rows, problem.origin, direction, None
        )
        effect = math.sqrt(2 * rise)
        overlap = np.abs(_apply(directions[:count], image)).max(initial=0)
        # Far from the origin, the rounding of the input itself can pass for an effect.
        noise = _LEAST_RELATIVE_SPREAD * np.abs(direction * problem.origin).sum()
        if not (effect > max(_LEAST_EFFECT, noise) and overlap < _MOST_OVERLAP * effect):
            yield (point := problem.at(point.coef))
            if not point.loss < restart_loss:  # starting afresh would gain nothing again
                return
            count, rounding, restart_loss = 0, 0.0, point.loss
            continue
        directions[count], images[count] = direction / effect, image / effect
        count += 1

        slopes = _apply(directions[:count], point.gradient)
        step = _apply(directions[:count].T, slopes)
        rounding += _EPSILON * problem.reach(step) * math.sqrt(point.loss)
        point = _Point(
            point.coef - step,
            point.loss - float(np.square(slopes).sum()) / 2,
            point.gradient - _apply(images[:count].T, slopes),
        )
        if rounding > _LOSS_PRECISION * point.loss:  # until then, updating saves a pass
            point, rounding = problem.at(point.coef), 0.0
        yield point


def _proposer(
    problem: _Problem, batch_size: int, randomness: Randomness
) -> Callable[[_Point], np.ndarray]:
    """A function from a point to the direction of an epoch from there: towards its mean point.

    After the first epoch, whose start is too poor to gain by it, steps use Johnson and Zhang's
    variance reduction (SVRG): the full gradient at the start, plus the change in the batch's since.
    """
    kernels, origin, X = _kernels.active, problem.origin, problem.rows.array
    if batch_size == len(X) or not problem.scaling.any():
        return lambda point: -problem.rates * point.gradient

    # A row that would force a small rate on the rest is visited more often, at part of its weight.
    weights = 1.0 if problem.rows.weights is None else problem.rows.weights
    curvatures = weights * kernels.row_products(problem.rows, origin, problem.rates, True)
    visits = np.ceil(curvatures / (2 * curvatures.mean())).astype(np.intp)
    order = _shuffled(np.repeat(np.arange(len(X)), visits), randomness)
    shares = len(order) / len(X) / np.maximum(visits, 1, out=visits)

    # The largest curvature of one row, or about that of a batch (Ma, Bassily and Belkin).
    curvature = float(np.multiply(curvatures, shares, out=curvatures).max())
    shares *= weights
    if batch_size > 1:  # power iteration on some rows
        chosen, scaling = order[:_PROBE_ROWS], np.sqrt(problem.rates)
        probe = kernels.Rows(X[chosen], shares[chosen], 1)
        vector = randomness.stream.uniform(-1, 1, len(scaling))
        for _ in range(_PROBE_ITERATIONS):
            vector *= scaling / (math.hypot(*vector) or 1)
            vector = scaling * kernels.loss_and_gradient(probe, origin, vector, None)[1]
        curvature = min(curvature, math.hypot(*vector) + curvature / batch_size)
    rows, rates = kernels.Rows(X, shares, 1), problem.rates / curvature

    def propose(point: _Point) -> np.ndarray:
        step = -rates * point.gradient
        targets, drift = (problem.targets, None) if point is problem.start else (None, step)
        _, mean = kernels.descend(rows, origin, None, targets, order, batch_size, rates, drift)
        return mean if -math.inf < (mean * point.gradient).sum() < 0 else step

    return propose


def _apply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """``matrix @ vector`` without BLAS, whose rounding depends on its number of threads."""
    return np.einsum("ij,j->i", matrix, vector)


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Exact for equal values. The weights have mean 1."""
    pivot = values[0 if weights is None else weights.argmax()]
    gaps = values - pivot
    return float(pivot + (gaps if weights is None else weights * gaps).mean())


def _root_mean_square(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Even if the squares would overflow or vanish."""
    terms = values if weights is None else values * np.sqrt(weights)
    largest = float(max(terms.max(), -terms.min())) or 1.0
    terms = terms / largest
    return largest * math.sqrt(np.square(terms, out=terms).mean())


def _shuffled(order: np.ndarray, randomness: Randomness) -> np.ndarray:
    """A long order is shuffled as runs. They take turns, so no batch is made of neighbours."""
    length = min(max(len(order) // _LEAST_RUNS, 1), _LONGEST_RUN)
    starts = length * randomness.stream.permutation(math.ceil(len(order) / length))
    starts = np.append(starts, np.full(-len(starts) % _RUNS_TOGETHER, len(order)))
    places = starts.reshape(-1, 1, _RUNS_TOGETHER) + np.arange(length)[:, None]
    return order[places[places < len(order)]]


def _check_rate(value: Any) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    is_number = isinstance(value, int | float | np.integer | np.floating) and value is not True
    if not (is_number and 0 < value < math.inf):
        raise ValueError(f"learning_rate must be 'auto' or a finite number > 0, got {value!r}.")
    return float(value)


def _unit_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Weights with mean 1, so that a rate means the same with and without them."""
    if sample_weight is None:
        return None
    weights = as_weights(sample_weight, n_rows)
    weights = weights / weights.max()
    weights /= weights.mean()
    return weights


def _require_dense(values: Any, name: str = "X") -> Any:
    if is_sparse(values):
        raise TypeError(f"Regression needs dense data, but {name} is sparse. Use {name}.toarray().")
    return values


def _with_adjacent_features(X: np.ndarray) -> np.ndarray:
    """X, or a copy in C order: gathering each row would cost as much again in every epoch."""
    if X.shape[1] == 1 or X.strides[1] == X.itemsize:
        return X
    copy = np.empty(X.shape, X.dtype)
    step = max(16, _VALUES_PER_COPY // X.shape[1])
    for start in range(0, len(X), step):
        copy[start : start + step] = X[start : start + step]
    return copy
