"""K-means on Dask arrays and frames, on the local scheduler or a ``distributed.Client``."""

from cymeans._errors import needs_extra

with needs_extra("dask"):
    from cymeans.dask._kmeans import KMeans

__all__ = ["KMeans"]
