"""Row weights: a weight of k is k copies of its row, and 0 (or less) leaves the row out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in [(), (n_rows,)]:
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows. "
            "Give one weight for each row."
        )
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity. Use 0 to leave a row out.")
    if not (weights > 0).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. "
            "Give some rows a positive weight."
        )
    return np.maximum(weights, np.zeros(n_rows))


def class_weights(class_weight: Any, classes: Array, labels: Indices, weights: Floats) -> Floats:
    """Return each class's weight; "balanced" gives the classes that have rows equal totals."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        totals = np.bincount(labels, weights, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros(len(classes)), where=totals > 0)
    names = classes.tolist()
    # Labels are often read as text, and their weights still given by number.
    class_weight = {
        str(key) if key not in names and str(key) in names else key: weight
        for key, weight in class_weight.items()
    }
    unknown = [key for key in class_weight if key not in names]
    # A fold may lack a class; but if one is unnamed as well, the key is probably misspelt.
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
    result = np.array([class_weight.get(name, 1.0) for name in names], np.float64)
    if not (np.isfinite(result) & (result >= 0)).all():
        raise ValueError(f"class_weight must hold finite numbers from 0 up, not {class_weight}.")
    return result
