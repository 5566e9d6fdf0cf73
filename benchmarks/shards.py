"""Logistic regression on a Dask cluster, against the same rows in memory and against dask-ml.

python -m benchmarks.shards [--rows N] [--chunks N] CONTENDER ...

dask-ml needs an environment of its own: run this module there with its name as the contender.
"""

import argparse
import pickle
import time
import warnings

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from benchmarks.timing import best_time

N_FEATURES = 50


def made(n_rows, n_chunks):
    """Return correlated columns and noisy labels, as lazy arrays."""
    rng, lazy = np.random.default_rng(0), da.random.default_rng(0)
    mixing = np.eye(N_FEATURES) + 0.1 * rng.normal(size=(N_FEATURES, N_FEATURES))
    step = -(-n_rows // n_chunks)
    X = lazy.uniform(-1.7, 1.7, (n_rows, N_FEATURES), chunks=(step, -1))
    X = X.map_blocks(np.matmul, mixing, dtype=float)
    scores = X.map_blocks(np.matmul, 0.3 * rng.normal(size=N_FEATURES), drop_axis=1, dtype=float)
    return X, (scores + lazy.logistic(size=n_rows, chunks=step) > 0.5).astype(int)


def objective(X, y, coef, intercept):
    margins = (2 * y - 1) * (X.dot(coef) + intercept)
    return float(np.logaddexp(0, -margins).sum()) + coef @ coef / 2


def _model(contender):
    if contender.startswith("dask-ml"):
        from dask_ml.linear_model import LogisticRegression

        _, solver, *tol = contender.split(":")
        return LogisticRegression(solver=solver, tol=float(tol[0]) if tol else 1e-4)
    import widemargin

    if contender == "landmarks":
        return widemargin.LandmarkClassifier(loss="logistic")
    if contender == "hinge":
        return widemargin.LinearSVC(loss="hinge")
    return widemargin.Lasso(alpha=1e-3) if contender == "lasso" else widemargin.LogisticRegression()


def _traffic(model, X, y):
    """Print the passes of one fit, and the bytes that a shard is sent and sends back in each."""
    from widemargin.shards.on_dask import DaskShards, _put

    answer, sizes = DaskShards._answer, []

    def weighed(shards, question, finish):
        own = dask.delayed(_put)(question, shards.sources[:1], list(shards.steps)).compute()
        sizes.append([len(pickle.dumps(value)) for value in (question, own)])
        return answer(shards, question, finish)

    DaskShards._answer = weighed
    model.fit(X, y)
    DaskShards._answer = answer
    (sent, received), (most_sent, most_received) = np.mean(sizes, 0), np.max(sizes, 0)
    print(
        f"  {len(sizes)} passes; in each, bytes to a worker: {sent:,.0f} (at most {most_sent:,}), "
        f"from a shard: {received:,.0f} (at most {most_received:,})"
    )


def race(contender, X, y, options):
    model = _model(contender)
    if not contender.startswith("dask-ml"):
        model.fit(X[:: len(y) // 50_000], y[:: len(y) // 50_000])  # compiles, or loads the code
    seconds, _ = best_time(lambda: model.fit(X, y), seconds=options.seconds)
    line = f"{contender}: {seconds:.2f} s"
    if type(model).__name__ == "LogisticRegression":
        line += f", objective {objective(X, y, model.coef_.ravel(), model.intercept_):,.1f}"
    print(line, flush=True)
    if options.traffic and contender != "memory":
        _traffic(model, X, y)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = "memory, cluster, lasso, hinge, landmarks, or dask-ml:SOLVER[:TOL]"
    parser.add_argument("contenders", nargs="*", default=["memory", "cluster"], help=names)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--chunks", type=int, default=16)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=4, help="to spend on repeating a fit")
    parser.add_argument("--traffic", action="store_true", help="count passes and bytes as well")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    X, y = made(options.rows, options.chunks)
    if "memory" in options.contenders:
        race("memory", *dask.compute(X, y), options)
    if options.contenders == ["memory"]:
        return
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=options.workers, **on_loopback) as cluster, Client(cluster):
        started = time.perf_counter()
        X, y = dask.persist(X, y)
        wait([X, y])
        print(f"(the workers made their chunks in {time.perf_counter() - started:.1f} s)")
        for contender in options.contenders:
            if contender != "memory":
                race(contender, X, y, options)


if __name__ == "__main__":
    main()
