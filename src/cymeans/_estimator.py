"""Parameter handling that every estimator shares, in scikit-learn's protocol."""

from __future__ import annotations

import inspect
from typing import Any, Self

import numpy as np


class Estimator:
    """Subclasses store each argument of ``__init__``, unchanged, under its own name."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        _, *parameters = inspect.signature(cls.__init__).parameters.values()
        return {parameter.name: parameter.default for parameter in parameters}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. No parameter is nested, so `deep` has no effect."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters for the next ``fit``."""
        known = self._defaults()
        for name in params:
            if name not in known:
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}; it has {', '.join(known)}."
                )
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        shown = {name: _describe(value) for name, value in self.get_params().items()}
        changed = [
            f"{name}={shown[name]}"
            for name, default in self._defaults().items()
            if shown[name] != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def _describe(value: Any) -> str:
    if isinstance(value, np.generic):
        return repr(value.item())
    if hasattr(value, "shape"):
        return f"<array of shape {value.shape}>"
    return repr(value)
