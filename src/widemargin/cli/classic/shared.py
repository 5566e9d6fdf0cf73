"""What the commands have in common: warnings, scores, and the checks before training."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from widemargin.cli.classic.flags import Options
from widemargin.formats.atomic import check_output
from widemargin.models.classic import ClassicModel
from widemargin.native.arrays import Array, Floats
from widemargin.training.cautions import SCALING_ADVICE, Caution


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


def warn_of(cautions: Iterable[Caution]) -> None:
    for caution in cautions:
        if caution.kind == "convergence":
            warn(caution.message.replace(SCALING_ADVICE, "Scale the data with wm-svm-scale"))


def percent_right(predictions: Array, y: Array) -> float:
    return np.count_nonzero(predictions == y) / len(y) * 100 if len(y) else math.nan


def regression_lines(predictions: Floats, y: Floats) -> list[str]:
    with np.errstate(all="ignore"):
        count = np.float64(len(y))
        error = np.square(predictions - y).sum() / count
        ours, theirs = predictions - predictions.sum() / count, y - y.sum() / count
        correlation = (ours @ theirs) ** 2 / (ours @ ours) / (theirs @ theirs)
    return [f"Mean squared error = {error:g}", f"Squared correlation coefficient = {correlation:g}"]


def print_cross_validation(predictions: Floats, y: Floats, is_regression: bool) -> None:
    accuracy = [f"Accuracy = {percent_right(predictions, y):g}%"]
    for line in regression_lines(predictions, y) if is_regression else accuracy:
        print(f"Cross Validation {line}")


def fold_count(wanted: int, n_rows: int) -> int:
    if wanted > n_rows:
        warn(f"there are fewer rows than folds, so each of the {n_rows} rows is a fold.")
    return min(wanted, n_rows)


def check_training_options(options: Options) -> None:
    options.require("v", options["v"] is None or options["v"] >= 2, "2 or more")
    options.require("e", options["e"] is None or options["e"] > 0, "above 0")
    for label, weight in options.weights.items():
        if not 0 <= weight < math.inf:
            raise ValueError(f"-w{label} must be 0 or more, not {weight:g}.")


def warn_of_unknown_labels(options: Options, y: Array) -> None:
    for label in options.weights:
        if label not in y:
            warn(f"class label {label} specified in weight is not found")


def model_path(options: Options) -> Path:
    """Return where the model goes, having checked that it can, before any time is spent."""
    data, *given = options.files
    if data == "-" and not given:
        raise ValueError("Data from standard input needs a model file to be named.")
    path = Path(given[0] if given else f"{Path(data).name}.model")
    check_output(path, data)
    return path


def print_error_model(model: ClassicModel) -> None:
    """Print the distribution of a regression's errors, if the model has one."""
    if model.purpose == "regression" and (scale := getattr(model, "prob_a", None)) is not None:
        print("Prob. model for test data: target value = predicted value + z,")
        print(f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={scale[0]:g}")
