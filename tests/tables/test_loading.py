"""Whatever format holds a table, and however few of its rows, the features are the same."""

import datetime

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.rows.matrix import to_dense
from widemargin.tables.encoder import Encoder
from widemargin.tables.inputs import Inputs
from widemargin.tables.loading import Roles, new_rows, training_rows
from widemargin.tables.model import TableModel
from widemargin.tables.schema import Overrides
from widemargin.tables.source import ReadOptions

N_ROWS = 40
START = datetime.datetime(2021, 3, 25)
CELLS = {
    "count": lambda k: k * k % 23 - 5,
    "amount": lambda k: k * k * 37.125 + 0.5,
    "tiny": lambda k: 1.5 ** -(k + 9),
    "flag": lambda k: k % 3 == 0,
    "code": lambda k: f"{k % 4:03}",
    "label": lambda k: ["a, b", 'c "d"', "é;f", "g\nh"][k % 4],
    "day": lambda k: (START + datetime.timedelta(k * k)).date(),
    "moment": lambda k: START + datetime.timedelta(seconds=k * k * 9973),
    "time": lambda k: datetime.time(k % 24, k),
    "text": lambda k: f"row {k} is {'good' if k % 2 else 'bad'}, so they say",
}
WRITERS = {
    "csv": lambda table, path: table.write_csv(path),
    "quoted": lambda table, path: table.write_csv(path, quote_style="always"),
    "tabs": lambda table, path: table.write_csv(path, separator="\t", null_value="NA"),
    "semicolons": lambda table, path: table.write_csv(
        path, separator=";", decimal_comma=True, line_terminator="\r\n", date_format="%d/%m/%Y"
    ),
    "parquet": lambda table, path: table.write_parquet(path),
    "json lines": lambda table, path: table.write_ndjson(path),
    "excel": lambda table, path: table.write_excel(path),
}


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4, unique=True),
    st.sets(st.integers(0, N_ROWS - 1), max_size=3),
    st.sampled_from(list(WRITERS)),
    st.integers(0, N_ROWS - 1),
)
def test_any_format_gives_the_frames_features(tmp_path_factory, names, gaps, form, row):
    columns = {x: [None if k in gaps else CELLS[x](k) for k in range(N_ROWS)] for x in names}
    inputs, weights = Inputs.of(pl.DataFrame(columns)), np.ones(N_ROWS)
    expected = to_dense(Encoder.learn(inputs, weights).features(inputs))
    table = pl.DataFrame({"y": ["yes", "no"] * (N_ROWS // 2)} | columns)
    path, notes = tmp_path_factory.getbasetemp() / "table.xlsx", []

    WRITERS[form](table, path)
    rows = training_rows(path, ReadOptions(), Roles("y"), Overrides(), None, notes.append)
    encoder = Encoder.learn(rows.inputs, weights)
    np.testing.assert_allclose(to_dense(encoder.features(rows.inputs)), expected, atol=1e-7)

    WRITERS[form](table[row], path)
    (alone,) = new_rows(TableModel(encoder, None, None), path, ReadOptions(), notes.append)
    np.testing.assert_allclose(to_dense(encoder.features(alone.inputs)), expected[[row]], atol=1e-7)
    assert notes == []
