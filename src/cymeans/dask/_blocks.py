"""The chunks of one call as the client sees them: it sends out a job, and gets one result back."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler, is_dask_collection, persist
from dask.delayed import Delayed, delayed
from distributed import Client
from distributed.system import MEMORY_LIMIT

from cymeans._inputs import as_numbers, as_weights, check_shape, check_weights_shape
from cymeans.dask._block import Block, Reading

_FAN_IN = 8


def as_array(X: Any) -> da.Array:
    """A Dask array or frame as an array of whole rows. Its length may be unknown."""
    X = _as_numbers(X, "X")
    check_shape(X, "X")
    if np.isnan(X.shape[1]):
        X = _with_known_chunks(X)
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


class Blocks:
    """With `keep`, chunks and their bounds stay in memory from one job to the next if they can."""

    def __init__(self, X: da.Array, sample_weight: Any, reading: Reading, keep: bool) -> None:
        self.reading = reading
        if not (keep and _has_client(X)):  # a cluster spills what it cannot hold
            X = _with_known_chunks(X)
            keep = keep and X.nbytes <= MEMORY_LIMIT / 2
        X = _with_known_chunks(X.persist()) if keep else X
        check_shape(X, "X")
        self.shape, self.sizes = X.shape, X.chunks[0]
        weights = [None] * len(self.sizes)
        if sample_weight is not None:
            aligned = _aligned_weights(sample_weight, self.sizes)
            weights = (aligned.persist() if keep else aligned).to_delayed()
        starts = np.cumsum([0, *self.sizes]).tolist()
        chunks = X.to_delayed().ravel()
        used = np.flatnonzero(self.sizes)
        blocks = [delayed(_block_beside)(chunks[i], reading, starts[i]) for i in used]
        blocks = list(persist(*blocks)) if keep else blocks
        self._parts = [
            (block, chunks[i], weights[i]) for block, i in zip(blocks, used, strict=True)
        ]

    def each(self, job: Callable[..., Any], *arguments: Any) -> list[Delayed]:
        """A method of Block, for every block. The arguments go to each worker once."""
        shared = delayed(_Job(job, arguments), traverse=False)
        return [delayed(_work)(shared, *part) for part in self._parts]

    def gather(self, combine: Callable[[list], Any], job: Callable, *arguments: Any) -> Any:
        """The results of `each`, combined as a tree. None if no row has weight."""
        results = self.each(job, *arguments)
        while len(results) > 1:
            results = [
                delayed(_combine)(combine, *results[start : start + _FAN_IN])
                for start in range(0, len(results), _FAN_IN)
            ]
        return results[0].compute()


class _Job:
    """Opaque to Dask, which would otherwise look for tasks among the arguments."""

    def __init__(self, method: Callable[..., Any], arguments: tuple) -> None:
        self.method, self.arguments = method, arguments


def _work(job: _Job, block: Block, X: Any, weights: Any) -> Any:
    # Arrays that came over the network may be unaligned; their copies are not.
    return block.work(job.method, X, weights, copy.deepcopy(job.arguments))


def _combine(combine: Callable[[list], Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return combine(present) if present else None


def _block_beside(chunk: Any, reading: Reading, first_row: int) -> Block:
    """Depending on the chunk puts the block on its worker."""
    return Block(reading, first_row)


def _has_client(X: da.Array) -> bool:
    scheduler = get_scheduler(collections=[X])
    return isinstance(getattr(scheduler, "__self__", None), Client)


def _with_known_chunks(array: da.Array) -> da.Array:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _as_numbers(values: Any, name: str) -> da.Array:
    if isinstance(values, da.Array):
        return values
    if not hasattr(type(values), "map_partitions"):
        raise TypeError(f"{name} must be a Dask array or frame, got {type(values).__name__}.")
    return values.map_partitions(as_numbers, name, meta=as_numbers(values._meta, name))


def _aligned_weights(sample_weight: Any, sizes: tuple[int, ...]) -> da.Array:
    if not is_dask_collection(sample_weight):
        return da.from_array(as_weights(sample_weight, sum(sizes)), (sizes,), name=False)
    weights = _with_known_chunks(_as_numbers(sample_weight, "sample_weight"))
    check_weights_shape(weights, sum(sizes))
    return weights.rechunk((sizes,))
