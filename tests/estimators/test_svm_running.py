"""Threads, limits, interruptions, and problems that would hang a simpler solver."""

import gc
import multiprocessing
import signal
import subprocess
import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.random_problems import random_problem, search
from tests.svm_reference import blobs, svc_violation_and_objective
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def noise(n_rows, n_features):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_features)), rng.integers(2, size=n_rows)


@pytest.mark.parametrize(("n_features", "n_classes"), [(5, 2), (5, 6), (200, 2), (200, 4)])
def test_the_model_does_not_depend_on_the_threads(n_features, n_classes):
    X, y = blobs(2500, n_features, n_classes, spread=n_features**-0.5)
    first, *others = (SVC(C=30, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 5))
    for model in others:
        np.testing.assert_array_equal(model.dual_coef_, first.dual_coef_)
        np.testing.assert_array_equal(model.decision_function(X), first.decision_function(X))


def _objective():
    return SVC().fit(*blobs(4000)).certificate_.objective


@pytest.mark.skipif(sys.platform != "linux", reason="fork is the custom on Linux only")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_works_after_fork():
    expected = _objective()
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(_objective).get(timeout=300) == expected


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR])
def test_a_warm_start_needs_fewer_steps(machine):
    X, y = blobs(1500, 4, 3)
    model = machine(warm_start=True).fit(X, y)
    cold = model.certificate_
    warm = model.fit(X, y).certificate_
    assert warm.iterations < cold.iterations / 3
    assert warm.objective == pytest.approx(cold.objective, abs=warm.duality_gap + cold.duality_gap)


def test_a_warm_start_on_other_labels_reaches_their_optimum():
    X, y = blobs(800, 4, 3)
    model = SVC(C=10, warm_start=True).fit(X, y)
    other = np.roll(y, 1)
    model.set_params(C=0.5).fit(X, other)
    assert svc_violation_and_objective(model, X, other)[0] <= 1.05e-3


@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"max_iter": 50}])
def test_a_limit_warns_and_leaves_a_true_certificate(limit):
    X, y = noise(3000, 5)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = SVC(**limit).fit(X, y)
    violation, objective = svc_violation_and_objective(model, X, y)
    assert not model.certificate_.converged
    assert model.certificate_.kkt_violation == pytest.approx(violation, rel=1e-3)
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-4)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_fit_that_shows_progress():
    program = """
import signal, numpy as np, widemargin
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X, y = rng.normal(size=(100_000, 50)), rng.integers(2, size=100_000)
model = widemargin.SVC(verbose=True, C=1000)
try:
    model.fit(X, y)
except KeyboardInterrupt:
    print("stopped", model.fit(X[:50], y[:50]).certificate_.converged)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        assert "Fitting" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0].strip() == "stopped True"


@pytest.mark.parametrize("machine", [SVC, NuSVC, partial(SVR, epsilon=0)])
def test_a_cubic_kernel_on_huge_values(machine):
    X = [[20000, 5], [20000, 8]]
    model = machine(kernel="poly", gamma=1).fit(X, [-1, 1])
    scores = getattr(model, "decision_function", model.predict)(X)
    np.testing.assert_allclose(scores, [-1, 1], atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR])
def test_unscaled_columns_end_at_the_optimum_or_with_advice(machine, kernel):
    X, y = noise(300, 4)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = machine(kernel=kernel, degree=6, gamma=1).fit(X * [1, 1e2, 1e4, 1e6], y)
    assert model.certificate_.converged != any("Scale" in str(w.message) for w in caught)
    assert np.isfinite(model.dual_coef_).all()


def test_nu_svc_says_when_no_margin_is_left():
    with pytest.warns(UserWarning, match="Raise nu"):
        NuSVC(kernel="linear", nu=0.3).fit(*noise(200, 2))


def test_nu_svc_gives_up_a_lost_margin_in_few_steps():
    X, y = noise(1500, 2)
    with pytest.warns(UserWarning, match="Raise nu"):
        certificate = NuSVC(nu=0.01).fit(X, y).certificate_
    assert certificate.ending == "no_margin"
    assert certificate.iterations < 100 * len(y)


@pytest.mark.parametrize("n_rows", [30, 200, 3000])
@pytest.mark.parametrize("n_features", [1, 3, 10])
def test_one_class_says_when_the_rows_surround_the_origin(n_rows, n_features):
    X, _ = noise(n_rows, n_features)
    with pytest.warns(UserWarning, match="surround the origin"):
        OneClassSVM(kernel="linear", standardize=True).fit(X)
    assert OneClassSVM(kernel="linear").fit(X + 3).offset_ > 0


def test_indefinite_kernels_end():
    with warnings.catch_warnings(action="ignore"):
        model = SVC(kernel="precomputed").fit([[1, 3], [3, 1]], [0, 1])
        sigmoid = SVC(kernel="sigmoid", coef0=-2).fit(*noise(200, 5))
    np.testing.assert_allclose(model.dual_coef_, [[-1, 1]])
    assert np.isfinite(sigmoid.decision_function(noise(200, 5)[0])).all()


def test_repeated_fits_keep_no_memory():
    X, y = blobs(60, 4, 3)

    def held_after(n_fits):
        for _ in range(n_fits):
            SVC().fit(X, y).predict(X)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(1)
    tracemalloc.start()
    try:
        before = held_after(100)
        assert held_after(500) - before < 100_000  # the interpreter's own caches take some
    finally:
        tracemalloc.stop()


def test_a_problem_that_creeps_a_step_a_round_ends():
    with pytest.warns(ConvergenceWarning):
        model = NuSVR(kernel="precomputed").fit([[1e100, 1], [1, 2]], [0, 2])
    assert model.certificate_.iterations < 200_000


def test_a_tight_tol_does_not_set_float32_chasing_its_own_rounding():
    problem = random_problem(search, 132)  # five classes on 50 columns of mostly zeros
    counts = problem.counts * (problem.y.argsort(kind="stable").argsort() % 3 > 0)
    X, y = problem.X.repeat(counts, axis=0), problem.y.repeat(counts)
    assert SVC(C=0.03, gamma=0.03, tol=1e-7, max_iter=5000).fit(X, y).certificate_.converged
