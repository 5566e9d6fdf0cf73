"""`widemargin fit --memory` on a folder of Parquet parts: its time and its peak memory.

python -m benchmarks.streaming FOLDER [--gigabytes 8] [--keep] [OPTIONS OF FIT ...]

The parts are written to FOLDER, which must not exist, and are deleted afterwards. With --keep they
stay, and a later run uses them.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import alone, peak_bytes

N_FEATURES, PART_ROWS = 50, 250_000  # 0.1 GB


def write_parts(folder, n_parts):
    coef = np.random.default_rng(0).normal(0, 0.3, N_FEATURES)
    for number in range(n_parts):
        rng = np.random.default_rng([1, number])
        columns = rng.uniform(-1.7, 1.7, (N_FEATURES, PART_ROWS))
        labels = (coef @ columns + rng.logistic(size=PART_ROWS) > 0.5).astype(np.int8)
        frame = pl.DataFrame({f"x{j}": column for j, column in enumerate(columns)} | {"y": labels})
        frame.write_parquet(folder / f"part-{number}.parquet", compression="snappy")


def measured(*arguments):
    """Run a command of ours, and say what it took."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "widemargin", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    peak = peak_bytes(usage) / 1e9
    print(
        f"{arguments[0]}: {time.perf_counter() - started:.1f} s ({usage.ru_utime:.1f} s of user "
        f"and {usage.ru_stime:.1f} s of system time), peak {peak:.2f} GB, status {status}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=8)
    parser.add_argument("--memory", default="2GB")
    parser.add_argument("--keep", action="store_true")
    parser.add_argument("--predict", action="store_true", help="time the predictions too")
    options, pins = parser.parse_known_args()
    folder, is_ours = options.folder, not options.folder.exists()
    if is_ours:
        folder.mkdir()
        alone(write_parts, folder, round(10 * options.gigabytes))
    print(f"{sum(x.stat().st_size for x in folder.iterdir()) / 1e9:.2f} GB of Parquet", flush=True)
    with tempfile.TemporaryDirectory() as outputs:
        model, limit = Path(outputs, "model.wm"), ("--memory", options.memory)
        measured("fit", folder, "--target", "y", "-o", model, *limit, *pins)
        if options.predict:
            measured("predict", model, folder, "-o", Path(outputs, "predictions.csv"), *limit)
    if is_ours and not options.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
