"""Race SVC on the further kernels, and on awkward shapes, against scikit-learn.

python -m benchmarks.kernel_choices [--data FOLDER] [--ours] [CASE ...]

For a kernel that it lacks, scikit-learn gets the matrix from its own pairwise functions or from
NumPy, and then `kernel="precomputed"`. Predict is timed on the first 2,000 rows, and on one.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import svm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import pairwise
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

import widemargin
from benchmarks import data
from benchmarks.timing import best_time
from widemargin import kernels as k


def intersection(X, Y):
    return np.array([np.minimum(row, Y).sum(axis=1) for row in X])


def counted(vectorizer):
    """Return the normalised inner product of a vectorizer's counts."""

    def kernel(X, Y):
        counts = normalize(vectorizer.fit_transform([*X, *Y]))
        return (counts[: len(X)] @ counts[len(X) :].T).toarray()

    return kernel


def weighted_degree(X, Y, degree=3):
    def words(text):
        lengths = range(1, degree + 1)
        return [(i, text[i : i + d]) for d in lengths for i in range(len(text) - d + 1)]

    vectorizer = CountVectorizer(analyzer=words, dtype=float)
    counts = vectorizer.fit_transform([*X, *Y])
    weights = [degree + 1 - len(word) for _, word in sorted(vectorizer.vocabulary_)]
    counts = normalize(counts.multiply(np.sqrt(weights)).tocsr())
    return (counts[: len(X)] @ counts[len(X) :].T).toarray()


def product(X, Y):
    return pairwise.rbf_kernel(X, Y, 0.05) * pairwise.laplacian_kernel(X, Y, 0.05)


def made(n_rows, n_features, n_classes):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    centres = rng.normal(size=(n_classes, n_features)) * 3 / n_features**0.5
    return rng.normal(size=(n_rows, n_features)) + centres[y], y


def made_histograms(n_rows, n_bins, n_classes):
    X, y = made(n_rows, n_bins, n_classes)
    return normalize(np.exp(X), "l1"), y


def public(recipe, n_rows, folder):
    if recipe in ("splice", "sms"):
        return data.read_strings(recipe, folder)
    X, y = data.load(recipe, folder)
    return X[:n_rows], y[:n_rows]


CHI2, TRIGRAMS = pairwise.chi2_kernel, CountVectorizer(analyzer="char", ngram_range=(3, 3))
TRIGRAMS.set_params(lowercase=False)
# name: the data, our kernel, and the peer's: a function, or its SVC's parameters.
CASES = {
    "chi2-made": (partial(made_histograms, 4000, 128, 5), k.ChiSquare(2), partial(CHI2, gamma=2)),
    "chi2-mnist": (("mnist_10k pixels", 3000), k.ChiSquare(0.01), partial(CHI2, gamma=0.01)),
    "chi2-pendigits": (("pendigits", None), k.ChiSquare(0.005), partial(CHI2, gamma=0.005)),
    "intersection-made": (partial(made_histograms, 4000, 128, 5), k.Intersection(), intersection),
    "intersection-mnist": (("mnist_10k pixels", 3000), k.Intersection(), intersection),
    "intersection-pendigits": (("pendigits pixels", None), k.Intersection(), intersection),
    "laplacian-made": (partial(made, 6000, 40, 2), k.Laplacian("auto"), pairwise.laplacian_kernel),
    "product-made": (partial(made, 6000, 20, 2), k.Gaussian(0.05) * k.Laplacian(0.05), product),
    "spectrum-sms": (("sms", None), k.Spectrum(3), counted(TRIGRAMS)),
    "degree-splice": (("splice", None), k.WeightedDegree(3), weighted_degree),
    "subsequence-sms": (("sms", None), k.Subsequence(3), None),
    "wide-made": (partial(made, 800, 5000, 2), k.Gaussian(), {}),
    "100-classes-made": (partial(made, 5000, 300, 100), k.Gaussian(), {}),
    "large-gamma-mnist": (("mnist_10k pixels", 4000), k.Gaussian(0.5), {"gamma": 0.5}),
}


def peer_model(kernel, X):
    if isinstance(kernel, dict):
        return svm.SVC(cache_size=4000, **kernel)
    to_matrix = FunctionTransformer(lambda rows: kernel(rows, X))
    return make_pipeline(to_matrix, svm.SVC(kernel="precomputed", cache_size=4000))


def measure(model, X, y):
    jobs = lambda: model.fit(X, y), lambda: model.predict(X[:2000]), lambda: model.predict(X[:1])
    (fit, _), (predict, labels), (one, _) = (best_time(job, 0.5, 5) for job in jobs)
    return np.array([fit, predict, one]), labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--data", type=Path, help="without it, generated cases only")
    parser.add_argument("--ours", action="store_true", help="leave out the peer")
    options = parser.parse_args()
    print("| case | fit, s | predict, s | one row, s | the peer's | ratios | same labels |")
    print("|---" * 7 + "|")
    for case in options.cases:
        source, kernel, peer = CASES[case]
        if not (callable(source) or options.data):
            continue
        X, y = source() if callable(source) else public(*source, options.data)
        model = widemargin.SVC(kernel=kernel)
        measure(model, X, y)  # compiles
        ours, labels = measure(model, X, y)
        cells = [f"{seconds:.2g}" for seconds in ours]
        if peer is not None and not options.ours:
            theirs, their_labels = measure(peer_model(peer, X), X, y)
            cells += [", ".join(f"{v:.3g}" for v in row) for row in (theirs, theirs / ours)]
            cells.append(f"{np.mean(labels == their_labels):.2%}")
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
