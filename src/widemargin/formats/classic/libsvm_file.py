"""LIBSVM's model file."""

from typing import Any, BinaryIO

import numpy as np

from widemargin.formats.classic.header import Header, write_header
from widemargin.formats.classic.lines import write_lines
from widemargin.models.libsvm import (
    KERNEL_TYPES,
    N_MARKS,
    SVM_TYPES,
    LibsvmModel,
    kernel_type_of,
)
from widemargin.native.arrays import Floats
from widemargin.rows.matrix import MOST_COLUMNS
from widemargin.tables.libsvm_data import LibsvmRows
from widemargin.tables.libsvm_text import Source

_KEYS = [
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
]


def _kernel(header: Header) -> Any:
    kind, keys = KERNEL_TYPES[header.choice("kernel_type", KERNEL_TYPES)]
    values = {key: header.count(key) if key == "degree" else header.real(key) for key in keys}
    if values.get("gamma", 0) < 0:
        raise header.error("gamma", "it is negative")
    return kind(**values)


def read_libsvm_model(source: Source) -> LibsvmModel:
    header = Header(source, "LIBSVM", _KEYS, "SV")
    svm_type, kernel = header.choice("svm_type", SVM_TYPES), _kernel(header)
    n_vectors, n_classes = header.count("total_sv"), 2
    labels = class_sizes = np.empty(0, np.int64)
    if SVM_TYPES[svm_type] == "classes":
        labels = header.labels()
        n_classes, class_sizes = len(labels), header.counts("nr_sv", len(labels))
        if class_sizes.sum() != n_vectors:
            raise header.error("nr_sv", f"the sum should be total_sv, {n_vectors}")
    n_scores = n_classes * (n_classes - 1) // 2

    def optional(key: str, count: int) -> Floats | None:
        return header.reals(key, count) if key in header else None

    rho, rows = header.reals("rho", n_scores), header.rows(n_vectors, n_classes - 1)
    is_given = kernel_type_of(kernel) == "precomputed"
    if is_given:
        _check_serial_rows(rows)
    return LibsvmModel(
        labels,
        1 if is_given else rows.first_index,
        svm_type,
        kernel,
        rows.matrix(0),
        rows.leading.T.copy(),
        rho,
        class_sizes,
        optional("probA", n_scores),
        optional("probB", n_scores),
        optional("prob_density_marks", N_MARKS),
    )


def _check_serial_rows(rows: LibsvmRows) -> None:
    rows.serial_numbers(MOST_COLUMNS - 1)
    if rows.last_index:
        row = rows.row_of(int(rows.indices.argmax()))
        raise rows.error(row, "with a precomputed kernel, 0:serial should be the only entry")


def write_libsvm_model(model: LibsvmModel, file: BinaryIO) -> None:
    kernel_type, has_classes = kernel_type_of(model.kernel), model.purpose == "classes"
    fields = {
        "svm_type": model.svm_type,
        "kernel_type": kernel_type,
        **{key: getattr(model.kernel, key) for key in KERNEL_TYPES[kernel_type][1]},
        "nr_class": len(model.labels) if has_classes else 2,
        "total_sv": model.vectors.shape[0],
        "rho": model.rho,
        "label": model.labels if has_classes else None,
        "probA": model.prob_a,
        "probB": model.prob_b,
        "prob_density_marks": model.density_marks,
        "nr_sv": model.class_sizes if has_classes else None,
        "SV": [],
    }
    write_header(file, fields)
    vectors = model.vectors
    write_lines(file, model.coef.T, (vectors.indptr, vectors.indices, vectors.data))
