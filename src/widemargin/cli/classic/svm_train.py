"""wm-svm-train."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from widemargin.cli.classic import shared
from widemargin.cli.classic.flags import Options
from widemargin.formats.atomic import atomic_write
from widemargin.formats.classic.libsvm_file import write_libsvm_model
from widemargin.models.libsvm import LibsvmModel
from widemargin.native.arrays import Array, Floats
from widemargin.rows.matrix import Matrix
from widemargin.tables.libsvm_data import LibsvmRows, read_libsvm
from widemargin.training.classic.svm import MACHINES, SvmTraining
from widemargin.training.svm import SvmFit
from widemargin.training.svm_settings import SvmSettings

_KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
_AT_BOUND = 1 - 1e-9


def _settings(options: Options) -> SvmSettings:
    """Check the flags that this machine and kernel use."""
    shared.check_training_options(options)
    options.require("s", 0 <= options["s"] <= 4, "an SVM type from 0 to 4")
    options.require("t", 0 <= options["t"] <= 4, "a kernel type from 0 to 4")
    machine, kernel = list(MACHINES)[options["s"]], _KERNELS[options["t"]]
    options.require("g", options["g"] >= 0 or options["t"] in (0, 4), "0 or more")
    options.require("d", options["d"] >= 0 or kernel != "poly", "0 or more")
    options.require("m", options["m"] > 0, "above 0")
    options.require("c", options["c"] > 0 or options["s"] in (1, 2), "above 0")
    options.require("n", 0 < options["n"] <= 1 or options["s"] in (0, 3), "above 0 and at most 1")
    options.require("p", options["p"] >= 0 or machine != "SVR", "0 or more")
    for letter in "hb":
        options.require(letter, options[letter] in (0, 1), "0 or 1")
    return SvmSettings(
        machine,
        C=options["c"],
        nu=options["n"],
        epsilon=options["p"],
        kernel=kernel,
        degree=options["d"],
        gamma=options["g"],
        coef0=options["r"],
        tol=options["e"],
        shrinking=bool(options["h"]),
        probability=bool(options["b"]),
        cache_size=options["m"],
        class_weight=options.weights if machine == "SVC" else None,
        random_state=0,
    )


def _check_kernel_rows(rows: LibsvmRows) -> None:
    rows.serial_numbers(rows.last_index)
    # The matrix is made dense.
    if len(rows.lines) ** 2 > max(2**27, 16 * len(rows.values)):
        raise ValueError(
            f"{rows.name} has {len(rows.lines):,} rows but only {len(rows.values):,} values. With "
            "-t 4, each row holds its kernel value against every training row, zeros too."
        )


def _tube(fit: SvmFit, model: LibsvmModel, X: Matrix, y: Floats) -> float:
    """Return nu-SVR's epsilon: the error of the vectors that are not at their bound."""
    nearest = np.abs(model.coef[0]).argsort()[:10]
    rows = fit.model.expansion.support[nearest]
    return float(np.abs(y[rows] - model.scores(X[rows])[:, 0]).min()) if len(rows) else 0.0


def _subproblems(
    model: LibsvmModel, y: Array, settings: SvmSettings
) -> Iterator[tuple[Floats, Floats, int]]:
    """Yield the sizes of each subproblem's coefficients, their weights, and its number of rows."""
    sizes = np.abs(model.coef)
    if model.purpose != "classes":
        yield sizes[0], np.ones(1), len(y)
        return
    given, labels = settings.class_weight or {}, model.labels.tolist()
    weights = np.array([given.get(label, 1.0) for label in labels])
    own = np.split(sizes, model.class_sizes.cumsum()[:-1], axis=1)
    counts = [int(np.count_nonzero(y == label)) for label in labels]
    for i, j in combinations(range(len(labels)), 2):
        pair = np.concatenate([own[i][j - 1], own[j][i]])
        yield pair, weights[[i, j]].repeat(model.class_sizes[[i, j]]), counts[i] + counts[j]


def _print_fit(fit: SvmFit, model: LibsvmModel, X: Matrix, y: Array, settings: SvmSettings) -> None:
    for number, (sizes, weights, n_rows) in enumerate(_subproblems(model, y, settings)):
        print(f"*\noptimization finished, #iter = {fit.iterations[number]}")
        bound = 1.0 if settings.machine == "OneClassSVM" else settings.C
        if settings.machine == "NuSVC":
            bound = sizes.sum() / (settings.nu * n_rows)
            print(f"C = {bound:f}")
        elif settings.machine == "NuSVR":
            print(f"epsilon = {_tube(fit, model, X, y):f}")
        elif settings.machine != "OneClassSVM" and len(set(weights.tolist())) == 1:
            print(f"nu = {sizes.sum() / (bound * weights[0] * n_rows):f}")
        print(f"obj = {fit.objectives[number]:f}, rho = {model.rho[number]:f}")
        n_bounded = np.count_nonzero(sizes > _AT_BOUND * bound * weights)
        print(f"nSV = {np.count_nonzero(sizes)}, nBSV = {n_bounded}")
    if model.purpose == "classes":
        print(f"Total nSV = {model.vectors.shape[0]}")


def train(options: Options) -> None:
    settings = _settings(options)
    path = None if options["v"] else shared.model_path(options)
    rows = read_libsvm(options.files[0])
    if settings.has_given_kernel:
        _check_kernel_rows(rows)
    if settings.gamma == 0 and rows.last_index:
        settings = replace(settings, gamma=1 / rows.last_index)

    def report(fit: SvmFit, model: LibsvmModel, X: Matrix, y: Array) -> None:
        shared.warn_of(fit.cautions)
        if not options["q"]:
            _print_fit(fit, model, X, y, settings)

    training = SvmTraining(settings, report, shared.warn)
    X, y = rows.matrix(0), rows.class_labels() if training.has_classes else rows.labels
    if training.has_classes:
        shared.warn_of_unknown_labels(options, y)
    if path is None:
        predictions = training.cross_validate(X, y, shared.fold_count(options["v"], len(y)))
        shared.print_cross_validation(predictions, rows.labels, options["s"] >= 3)
        return
    model = training.model(X, y)
    if not options["q"]:
        shared.print_error_model(model)
    with atomic_write(path) as file:
        write_libsvm_model(model, file)
