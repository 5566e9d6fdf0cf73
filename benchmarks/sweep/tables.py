"""`read_table` on each kind of file, against pandas, which is told how the file is written."""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import widemargin
from benchmarks.sweep.race import Race

_INPUTS = ("tiny", "usual", "tenfold", "wide")
_WORDS = ["late", "delivery,", "very", "good", "price", "café", "never", "again"]


def mixed_columns(given):
    """Return the input's numbers beside a column of each other kind."""
    rng, n_rows = np.random.default_rng(0), given.n_rows
    return {f"x{place}": column.round(6) for place, column in enumerate(given.X.T)} | {
        "count": rng.integers(1000, size=n_rows),
        "city": rng.choice([f"city {number}" for number in range(50)], n_rows),
        "plan": rng.choice(["basic", "plus", "pro"], n_rows),
        "day": rng.integers(18_000, 20_000, n_rows).astype("M8[D]"),
        "remark": [" ".join(row) for row in rng.choice(_WORDS, (n_rows, 5))],
    }


def _padded(table, path):
    path.write_text(table.drop("remark").write_csv().replace(",", ", "))


def _with_moments(table, path):
    moments = 1_600_000_000 + 997 * np.arange(table.height)
    table = table.with_columns(moment=(1000 * moments).astype("M8[ms]"))
    table.write_csv(path, datetime_format="%d/%m/%Y %H:%M")


def _european(table, path):
    text = table.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    path.write_text(text, "cp1252")


_DATES = {"parse_dates": ["day"]}
# How each kind of file is written, and the function and options with which pandas reads it.
_FILES = {
    "CSV": (lambda table, path: table.write_csv(path), "read_csv", _DATES),
    "padded CSV": (_padded, "read_csv", _DATES | {"skipinitialspace": True}),
    "CSV with times": (
        _with_moments,
        "read_csv",
        {"parse_dates": ["day", "moment"], "date_format": {"moment": "%d/%m/%Y %H:%M"}},
    ),
    "European CSV": (
        _european,
        "read_csv",
        _DATES | {"sep": ";", "decimal": ",", "encoding": "cp1252", "dayfirst": True},
    ),
    "JSON Lines": (lambda table, path: table.write_ndjson(path), "read_json", {"lines": True}),
    "Parquet": (lambda table, path: table.write_parquet(path), "read_parquet", {}),
    "Excel": (lambda table, path: table.write_excel(path), "read_excel", {"engine": "calamine"}),
}


def _jobs(kind, given, path, is_ours):
    import pandas as pd
    import polars as pl

    logging.getLogger("widemargin").disabled = True
    write, reader, options = _FILES[kind]
    if not path.exists():
        write(pl.DataFrame(mixed_columns(given)), path)
    read = widemargin.read_table if is_ours else partial(getattr(pd, reader), **options)
    return {"read": partial(read, path)}


def races(given):
    if given.name not in _INPUTS:
        return
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("CSV", "JSON Lines", "Parquet") if given.name == "wide" else _FILES:
            path = Path(folder, f"{kind}.xlsx" if kind == "Excel" else kind)
            sides = (partial(_jobs, kind, given, path, is_ours) for is_ours in (True, False))
            yield Race(f"read_table, {kind}", *sides, "pandas")
