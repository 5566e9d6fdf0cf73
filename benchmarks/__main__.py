"""Run every benchmark, each in a process of its own, and print their tables.

python -m benchmarks [--data FOLDER] [AREA ...]

All of them take about two hours. Each area is also a module with options of its own.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

WITH_DATA = [
    "kernel",
    "kernel_choices",
    "linear",
    "landmarks",
    "tuning",
    "tables",
    "classic",
]
GENERATED = ["kernel_overheads", "sweep", "playground", "shards", "streaming"]


def main():
    areas = WITH_DATA + GENERATED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=areas, metavar="AREA", help=", ".join(areas))
    parser.add_argument("--data", help="the folder of public data sets")
    options, failed = parser.parse_args(), []
    for area in options.areas:
        print(f"\n## {area}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{area}"]
        if options.data and area in WITH_DATA:
            command += ["--data", options.data]
        with tempfile.TemporaryDirectory() as scratch:
            if area == "streaming":
                command.append(Path(scratch, "parts"))
            if subprocess.run(command, check=False).returncode:
                failed.append(area)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
