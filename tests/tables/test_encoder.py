"""What each column is taken to be, and the features that it becomes."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from tests.sample_tables import as_csv, customers, without
from widemargin.rows.matrix import to_dense
from widemargin.tables.encoder import Encoder
from widemargin.tables.inputs import Inputs
from widemargin.tables.leaks import leaks

TEXT = as_csv(without(customers(), "churned"))
FRAME = pl.read_csv(io.StringIO(TEXT), try_parse_dates=True)


def _learn(X, weights=None, degree=1, **overrides):
    inputs = Inputs.of(X, **overrides)
    return Encoder.learn(inputs, np.ones(inputs.n_rows) if weights is None else weights, degree)


def _features(X, new=None, **settings):
    return to_dense(_learn(X, **settings).transform(X if new is None else new))


def _kinds(X, **overrides):
    return {x.name: x.reason or x.kind for x in Inputs.of(X, **overrides).schema.columns}


def test_each_kind_of_column():
    assert _kinds(FRAME) == {
        "customer_id": "an identifier",
        "age": "number",
        "income": "number",
        "plan": "category",
        "joined": "date",
        "remark": "text",
        "country": "constant",
    }


def test_overrides_by_name_or_position():
    kinds = _kinds(FRAME, drop=["Income "], categorical=[2], text="plan")
    assert (kinds["income"], kinds["age"], kinds["plan"]) == ("as asked", "category", "text")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("Order", range(1, 61), "an identifier"),
        ("CUSTOMERID", np.arange(60) ** 3, "an identifier"),
        ("phone", [f"+1 555 01{at:02}" for at in range(60)], "an identifier"),
        ("size", [f"{at % 9} {'kg' if at % 3 else 'lb'}" for at in range(60)], "category"),
        ("network", ["3G", "4G", "5G"] * 20, "category"),
        ("opens", [f"{at % 24}:{at:02}" for at in range(60)], "number"),
        ("season", ["2018-19", "2019-20", "2020-21"] * 20, "category"),
        ("price", [20200131, 20200132] * 30, "number"),
        ("year", range(1961, 2021), "number"),
        ("store_id", [1, 2, 3] * 20, "category"),
        ("price", np.arange(60) ** 2 * 7, "number"),
        ("zip", ["00123", "45678", "00999"] * 20, "category"),
        ("rooms", ["1", "2", "3", "4+"] * 15, "category"),
        ("wage", ["$45K", "$1.2M", "$900"] * 20, "number"),
        ("screen", ["4K", "8K", "1080"] * 20, "category"),
        ("share", ["5%", "12.5%", ""] * 20, "number"),
        ("member", [True, False] * 30, "category"),
        ("version", ["1.2.10", "1.3.1", "2.1.3"] * 20, "category"),
        ("country", ["NZ", " NZ."] * 29 + ["nz"] * 2, "constant"),
        ("genotype", ["AA", "Aa", "aa"] * 20, "category"),
        ("remark", ["check this"] + [None] * 59, "empty but for one cell"),
        ("nothing", [None] * 60, "empty"),
    ],
)
def test_columns_that_could_be_mistaken(name, cells, kind):
    frame = pl.DataFrame({name: list(cells), "x": np.linspace(0, 1, 60)})
    assert _kinds(frame)[name] == kind


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200.5 kg", "3kg", "n/a"], [1200.5, 3, np.nan]),
        (["EUR 12", "EUR -3.5", ""], [12, -3.5, np.nan]),
        (["14:30", "2:30:05 pm", "12:01 AM"], [52200, 52205, 60]),
        ([19700102, 19700201, None], [86400, 31 * 86400, np.nan]),
        (["1970-01", "1970-02", "?"], [0, 31 * 86400, np.nan]),
        (["Jan 1970", "February 1970", "?"], [0, 31 * 86400, np.nan]),
        (["1970-01-02T01:00:00+01:00", "1970-01-01 00:01", ""], [86400, 60, np.nan]),
    ],
)
def test_quantities_as_people_write_them(cells, values):
    frame = pl.DataFrame({"x": cells})
    inputs = Inputs.of(frame, numeric=["x"] * ("1970" not in str(cells)))
    np.testing.assert_array_equal(inputs.numbers[:, 0], values)
    assert Inputs.like(inputs.schema, frame[1:2]).numbers[0, 0] == values[1]


def test_another_unit_is_refused():
    schema = Inputs.of(pl.DataFrame({"x": [f"{at * at} kg" for at in range(12)]})).schema
    with pytest.raises(ValueError, match="'500 g', which is not a number of kg"):
        Inputs.like(schema, pl.DataFrame({"x": ["500 g"]}))


def test_a_count_is_an_identifier_only_at_the_head_of_several_columns():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), ["a", "b", "c"])
    table = table.with_row_index("n")
    assert _kinds(table)["n"] == "an identifier, which counts the rows"
    assert _kinds(table.select("n", "a"))["n"] == "number"
    assert _kinds(table.select("a", "n", "b", "c"))["n"] == "number"


def test_numbers_as_categories():
    versions = pl.DataFrame({"c": ["1.1", "1.10", "2", "2.0"] * 3})
    assert _learn(versions, categorical="c").vocabularies[0].labels == ["1.1", "1.10", "2"]
    doses = pd.DataFrame({"c": [0.1, 0.2] * 3})
    narrow = _features(doses, doses.astype(np.float32), categorical="c")
    assert narrow[:2].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(("other", "option"), [("tbd", "--missing 'tbd'"), ("2,5", "--decimal")])
def test_numbers_among_many_other_cells_are_not_taken_for_labels(other, option):
    with pytest.raises(ValueError, match=option):
        Inputs.of(pl.DataFrame({"x": [*map(str, np.arange(40) + 0.5), *[other] * 30]}))


def test_a_stray_word_among_numbers_retypes_nothing():
    frame = pl.DataFrame({"size": [*map(str, np.arange(40) / 4), "ten"]})
    with pytest.raises(ValueError, match=r"row 41, 'size' is 'ten'.*--missing.*--categorical"):
        Inputs.of(frame)


@pytest.mark.parametrize(
    "frame",
    [
        pd.read_csv(io.StringIO(TEXT)),
        pd.read_csv(io.StringIO(TEXT), dtype=str),
        pd.read_csv(io.StringIO(TEXT), parse_dates=["joined"]).convert_dtypes(),
        pd.read_csv(io.StringIO(TEXT), dtype={"plan": "category"}).set_axis(range(120, 0, -1)),
        pl.read_csv(io.StringIO(TEXT), infer_schema=False),
        pd.read_csv(io.StringIO(TEXT)).astype({"income": pd.SparseDtype(float)}),
        FRAME.lazy(),
    ],
    ids=["pandas", "pandas text", "nullable", "categorical", "Polars text", "sparse", "lazy"],
)
def test_any_frame_gives_the_same_features(frame):
    expected = _features(FRAME)
    np.testing.assert_allclose(_features(frame), expected, atol=1e-12)
    np.testing.assert_allclose(_features(FRAME, new=frame), expected, atol=1e-12)


def test_numbers_are_standardised_and_their_gaps_filled_and_flagged():
    X = np.random.default_rng(0).normal(size=(50, 2)) * [1, 1e4] + 1e6
    X[::7, 1] = np.nan
    scaled = np.nan_to_num(StandardScaler().fit_transform(X))
    np.testing.assert_allclose(_features(X), np.c_[scaled, np.isnan(X[:, 1])], atol=1e-8)


def test_a_date_becomes_a_season_a_weekday_and_a_time_of_day():
    frame = pl.DataFrame({"d": ["1969-12-29 06:00", "2024-07-02 12:00", None]})
    terms = [term for _, term in _learn(frame).derived_terms]
    monday, july, gap = (dict(zip(terms, row[1:], strict=True)) for row in _features(frame))
    assert (monday["Monday"], july["Tuesday"], july["Monday"]) == (1, 1, 0)
    assert (monday["season (cos)"], july["season (cos)"]) == pytest.approx((1, -1), abs=0.01)
    assert (monday["time of day (sin)"], july["time of day (cos)"]) == pytest.approx((1, -1))
    assert [term for term in gap if gap[term]] == ["is missing"]


def test_words_are_weighted_as_tf_idf():
    texts = ["red fish blue fish", "one fish two", "red one and blue two", "two red red and"] * 2
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(texts).toarray()
    np.testing.assert_allclose(_features(pl.DataFrame({"t": texts}), text="t"), expected)


def test_rare_and_unseen_categories_share_a_feature():
    frame = pl.DataFrame({"c": ["a", "b"] * 10 + ["rare"]})
    new = pl.DataFrame({"c": [" A", "rare", "unseen"]})
    assert _features(frame, new).tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]


def test_case_counts_where_it_is_all_that_differs_or_the_user_says_so():
    genes, letters = pl.DataFrame({"c": ["AA", "Aa"] * 5}), pl.DataFrame({"c": [*"AaB"] * 5})
    assert _features(genes, genes[:2]).tolist() == [[1, 0], [0, 1]]
    assert _learn(letters).describe() == [("c", "category: 2 levels; spellings merged")]
    new = pl.DataFrame({"c": [*"Aab"]})
    assert _features(letters, new, categorical="c").tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]


def test_true_and_false_may_come_as_1_and_0():
    flags = pl.DataFrame({"c": [True, False] * 3})
    assert (_features(flags, flags.cast(pl.Int64)) == _features(flags)).all()


def test_na_beside_empty_cells_is_a_category():
    frame = pl.DataFrame({"alley": ["NA", "paved", "NA", None, None, "paved"]})
    assert _learn(frame).vocabularies[0].terms == ["is missing", "= NA", "= paved"]


def test_a_weight_of_zero_leaves_a_row_out():
    weights = (np.arange(120) >= 30).astype(float)
    np.testing.assert_allclose(
        _features(FRAME, weights=weights), _features(FRAME[30:], new=FRAME), atol=1e-12
    )


@given(st.lists(st.integers(0, 119), min_size=1, max_size=4), st.permutations(FRAME.columns))
def test_features_depend_on_no_other_row_nor_on_the_order_of_columns(rows, columns):
    encoder = _learn(FRAME, degree=2)
    part = FRAME[rows].select(columns).cast(pl.String)
    assert (to_dense(encoder.transform(part)) == to_dense(encoder.transform(FRAME))[rows]).all()


def test_sparse_data_stays_sparse():
    X = sp.random(100, 5000, 0.002, "csr", random_state=0) * 9
    features = _learn(X).transform(X)
    assert features.nnz == X.nnz
    assert features.max() == 1


def test_a_missing_column_is_named():
    with pytest.raises(ValueError, match="needs the column 'plan'"):
        _learn(FRAME).transform(FRAME.drop("plan", "country"))


def test_too_many_products_are_refused():
    with pytest.raises(ValueError, match="the limits are"):
        _learn(np.random.default_rng(0).normal(size=(9, 300)), degree=3)


def test_columns_that_give_the_target_away():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 200))
    inputs = Inputs.of(pl.DataFrame({"a": a, "b": b, "c": c, "sign": np.where(a > 0, "+", "x")}))
    assert "'a', 'sign' give" in leaks(inputs, (a > 0).astype(int), is_quantity=False)[0]
    assert "column 'c' gives" in leaks(inputs, np.exp(c / 4), is_quantity=True)[0]
    assert "'a', 'b' give the target away, as a sum" in leaks(inputs, a + b, is_quantity=True)[0]
    assert leaks(inputs, (a + b > 0).astype(int), is_quantity=False) == ()
    assert leaks(inputs, a + rng.normal(size=200), is_quantity=True) == ()
