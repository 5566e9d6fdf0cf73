"""The automatic choice for a table too large for memory: made on a sample, fitted to every row."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.native import clock
from widemargin.native.arrays import Indices
from widemargin.shards.rows import ShardedRows
from widemargin.solvers.driver import Run
from widemargin.tables.streaming import Sampled, Spread
from widemargin.training.landmarks.settings import LandmarkSettings
from widemargin.training.landmarks.sharded import sharded_landmark_trainer
from widemargin.training.landmarks.trainer import LandmarkFit
from widemargin.training.sharded import sharded_trainer
from widemargin.tuning.automatic import Choice, choose_model
from widemargin.tuning.folds import Target
from widemargin.tuning.judging import Outputs
from widemargin.tuning.wishes import Wishes


def _renumbered(fit: LandmarkFit, numbers: Indices) -> LandmarkFit:
    """Give the landmarks their numbers among all the rows."""
    expansion = replace(fit.model.expansion, support=numbers[fit.landmarks.kept])
    landmarks = replace(fit.landmarks, numbers=numbers)
    return replace(fit, model=replace(fit.model, expansion=expansion), landmarks=landmarks)


@np.errstate(all="ignore")
def _refitted(choice: Choice, rows: ShardedRows, sample_rows: Indices, run: Run) -> Any:
    """Fit the choice to all the rows, starting from the sample's fit."""
    settings, start = choice.settings, choice.plain
    if not isinstance(settings, LandmarkSettings):
        return sharded_trainer(rows, settings, run).fit(start.model)
    settings = replace(settings, landmarks=start.landmarks.rows)
    fit = sharded_landmark_trainer(rows, settings, run).fit(start)
    return _renumbered(fit, sample_rows[start.landmarks.numbers])


def choose_streamed(
    table: Sampled, wishes: Wishes, spread: Spread, run: Run, deadline: float | None
) -> Choice:
    """`run` is the search's. The last fit ends by `deadline`, on the clock of runs, if at all."""
    sample = table.sample
    if wishes.model == "svm":
        raise ValueError(
            f"The table has {table.n_rows:,} rows, which is too large for an exact kernel SVM in "
            "this memory. Use --model landmarks, which takes the same kernels and streams."
        )
    target = Target(sample.values, sample.classes, sample.weights, sample.groups)
    choice = choose_model(sample.inputs, target, wishes, run, is_sample=True)
    model, rows = choice.model, table.as_shards(choice.model, spread)
    last = Run(None, deadline and max(deadline - clock.now(), 1e-3), run.verbose)
    fit = _refitted(choice, rows, sample.rows[sample.weights > 0] - 1, last)
    if target.classes is not None and choice.candidate.needs_calibration:
        scores = fit.model.scores(model.encoder.features(sample.inputs))
        outputs = Outputs(scores, fit.model.task, np.ones(len(target.classes), bool))
        costs = target.costs(target.weights, wishes.class_weight)
        fit = choice.candidate.calibrated(fit, outputs.calibration(target.values, costs))
    record = replace(
        model.record,
        n_rows=rows.survey.n_used,
        method=f"{model.record.method}, all within a random sample of {model.record.n_rows:,} rows",
        was_cut=model.record.was_cut or fit.certificate.ending == "max_time",
    )
    return replace(choice, model=replace(model, fit=fit, record=record))
