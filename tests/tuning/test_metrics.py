import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer

from widemargin.tuning.metrics import METRICS, SCORERS, confusion

BINARY = {
    "precision": lambda *given, **weights: peer.precision_score(*given, zero_division=0, **weights),
    "recall": peer.recall_score,
    "f1": peer.f1_score,
}
LABELS = {
    "accuracy": peer.accuracy_score,
    "balanced_accuracy": peer.balanced_accuracy_score,
    "f1_macro": lambda *given, **weights: peer.f1_score(*given, average="macro", **weights),
    "f1_weighted": lambda *given, **weights: peer.f1_score(*given, average="weighted", **weights),
}
VALUES = {
    "r2": peer.r2_score,
    "mse": peer.mean_squared_error,
    "rmse": peer.root_mean_squared_error,
    "mae": peer.mean_absolute_error,
}


@given(st.integers(2, 4), st.integers(0, 1000))
def test_measures_are_scikit_learns(n_classes, seed):
    rng = np.random.default_rng(seed)
    truth, labels = np.arange(30) % n_classes, rng.integers(n_classes, size=30)
    weights, shares = rng.uniform(0.1, 3, 30), rng.integers(1, 4, (30, n_classes))  # with ties
    shares = shares / shares.sum(axis=1, keepdims=True)

    def check(name, output, wanted):
        assert METRICS[name].measure(truth, output, weights) == pytest.approx(wanted)

    for name, measure in (LABELS | VALUES | (BINARY if n_classes == 2 else {})).items():
        check(name, labels, measure(truth, labels, sample_weight=weights))
    ranks, weighted = shares[:, 1] if n_classes == 2 else shares, {"sample_weight": weights}
    check("auc", shares, peer.roc_auc_score(truth, ranks, multi_class="ovr", **weighted))
    check("average_precision", shares, peer.average_precision_score(truth, ranks, **weighted))
    check("log_loss", shares, peer.log_loss(truth, shares, **weighted))
    wanted = peer.confusion_matrix(truth, labels, **weighted)
    np.testing.assert_allclose(confusion(truth, labels, weights, n_classes), wanted)


def test_names_and_signs_are_scikit_learns():
    assert set(SCORERS) <= set(peer.get_scorer_names())
    assert all((metric.sign < 0) == name.startswith("neg_") for name, metric in SCORERS.items())


def test_what_is_undefined_is_nan():
    one_class, scores = np.zeros(3, int), np.arange(3.0)[:, None]
    assert np.isnan(METRICS["auc"].merit(one_class, scores, np.ones(3)))
    assert np.isnan(METRICS["accuracy"].merit(one_class, one_class, np.zeros(3)))
