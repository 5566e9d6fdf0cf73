"""wm-svm-scale."""

import sys
from dataclasses import replace

import numpy as np

from widemargin.cli.classic.flags import Options
from widemargin.cli.classic.shared import warn
from widemargin.formats.atomic import atomic_write, refuse_overwriting
from widemargin.formats.classic.lines import SHORT, row_cuts, write_lines
from widemargin.formats.classic.range_file import read_ranges, write_ranges
from widemargin.native.arrays import Indices
from widemargin.tables.libsvm_data import LibsvmRows, read_libsvm
from widemargin.tables.ranges import LabelRange, Ranges, extremes, scaled

_BATCH_ENTRIES = 800_000


def _listed(columns: Indices) -> str:
    more = f" and {len(columns) - 10:,} more" * (len(columns) > 10)
    return ", ".join(map(str, columns[:10].tolist())) + more


def _ranges_for(rows: LibsvmRows, options: Options, saved: Ranges | None) -> Ranges:
    columns, least, most = extremes(rows)
    varies = least < most
    if saved is None:
        ranges = Ranges(options["l"], options["u"], columns[varies], least[varies], most[varies])
        if len(lost := columns[~varies & (least != 0)]):
            warn(
                f"these features are constant in {rows.name}, so they vanish: {_listed(lost)}. "
                "For test data, give the training data's ranges with -r."
            )
    else:
        ranges = saved
        if len(lost := np.setdiff1d(columns[varies], saved.columns, assume_unique=True)):
            warn(f"these features are not in {options['r']}, so they become 0: {_listed(lost)}.")
    if options["y"] and ranges.label_range is None:
        lower, upper = options["y"]
        own = LabelRange(lower, upper, float(rows.labels.min()), float(rows.labels.max()))
        return replace(ranges, label_range=own)
    return ranges


def scale(options: Options) -> None:
    if options["l"] >= options["u"] or (options["y"] and options["y"][0] >= options["y"][1]):
        raise ValueError("inconsistent lower/upper specification: each lower limit must be less.")
    if options["s"] is not None:
        if options["r"] is not None:
            raise ValueError("cannot use -r and -s simultaneously.")
        refuse_overwriting(options["s"], options.files[0])
    saved = None if options["r"] is None else read_ranges(options["r"])
    rows = read_libsvm(options.files[0])
    ranges = _ranges_for(rows, options, saved)
    labels = rows.labels if ranges.label_range is None else scaled(rows.labels, *ranges.label_range)
    if options["s"] is not None:
        with atomic_write(options["s"]) as file:
            write_ranges(ranges, file)
    n_written, most_entries = 0, rows.indptr + np.arange(len(rows.indptr)) * len(ranges.filled)
    for start, stop in row_cuts(most_entries, _BATCH_ENTRIES):
        entries = ranges.entries(rows, start, stop)
        write_lines(sys.stdout.buffer, labels[start:stop, None], entries, entry_digits=SHORT)
        n_written += entries[0][-1]
    if n_written > len(rows.values):
        warn(
            f"original #nonzeros {len(rows.values)} < new #nonzeros {n_written}. "
            "For sparse features that are never negative, -l 0 adds none."
        )
