"""The package's own exceptions and warnings."""


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``."""


class EmptyClusterWarning(UserWarning):
    """A fit ended with fewer clusters in use than ``n_clusters``."""
