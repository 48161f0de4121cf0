"""Exact k-means, fast on a CPU."""

from cymeans._engine.lloyd import Iteration
from cymeans._errors import EmptyClusterWarning, NotFittedError
from cymeans._info import BuildInfo, build_info
from cymeans._kmeans import KMeans
from cymeans._steps import assign, distances, kmeans_plusplus, update_centers
from cymeans._version import __version__

__all__ = [
    "BuildInfo",
    "EmptyClusterWarning",
    "Iteration",
    "KMeans",
    "NotFittedError",
    "__version__",
    "assign",
    "build_info",
    "distances",
    "kmeans_plusplus",
    "update_centers",
]
