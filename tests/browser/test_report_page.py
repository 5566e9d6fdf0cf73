"""The report, opened from a file as a colleague would."""

import csv

import numpy as np
import pytest
from click.testing import CliRunner

from widemargin.cli.main import widemargin

COLUMNS = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "long" * 30,
    "{{ 7 * 7 }}",
]
LABELS = ["</svg><b>bold</b>", "a & b", "日本語", "<!--", "'\"", "wide" * 20]
TARGET = "</title><i>y</i>"


@pytest.fixture(scope="module", params=["classes", "quantity"])
def report(request, tmp_path_factory):
    folder, X = tmp_path_factory.mktemp("report"), np.random.default_rng(0).normal(size=(150, 4))
    y = X[:, 0] + X[:, 1] ** 2
    if request.param == "classes":
        y = np.take(LABELS, y.argsort().argsort() // 25)
    table, model, page = (folder / name for name in ("<u>t.csv", "m.wm", "r.html"))
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[*COLUMNS, TARGET], *zip(*X.T, y, strict=True)])
    pin = "logistic" if request.param == "classes" else "svm"
    line = ["fit", table, "--target", TARGET, "--model", pin, "-o", model, "--report", page]
    result = CliRunner().invoke(widemargin, list(map(str, line)))
    assert result.exit_code == 0, result.output
    return page.as_uri(), request.param


def test_names_and_labels_stay_text_and_nothing_is_fetched(report, visit):
    address, task = report
    page = visit(address)
    assert page.title() == page.inner_text("h1") == f"Predicting {TARGET}"
    assert page.locator("script, img, u, link, [src], [href]").count() == 0
    assert page.locator("#columns th").all_inner_texts() == [*COLUMNS, TARGET]
    assert sorted(page.locator("#importance .bars bdi").all_inner_texts()) == sorted(COLUMNS)
    assert "<u>t.csv" in page.inner_text("#command")
    if task == "classes":
        assert page.locator("#matrix tbody th").all_inner_texts() == sorted(LABELS)
        assert all(label in page.locator(".legend").first.inner_text() for label in LABELS)


@pytest.mark.parametrize("screen", ["phone", "tablet", "desktop"])
def test_it_fits_the_screen_with_the_score_in_sight(screen, report, visit, overflow):
    page = visit(report[0], screen)
    for summary in page.locator("summary").all():
        summary.click()
    assert overflow(page) <= 0
    assert page.evaluate("() => document.querySelector('#score').offsetTop") < 200
    charts = page.locator("#errors figure > svg").all()
    assert [chart.bounding_box()["width"] > 290 for chart in charts] == [True, True]
