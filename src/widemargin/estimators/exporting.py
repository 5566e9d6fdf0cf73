"""Estimators to other programs' formats."""

import os
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.saving import as_saved
from widemargin.formats.atomic import PathLike, refuse_overwriting
from widemargin.formats.export.exporting import export_saved
from widemargin.formats.export.machine import ExportError
from widemargin.formats.model_file import read_model
from widemargin.formats.values import Saved, UnsavableError


def _taken_apart(model: Any) -> Saved | None:
    if isinstance(model, Pipeline):
        steps = [(name, _taken_apart(step)) for name, step in model.steps]
        return Saved("Pipeline", {"steps": steps})
    try:
        return as_saved(model)
    except UnsavableError:
        raise ExportError(
            f"A {type(model).__module__}.{type(model).__name__} cannot be exported: only "
            "widemargin's estimators can, alone or in a Pipeline with scikit-learn's scalers. "
            "Of a search, export its best_estimator_."
        ) from None


def export(model: Any, path: PathLike, to: str | None = None) -> list[Path]:
    """Write a model for LIBSVM's or LIBLINEAR's predictor, or for an ONNX runtime.

    What the format cannot express is refused with a ValueError that gives the reason.

    Parameters
    ----------
    model : estimator or path
        A fitted estimator, a Pipeline of scikit-learn's scalers and one, or a model file.
    path : path
        The file to write. It replaces an older one only once it is complete.
    to : {"libsvm", "liblinear", "onnx"}
        It may be left out if `path` ends in ".onnx".

    Returns
    -------
    list of Path
        The files written. A LIBSVM kernel model that scales its input has a second, `path` with
        ".range" added, through which `svm-scale -r` must pass the data.
    """
    if isinstance(model, str | os.PathLike):
        refuse_overwriting(path, model)
        return export_saved(read_model(model).model, path, to)
    if not (isinstance(model, BaseEstimator) and (saved := _taken_apart(model))):
        raise TypeError(f"export(model, path) takes a fitted estimator first, not {model!r:.80}.")
    check_is_fitted(model)
    return export_saved(saved, path, to)
