"""What `widemargin fit` reaches on public data, with no option but the target."""

import pytest


@pytest.mark.parametrize(
    ("train", "test", "least"),
    [
        ("tables/adult.data", "tables/adult.test", 0.85),
        ("libsvm/pendigits", "libsvm/pendigits.t", 0.975),
        ("libsvm/svmguide1", "libsvm/svmguide1.t", 0.965),
    ],
)
def test_held_out_accuracy(run, data_folder, train, test, least):
    run(f"fit '{data_folder / train}' -o m.wm")
    assert run.json(f"evaluate m.wm '{data_folder / test}'")["accuracy"] >= least


def test_ames_housing(run, data_folder):
    path = data_folder / "tables/AmesHousing.txt"
    assert run.json(f"fit '{path}' --target SalePrice -o m.wm")["score"] >= 0.89
    together, (header, *lines) = run.rows(f"predict m.wm '{path}'"), path.read_text().splitlines()
    for row in (0, 83, 2929):
        assert run.rows("predict m.wm -", f"{header}\n{lines[row]}") == [together[row]]


@pytest.mark.parametrize(
    ("name", "target"),
    {
        "abalone.csv": "last",
        "bank-additional.csv": "y",
        "bike_hour.csv": "cnt",
        "california_housing.csv": "median_house_value",
        "diamonds.csv": "price",
        "ex2data1.txt": "3",
        "german_credit.csv": "default",
        "horse-colic.csv": "24",
        "mushrooms.csv": "type",
        "penguins_raw.csv": "species",
        "svmguide3.csv": "0",
        "titanic.csv": "survived",
        "winequality-white.csv": "quality",
    }.items(),
)
def test_a_linear_model_beats_the_baseline(run, data_folder, name, target):
    path = data_folder / "tables" / name
    result = run.json(f"fit '{path}' --target {target} --model ridge --alpha 1 -o m.wm")
    assert result["score"] > result["baseline"]
    # The counts of one add up to its target, and the other has a diamond 31.8 mm deep.
    assert bool(result["warnings"]) == (name in ("bike_hour.csv", "diamonds.csv"))
    assert len(run.rows(f"predict m.wm '{path}'")) == result["rows"]
