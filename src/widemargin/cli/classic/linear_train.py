"""wm-train."""

import math
import sys
from dataclasses import replace

import numpy as np

from widemargin.cli.classic import shared
from widemargin.cli.classic.flags import Options
from widemargin.formats.atomic import atomic_write
from widemargin.formats.classic.liblinear_file import write_liblinear_model
from widemargin.models.liblinear import CRAMMER_SINGER, ONE_CLASS, SOLVER_TYPES, LiblinearModel
from widemargin.native.arrays import Array
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Certificate
from widemargin.tables.libsvm_data import read_libsvm
from widemargin.training.cautions import Caution
from widemargin.training.classic.conventions import classic_folds
from widemargin.training.classic.linear import LinearTraining
from widemargin.training.classic.search import Search
from widemargin.training.linear_settings import LinearSettings


def _checked_solver(options: Options) -> int:
    shared.check_training_options(options)
    solver = options["s"]
    if solver is None:
        solver = 2 if options["C"] else 1
        if options["C"]:
            print("Solver not specified. Using -s 2", file=sys.stderr)
    options.require("s", solver in SOLVER_TYPES, "a solver type: 0 to 7, 11 to 13, or 21")
    if solver == CRAMMER_SINGER:
        raise ValueError(
            "Crammer-Singer training (-s 4) is not offered: it needs a solver of its own, and "
            "one-vs-rest (-s 1, 2 or 3) is as accurate. wm-predict does read such models."
        )
    options.require("c", options["c"] is None or options["c"] > 0, "above 0")
    is_regression = SOLVER_TYPES[solver].purpose == "regression"
    options.require("p", not is_regression or (options["p"] or 0) >= 0, "0 or more")
    if solver == ONE_CLASS:
        options.require("n", 0 < options["n"] <= 1, "above 0 and at most 1")
        options.require("B", options["B"] < 0, "negative for -s 21, which has its own offset")
    if options["R"] and not (options["B"] == 1 and solver in (0, 2, 5, 6, 11)):
        raise ValueError("-R needs -B 1, and -s 0, 2, 5, 6 or 11.")
    if options["C"] and solver not in (0, 2, 11):
        raise ValueError("The parameter search (-C) needs -s 0, 2 or 11.")
    return solver


def _print_fit(model: LiblinearModel, certificates: list[Certificate]) -> None:
    kind = SOLVER_TYPES[model.solver]
    for certificate, weights in zip(certificates, model.weights.T, strict=True):
        print(f"optimization finished, #iter = {certificate.iterations}")
        # A dual solver minimises minus the objective.
        print(f"Objective value = {certificate.objective * (-1 if 'DUAL' in kind.name else 1):f}")
        if kind.penalty == "l1":
            print(f"#nonzeros/#features = {np.count_nonzero(weights)}/{len(weights) - 1}")
    if model.solver == ONE_CLASS:
        print(f"rho = {model.rho:f}")


def _search(training: LinearTraining, X: Matrix, y: Array, options: Options) -> None:
    n_folds, is_regression = options["v"] or 5, training.solver == 11
    print(f"Doing parameter search with {n_folds}-fold cross validation.")
    folds = classic_folds(y, shared.fold_count(n_folds, len(y)), is_stratified=False)
    search = Search(X, y, folds, options["c"], options["e"] or (1e-4 if is_regression else 0.01))
    points = []
    for point in search.points(training, options["p"]):
        points.append(point)
        result = f"rate={100 * (1 - point.error):g}"
        if is_regression:
            result = f"p={point.epsilon:7.2f}\tMean squared error={point.error:g}"
        if not options["q"]:
            print(f"log2c={math.log2(point.C):7.2f}\t{result}")
    best = min(points, key=lambda point: point.error)
    if is_regression:
        print(f"Best C = {best.C:g} Best p = {best.epsilon:g}  CV MSE = {best.error:g}")
    else:
        print(f"Best C = {best.C:g}  CV accuracy = {100 * (1 - best.error):g}%")


def train(options: Options) -> None:
    def report(model: LiblinearModel, parts: list[Certificate], cautions: list[Caution]) -> None:
        shared.warn_of(cautions)
        if not (options["q"] or options["C"]):
            _print_fit(model, parts)

    training = LinearTraining(
        _checked_solver(options),
        C=options["c"] or 1.0,
        epsilon=0.1 if options["p"] is None else options["p"],
        nu=options["n"],
        bias=options["B"],
        is_bias_free=options["R"],
        class_weight=options.weights,
        # LIBLINEAR's tolerances are on other scales, and its defaults all stop sooner than ours.
        tol=min(options["e"] or 1, LinearSettings.tol),
        report=report,
    )
    path = None if options["v"] or options["C"] else shared.model_path(options)
    rows, purpose = read_libsvm(options.files[0]), SOLVER_TYPES[training.solver].purpose
    X, y = rows.matrix(0), rows.class_labels() if purpose == "classes" else rows.labels
    if purpose == "classes":
        shared.warn_of_unknown_labels(options, y)
    if options["C"]:
        _search(training, X, y, options)
    elif path is None:
        predictions = training.cross_validate(X, y, shared.fold_count(options["v"], len(y)))
        shared.print_cross_validation(predictions, rows.labels, purpose == "regression")
    else:
        model = training.model(X, y)
        if rows.first_index == 1:
            model = replace(model, first_index=1, weights=model.weights[1:])
        else:
            shared.warn(
                f"{rows.name} counts features from 0. wm-predict will take test data alike, but "
                "LIBLINEAR's predict needs 1 added to each index."
            )
        with atomic_write(path) as file:
            write_liblinear_model(model, file)
