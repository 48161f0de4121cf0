"""The package's own exceptions and warnings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``."""


class EmptyClusterWarning(UserWarning):
    """A fit ended with fewer clusters in use than ``n_clusters``."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional part: says how to install what is missing."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This part of cymeans needs its [{extra}] extra ({error}). In a clone of cymeans, "
            f'run: python -m pip install ".[{extra}]"'
        ) from error
