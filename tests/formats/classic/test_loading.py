import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_svmlight_file

import widemargin
from tests.classic_programs import done, made_rows, ours, theirs, write_problem


@pytest.mark.parametrize(
    ("train", "kind"),
    [
        ("svm-train -b 1", "signs"),
        ("svm-train -b 1 -t 1", "two"),
        ("svm-train -b 1", "four"),
        ("svm-train -s 2", "two"),
        ("svm-train -s 4 -t 3", "values"),
        ("train -s 0", "two"),
        ("train -s 7 -B 1", "four"),
        ("train -s 4", "signs"),
        ("train -s 12 -B 3", "values"),
    ],
)
def test_load_predicts_as_the_original_does(train, kind):
    write_problem(kind)
    done(theirs(f"{train} train model"))
    predict, (X, y) = train.split()[0].replace("train", "predict"), load_svmlight_file("test")
    done(theirs(f"{predict} test model labels"))
    widemargin.save(widemargin.load("model"), "again.wm")
    for model, rows in [(widemargin.load("model"), X), (widemargin.load("again.wm"), X.toarray())]:
        np.testing.assert_allclose(model.predict(rows), np.loadtxt("labels"), atol=1e-12)
        assert is_regressor(model) == (kind == "values")
        assert hasattr(model, "predict_proba") == ("-b" in train or train[9] in "07")
    if is_classifier(model):
        assert model.classes_.tolist() == sorted(set(y))
        assert model.score(X, y) == np.mean(np.loadtxt("labels") == y)
    if hasattr(model, "predict_proba"):
        done(theirs(f"{predict} -b 1 test model chances"))
        order = np.array(Path("chances").read_text().split("\n")[0].split()[1:], int).argsort()
        wanted = np.loadtxt("chances", skiprows=1)[:, 1:][:, order]
        np.testing.assert_allclose(model.predict_proba(X), wanted, rtol=1e-5)


@pytest.mark.parametrize("kind", ["signs", "two", "four"])
@pytest.mark.parametrize("train", ["svm-train -g 0.2", "train -s 2"])
def test_scores_are_in_scikit_learns_order(train, kind):
    write_problem(kind)
    done(ours(f"{train} -e 1e-9 train model"))
    twin = widemargin.LinearSVC(fit_intercept=False, tol=1e-9)
    if "svm" in train:
        twin = widemargin.SVC(gamma=0.2, decision_function_shape="ovo")
    X, y = made_rows(kind)
    found = widemargin.load("model").decision_function(X)
    np.testing.assert_allclose(found, twin.fit(X, y).decision_function(X), atol=1e-3)


def test_a_precomputed_model_takes_the_kernel_against_the_training_rows():
    write_problem("four", is_precomputed=True)
    done(theirs("svm-train -t 4 train model"))
    done(theirs("svm-predict test model labels"))
    gram = load_svmlight_file("test", zero_based=True)[0].toarray()[:, 1:]
    model = widemargin.load("model")
    assert model.predict(gram).tolist() == np.loadtxt("labels").tolist()
    with pytest.raises(ValueError, match="X has 20 features"):
        model.predict(gram[:, :20])


LIBSVM = b"""svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.1 -0.2 0.3
label 4 -1 2
probA -1 -2 -3
probB 0.1 0 0
nr_sv 1 1 1
SV
1 1 1:0.5 3:1
-1 0.5 2:1
-1 -0.5 1:-1
"""
PRECOMPUTED = (
    b"svm_type nu_svr\nkernel_type precomputed\nnr_class 2\ntotal_sv 1\nrho 1\nSV\n2 0:3 \n"
)
LIBLINEAR = (
    b"solver_type L2R_LR\nnr_class 3\nlabel 4 -1 2\nnr_feature 1\nbias 1\nw\n1 2 3 \n0 1 0 \n"
)
ROWS = np.array([[1.0, 2, 0], [0, 0, 0], [-1, 0, 3]])


def loaded(content):
    Path("model").write_bytes(content)
    return widemargin.load("model")


@pytest.mark.parametrize("content", [LIBSVM, LIBLINEAR])
def test_a_model_that_was_packed_or_edited_reads_alike(content):
    wanted = loaded(content).predict_proba(ROWS)
    untidy = b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t")
    for form in [gzip.compress(content), untidy, content.decode().encode("utf-16")]:
        np.testing.assert_array_equal(loaded(form).predict_proba(ROWS), wanted)


@pytest.mark.parametrize(
    ("content", "old", "new", "message"),
    [
        (LIBSVM, b"polynomial", b"cubic", "line 2: kernel_type: 'cubic' is not one of"),
        (LIBSVM, b"degree 2", b"degree -2", "line 3: degree: -2 is below 0"),
        (LIBSVM, b"gamma 0.5", b"gamma nan", "line 4: gamma: 'nan' is not a finite number"),
        (LIBSVM, b"coef0 1\n", b"", "no coef0 line"),
        (LIBSVM, b"coef0", b"coef", "line 5: 'coef' is no key"),
        (LIBSVM, b"nr_class 3", b"nr_class 2000000000", "should be 2,000,000,000 values, not 3"),
        (LIBSVM, b"total_sv 3", b"total_sv 2000000000", "the sum should be total_sv"),
        (LIBSVM, b"label 4", b"label 2", "a label is repeated"),
        (LIBSVM, b"nr_sv 1 1 1", b"nr_sv 5 -3 1", "-3 is below 0"),
        (LIBSVM, b"-1 0.5 2:1", b"-1 2:1", "line 15: 2 numbers should open the row"),
        (LIBSVM, b"3:1", b"99999999999:1", "line 14: the index .* is above the limit"),
        (LIBSVM, b"-1 -0.5 1:-1\n", b"", "has 2 rows where its header says 3"),
        (LIBSVM, b"1:-1\n", b"1:-1", "may be cut short"),
        (PRECOMPUTED, b"0:3", b"0:1e300", "line 7: the serial number 1e.300"),
        (PRECOMPUTED, b"0:3", b"0:3 1:1", "should be the only entry"),
        (LIBLINEAR, b"nr_feature 1", b"nr_feature 2000000000", "has 2 rows where"),
        (LIBLINEAR, b"0 1 0", b"0 1 0 1:1", "line 8: a row of weights"),
        (LIBLINEAR, b"w\n", b"", "line 6: '1' is no key"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(content, old, new, message):
    with pytest.raises(ValueError, match=message):
        loaded(content.replace(old, new))


WORDS = [
    b"",
    b"0",
    b"1",
    b"2",
    b"-1",
    b"1e308",
    b"2147483647",
    b"0:1",
    b"9:2",
    b"\n",
    b"\xff",
    b"w",
]
WORDS += [b"one_class", b"epsilon_svr", b"rbf", b"precomputed", b"MCSVM_CS", b"ONECLASS_SVM"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([LIBSVM, PRECOMPUTED, LIBLINEAR]),
    st.lists(st.tuples(st.integers(1, 70), st.sampled_from(WORDS)), min_size=1, max_size=2),
)
def test_a_model_with_other_words_predicts_or_is_refused(content, changes):
    words = content.replace(b"\n", b" \n ").split(b" ")
    for place, word in changes:
        words[place % len(words)] = word
    try:
        model = loaded(b" ".join(words))
        results = (
            model.predict_proba(ROWS) if hasattr(model, "predict_proba") else model.predict(ROWS)
        )
    except ValueError as error:
        assert type(error).__module__.startswith("widemargin") or str(error).endswith(".")  # noqa: PT017
    else:
        assert len(results) == len(ROWS)
        assert np.isfinite(results).all()
