"""Numbers as people write them."""

import polars as pl
import pytest

from widemargin.tables.habits import Habits
from widemargin.tables.notation import parse_numbers


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("$5", ".", 5),
        ("(3)", ".", -3),
        ("7%", ".", 0.07),
        ("1,234.5", ".", 1234.5),
        ("$45K", ".", 45e3),
        ("£1.2m", ".", 1.2e6),
        ("($3 bn)", ".", -3e9),
        ("-$1,200K", ".", -1.2e6),
        ("45,5 k€", ",", 45.5e3),
    ],
)
def test_a_cell_has_its_value(cell, mark, value):
    parsed = parse_numbers(pl.DataFrame({"a": [cell]}), Habits(), {"a": mark})["a"]
    assert parsed.values.tolist() == [value]


@pytest.mark.parametrize("cell", ["5 m", "300K", "$5 monthly"])
def test_a_letter_multiplies_only_a_sum_of_money(cell):
    assert parse_numbers(pl.DataFrame({"a": [cell]}), Habits(), {})["a"].failures.tolist() == [0]
