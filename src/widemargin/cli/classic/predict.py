"""wm-svm-predict and wm-predict."""

from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from widemargin.cli.classic import shared
from widemargin.cli.classic.flags import Options
from widemargin.formats.atomic import atomic_write, refuse_overwriting
from widemargin.formats.classic.lines import SHORT, write_lines
from widemargin.models.classic import ClassicModel
from widemargin.native.arrays import Array
from widemargin.rows.matrix import Matrix
from widemargin.tables.libsvm_data import libsvm_blocks


def _write_values(model: ClassicModel, X: Matrix, file: BinaryIO) -> Array:
    predictions = model.predict_labels(X)
    write_lines(file, predictions[:, None], is_trimmed=True)
    return predictions


def _write_probabilities(model: ClassicModel, X: Matrix, file: BinaryIO) -> Array:
    chances = model.label_probabilities(X)
    predictions = model.labels_beside(chances, X)
    write_lines(file, np.column_stack([predictions, chances]), digits=SHORT, is_trimmed=True)
    return predictions


def _predict(options: Options, model: ClassicModel, accuracy_note: str) -> None:
    data, _, output = options.files
    options.require("b", options["b"] in (0, 1), "0 or 1")
    refuse_overwriting(output, *options.files[:2])
    write: Callable[[ClassicModel, Matrix, BinaryIO], Array] = _write_values
    labels, predictions = [np.empty(0)], [np.empty(0)]
    with atomic_write(output) as file:
        if options["b"] and model.purpose != "regression":
            write, header = _write_probabilities, ["labels", *map(str, model.labels)]
            file.write(b"label normal outlier" if len(header) == 1 else " ".join(header).encode())
            file.write(b"\n")
        for rows in libsvm_blocks(data):
            predictions.append(write(model, rows.matrix(model.first_index), file))
            labels.append(rows.labels)
    if options["q"]:
        return
    found, y = np.concatenate(predictions), np.concatenate(labels)
    if options["b"]:
        shared.print_error_model(model)
    if model.purpose == "regression":
        print(*(f"{line} (regression)" for line in shared.regression_lines(found, y)), sep="\n")
    else:
        count = f"{np.count_nonzero(found == y)}/{len(y)}"
        print(f"Accuracy = {shared.percent_right(found, y):g}% ({count}){accuracy_note}")


def predict_libsvm(options: Options) -> None:
    from widemargin.formats.classic.libsvm_file import read_libsvm_model

    model = read_libsvm_model(options.files[1])
    if options["b"] and not model.has_probabilities:
        raise ValueError("Model does not support probability estimates. Train it with -b 1.")
    if model.has_probabilities and not (options["b"] or options["q"]):
        print("Model supports probability estimates, but disabled in prediction.")
    # Here index 0 is a feature like any other, whether the model has met it or not.
    _predict(options, replace(model, first_index=0), " (classification)")


def predict_liblinear(options: Options) -> None:
    from widemargin.formats.classic.liblinear_file import read_liblinear_model

    model = read_liblinear_model(options.files[1])
    if options["b"] and not model.has_probabilities:
        raise ValueError(
            "probability output is only supported for logistic regression (-s 0, 6, 7)."
        )
    _predict(options, model, "")
