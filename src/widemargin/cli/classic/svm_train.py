"""wm-svm-train."""

from dataclasses import replace

import numpy as np

from widemargin.cli.classic import shared
from widemargin.cli.classic.flags import Options
from widemargin.formats.atomic import atomic_write
from widemargin.formats.classic.libsvm_file import write_libsvm_model
from widemargin.models.libsvm import LibsvmModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix
from widemargin.tables.libsvm_data import LibsvmRows, read_libsvm
from widemargin.training.classic.svm import MACHINES, SvmTraining
from widemargin.training.svm import SvmFit
from widemargin.training.svm_settings import SvmSettings

_KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
_AT_BOUND = 1 - 1e-9
_REPORT = (
    "*\noptimization finished, #iter = {1}\n{0}obj = {2:f}, rho = {3:f}\nnSV = {4}, nBSV = {5}"
)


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


def _by_pair(by_vector: Array, model: LibsvmModel) -> Array:
    """Sum values that are laid out as the coefficients are, for each subproblem."""
    if model.purpose != "classes":
        return by_vector.sum(axis=1)
    classes = np.split(by_vector, model.class_sizes.cumsum()[:-1], axis=1)
    sums, (first, second) = np.array([x.sum(axis=1) for x in classes]), _pairs(model)
    return sums[first, second - 1] + sums[second, first]


def _pairs(model: LibsvmModel) -> tuple[Indices, Indices]:
    return np.triu_indices(len(model.labels), 1)


def _other_parameters(
    model: LibsvmModel, y: Array, settings: SvmSettings
) -> tuple[list[str], Floats]:
    """Return each subproblem's line on its C or nu, if it has one, and each coefficient's bound."""
    shares = _by_pair(np.abs(model.coef), model)
    if model.purpose != "classes":
        line = f"nu = {shares[0] / len(y) / settings.C:f}\n" * (settings.machine == "SVR")
        return [line], np.array(1.0 if model.purpose == "novelty" else settings.C)
    first, second = _pairs(model)
    counts = np.unique(y, return_counts=True)[1][model.labels.argsort().argsort()]
    shares /= counts[first] + counts[second]
    if settings.machine == "NuSVC":
        Cs, bounds = shares / settings.nu, np.empty((len(counts) - 1, len(counts)))
        bounds[second - 1, first] = bounds[first, second] = Cs
        return [f"C = {C:f}\n" for C in Cs.tolist()], bounds.repeat(model.class_sizes, axis=1)
    given = settings.class_weight or {}
    bounds = settings.C * np.array([given.get(label, 1.0) for label in model.labels.tolist()])
    with np.errstate(all="ignore"):
        nus = zip((shares / bounds[first]).tolist(), bounds[first] == bounds[second], strict=True)
    lines = [f"nu = {nu:f}\n" if is_even else "" for nu, is_even in nus]
    return lines, bounds.repeat(model.class_sizes)


def _print_fit(fit: SvmFit, model: LibsvmModel, X: Matrix, y: Array, settings: SvmSettings) -> None:
    sizes, (lines, bounds) = np.abs(model.coef), _other_parameters(model, y, settings)
    if settings.machine == "NuSVR":
        lines = [f"epsilon = {_tube(fit, model, X, y):f}\n"]
    counts = (_by_pair(x, model) for x in (sizes > 0, sizes > _AT_BOUND * bounds))
    columns = (np.asarray(x).tolist() for x in (fit.iterations, fit.objectives, model.rho, *counts))
    print("\n".join(map(_REPORT.format, lines, *columns)))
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
