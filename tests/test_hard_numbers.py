"""Ordinary data that float32 arithmetic, or the expanded form of a distance, gets wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
from cymeans import KMeans
from samples import blobs

SMALL = blobs(900, 2, 6, spread=0.3)


@pytest.mark.parametrize(
    "X",
    [
        (SMALL / 300 + [51.5, -0.12]).astype(np.float32),
        (SMALL / 3000 + np.tile([[-33.9, 151.2], [64.1, -21.9]], (450, 1))).astype(np.float32),
        SMALL[:, :1] + 1.7e9,
        (SMALL * 1e3).astype(np.int64) + 10**15,
        (SMALL * 1e30).astype(np.float32),
        (SMALL * 1e-30).astype(np.float32),
    ],
    ids=["one city", "two cities", "unix seconds", "microseconds", "huge", "tiny"],
)
def test_every_method_is_right(X):
    model = KMeans(6, random_state=0).fit(X)
    squared = reference.squared_distances(X, model.cluster_centers_)
    assert_array_equal(model.labels_, squared.argmin(axis=1))
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.transform(X), np.sqrt(squared), rtol=1e-7)
    assert_allclose([model.inertia_, -model.score(X)], squared.min(axis=1).sum(), rtol=1e-13)


def test_a_two_colour_photo_gives_back_its_colours():
    colours = np.float32([[0.1, 0.7, 0.3], [0.9, 0.2, 0.6]])
    model = KMeans(2, init=[[0, 1, 0], [1, 0, 1]]).fit(colours[np.arange(3_000_000) % 7 // 6])
    assert_array_equal(model.cluster_centers_, colours)
    assert model.inertia_ == 0


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1e30, 1e300])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_scale_of_the_weights_changes_only_the_inertia(scale, init):
    weights = np.random.default_rng(0).random(len(SMALL))
    plain, scaled = (
        KMeans(6, init=init, random_state=0, keep_history=True).fit(SMALL, None, weights * factor)
        for factor in (1, scale)
    )
    assert_allclose(scaled.cluster_centers_, plain.cluster_centers_)
    assert_allclose(scaled.inertia_, plain.inertia_ * scale)
    assert_allclose(scaled.history_[0].inertia, plain.history_[0].inertia * scale)
    assert scaled.score(SMALL, sample_weight=weights * scale) == -scaled.inertia_


def test_a_cluster_of_very_light_rows_has_their_mean():
    X = [[0.0], [1e-20], [7e-20], [11e-20]]
    model = KMeans(2, init=X[::2]).fit(X, sample_weight=[1, 1, 1e-280, 3e-280])
    assert_allclose(model.cluster_centers_, [[0.5e-20], [10e-20]])
