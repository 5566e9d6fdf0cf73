"""Race the kernel SVMs against scikit-learn and its Intel extension.

python -m benchmarks.kernel [--data FOLDER] [CASE ...]
"""

import argparse
import importlib
import sys
from dataclasses import dataclass, replace
from itertools import product
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.kernel_cases import ALSO_TUNED, CASES, HELD_OUT, TUNED
from benchmarks.kernel_objective import dual_objective
from benchmarks.timing import alone, best_time

OPTIMUM_TOLERANCE = 1e-4
PREDICTED_ROWS = 5000
MOST_DENSE_COLUMNS = 2000
SHORT_RACE_SECONDS = 1


@dataclass(frozen=True)
class Contender:
    package: str
    dtype: str = "float64"
    densify: bool = False
    tol: float = 1e-3

    def __str__(self):
        return f"{self.package} {self.dtype}{' dense' * self.densify}, tol {self.tol:g}"


@dataclass(frozen=True)
class Result:
    contender: Contender
    fit: float
    predict: float
    objective: float


def measure(case, contender, folder):
    recipe, name, parameters = CASES[case]
    X, y = data.load(recipe, folder)
    given = (X.toarray() if contender.densify else X).astype(contender.dtype)
    if contender.package != "widemargin":
        parameters = parameters | {"cache_size": 4000, "tol": contender.tol}
    estimator = getattr(importlib.import_module(f"{contender.package}.svm"), name)
    # The first run of a short job pays for imports and compilation, and is never the best.
    warm_rows = len(y) if contender.package == "widemargin" else 1000
    estimator(**parameters).fit(given[:warm_rows], y[:warm_rows]).predict(given[:warm_rows])
    fit, model = best_time(lambda: estimator(**parameters).fit(given, y))
    queries = given[:PREDICTED_ROWS]
    predict, _ = best_time(lambda: model.predict(queries), seconds=1.0)
    result = Result(contender, fit, predict, dual_objective(name, model, X, y))
    print(f"  {case}: {contender}: {fit:.4g} {predict:.4g} {result.objective:.9g}", file=sys.stderr)
    return result


def accelerated_peers(case, folder):
    recipe, name, _ = CASES[case]
    X, _ = data.load(recipe, folder)
    can_densify = sp.issparse(X) and X.shape[1] <= MOST_DENSE_COLUMNS
    if name != "OneClassSVM":
        for dtype, densify in product(["float32", "float64"], {False, can_densify}):
            yield Contender("sklearnex", dtype, densify)


def race(case, folder, every_peer):
    """Return our result, the fastest peer's at the optimum, and the least time to predict."""
    ours = alone(measure, case, Contender("widemargin"), folder)
    results = [alone(measure, case, peer, folder) for peer in accelerated_peers(case, folder)]
    # scikit-learn wins only short races, and takes minutes over the others.
    if every_peer or min((result.fit for result in results), default=0) < SHORT_RACE_SECONDS:
        results.append(alone(measure, case, Contender("sklearn"), folder))
    best = min(result.objective for result in [ours, *results])

    def is_optimal(result):
        return result.objective - best <= OPTIMUM_TOLERANCE * abs(best)

    def fastest():
        return min(filter(is_optimal, results), key=lambda result: result.fit)

    for tol in (1e-2, 1e-1):
        results.append(alone(measure, case, replace(fastest().contender, tol=tol), folder))
        if not is_optimal(results[-1]):
            break
    if not is_optimal(ours):
        raise SystemExit(f"{case}: our objective {ours.objective} misses the optimum {best}")
    return ours, fastest(), min(result.predict for result in filter(is_optimal, results))


def report(cases, folder, every_peer):
    print("\n| case | fit, s | fastest peer | its fit, s | ratio | predict, s | peer, s | ratio |")
    print("|---" * 8 + "|")
    ratios = []
    for case in cases:
        ours, peer, peer_predict = race(case, folder, every_peer)
        ratios.append((peer.fit / ours.fit, peer_predict / ours.predict))
        print(
            f"| {case} | {ours.fit:.3g} | {peer.contender} | {peer.fit:.3g} | {ratios[-1][0]:.1f} "
            f"| {ours.predict:.2g} | {peer_predict:.2g} | {ratios[-1][1]:.1f} |",
            flush=True,
        )
    fit, predict = map(geometric_mean, np.transpose(ratios))
    print(f"| geometric mean | | | | **{fit:.1f}** | | | **{predict:.1f}** |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--data", help="folder of .npz archives; without it, generated cases only")
    parser.add_argument("--every-peer", action="store_true", help="scikit-learn on long cases too")
    options = parser.parse_args()
    for group in (TUNED, HELD_OUT, ALSO_TUNED):
        chosen = [case for case in group if case in options.cases]
        chosen = [case for case in chosen if data.is_available(CASES[case][0], options.data)]
        if chosen:
            report(chosen, options.data, options.every_peer)


if __name__ == "__main__":
    main()
