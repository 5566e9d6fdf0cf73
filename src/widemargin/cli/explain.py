"""`widemargin explain`"""

from typing import TYPE_CHECKING, Any

import click

from widemargin.cli import options
from widemargin.cli.console import aligned, note, show, working

if TYPE_CHECKING:
    from widemargin.tables.inputs import Inputs
    from widemargin.tables.model import TableModel

_MOST_TRAINING_ROWS = 10


@click.command()
@options.model
@click.argument("data", required=False)
@click.option("--row", type=click.IntRange(min=1), help="Explain this row of DATA, from 1.")
@click.option("--top", type=click.IntRange(min=1), default=30, help="Lines in each list (30).")
@click.option("--target", metavar="COLUMN", help="A column to ignore, for a model of an array.")
@options.reading
@options.as_json
def explain(
    model_path: str,
    data: str | None,
    row: int | None,
    top: int,
    target: str | None,
    options: Any,
    as_json: bool,
) -> None:
    """Say which columns matter, or what pushed one prediction.

    Importance is measured on DATA if it is given, and otherwise on the training rows.
    """
    from widemargin.cli.opening import open_model
    from widemargin.tables.explanation import with_profile
    from widemargin.tables.loading import new_rows

    model = open_model(model_path)
    if data is None and (row or model.profile is None):
        needs = "--row" if row else "This model was saved from Python, and"
        raise ValueError(f"{needs} needs a table: widemargin explain MODEL DATA.")
    with working("Explaining"):
        chosen, n_rows = None, 0
        for inputs, _ in new_rows(model, data, options, note, target=target) if data else ():
            if n_rows == 0 and (model.profile is None or not (row or inputs.n_rows < 10)):
                model = with_profile(model, inputs)
            n_rows += inputs.n_rows
            if row is None or row <= n_rows:
                chosen = inputs.take([row - 1 - n_rows]) if row else None
                break
        if row and chosen is None:
            raise ValueError(f"There is no row {row}: {data} has {n_rows:,}, counted from 1.")
        result, sections = _of_model(model, top)
        if chosen is not None:
            more, sections = _of_row(model, chosen, row, top)
            result = more | result
    show(result, sections, as_json)


def _largest(model: "TableModel", sizes: Any) -> dict[str, float]:
    from widemargin.tables.explanation import worth_listing

    places = worth_listing(model, sizes)
    order = places[(-abs(sizes[places])).argsort(kind="stable")].tolist()
    return {model.encoder.schema.name_of(place): float(sizes[place]) for place in order}


def _listed(rows: list[Any], title: str, top: int) -> str:
    more = f"\n  and {len(rows) - top:,} more; see --top or --json" * (len(rows) > top)
    return aligned(rows[:top], title) + more


def _of_model(model: "TableModel", top: int) -> tuple[dict[str, Any], list[str]]:
    from widemargin.tables.explanation import coefficients, score_names

    assert model.profile is not None
    shares = _largest(model, model.profile.importance)
    result: dict[str, Any] = {"importance": shares}
    largest = max(shares.values(), default=0) or 1
    bars = [(x, f"{y:6.1%}", "#" * round(30 * y / largest)) for x, y in shares.items()]
    sections = [_listed(bars, "Importance: each column's share in how much the result varies", top)]
    if terms := coefficients(model):
        intercept = terms.pop("(intercept)")
        names = score_names(model, len(intercept))

        def by_score(weights: Any) -> Any:
            return weights[0] if len(names) == 1 else dict(zip(names, weights, strict=True))

        result["scores"], result["intercept"] = names, by_score(intercept)
        result["coefficients"] = {term: by_score(weights) for term, weights in terms.items()}
        rows = [("", *names), ("(intercept)", *intercept), *((x, *y) for x, y in terms.items())]
        sections.append(_listed(rows, "Coefficients, for one unit of each column", top + 2))
    return result, sections


def _of_row(
    model: "TableModel", inputs: "Inputs", row: int | None, top: int
) -> tuple[dict[str, Any], list[str]]:
    from widemargin.models.record import shown
    from widemargin.tables.explanation import neighbours, pushes

    by_column = _largest(model, pushes(model, inputs))
    prediction = model.predict(inputs).tolist()[0]
    result: dict[str, Any] = {"row": row, "prediction": prediction, "contributions": by_column}
    way = "higher" if model.classes is None else f"towards {prediction}"
    sections = [
        f"Row {row} is predicted to be {shown(prediction)}.",
        _listed(
            list(by_column.items()),
            f"Each column's push, against an average value (+ is {way})",
            top,
        ),
    ]
    if near := neighbours(model, inputs):
        order = (-abs(near.push)).argsort(kind="stable")[:_MOST_TRAINING_ROWS]
        places = near.places[order]
        numbers = model.origin.row_numbers(places) if model.origin else places + 1
        names = "row", "similarity", "contribution"
        rows = list(zip(numbers.tolist(), near.similarity[order], near.push[order], strict=True))
        result["training_rows"] = [dict(zip(names, each, strict=True)) for each in rows]
        source = f" of {model.origin.data}" if model.origin else ""
        sections.append(aligned([names, *rows], f"The training rows{source} that pushed most"))
    return result, sections
