"""Race the linear models against their peers, each at the loosest tolerance that is optimal.

python -m benchmarks.linear [--data FOLDER] [--adelie PYTHON] [--patience SECONDS] [CASE ...]
"""

import argparse
import json
import signal
import subprocess
import sys
import warnings
from itertools import product
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import StratifiedKFold

from benchmarks import data
from benchmarks.linear_cases import CASES, GROUPS
from benchmarks.linear_entrants import objectives, peers_for, widemargin
from benchmarks.timing import best_time

OPTIMUM_TOLERANCE = 1e-4
TOLERANCES = [10.0**-power for power in range(1, 11)]
# A peer that takes this many times as long as the fastest so far, and this long, is given up.
HOPELESS_RATIO, HOPELESS_SECONDS = 2, 0.3
MOST_RATIO = 100
COMPILING_SECONDS = 20
NO_PEER = "none within this time"


def prepared(case, folder):
    """Return `X, y`, the model's name and its parameters, with `ratio` turned into alphas."""
    recipe, model, parameters = CASES[case]
    X, y = data.load(recipe, folder)
    parameters = dict(parameters)
    if ratio := parameters.pop("ratio", None):
        X = X.tocsc() if sp.issparse(X) else np.asfortranarray(X)
        largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
        alphas = np.geomspace(largest, largest * ratio, 100)
        parameters |= {"alpha": alphas[-1]} if model == "Lasso" else {"alphas": alphas}
    return X, y, model, parameters


def _judged(X, y, model, parameters, chosen, coefs, intercepts):
    """A search is judged by all its folds' fits if it keeps them, and else by its last fit."""
    if model == "LogisticRegressionCV":
        rows = [train for train, _ in StratifiedKFold(5).split(X, y)]
        points = zip(product(rows, np.logspace(-4, 4, 10)), coefs, intercepts, strict=True)
        return np.concatenate(
            [objectives(X[r], y[r], "Logistic", {"C": C}, [w], [b]) for (r, C), w, b in points]
        )
    if model == "LassoCV":
        model, parameters = "Lasso", chosen
    return objectives(X, y, model, parameters, coefs, intercepts)


def _chosen(X, y, model, parameters):
    if model != "LassoCV":
        return None
    import widemargin as package

    search = getattr(package, model)(**parameters).fit(X, y)
    curve = search.cv_curve_
    return {curve.parameter: curve.strengths[curve.best]}


def measure_ours(case, folder):
    problem = prepared(case, folder)
    chosen = _chosen(*problem)
    best = _judged(*problem, chosen, *widemargin(*problem, 1e-9))
    seconds, answer = best_time(lambda: widemargin(*problem, None), 0.6, 30)
    excess = (_judged(*problem, chosen, *answer) / best).max() - 1
    return {"seconds": seconds, "excess": excess, "best": best.tolist(), "chosen": chosen}


def measure_peer(case, folder, name, ours, limit):
    """Return the time at the loosest tolerance that reaches the optimum.

    An alarm ends this process if one fit takes more than `limit` seconds.
    """
    problem = X, y, model, parameters = prepared(case, folder)
    entrant = peers_for(*problem)[name]
    if name.startswith("liblinear"):
        problem = sp.csr_matrix(X), y, model, parameters
    signal.setitimer(signal.ITIMER_REAL, limit + COMPILING_SECONDS)
    entrant(*problem, TOLERANCES[0])  # pays for imports and compilation
    for tol in TOLERANCES:
        signal.setitimer(signal.ITIMER_REAL, limit)
        seconds, answer = best_time(lambda t=tol: entrant(*problem, t), most_runs=1)
        signal.setitimer(signal.ITIMER_REAL, 0)
        excess = _judged(*problem, ours["chosen"], *answer) / ours["best"] - 1
        if excess.max() <= OPTIMUM_TOLERANCE:
            if seconds < 1.5:
                seconds = min(seconds, best_time(lambda t=tol: entrant(*problem, t), 0.4)[0])
            return {"seconds": seconds, "tol": tol, "least_excess": excess.min()}
    return None


def alone(python, function, *arguments):
    """Call a function of this module in a new process; None if its alarm goes off."""
    command = [python, "-m", "benchmarks.linear", "--call", function.__name__]
    ended = subprocess.run(
        command, input=json.dumps(arguments), text=True, stdout=subprocess.PIPE, check=False
    )
    if ended.returncode == -signal.SIGALRM:
        return None
    ended.check_returncode()
    return json.loads(ended.stdout.splitlines()[-1])


def race(case, options):
    """Return our time, and the fastest peer's name and time."""
    ours = alone(sys.executable, measure_ours, case, options.data)
    fastest = NO_PEER, min(MOST_RATIO * ours["seconds"], options.patience)
    for name in reversed(peers_for(*prepared(case, options.data))):
        python = options.adelie if name == "adelie" else sys.executable
        if python is None or not name.startswith(tuple(options.peer or [""])):
            continue
        limit = min(max(HOPELESS_RATIO * fastest[1], HOPELESS_SECONDS), options.patience)
        peer = alone(python, measure_peer, case, options.data, name, ours, limit)
        print(f"  {case}: {name}: {peer}", file=sys.stderr)
        if peer is not None:
            ours["excess"] = max(ours["excess"], ours["excess"] - peer["least_excess"])
            label = f"{name}, tol {peer['tol']:g}"
            fastest = min(fastest, (label, peer["seconds"]), key=lambda pair: pair[1])
    if ours["excess"] > OPTIMUM_TOLERANCE:
        raise SystemExit(f"{case}: our objective is above the least by {ours['excess']:.2g}")
    return ours["seconds"], *fastest


def report(title, cases, options):
    print(f"\n| {title} | fit, s | fastest peer | its fit, s | ratio |\n" + "|---" * 5 + "|")
    ratios = []
    for case in cases:
        ours, name, theirs = race(case, options)
        # A peer may also have missed the optimum, or not been installed, so this is no ratio.
        ratio = "" if name == NO_PEER else f"{theirs / ours:.1f}"
        ratios += [theirs / ours] if ratio else []
        print(f"| {case} | {ours:.3g} | {name} | {theirs:.3g} | {ratio} |", flush=True)
    if ratios:
        print(f"| geometric mean | | | | **{geometric_mean(ratios):.1f}** |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--data", help="folder of .npz archives; without it, generated cases only")
    parser.add_argument("--adelie", help="an interpreter that has adelie, which needs NumPy 1")
    parser.add_argument("--peer", action="append", help="race only the peers whose names so begin")
    parser.add_argument("--patience", type=float, default=10, help="seconds for a peer's one fit")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        warnings.simplefilter("ignore")
        print("\n" + json.dumps(globals()[options.call](*json.load(sys.stdin))))
        return
    for title, group in GROUPS.items():
        chosen = [case for case in group if case in options.cases]
        chosen = [case for case in chosen if data.is_available(CASES[case][0], options.data)]
        if chosen:
            report(title, chosen, options)


if __name__ == "__main__":
    main()
