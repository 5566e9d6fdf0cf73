"""What the estimators share, whatever they fit."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.sharded_door import chunkwise
from widemargin.native.arrays import Floats


class Estimator(BaseEstimator):
    """All that it learns is in `_fit`, from which `_adopt` sets the public attributes."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, which is all that it may do."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)


class LogProbabilities:
    """Gives a classifier `predict_log_proba` whenever it has `predict_proba`."""

    @available_if(lambda self: self.predict_proba)
    @chunkwise
    def predict_log_proba(self: Any, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
