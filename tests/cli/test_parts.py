"""Folders and patterns of parts in the commands: read whole, streamed, and on a cluster."""

import gzip
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import widemargin
from widemargin.cli import large
from widemargin.tables import parts

N_ROWS, PINS = 6000, "--target y --model logistic -C 1"


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr(large, "_SAMPLED_CELL_BYTES", 1e12)
    monkeypatch.setattr(parts, "_STRETCH_CELLS", 0)
    monkeypatch.setattr(parts, "_BATCH_CELLS", 0)


@pytest.fixture
def table(run):
    """Sorted by its target, and kept as whole.csv and in the folders csv and parquet."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, N_ROWS)).round(4)
    shop = rng.choice(["north", "south", "web"], N_ROWS)
    amount = (a + b * b + (shop == "web") + 0.5 * noise).round(4)
    columns = {"a": a, "b": np.where(noise > 2, np.nan, b), "shop": shop}
    frame = pl.DataFrame(columns | {"y": np.where(amount > 1, "yes", "no")}, nan_to_null=True)
    frame = frame.with_columns(amount=amount, w=rng.integers(0, 3, N_ROWS)).sort("y")
    write(frame.drop("amount", "w"))
    return frame


def write(frame):
    frame.write_csv("whole.csv")
    bounds = [0, 2500, 2500, 2501, len(frame)]
    for kind in ["csv", "parquet"]:
        Path(kind).mkdir(exist_ok=True)
        Path(kind, "_SUCCESS").write_text("done")
        for number, first, stop in zip([1, 2, 10, 11], bounds, bounds[1:], strict=False):
            getattr(frame[first:stop], f"write_{kind}")(f"{kind}/part-{number}.{kind}")


def shares(model):
    return widemargin.load(model).predict_proba(pl.read_csv("whole.csv"))


@pytest.fixture
def go(run, table):
    return run


@pytest.mark.parametrize("data", ["csv", "parquet/", "'csv/*.csv'", "'**/part-*.parquet'"])
def test_parts_are_one_table(go, data):
    go(f"fit whole.csv {PINS} -o whole.wm")
    go(f"fit {data} {PINS} -o parts.wm")
    assert_allclose(shares("parts.wm"), shares("whole.wm"), atol=1e-9)
    wanted = go("predict whole.wm whole.csv --proba --keep y").stdout
    for option in ["", "--memory 1GB"]:
        assert go(f"predict whole.wm {data} --proba --keep y {option}").stdout == wanted
    scores = [go.json(f"evaluate whole.wm {name}") for name in (data, "whole.csv")]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("data", ["csv", "parquet", "whole.csv"])
@pytest.mark.parametrize("is_held", [False, True])
def test_a_streamed_fit_uses_every_row(go, data, is_held, monkeypatch):
    monkeypatch.setattr(large, "_OWN_BYTES", 0 if is_held else 1e9 - 1e4)
    go(f"fit whole.csv {PINS} -o whole.wm")
    shown = go(f"fit {data} {PINS} --memory 1GB -o streamed.wm").stdout
    assert "fitted to 6,000 rows" in shown
    assert "random sample of 1,000 rows" in " ".join(shown.split())
    # The mean that fills a gap is the sample's, but the gap's own flag makes up for that.
    assert_allclose(shares("streamed.wm"), shares("whole.wm"), atol=0.01)


def test_a_small_table_is_read_whole(go, monkeypatch):
    monkeypatch.setattr(large, "_SAMPLED_CELL_BYTES", 400)
    go(f"fit whole.csv {PINS} -o whole.wm")
    go(f"fit csv {PINS} --memory 2GB -o parts.wm")
    assert_allclose(shares("parts.wm"), shares("whole.wm"), atol=1e-9)


def test_the_search_chooses_landmarks_and_explains_by_true_rows(go, table):
    go("fit parquet --target y --memory 1GB --gamma 0.1 -o m.wm")
    model = widemargin.load("m.wm")
    assert model.model_ == "landmarks"
    assert go.json("inspect m.wm")["data"] == "parquet"
    assert (model.predict(table) == table["y"].to_numpy()).mean() > 0.85
    landmarks, encoder = model._fit.fit.landmarks, model._fit.encoder
    assert_allclose(encoder.transform(table[landmarks.numbers]), landmarks.rows)
    named = {x["row"] - 1 for x in go.json("explain m.wm whole.csv --row 1")["training_rows"]}
    assert named <= set(landmarks.numbers)
    assert "--model landmarks" in go.refusal("fit csv --target y --model svm --memory 1GB -o m.wm")


def test_a_weighted_regression_with_missing_targets(go, table):
    frame = table.drop("y").with_columns(
        amount=pl.when(pl.int_range(N_ROWS) % 7 > 0).then("amount"),
        w=pl.when(pl.int_range(N_ROWS) > 2500).then("w").otherwise(0),
    )
    write(frame)
    pins = "--target amount --weights w --model ridge --alpha 1"
    go(f"fit whole.csv {pins} -o whole.wm")
    go(f"fit csv {pins} --memory 1GB -o streamed.wm")
    whole, streamed = (widemargin.load(name) for name in ("whole.wm", "streamed.wm"))
    assert streamed.record_.n_rows == whole.record_.n_rows
    assert_allclose(streamed.predict(frame), whole.predict(frame), atol=0.02)


def test_a_class_of_one_row_is_not_lost(go, table):
    labels = table["y"].scatter([4321], "maybe")
    write(table.drop("amount", "w").with_columns(labels))
    go(f"fit parquet {PINS} --memory 1GB -o m.wm")
    assert widemargin.load("m.wm").classes_.tolist() == ["maybe", "no", "yes"]


def test_parts_as_other_programs_write_them(go, table):
    frame = table.drop("amount", "w").sort("shop", maintain_order=True)
    frame.write_csv("whole.csv")
    go(f"fit whole.csv {PINS} -o whole.wm")
    for (shop,), rows in frame.partition_by("shop", as_dict=True, include_key=False).items():
        Path(f"hive/shop={shop}").mkdir(parents=True)
        rows.write_parquet(f"hive/shop={shop}/0.snappy.parquet")
    Path("mixed").mkdir()
    Path("mixed/a.csv").write_bytes(
        b"\xef\xbb\xbf" + frame[:2000].write_csv(line_terminator="\r\n").encode()
    )
    Path("mixed/b.csv").write_text(frame[2000:3000].write_csv(include_header=False) + ",,,\n")
    Path("mixed/c.csv.gz").write_bytes(gzip.compress(frame[3000:, ::-1].write_csv().encode()))
    for name in ["d.csv", ".a.csv.crc", "notes.md"]:
        Path("mixed", name).write_text("text" * (name != "d.csv"))
    wanted = go("predict whole.wm whole.csv --proba").stdout
    assert go("predict whole.wm hive --proba").stdout == wanted
    result = go("predict whole.wm mixed --proba")
    assert result.stdout == wanted
    assert "Skipped 1 file of another kind" in result.stderr
    go(f"fit hive {PINS} --memory 1GB -o hive.wm")
    assert_allclose(shares("hive.wm"), shares("whole.wm"), atol=0.01)


@pytest.mark.parametrize("option", ["", "--memory 1GB"])
def test_a_faulty_part_is_named(go, table, option):
    line, good = f"fit csv {PINS} {option} -o m.wm", Path("csv/part-11.csv").read_text()
    table.drop("amount", "w", "b").write_csv("csv/part-11.csv")
    assert "part-11.csv: It lacks the column 'b'" in go.refusal(line)
    Path("csv/part-11.csv").write_text(good + "oops,1,web,yes\n")
    message = go.refusal(line)
    assert "'oops'" in message
    assert "part-11.csv: In row 3500" in message or "all its parts: In row 6001" in message
    Path("parquet/part-11.parquet").write_bytes(Path("parquet/part-11.parquet").read_bytes()[:999])
    assert "part-11.parquet is damaged" in go.refusal(line.replace("csv", "parquet"))
    assert not Path("m.wm").exists()


def test_mistakes(go):
    assert "may need up to 800MB" in go(f"fit csv {PINS} --memory 1MB -o m.wm").stderr
    Path("empty").mkdir()
    for arguments, message in {
        "empty": "has no Parquet, CSV or JSON Lines files",
        "'csv/*.parquet'": "has no Parquet",
        "csv --memory 2": "with its unit",
        "- --memory 2GB": "not from a pipe",
        "absent.csv --memory 2GB": "No such file",
        "csv -o csv/part-1.csv": "also an input",
    }.items():
        assert message in go.refusal(f"fit {PINS} -o m.wm {arguments}")


def test_a_cluster_gives_what_streaming_does(go, cluster, monkeypatch):
    option = f"--scheduler {cluster.scheduler_address}"
    go(f"fit parquet {PINS} --memory 2GB -o here.wm")
    n_tasks = cluster.scheduler.n_tasks
    go(f"fit parquet {PINS} {option} -o there.wm")
    assert cluster.scheduler.n_tasks > n_tasks
    assert_allclose(shares("there.wm"), shares("here.wm"), atol=1e-3)
    assert go(f"predict here.wm csv {option}").stdout == go("predict here.wm whole.csv").stdout
    pl.read_csv("whole.csv")[::50].write_csv("small.csv")
    go(f"fit small.csv --target y --model logistic {option} -o small.wm")
    assert widemargin.load("small.wm").record_.n_rows == 120


def test_an_unreachable_scheduler(go, monkeypatch):
    monkeypatch.setattr("widemargin.shards.cluster._PATIENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    assert "did not answer" in go.refusal(f"fit csv {PINS} --scheduler {address} -o m.wm")


def test_a_streamed_fit_writes_a_report_but_not_over_a_part(run, table):
    result = run.json(f"fit csv {PINS} --memory 1GB -o m.wm --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert f"<b>{result['score']:.1%}</b>" in page
    assert "random sample" in page
    assert "also an input" in run.refusal(f"fit csv {PINS} -o m.wm --report csv/part-1.csv")
    run(page.partition("<pre>widemargin ")[2].partition("</pre>")[0])


def test_a_streamed_fit_skips_a_row_of_totals(run, table):
    frame, pins = table.select("shop", "a", "amount"), "--target amount --model ridge --alpha 1"
    frame.write_csv("clean.csv")
    Path("summed.csv").write_text(f"{frame.write_csv()}Total,1e6,1e7\n")
    run(f"fit clean.csv {pins} --memory 1GB -o clean.wm")
    assert "1 row of totals" in run(f"fit summed.csv {pins} --memory 1GB -o summed.wm").stderr
    clean, summed = (widemargin.load(f"{name}.wm").predict(frame) for name in ("clean", "summed"))
    assert_allclose(summed, clean, atol=1e-9)


@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson"])
def test_names_that_look_like_patterns(run, table, kind):
    plain = table.select("shop", "a", "b", "y")[::20]
    odd = pl.DataFrame(dict(zip(["^s.*$", "*", "^b$", "^y$"], plain, strict=True)))
    plain.write_csv("plain.csv")
    getattr(odd, f"write_{kind}")("odd")
    run(f"fit plain.csv {PINS} -o plain.wm")
    run("fit odd --target '^y$' --model logistic -C 1 -o odd.wm")
    wanted = run("predict plain.wm plain.csv").stdout
    assert run("predict odd.wm odd").stdout == wanted
    assert list(widemargin.load("odd.wm").predict(odd)) == wanted.split()[1:]


@pytest.mark.parametrize("data", ["whole.csv", "parquet"])
def test_a_table_that_may_not_fit_is_streamed_unasked(go, data, monkeypatch):
    assert "random sample" not in go.json(f"fit {data} {PINS} -o whole.wm")["method"]
    monkeypatch.setattr("widemargin.native.memory.usable_bytes", lambda: 1e5)
    assert "random sample" in go.json(f"fit {data} {PINS} -o streamed.wm")["method"]
