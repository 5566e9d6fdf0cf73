"""The only classes that a model file can make, by the names that it stores.

A name is for ever, and so are the fields of its class; a field added later needs a default. The
modules may move. They are imported only when a file names them.
"""

import importlib
from functools import cache
from typing import Any

# Frozen dataclasses and named tuples. Kernels go by their public names, and need no line here.
RECORDS = {
    "attempt": "widemargin.models.record.Attempt",
    "calibration": "widemargin.models.kernel_model.Calibration",
    "caution": "widemargin.training.cautions.Caution",
    "certificate": "widemargin.solvers.driver.Certificate",
    "column": "widemargin.tables.schema.Column",
    "curve": "widemargin.tuning.linear_folds.Curve",
    "encoder": "widemargin.tables.encoder.Encoder",
    "expansion": "widemargin.models.expansion.Expansion",
    "habits": "widemargin.tables.habits.Habits",
    "imported-fit": "widemargin.formats.classic.loading.ImportedFit",
    "kernel-model": "widemargin.models.kernel_model.KernelModel",
    "landmark-basis": "widemargin.models.landmark_basis.Basis",
    "landmark-features": "widemargin.training.landmarks.choice.FeatureFit",
    "landmark-fit": "widemargin.training.landmarks.trainer.LandmarkFit",
    "landmark-model": "widemargin.models.landmark_model.LandmarkModel",
    "landmarks": "widemargin.training.landmarks.choice.Landmarks",
    "levels": "widemargin.tables.encoder.Levels",
    "liblinear-model": "widemargin.models.liblinear.LiblinearModel",
    "libsvm-model": "widemargin.models.libsvm.LibsvmModel",
    "linear-fit": "widemargin.training.linear.LinearFit",
    "linear-model": "widemargin.models.linear_model.LinearModel",
    "origin": "widemargin.tables.model.Origin",
    "precomputed-kernel": "widemargin.kernels.given.Precomputed",
    "profile": "widemargin.tables.model.Profile",
    "record": "widemargin.models.record.Record",
    "scaling": "widemargin.rows.moments.Scaling",
    "schema": "widemargin.tables.schema.Schema",
    "svm-fit": "widemargin.training.svm.SvmFit",
    "table-model": "widemargin.tables.model.TableModel",
    "words": "widemargin.tables.encoder.Words",
}

# Classes in scikit-learn's manner, which are kept as their parameters and attributes. Ours go by
# their public names, and need no line here.
SCIKIT_LEARN = {
    "sklearn.pipeline": ["Pipeline"],
    "sklearn.preprocessing": [
        "MaxAbsScaler",
        "MinMaxScaler",
        "Normalizer",
        "PowerTransformer",
        "QuantileTransformer",
        "RobustScaler",
        "StandardScaler",
    ],
    "sklearn.model_selection": [
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
    ],
}


class UnknownKindError(ValueError):
    """A file names a class or a field that this version does not have."""


def _kernel_named(name: str) -> Any:
    kernels = importlib.import_module("widemargin.kernels")
    kind = getattr(kernels, name) if name in kernels.__all__ else None
    return kind if isinstance(kind, type) and kernels.Kernel in kind.__mro__[1:] else None


@cache
def record_class(name: str) -> Any:
    if name in RECORDS:
        module, _, attribute = RECORDS[name].rpartition(".")
        return getattr(importlib.import_module(module), attribute)
    if kind := _kernel_named(name):
        return kind
    raise UnknownKindError(name)


@cache
def record_name(kind: Any) -> str | None:
    path = f"{kind.__module__}.{kind.__qualname__}"
    if path.startswith("widemargin.kernels.") and _kernel_named(kind.__name__) is kind:
        return kind.__name__
    return next((name for name, known in RECORDS.items() if known == path), None)
