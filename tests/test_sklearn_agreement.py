import numpy as np
import pytest
import sklearn.cluster
import sklearn.datasets
from numpy.testing import assert_allclose, assert_array_equal

import cymeans
from samples import blobs

DATA = {
    "blobs": (blobs(2000, 5, 8, spread=2), 8),
    "noise": (np.random.default_rng(0).random((1500, 2)), 25),
    "wide": (blobs(800, 210, 12, spread=6), 20),
    "wine": (sklearn.datasets.load_wine().data, 3),
    "cancer": (sklearn.datasets.load_breast_cancer().data, 5),
}


def assert_same_fit(X, n_clusters, weights=None, **parameters):
    ours, theirs = (
        library.KMeans(n_clusters, algorithm="lloyd", **parameters).fit(X, sample_weight=weights)
        for library in (cymeans, sklearn.cluster)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-9, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-9)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("limits", [{}, {"tol": 0}, {"max_iter": 3}])
def test_the_same_start_gives_the_same_fit(name, limits):
    X, n_clusters = DATA[name]
    assert_same_fit(X, n_clusters, init=X[:n_clusters], **limits)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("start", [{}, {"init": "random"}, {"n_init": 4}])
def test_the_same_seed_gives_the_same_fit(name, start):
    for seed in range(4):
        assert_same_fit(*DATA[name], random_state=seed, **start)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weights_give_the_same_fit(init):
    X, n_clusters = DATA["blobs"]
    weights = np.random.default_rng(0).random(len(X))
    assert_same_fit(X, n_clusters, weights, init=init, tol=0, random_state=0)


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(40, 30), (300_000, 9)])
def test_random_rows_are_the_same_when_draws_collide_and_in_long_data(n_rows, n_clusters):
    X = blobs(n_rows)
    weights = np.random.default_rng(0).random(n_rows) ** 4
    assert_same_fit(X, n_clusters, weights, init="random", n_init=1, max_iter=1, random_state=0)


def test_an_empty_cluster_gives_the_same_fit():
    X, _ = DATA["blobs"]
    assert_same_fit(X, 4, init=np.vstack([X[:3], np.full(5, 99)]))


@pytest.mark.parametrize("name", DATA)
def test_kmeans_plusplus_chooses_the_same_rows(name):
    ours, theirs = (
        library.kmeans_plusplus(*DATA[name], random_state=7)
        for library in (cymeans, sklearn.cluster)
    )
    assert_array_equal(ours[0], theirs[0])
    assert_array_equal(ours[1], theirs[1])
