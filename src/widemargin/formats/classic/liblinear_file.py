"""LIBLINEAR's model file."""

from typing import BinaryIO

import numpy as np

from widemargin.formats.classic.header import Header, write_header
from widemargin.formats.classic.lines import write_lines
from widemargin.models.liblinear import CRAMMER_SINGER, ONE_CLASS, SOLVER_TYPES, LiblinearModel
from widemargin.tables.libsvm_text import Source

_KEYS = ["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"]
# LIBLINEAR has no index 0, and refuses unknown keys; but it reads nothing after the weights.
_ZERO_BASED = b"# The first row of w is for index 0."


def read_liblinear_model(source: Source) -> LiblinearModel:
    header = Header(source, "LIBLINEAR", _KEYS, "w")
    numbers = {kind.name: number for number, kind in SOLVER_TYPES.items()}
    solver = numbers[header.choice("solver_type", numbers)]
    has_classes = SOLVER_TYPES[solver].purpose == "classes"
    labels = header.labels() if has_classes else np.empty(0, np.int64)
    n_columns = len(labels) if len(labels) > 2 or solver == CRAMMER_SINGER else 1
    bias, rho = header.real("bias"), header.real("rho") if solver == ONE_CLASS else 0.0
    first_index = 1

    def see(text: bytes) -> bytes:
        nonlocal first_index
        first_index &= _ZERO_BASED not in text
        return text

    rows = header.rows(header.count("nr_feature") + (bias >= 0), n_columns, see)
    if len(rows.values):
        raise rows.error(rows.row_of(0), "a row of weights should hold only numbers")
    return LiblinearModel(labels, first_index, solver, rows.leading, bias, rho)


def write_liblinear_model(model: LiblinearModel, file: BinaryIO) -> None:
    has_classes = model.purpose == "classes"
    fields = {
        "solver_type": SOLVER_TYPES[model.solver].name,
        "nr_class": len(model.labels) if has_classes else 2,
        "label": model.labels if has_classes else None,
        "nr_feature": model.n_features,
        "bias": model.bias,
        "rho": model.rho if model.solver == ONE_CLASS else None,
        "w": [],
    }
    write_header(file, fields)
    write_lines(file, model.weights)
    if model.first_index == 0:
        file.write(_ZERO_BASED + b"\n")
