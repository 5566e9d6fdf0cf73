"""Time the reader and `predict` on large files, and `fit` on public tables.

python -m benchmarks.tables [--data FOLDER] [--megabytes 1000] [PART ...]

The parts are reading, fitting and predicting.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import alone, best_time, peak_bytes

# The training file, its target, and the test file if there is one.
FITS = {
    "titanic": ("tables/titanic.csv", "Survived", None),
    "penguins": ("tables/penguins.csv", "species", None),
    "ames": ("tables/AmesHousing.txt", "SalePrice", None),
    "svmguide1": ("libsvm/svmguide1", "label", "libsvm/svmguide1.t"),
    "pendigits": ("libsvm/pendigits", "label", "libsvm/pendigits.t"),
    "adult": ("tables/adult.data", "last", "tables/adult.test"),
}


def made_table(kind, n_rows=20_000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20 if kind == "numbers" else 6))
    table = pl.DataFrame(X.round(6))
    if kind == "mixed":
        words = np.array(["late", "delivery,", "very", "good", "price", "café", "never", "again"])
        table = table.with_columns(
            count=rng.integers(1000, size=n_rows),
            gappy=pl.Series(rng.integers(100, size=n_rows)).replace(0, None),
            city=rng.choice([f"city {number}" for number in range(50)], n_rows),
            plan=rng.choice(["basic", "plus", "pro"], n_rows),
            day=pl.Series(rng.integers(18_000, 20_000, n_rows)).cast(pl.Date),
            remark=pl.Series([" ".join(row) for row in rng.choice(words, (n_rows, 5))]),
        )
    return table.with_columns(y=np.where(X[:, 0] + X[:, 1] * X[:, 2] > 0, "yes", "no"))


def write_repeated(table, path, megabytes):
    header, _, body = table.write_csv().encode().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * max(1, round(megabytes * 1e6 / len(body)))])
    return path


def _read(reader, path):
    from widemargin import read_table

    read = read_table if reader == "ours" else pl.read_csv
    return best_time(lambda: read(path).height, seconds=4, most_runs=3)[0]


def command(*arguments):
    """Return the seconds, the peak megabytes and the output of one command."""
    line, start = [sys.executable, "-m", "widemargin", *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, line)
    return time.perf_counter() - start, peak_bytes(usage) / 1e6, output


def reading(folder, options):
    print("| CSV | MB | polars.read_csv, s | read_table, s | ratio |\n" + "|---" * 5 + "|")
    for kind in ("numbers", "mixed"):
        path = write_repeated(made_table(kind), folder / "large.csv", options.megabytes)
        bare, ours = (alone(_read, reader, path) for reader in ("bare", "ours"))
        size = path.stat().st_size / 1e6
        print(f"| {kind} | {size:.0f} | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} |", flush=True)


def fitting(folder, options):
    print("| table | fit, s | model | its own score | held out |\n" + "|---" * 5 + "|")
    model = folder / "model.wm"
    for name, (train, target, test) in FITS.items() if options.data else ():
        arguments = options.data / train, "--target", target, "-o", model, "--json"
        seconds, _, output = command("fit", *arguments)
        made, held_out = json.loads(output), ""
        if test:
            scores = json.loads(command("evaluate", model, options.data / test, "--json")[2])
            held_out = f"{scores['accuracy']:.2%}"
        score = f"{made['metric']} {made['score']:.4f}"
        print(f"| {name} | {seconds:.1f} | {made['model']} | {score} | {held_out} |", flush=True)


def predicting(folder, options):
    print("| table | model | MB | predict, s | peak memory, MB |\n" + "|---" * 5 + "|")
    small, model = folder / "small.csv", folder / "model.wm"
    for kind, pins in [("numbers", ["--gamma", "0.05"]), ("mixed", ["--model", "logistic"])]:
        table = made_table(kind)
        table.head(1000).write_csv(small)
        command("fit", small, "--target", "y", *pins, "-C", "1", "-o", model)
        for megabytes in (0, options.megabytes / 10, options.megabytes):
            path = write_repeated(table, folder / "large.csv", megabytes) if megabytes else small
            runs = range(1 if megabytes else 3)
            seconds, peak, _ = min(command("predict", model, path, "-o", os.devnull) for _ in runs)
            name, size = "logistic" if kind == "mixed" else "svm", path.stat().st_size / 1e6
            print(f"| {kind} | {name} | {size:.1f} | {seconds:.2f} | {peak:.0f} |", flush=True)


def main():
    parts = {part.__name__: part for part in (reading, fitting, predicting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--data", type=Path, help="folder with tables/ and libsvm/, for fitting")
    parser.add_argument("--megabytes", type=float, default=1000, help="of the large files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts:
            parts[name](Path(folder), options)
            print()


if __name__ == "__main__":
    main()
