"""Race everything that users call against its nearest peer, both at their defaults.

python -m benchmarks.sweep [AREA ...] [--input NAME ...] [--race WORD ...] [--threads 1 2]

Rows go to stderr as they are measured, and at the end to stdout, the worst ratio first. A * marks
a fit that warned that it had not converged, and a > one that was cut off.
"""

import argparse
import importlib
import math
import os
import sys

from benchmarks.sweep.inputs import inputs
from benchmarks.sweep.race import Lap, laps

# Each is a module here, whose `races(given)` yields the races that suit an input.
AREAS = ["kernel", "linear", "automatic", "tables", "models", "plots", "commands", "shards"]
HEADER = "| ratio | race | job | input | threads | ms | MB | peer | its ms | its MB |"
_OUR_PATIENCE_SECONDS = 120


def _options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, metavar="AREA", help=", ".join(AREAS))
    names = [given.name for given in inputs()]
    parser.add_argument("--input", nargs="+", default=names, choices=names)
    parser.add_argument("--race", nargs="+", default=[""], help="words in the races' names")
    parser.add_argument("--threads", nargs="+", type=int, default=[len(os.sched_getaffinity(0))])
    parser.add_argument("--ours", action="store_true", help="leave out the peers")
    parser.add_argument(
        "--patience",
        type=float,
        default=3.0,
        help="a peer is cut off after this many seconds, or twice our time if that is more",
    )
    return parser.parse_args()


def _cells(lap):
    if math.isnan(lap.seconds):
        return [lap.ending, ""]
    milliseconds = f"{float(f'{lap.seconds * 1e3:.3g}'):g}"
    if lap.ending == "cut off":
        return [f">{milliseconds}", ""]
    return [milliseconds + "*" * bool(lap.ending), f"{lap.megabytes:.0f}"]


def _rows(race, given, n_threads, options):
    """Yield each job's place in the order, and its row."""
    missing = Lap(math.nan)
    ours = laps(race.ours, n_threads, lambda _: _OUR_PATIENCE_SECONDS)

    def patience(job):
        return max(options.patience, 2 * ours.get(job, missing).seconds)

    theirs = {} if options.ours else laps(race.peer, n_threads, patience)
    for job, own in ours.items():
        other = theirs.get(job, theirs.get("set-up", missing))
        ratio = other.seconds / own.seconds
        shown = "" if math.isnan(ratio) else ">" * (other.ending == "cut off") + f"{ratio:.2f}"
        cells = [shown, race.name, job, given, n_threads, *_cells(own), race.peer_name]
        place = -1 if math.isnan(own.seconds) else math.inf if math.isnan(ratio) else ratio
        yield place, f"| {' | '.join(map(str, cells + _cells(other)))} |"


def main():
    options, rows = _options(), []
    areas = [importlib.import_module(f"{__package__}.{area}") for area in options.areas]
    for given in (given for given in inputs() if given.name in options.input):
        _ = given.X, given.values, given.labels  # made once, before the races fork
        for race in (race for area in areas for race in area.races(given)):
            if any(word in race.name for word in options.race):
                for n_threads in options.threads:
                    for place, row in _rows(race, given, n_threads, options):
                        rows.append((place, row))
                        print(row, file=sys.stderr, flush=True)
    print(HEADER, "|---" * (HEADER.count("|") - 1) + "|", sep="\n")
    print(*(row for _, row in sorted(rows)), sep="\n")


if __name__ == "__main__":
    main()
