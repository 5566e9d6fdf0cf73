"""Writing a saved model in another program's format."""

import warnings
from contextlib import ExitStack
from pathlib import Path

from widemargin.formats.atomic import PathLike, atomic_write
from widemargin.formats.classic.liblinear_file import write_liblinear_model
from widemargin.formats.classic.libsvm_file import write_libsvm_model
from widemargin.formats.classic.range_file import write_ranges
from widemargin.formats.export.machine import machine_of
from widemargin.formats.export.to_classic import to_liblinear, to_libsvm
from widemargin.formats.values import Saved
from widemargin.models.libsvm import LibsvmModel

FORMATS = ("libsvm", "liblinear", "onnx")


def range_path(path: PathLike) -> Path:
    return Path(f"{Path(path)}.range")


def export_saved(saved: Saved, path: PathLike, to: str | None) -> list[Path]:
    """Write the model, and return the paths of the files: its own, and that of any range file."""
    if to is None and Path(path).suffix.lower() == ".onnx":
        to = "onnx"
    if to not in FORMATS:
        given = "" if to is None else f"; not {to!r}"
        raise ValueError(f"Choose a format (--to, or to= in Python): {', '.join(FORMATS)}{given}.")
    machine = machine_of(saved)
    if to == "onnx":
        from widemargin.formats.export.to_onnx import to_onnx

        content = to_onnx(machine).SerializeToString()
        with atomic_write(path) as file:
            file.write(content)
        return [Path(path)]
    model, ranges, cautions = (to_libsvm if to == "libsvm" else to_liblinear)(machine)
    with ExitStack() as stack:  # neither file is replaced unless both have been written
        file = stack.enter_context(atomic_write(path))
        if isinstance(model, LibsvmModel):
            write_libsvm_model(model, file)
        else:
            write_liblinear_model(model, file)
        if ranges is not None:
            file.flush()
            write_ranges(ranges, stack.enter_context(atomic_write(range_path(path))))
    if ranges is None and range_path(path).exists():
        cautions.append(
            f"{range_path(path)} is left from another model. This one takes unscaled data."
        )
    for caution in cautions:
        warnings.warn(caution, stacklevel=3)
    return [Path(path)] + [range_path(path)] * (ranges is not None)
