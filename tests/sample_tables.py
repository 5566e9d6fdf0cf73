"""A small made-up table with a column of each kind, and ways to write it."""

import csv
import datetime
import io

import numpy as np

HEADER = ["customer_id", "age", "income", "plan", "joined", "remark", "country", "churned"]
_REMARKS = ["the service is slow and dear", "happy with the new café", "no word from them at all"]


def customers(n_rows=120, seed=0):
    """Return the header and the rows, as text. Those who churn are young, or on the basic plan."""
    rng, rows = np.random.default_rng(seed), [HEADER]
    for number in range(n_rows):
        age, plan = int(rng.integers(18, 80)), ["basic", "plus", "pro"][rng.integers(3)]
        income = "" if number % 17 == 5 else f"{rng.uniform(900, 9000):.2f}"
        joined = datetime.date(2020, 1, 1) + datetime.timedelta(int(rng.integers(1500)))
        remark = f"{_REMARKS[rng.integers(3)]} {rng.integers(10_000)}"
        churned = "yes" if (45 - age) / 10 + 2 * (plan == "basic") + rng.normal() > 0.5 else "no"
        rows.append([f"C{number:05}", str(age), income, plan, str(joined), remark, "NZ", churned])
    return rows


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def changed(rows, name, change):
    """Return the table with a function applied to each cell of one column."""
    place = rows[0].index(name)
    return [rows[0], *([*r[:place], change(r[place]), *r[place + 1 :]] for r in rows[1:])]


def without(rows, *names):
    places = [place for place, name in enumerate(rows[0]) if name not in names]
    return [[row[place] for place in places] for row in rows]
