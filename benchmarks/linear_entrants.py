"""How each package fits a linear case, and the objective by which all are judged.

An entrant takes `X, y`, the case's model and a tolerance, and returns coefficients laid out
`[penalty, output, feature]` with their intercepts.
"""

import importlib
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

ENDLESS = 100_000
# A solver that must penalise its intercept tries these constant columns; a large one hardly does.
INTERCEPT_COLUMNS = 1, 4


def _of(model):
    if hasattr(model, "coefs_paths_"):  # every fold's fit at every C
        paths = np.stack(list(model.coefs_paths_.values()), axis=2)
        paths = paths.reshape(-1, *paths.shape[2:])
        return paths[..., :-1], paths[..., -1]
    coef = np.atleast_2d(model.coef_)
    return coef[None], np.broadcast_to(model.intercept_, len(coef))[None]


def _of_path(coefs):
    return coefs.T[:, None], np.zeros((coefs.shape[1], 1))


def _package(name, X, y, model, parameters, **options):
    """Fit with a package that has scikit-learn's interface."""
    module = "svm" if name == "sklearn" and "SV" in model else "linear_model"
    is_flat = name in ("celer", "skglm")
    function = getattr(importlib.import_module(name if is_flat else f"{name}.{module}"), model)
    if model == "lasso_path":
        return _of_path(function(X, y, **parameters, **options)[1])
    return _of(function(**parameters, **options).fit(X, y))


def widemargin(X, y, model, parameters, tol):
    return _package("widemargin", X, y, model, parameters, **({"tol": tol} if tol else {}))


def scikit_learn(X, y, model, parameters, tol, package="sklearn", **options):
    if model.endswith("CV"):
        options["n_jobs"] = 2
    if model == "LinearSVC":
        options["intercept_scaling"] = INTERCEPT_COLUMNS[-1]
    limit = {} if model == "Ridge" else {"max_iter": ENDLESS}
    return _package(package, X, y, model, parameters, tol=tol, **limit, **options)


def celer(X, y, model, parameters, tol):
    if model != "lasso_path":
        return _package("celer", X, y, model, parameters, tol=tol)
    from celer import celer_path

    return _of_path(celer_path(X, y, "lasso", **parameters, tol=tol)[1])


def skglm(X, y, model, parameters, tol):
    if model == "LogisticRegression":
        model, parameters = "SparseLogisticRegression", {"alpha": 1 / (parameters["C"] * len(y))}
    return _package("skglm", X, y, model, parameters, tol=tol)


def glum(X, y, model, parameters, tol):
    from glum import GeneralizedLinearRegressor

    options = {"l1_ratio": 1, **parameters}
    if model == "LogisticRegression":
        alpha, l1_ratio = 1 / (parameters["C"] * len(y)), parameters.get("l1_ratio", 0)
        options, y = {"family": "binomial", "alpha": alpha, "l1_ratio": l1_ratio}, y == y.max()
    return _of(GeneralizedLinearRegressor(**options, gradient_tol=tol).fit(X, y))


def adelie(X, y, model, parameters, tol):
    from adelie import glm, grpnet

    options = {"early_exit": False, "progress_bar": False, "intercept": model != "lasso_path"}
    alphas = np.atleast_1d(parameters.get("alphas", parameters.get("alpha")))
    path = grpnet(X, glm.gaussian(y), lmda_path=alphas, tol=tol**2, **options)
    return path.betas.toarray()[:, None], path.intercepts[:, None]


def rehline(X, y, model, parameters, tol):
    from rehline import plqERM_Ridge

    fitted = plqERM_Ridge({"name": "svm"}, C=parameters["C"], tol=tol, max_iter=ENDLESS)
    return fitted.fit(X, np.where(y == y.max(), 1.0, -1.0)).coef_[None, None], np.zeros((1, 1))


_converted = {}


def liblinear(X, y, model, parameters, tol, solver, column=None):
    """Only the first, untimed call pays for converting the rows to LIBLINEAR's own layout."""
    from liblinear.liblinearutil import problem, train

    has_intercept = parameters.get("fit_intercept", True)
    bias = (column or 1) if has_intercept else -1
    if id(X) not in _converted:
        _converted[id(X)] = problem(y, X, bias=bias)
    flags = f"-q -s {solver} -c {parameters['C']} -e {tol} -m 2 -B {bias}"
    flags += " -R" * (has_intercept and not column)
    fitted = train(_converted[id(X)], flags)
    labels, width = np.array(fitted.get_labels()), X.shape[1] + has_intercept
    w = np.ctypeslib.as_array(fitted.w, (width, len(labels) if len(labels) > 2 else 1)).T
    w = w[labels.argsort()] if len(labels) > 2 else w * np.sign(labels[0] - labels[1])
    return w[None, :, : X.shape[1]], w[None, :, -1] * max(bias, 0)


def peers_for(X, y, model, parameters):
    """Return the entrants that solve this problem, and that could be the fastest on its shape."""
    is_sparse, is_tall = sp.issparse(X), X.shape[0] > 4 * X.shape[1]
    peers = {"sklearn": scikit_learn}

    def add_liblinear(*solvers):
        for solver in solvers:
            is_penalised = solver in (1, 3) and parameters["fit_intercept"]
            for column in INTERCEPT_COLUMNS if is_penalised else [None]:
                name = f"liblinear -s {solver}" + f" -B {column}" * is_penalised
                peers[name] = partial(liblinear, solver=solver, column=column)

    def add_scikit_learn(*solvers):
        peers.update({f"sklearn {s}": partial(scikit_learn, solver=s) for s in solvers})

    if model in ("Lasso", "lasso_path"):
        peers |= {"celer": celer} if not is_tall else {}
        peers |= {"skglm": skglm} if model == "Lasso" and not is_tall else {}
        peers |= {"adelie": adelie} if not is_sparse else {}
        if model == "Lasso" and is_tall:
            peers |= {"sklearn precompute": partial(scikit_learn, precompute=True), "glum": glum}
    elif model.startswith("LogisticRegression") and parameters.get("l1_ratio"):
        peers = {"skglm": skglm}
        add_liblinear(6)
    elif model.startswith("LogisticRegression"):
        add_scikit_learn("newton-cg", *["newton-cholesky"] * is_tall)
        if model == "LogisticRegression":
            peers["sklearnex"] = partial(scikit_learn, package="sklearnex")
        if model == "LogisticRegression" and len(np.unique(y)) == 2:
            peers |= {"glum": glum} if is_tall else {}
            add_liblinear(0)
    elif model == "LinearSVC" and parameters.get("loss") == "hinge":
        peers |= {} if parameters["fit_intercept"] else {"rehline": rehline}
        add_liblinear(3)
    elif model == "LinearSVC":
        add_liblinear(1, 2)
    return peers


def objectives(X, y, model, parameters, coefs, intercepts):
    """Return the objective at each penalty, in float64."""
    alphas = parameters.get("alphas", [parameters.get("alpha")])
    results = []
    for coef, intercept, alpha in zip(coefs, intercepts, alphas, strict=True):
        scores = X @ coef.T.astype(np.float64) + intercept
        l1, l2 = np.abs(coef).sum(), np.square(coef).sum() / 2
        if model == "Ridge":
            results.append(np.square(scores[:, 0] - y).sum() + 2 * alpha * l2)
        elif alpha is not None:
            results.append(np.square(scores[:, 0] - y).mean() / 2 + alpha * l1)
        else:
            marks = y[:, None] == np.unique(y)[-len(coef) :]
            loss = _class_loss(model, parameters, scores, marks)
            results.append(parameters["C"] * loss + (l1 if parameters.get("l1_ratio") else l2))
    return np.array(results)


def _class_loss(model, parameters, scores, marks):
    margins = np.where(marks, scores, -scores)
    if model == "LinearSVC":
        return (np.maximum(1 - margins, 0) ** (1 if parameters.get("loss") == "hinge" else 2)).sum()
    if scores.shape[1] == 1:
        return np.logaddexp(0, -margins).sum()
    return (logsumexp(scores, axis=1) - scores[marks]).sum()
