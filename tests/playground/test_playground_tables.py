"""Two columns of a user's table become points."""

import gzip
import json
from collections import Counter
from urllib.request import urlopen

import pytest

from tests.playground_server import running_playground

CLEAN = """name,length,weight,kind
a,1.5,10,cat
b,2.5,30,dog
c,3.5,20,cat
d,,20,dog
e,2.0,15,cat
"""


def test_columns_are_scaled_to_the_board(send):
    _, board = send("/api/table", CLEAN)
    assert board["chosen"] == {"x": "length", "y": "weight", "label": "kind"}
    assert sorted(point[:3] for point in board["points"]) == [
        [-1, -1, 0],
        [-0.5, -0.5, 0],
        [0, 1, 1],
        [1, 0, 0],
    ]
    assert (board["ranges"], board["names"]) == ([[1.5, 3.5], [10, 30]], ["cat", "dog"])
    assert board["notes"] == ["Left out 1 row with a gap or another class."]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
        ("My pets\n\n" + CLEAN.replace(",,", ",NA,").replace("15,cat", "15, Cat ")).encode(),
        gzip.compress(CLEAN.encode()),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_board(saved, send):
    assert send("/api/table", saved) == send("/api/table", CLEAN)


def test_the_commands_options_settle_a_table():
    with running_playground("--missing", "gone") as address:
        board = json.load(urlopen(f"{address}api/table", CLEAN.replace(",,", ",gone,").encode()))
    assert board["numbers"] == ["length", "weight"]


def test_other_columns_can_be_chosen(send):
    _, board = send("/api/table?x=weight&y=weight&label=length", CLEAN + "f,9.5,5,cat\n")
    assert board["names"] == ["≤ 2.5", "> 2.5"]
    assert Counter(point[2] for point in board["points"]) == {0: 3, 1: 2}
    assert send("/api/table?label=", CLEAN)[1]["names"] == ["A"]


def test_a_first_column_of_names_is_the_likeliest_class(send):
    _, board = send("/api/table", "kind,x,y,sex,year\ncat,1,2,f,2020\ndog,2,1,m,2021\n")
    assert board["chosen"] == {"x": "x", "y": "y", "label": "kind"}


def test_many_rows_and_classes_are_cut_down_and_that_is_said(send):
    lines = [f"{row},{row % 7},{'aabbccdde'[row % 9]}" for row in range(9000)]
    _, board = send("/api/table", "\n".join(["x,y,kind", *lines]))
    assert (len(board["points"]), board["names"]) == (750, ["a", "b", "c", "d"])
    assert board["notes"] == [
        "Only the 4 commonest classes are shown.",
        "Left out 1,000 rows with a gap or another class.",
        "Showing 750 of 8,000 rows, drawn at random.",
    ]


@pytest.mark.parametrize(
    ("query", "table", "message"),
    [
        ("", "a,b\n1,x\n2,y\n", "1 column of numbers"),
        ("", "", "empty"),
        ("?x=kind", CLEAN, "no column of numbers named 'kind'"),
        ("?label=nope", CLEAN, "no column named 'nope'"),
        ("", "a,b\n1,\n,2\n", "No row has a value"),
    ],
)
def test_a_table_that_cannot_be_shown_is_refused_with_the_reason(query, table, message, send):
    status, answer = send(f"/api/table{query}", table)
    assert status == 400
    assert message in answer["error"]
