"""The answers to a scene of classes: its picture, its errors, its best settings and its code."""

from typing import Any

import numpy as np
from contourpy import contour_generator
from msgspec.structs import replace
from sklearn.model_selection import StratifiedKFold

from widemargin import SVCCV, LinearSVCCV, LogisticRegressionCV
from widemargin.native.arrays import Floats, Indices
from widemargin.playground import listing
from widemargin.playground.recipes import Stage, expression_of, imports_of, pipeline_of, steps_of
from widemargin.playground.scenes import REACH, SLIDERS, Classes, Unfinished
from widemargin.views.boundary import Lens

# The grid runs a little past the board, so that an outline's run along the edge is out of sight.
_TICKS = np.linspace(-REACH - 0.02, REACH + 0.02, 97)
_GRID = np.stack(np.meshgrid(_TICKS, _TICKS), axis=-1).reshape(-1, 2)
# The slider that shapes each kind of features.
_SHAPES = {"products": "degree", "poly": "degree", "rbf": "sigma", "landmarks": "sigma"}


def _training_rows(scene: Classes) -> tuple[Floats, Indices]:
    X, y = scene.rows(held_out=False)
    if len(np.unique(y)) < 2:
        raise Unfinished("Add training points of two classes or more, or choose a preset.")
    if scene.features == "landmarks" and not scene.landmarks:
        raise Unfinished("Place a landmark or two: each is the centre of one bump.")
    return X, y


def _error(model: Any, X: Floats, y: Indices) -> float | None:
    return float(np.mean(model.predict(X) != y)) if len(y) else None


def _outlines(heights: Floats) -> list[list[float]]:
    """Return the closed outlines of where `heights` is positive, each as x, y, x, y..."""
    surface = heights.reshape(len(_TICKS), -1)
    generator = contour_generator(_TICKS, _TICKS, surface, fill_type="ChunkCombinedOffset")
    filled: Any = generator.filled(0, np.inf)
    (corners,), (starts,) = filled
    if corners is None:
        return []
    return [ring.ravel().tolist() for ring in np.split(corners.round(4), starts[1:-1])]


def _bumps(scene: Classes, model: Any) -> dict[str, Any]:
    """Return each landmark's part in one class's score along a line, and the class it favours."""
    classifier, line = model[-1], np.column_stack([_TICKS, np.full(len(_TICKS), scene.level)])
    classes, weights, intercept = classifier.classes_, classifier.coef_, classifier.intercept_
    if len(classes) == 2:
        weights, intercept = np.vstack([-weights, weights]), np.hstack([-intercept, intercept])
    row = np.argmax(classes == scene.focus)
    parts = model[0].transform(line) * weights[row]
    return {
        "label": int(classes[row]),
        "xs": _TICKS.round(4).tolist(),
        "parts": parts.T.round(4).tolist(),
        "total": (parts.sum(axis=1) + intercept[row]).round(4).tolist(),
        "weights": np.abs(weights).max(axis=0).tolist(),
        "favours": classes[weights.argmax(axis=0)].tolist(),
    }


def picture(scene: Classes) -> dict[str, Any]:
    X, y = _training_rows(scene)
    steps = steps_of(scene)
    model = pipeline_of(steps).fit(X, y)
    lens, classifier = Lens(model), model[-1]
    labels, rows, grid = lens.numbers(y), lens.read(X), lens.read(_GRID)
    has_margin = lens.edge == "margin"
    is_crossed = rows.violators(labels) if has_margin else rows.labels != labels
    answer = {
        "name": steps[-1].name,
        "edge": lens.edge,
        "regions": [
            {
                "label": label,
                "predicted": _outlines(grid.region(number)),
                "clear": _outlines(grid.clearance[:, number] - 1),
            }
            for number, label in enumerate(lens.classes.tolist())
        ],
        "support": X[lens.support(rows, labels)].tolist() if has_margin else [],
        "crossed": X[is_crossed].tolist(),
        "training": float(np.mean(rows.labels != labels)),
        "heldOut": _error(model, *scene.rows(held_out=True)),
        "converged": classifier.certificate_.converged,
    }
    has_columns = steps[-1].name != "SVC" and scene.features in ("linear", "products")
    if has_columns or scene.features == "landmarks":
        is_used = classifier.coef_.any(axis=0)
        answer["used"] = [int(is_used.sum()), len(is_used)]
    return answer | ({"bumps": _bumps(scene, model)} if scene.features == "landmarks" else {})


def errors(scene: Classes, slider: str) -> dict[str, Any]:
    """Return the training and held-out errors along a slider."""
    if slider not in ("C", _SHAPES.get(scene.features)):
        raise ValueError(f"This model has no slider {slider!r}.")
    training, held_out = _training_rows(scene), scene.rows(held_out=True)
    values = SLIDERS[slider].values(13)
    scenes = [replace(scene, **{slider: value}) for value in values]
    models = [pipeline_of(steps_of(each)).fit(*training) for each in scenes]
    return {
        "values": values,
        "training": [_error(model, *training) for model in models],
        "heldOut": [_error(model, *held_out) for model in models],
    }


def _best_C(steps: list[Stage], X: Floats, y: Indices, folds: Any) -> tuple[float, float]:
    """Return the best cross-validated accuracy, and the least C that has it."""
    *features, last = steps
    # The features never see the labels, so all the folds may share them.
    X, Cs = pipeline_of(features).fit_transform(X) if features else X, SLIDERS["C"].values(13)
    settings = {name: value for name, value in last.parameters.items() if name != "C"}
    if last.name == "SVC":
        search: Any = SVCCV(Cs=Cs, gammas=[settings.pop("gamma", 1.0)], cv=folds, **settings)
    elif last.name == "LinearSVC":
        search = LinearSVCCV(Cs=Cs, cv=folds, **settings)
    else:
        search = LogisticRegressionCV(Cs=Cs, cv=folds, l1_ratios=[settings.get("l1_ratio", 0)])
    curve = getattr(search.fit(X, y), "cv_curve_", None)
    scores = (search.cv_results_["mean_test_score"] if curve is None else curve.mean).round(9)
    return float(scores.max()), Cs[scores.argmax()]


def tuned(scene: Classes) -> dict[str, Any]:
    """Search the model's sliders by cross-validation. Ties go to the smoother model."""
    X, y = _training_rows(scene)
    n_folds = min(5, np.unique(y, return_counts=True)[1].min())
    if n_folds < 2:
        raise Unfinished("Cross-validation needs two training points or more of each class.")
    folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(X, y))
    shapes: list[dict[str, float]] = [{}]
    if slider := _SHAPES.get(scene.features):
        values = sorted(SLIDERS[slider].values(10), reverse=slider == "sigma")
        shapes = [{slider: value} for value in values]
    found = [(*_best_C(steps_of(replace(scene, **x)), X, y, folds), x) for x in shapes]
    accuracy, C, shape = max(found, key=lambda each: each[0])
    summary = f"These settings had the least error in {n_folds}-fold cross-validation"
    return {"settings": shape | {"C": C}, "summary": f"{summary}: {1 - accuracy:.1%}."}


def code(scene: Classes) -> str:
    (X, y), (X_held_out, y_held_out) = _training_rows(scene), scene.rows(held_out=True)
    steps, data = steps_of(scene), {"X": X, "y": y}
    statements = [
        f"model = {expression_of(steps)}.fit(X, y)",
        'print(f"training error: {1 - model.score(X, y):.1%}")',
    ]
    if len(y_held_out):
        data |= {"X_held_out": X_held_out, "y_held_out": y_held_out}
        statements.append('print(f"held-out error: {1 - model.score(X_held_out, y_held_out):.1%}")')
    limits = ((-REACH, REACH),) * 2
    statements.append(f'plot.decision_boundary(model, X, y, limits={limits}).set_aspect("equal")')
    return listing.program(imports_of(steps), data, statements)
