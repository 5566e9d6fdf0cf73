"""Chooses a model, tunes it, scores it honestly and fits it: the engine of the automatic doors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.models.kernel_model import Calibration
from widemargin.models.record import TITLES, Attempt, Record, shown
from widemargin.native import clock
from widemargin.native.arrays import Floats, Indices
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Run
from widemargin.tables.encoder import Encoder
from widemargin.tables.inputs import Inputs
from widemargin.tables.leaks import leaks
from widemargin.tables.model import TableModel
from widemargin.tables.wild import limits_of, wild_columns, wild_warning
from widemargin.tuning import assessment, splitting
from widemargin.tuning.assessment import Predicted
from widemargin.tuning.candidates import Candidate
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.judging import MetricJudge, Outputs
from widemargin.tuning.metrics import METRICS, Metric
from widemargin.tuning.plan import Plan, Split, make_plan, shortlist
from widemargin.tuning.search import Space, Trial, search
from widemargin.tuning.tasks import spread
from widemargin.tuning.wishes import Wishes

DEFAULT_SECONDS = 60.0
# With no time limit, the plan is that of this many seconds.
_UNLIMITED_SECONDS = 600.0
# When the search, the check and the last fit must end, as shares of the time allowed.
_SEARCH_END, _CHECK_END, _FIT_END = 0.55, 0.72, 0.9
_MOST_TRAINING_SCORES = 5000
# Smaller fits are mostly Python's own work, for which threads would only queue.
_FEWEST_THREADED_ROWS, _FEWEST_THREADED_NUMBERS = 200, 200_000


@dataclass(frozen=True)
class Choice:
    model: TableModel
    held_out: Predicted  # the predictions behind the record's score
    candidate: Candidate
    settings: Any  # of the candidate's trainer
    plain: Any  # its fit, before any calibration


@dataclass(frozen=True)
class _Point:
    candidate: Candidate
    trial: Trial

    def merit(self, columns: list[int]) -> float:
        return replace(self.trial, merits=self.trial.merits[columns]).merit

    @property
    def parameters(self) -> dict[str, Any]:
        return self.candidate.parameters(self.trial.C, self.trial.gamma)


def _best(points: Sequence[_Point], columns: list[int]) -> _Point:
    """Ties go to the earlier candidate, and then to the stronger penalty."""
    return max(points, key=lambda point: round(point.merit(columns), 12))


def _is_one_point(space: Space) -> bool:
    return len(space.Cs.values) == len(space.gammas.values) == 1


def _are_equal(X: Matrix, other: Matrix) -> bool:
    return type(X) is type(other) and X.shape == other.shape and not (other != X).sum()


def _outputs_at(folds: list[Fold], target: Target, point: _Point, run: Run) -> Outputs:
    path = point.candidate.path(folds, target, point.trial.gamma, run)
    path.move_to(point.trial.C)
    return Outputs.joined(list(path.held_out()))


class _Chooser:
    """The steps of one choice, on rows that all have a positive weight."""

    def __init__(self, inputs: Inputs, target: Target, wishes: Wishes, run: Run) -> None:
        self.inputs, self.target, self.wishes, self.run = inputs, target, wishes, run
        self.metric, self.was_cut = wishes.metric_for(target), False
        self.costs = target.costs(target.weights, wishes.class_weight)
        # Like the columns' kinds, these are found once and without the target.
        self.wilds = [] if inputs.schema.is_sparse else wild_columns(inputs.numbers)

    def encode(self, inputs: Inputs, target: Target, weights: Floats) -> tuple[Encoder, Matrix]:
        degree, non_negative = self.wishes.feature_degree, self.wishes.wants_histograms
        is_quantity = target.classes is None
        limits = limits_of(self.wilds, inputs.numbers, target.values, is_quantity, weights)
        encoder = Encoder.learn(inputs, weights, degree, non_negative, limits)
        return encoder, encoder.features(inputs)

    def folds(self, rows: Indices, splits: Sequence[Split]) -> list[Fold]:
        """Folds whose features come out equal, as sparse ones often do, share kernel values."""
        inputs, target, folds = self.inputs.take(rows), self.target.take(rows), list[Fold]()
        for split in splits:
            X = self.encode(inputs, target, target.weights_of(split.train))[1]
            if folds and _are_equal(X, folds[0].X):
                X = folds[0].X
            folds.append(Fold(X, split.train, split.test))
        return folds

    def until(self, start: float, end: float) -> Run:
        """Return the run of a step between two shares of the time. A late one keeps its length."""
        if (seconds := self.run.max_time) is None:
            return self.run
        began = max(self.run.started + start * seconds, clock.now())
        return replace(self.run, max_time=began - self.run.started + (end - start) * seconds)

    def search_metric(self) -> Metric:
        """A few rows' own variance would make their R2 wild, so all the rows' stands in for it."""
        if self.metric.name != "r2":
            return self.metric
        return Metric(partial(_explained, self.target.deviation() ** 2), "values")

    def search(self, candidates: list[Candidate], plan: Plan, folds: list[Fold]) -> list[_Point]:
        target, found = self.target.take(plan.rows), {}
        judge = MetricJudge(self.search_metric(), target, [split.tests for split in plan.splits])
        run = replace(self.run, max_time=self.run.max_time and _SEARCH_END * self.run.max_time)
        spaces = {each.name: each.space(folds, target) for each in candidates}
        if len(candidates) > 1 or not _is_one_point(spaces[candidates[0].name]):
            # The quick ones go first, so that a search that is cut short has tried something.
            ordered = sorted(candidates, key=lambda each: each.search_seconds(len(plan.rows)))
            names = [each.name for each in ordered]
            trials, self.was_cut = search([spaces[name] for name in names], judge, run, "Tuning")
            found = dict(zip(names, trials, strict=True))
        points = [_Point(each, trial) for each in candidates for trial in found.get(each.name, [])]
        n_merits = sum(len(split.tests) for split in plan.splits)
        return points or [_Point(candidates[0], spaces[candidates[0].name].guess(n_merits))]

    def outputs(self, points: Sequence[_Point], folds: list[Fold]) -> list[Outputs]:
        """Return each point's scores on the test rows of all the folds."""
        distinct = list({id(point): point for point in points}.values())
        run = self.until(_SEARCH_END, _CHECK_END)
        outputs = spread(partial(_outputs_at, folds, self.target), distinct, run, "Scoring")
        found = dict(zip(map(id, distinct), outputs, strict=True))
        self.was_cut |= run.is_out_of_time()
        return [found[id(point)] for point in points]

    def calibration(self, point: _Point, outputs: Outputs, rows: Indices) -> Calibration | None:
        if self.target.classes is None or not point.candidate.needs_calibration:
            return None
        return outputs.calibration(self.target.values[rows], self.costs[rows])

    def check(
        self, points: list[_Point], best: _Point, plan: Plan, folds: list[Fold]
    ) -> tuple[list[Predicted], Calibration | None]:
        """Predict each held-out part by the point chosen without it, and calibrate the best."""
        picks = [_best(points, columns) for columns in plan.choosing_for]
        *outputs, best_outputs = self.outputs([*picks, best], folds)
        rows, parts = np.concatenate([split.test for split in plan.checks]), []
        for split, pick, output in zip(plan.checks, picks, outputs, strict=True):
            for part in split.tests:
                is_own = np.isin(rows, part)
                own = output.take(is_own)
                if self.target.classes is None:
                    parts.append(Predicted(part, own.predictions(), None))
                else:
                    curves = self.calibration(pick, output.take(~is_own), rows[~is_own])
                    parts.append(Predicted.from_probabilities(part, own.probabilities(curves)))
        return parts, self.calibration(best, best_outputs, rows)

    def train(self, best: _Point, X: Matrix) -> Any:
        run = self.until(_CHECK_END, _FIT_END)
        fit = best.candidate.train(X, self.target, best.trial.C, best.trial.gamma, run)
        self.was_cut |= fit.certificate.ending == "max_time"
        # The features are scaled already, though a heavy tail may suggest otherwise.
        return replace(fit, cautions=[x for x in fit.cautions if x.kind != "scale"])

    def training_score(self, plain: Any, model: Any, X: Matrix) -> float:
        """Labels are the `plain` model's: calibration flattens one that has only learnt by rote."""
        rng = np.random.default_rng(self.wishes.seed)
        rows, n_jobs = splitting.sample(self.target, _MOST_TRAINING_SCORES, rng), self.run.n_jobs
        if self.metric.needs in ("labels", "values"):
            predicted = Predicted(rows, plain.predict(X[rows], n_jobs), None)
        else:
            predicted = Predicted.from_probabilities(rows, model.probabilities(X[rows], n_jobs))
        return predicted.score(self.metric, self.target)

    def warnings(self, encoder: Encoder) -> tuple[str, ...]:
        values, is_quantity = self.target.values, self.target.classes is None
        limited = [wild for wild in self.wilds if wild.place in encoder.limits]
        of_wild = wild_warning(encoder.schema, limited, values if is_quantity else None)
        return leaks(self.inputs, values, is_quantity) + of_wild

    def attempts(self, points: list[_Point], columns: list[int]) -> list[Attempt]:
        return [
            Attempt(
                point.candidate.name,
                point.parameters,
                self.metric.sign * point.merit(columns),
                float(np.nanstd(point.trial.merits[columns])),
            )
            for point in points
            if np.isfinite(point.merit(columns))
        ]


def _explained(variance: float, truth: Floats, values: Floats, weights: Floats) -> float:
    return 1 - METRICS["mse"].measure(truth, values, weights) / variance


def _reason(rule: str, attempts: list[Attempt], metric: Metric, was_cut: bool) -> str:
    if not attempts:
        untried = "No setting could be tried in time, so these are a guess."
        return f"{rule} {untried}".lstrip() if was_cut else "Every part was pinned."
    tops: dict[str, float] = {}
    for attempt in sorted(attempts, key=lambda attempt: -metric.sign * attempt.score):
        tops.setdefault(attempt.model, attempt.score)
    scores = ", ".join(f"{TITLES[name]} {shown(score)}" for name, score in tops.items())
    return (
        f"{rule or 'What was pinned narrowed the choice.'} Of {len(attempts)} settings, the best "
        f"cross-validated {metric.name} was: {scores}."
    )


def _check_classes(target: Target) -> None:
    if target.classes is not None and len(np.unique(target.values)) < 2:
        raise ValueError(
            f"Every row{' with a positive weight' * (len(target.classes) > 1)} is "
            f"{target.classes[target.values[0]]}: there is only one class, so nothing to learn."
        )


def choose_model(
    inputs: Inputs, target: Target, wishes: Wishes, run: Run, is_sample: bool = False
) -> Choice:
    """Everything that is learnt, the features included, is learnt inside each fold.

    For a sample of a larger table, only models that can be fitted to shards are tried.
    """
    used = np.flatnonzero(target.weights > 0)
    if len(used) < inputs.n_rows:
        inputs, target = inputs.take(used), target.take(used)
    _check_classes(target)
    wishes.models_for(target)  # wishes that cannot be met are refused before any work
    if inputs.n_rows < _FEWEST_THREADED_ROWS and inputs.numbers.size < _FEWEST_THREADED_NUMBERS:
        run = replace(run, n_jobs=1)
    chooser, seconds = _Chooser(inputs, target, wishes, run), run.max_time or _UNLIMITED_SECONDS
    metric = chooser.metric
    encoder, X = chooser.encode(inputs, target, target.weights)
    candidates, rule = shortlist(X, target, wishes, seconds, is_sample)
    plan = make_plan(X, target, candidates, seconds, wishes.seed)

    folds = chooser.folds(plan.rows, plan.splits)
    points = chooser.search(candidates, plan, folds)
    best = _best(points, plan.choosing)
    del folds[len(plan.checks) if len(plan.rows) == len(used) else 0 :]
    parts, calibration = chooser.check(
        points, best, plan, folds or chooser.folds(np.arange(len(used)), plan.checks)
    )
    folds.clear()
    plain = chooser.train(best, X)
    fit = plain if calibration is None else best.candidate.calibrated(plain, calibration)

    held_out, attempts = Predicted.joined(parts), chooser.attempts(points, plan.choosing)
    score, spread = held_out.score(metric, target), assessment.standard_error(parts, metric, target)
    baseline = assessment.ignoring_columns(held_out.rows, target).score(metric, target)
    training_score = chooser.training_score(plain.model, fit.model, X)
    diagnosis = assessment.diagnose(metric, training_score, score, spread, baseline)
    is_tuned = wishes.C is None and wishes.alpha is None and not chooser.was_cut
    record = Record(
        best.candidate.name,
        best.parameters,
        _reason(rule, attempts, metric, chooser.was_cut),
        metric.name,
        score,
        spread,
        plan.method,
        baseline,
        training_score,
        diagnosis,
        assessment.advise(diagnosis, list(best.parameters), is_tuned),
        attempts,
        len(used),
        wishes.seed,
        chooser.was_cut,
    )
    model = TableModel(encoder, target.classes, fit, record, warnings=chooser.warnings(encoder))
    settings = best.candidate.settings_at(best.trial.C, best.trial.gamma)
    return Choice(
        model, replace(held_out, rows=used[held_out.rows]), best.candidate, settings, plain
    )
