"""Each plot, drawn and rendered, against scikit-learn's display or a few lines of matplotlib."""

import io
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn import linear_model, svm
from sklearn.decomposition import PCA
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import LearningCurveDisplay, ValidationCurveDisplay

import widemargin
from benchmarks.sweep.race import Race

_INPUTS = ("tiny", "usual", "tenfold", "100-classes", "wide", "sparse", "sparse-hashed")
_CS = [0.1, 1, 10]
_SOLVERS = ["newton", "gd"]


def _rendered(draw):
    figure = Figure()
    draw(ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def _label(ax):
    """Ours come with a title and named axes, so the peers get them too."""
    ax.set(title="A title", xlabel="across", ylabel="up")


def _rows(ax, points, labels):
    ax.legend(*ax.scatter(*points.T, c=labels).legend_elements(), loc="upper left")
    _label(ax)


def _boundary(given, is_ours):
    X = given.X[:, :2].copy()
    model = (widemargin if is_ours else svm).SVC().fit(X[:5000], given.labels[:5000])
    if is_ours:
        return partial(widemargin.plot.decision_boundary, model, X, given.labels)

    def draw(ax):
        """The regions, margins and support vectors, as scikit-learn's gallery draws them."""
        display = partial(DecisionBoundaryDisplay.from_estimator, model, X, ax=ax)
        display(response_method="predict")
        if given.n_classes == 2:
            display(plot_method="contour", levels=[-1, 0, 1])
        ax.scatter(*model.support_vectors_.T, facecolors="none", edgecolors="k")
        _rows(ax, X, given.labels)

    return draw


def _projected_boundary(given, is_ours):
    X, y = given.X, given.labels
    model = (widemargin if is_ours else linear_model).LogisticRegression().fit(X, y)
    if is_ours:
        return partial(widemargin.plot.decision_boundary, model, X, y)

    def draw(ax):
        points = (pca := PCA(2)).fit_transform(X)
        grid = np.meshgrid(*np.linspace(points.min(axis=0), points.max(axis=0), 100).T)
        rows = pca.inverse_transform(np.reshape(grid, (2, -1)).T)
        ax.contourf(*grid, model.predict(rows).reshape(100, 100))
        ax.contour(*grid, model.predict_proba(rows)[:, 0].reshape(100, 100), [0.1, 0.5, 0.9])
        ax.scatter(*points[model.predict(X) != y].T, marker="x")
        _rows(ax, points, y)

    return draw


def _curve(name, display, given, is_ours):
    model = (widemargin if is_ours else linear_model).LogisticRegression()
    rows, is_of_C = (model, given.X, given.labels), name == "validation_curve"
    if is_ours:
        return partial(getattr(widemargin.plot, name), *rows, *["C", _CS] * is_of_C)
    values = {"param_name": "C", "param_range": _CS} if is_of_C else {"shuffle": True}
    return partial(display.from_estimator, *rows, **values)


def _lines(ax, xs, lines):
    ax.semilogx(xs, lines, label="line")
    ax.legend(handles=ax.lines[:12])
    _label(ax)


def _score_map(given, is_ours):
    search = widemargin.SVCCV(Cs=_CS, gammas=[0.01, 0.1, 1]).fit(given.X, given.labels)
    if is_ours:
        return partial(widemargin.plot.score_map, search)

    def draw(ax):
        scores = search.cv_results_["mean_test_score"].reshape(3, 3)
        ax.figure.colorbar(ax.pcolormesh([0.01, 0.1, 1], _CS, scores))
        ax.set(xscale="log", yscale="log")
        _label(ax)

    return draw


def _cv_curve(given, is_ours):
    search = widemargin.LassoCV().fit(given.X, given.values)
    if is_ours:
        return partial(widemargin.plot.cv_curve, search)
    return partial(_lines, xs=search.alphas_, lines=search.mse_path_.mean(axis=1))


def _coefficient_path(given, is_ours):
    if is_ours:
        search = widemargin.LassoCV().fit(given.X, given.values)
        return partial(widemargin.plot.coefficient_path, search, given.X, given.values)

    def draw(ax):
        alphas, coefs, _ = linear_model.lasso_path(given.X, given.values)
        _lines(ax, alphas, coefs[coefs.any(axis=1)].T)

    return draw


def _convergence(given, is_ours):
    model, rows = widemargin.LogisticRegression(), (given.X, given.labels)
    if is_ours:
        return partial(widemargin.plot.convergence, model, *rows, _SOLVERS)

    def draw(ax):
        for solver in _SOLVERS:
            ax.loglog(model.set_params(solver=solver).fit(*rows).history_, label=solver)
        ax.legend()
        _label(ax)

    return draw


def _losses(given, is_ours):
    margins = np.linspace(1, 6, 121)
    return widemargin.plot.losses if is_ours else partial(_lines, xs=margins, lines=margins)


def _penalty_ball(given, is_ours):
    X = given.X[:, :2].copy()
    if is_ours:
        return partial(widemargin.plot.penalty_ball, X, given.values, 0.1)
    return lambda ax: _lines(ax, np.arange(1, 101), linear_model.lasso_path(X, given.values)[1].T)


def _jobs(prepare, given, is_ours):
    _rendered(widemargin.plot.losses)  # loads the fonts
    return {"draw": partial(_rendered, prepare(given, is_ours))}


def races(given):
    if given.name not in _INPUTS:
        return
    plots = {
        "decision_boundary, projected": (_projected_boundary, "PCA, matplotlib"),
        "validation_curve": (partial(_curve, "validation_curve", ValidationCurveDisplay), ""),
        "learning_curve": (partial(_curve, "learning_curve", LearningCurveDisplay), ""),
    }
    if given.n_features < given.n_rows:
        plots["decision_boundary"] = _boundary, ""
    if given.n_classes == 2:
        plots["coefficient_path"] = _coefficient_path, "lasso_path, matplotlib"
    if given.name in ("tiny", "tenfold"):
        plots["penalty_ball"] = _penalty_ball, "lasso_path, matplotlib"
        plots["convergence"] = _convergence, "our fits, matplotlib"
    if given.name == "tiny":
        plots |= {x.__name__[1:]: (x, "matplotlib") for x in (_score_map, _cv_curve, _losses)}
    for name, (prepare, peer) in plots.items():
        sides = (partial(_jobs, prepare, given, is_ours) for is_ours in (True, False))
        yield Race(f"plot.{name}", *sides, peer or "its display")
