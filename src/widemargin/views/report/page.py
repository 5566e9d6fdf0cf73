"""Fills in the report's template. Every value is escaped there, so users' text stays text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from widemargin import __version__
from widemargin.formats.atomic import PathLike, atomic_write
from widemargin.models.record import TITLES, shown
from widemargin.tables.explanation import coefficients, score_names
from widemargin.tables.model import TableModel
from widemargin.tuning.evaluation import Evaluation
from widemargin.views.palette import COLOURS
from widemargin.views.report import charts, choice
from widemargin.views.report.errors import confusions, error_charts
from widemargin.views.report.score import Score, figure, metric_name

_MOST_BARS, _MOST_TERMS, _MOST_SCORES = 15, 25, 6


@dataclass(frozen=True)
class Occasion:
    """The command that asked for the report."""

    commands: list[str]  # that would make it again
    data: str  # the name of its table
    notes: list[str]
    is_fit: bool  # its evaluation is of the predictions behind the model's recorded score


def _importance(model: TableModel) -> dict[str, Any] | None:
    if model.profile is None:
        return None
    shares = model.profile.importance
    order = np.argsort(-shares, kind="stable")
    bars = [(model.encoder.schema.name_of(at), shares[at]) for at in order[:_MOST_BARS].tolist()]
    rest = shares[order[_MOST_BARS:]]
    return {"bars": bars, "longest": shares.max() or 1, "n_rest": len(rest), "rest": rest.sum()}


def _terms(model: TableModel) -> dict[str, Any] | None:
    terms = coefficients(model)
    if not terms or len(terms["(intercept)"]) > _MOST_SCORES:
        return None
    rows = [(name, weights.tolist()) for name, weights in list(terms.items())[:_MOST_TERMS]]
    return {"scores": score_names(model, len(rows[0][1])), "rows": rows, "n_all": len(terms)}


def _templates() -> Environment:
    loader = PackageLoader(__package__)
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"figure": figure, "zip": zip, "frame": charts, "choice": choice}
    templates.filters |= {
        "shown": shown,
        "metric_name": metric_name,
        "model_name": TITLES.get,
        "count": lambda weight: f"{weight:,.0f}" if weight == round(weight) else f"{weight:,.1f}",
    }
    return templates


@np.errstate(all="ignore")
def write_report(
    path: PathLike, model: TableModel, evaluation: Evaluation, occasion: Occasion
) -> None:
    record, measures = model.record, evaluation.measures()
    score = Score.recorded(record) if occasion.is_fit else Score.measured(evaluation, record)
    page = (
        _templates()
        .get_template("report.html")
        .render(
            model=model,
            record=record,
            occasion=occasion,
            evaluation=evaluation,
            n_rows=np.count_nonzero(evaluation.weights),
            is_weighted=bool(np.any((evaluation.weights != 1) & (evaluation.weights > 0))),
            score=score,
            others={
                x: y for x, y in measures.items() if isinstance(y, float) and x != score.metric
            },
            confusions=None if evaluation.classes is None else confusions(measures),
            error_charts=error_charts(evaluation),
            importance=_importance(model),
            terms=_terms(model),
            colours=COLOURS,
            version=__version__,
        )
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be Unicode
