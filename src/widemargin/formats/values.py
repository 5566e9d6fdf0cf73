"""Python values as JSON, with their arrays set aside.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is
an object whose one key names its kind: {"tuple": [1, 2]}, {"array": 0}, {"scaling": {...}}.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.formats.registry import UnknownKindError, record_class, record_name
from widemargin.native.arrays import Array

_SPARSE = {"csr_matrix": sp.csr_matrix, "csr_array": sp.csr_array}
_BUILT_IN = {"tuple": tuple, "set": set}


@dataclass(frozen=True)
class Saved:
    """An estimator, scaler or splitter as plain values, for use without scikit-learn.

    `fit` is what one of our estimators makes its fitted attributes from, and `attributes` are the
    rest, such as `classes_`.
    """

    name: str
    parameters: dict[str, Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    fit: Any = None


def steps_of(saved: Saved) -> list[Saved]:
    if saved.name != "Pipeline":
        return [saved]
    steps = [step for _, step in saved.parameters["steps"] if isinstance(step, Saved)]
    return [inner for step in steps for inner in steps_of(step)]


class UnsavableError(TypeError, ValueError):
    """A value is code, or of a class that a model file cannot hold."""


def _field_names(record: Any) -> list[str]:
    return [x.name for x in fields(record) if x.init] if is_dataclass(record) else record._fields


class Flattener:
    """Turns values into JSON, and gathers their arrays, each one once."""

    def __init__(self, as_saved: Callable[[Any], Saved | None]) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}
        self._as_saved = as_saved

    def flat(self, value: Any, place: str = "model") -> Any:
        """Return `value` as JSON; `place` is what to call it in an error."""
        if isinstance(value, np.generic):
            return {"scalar": [value.dtype.str, self.flat(value.item(), place)]}
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, list):
            return [self.flat(item, place) for item in value]
        kind, content = self._parts(value, place)
        return {kind: content}

    def _parts(self, value: Any, place: str) -> tuple[str, Any]:
        if name := "saved" if isinstance(value, Saved) else record_name(value.__class__):
            return name, {key: self.flat(getattr(value, key), key) for key in _field_names(value)}
        if type(value).__name__ in _BUILT_IN:
            return type(value).__name__, self.flat(list(value), place)
        if isinstance(value, range | slice):
            return type(value).__name__, self.flat([value.start, value.stop, value.step])
        if isinstance(value, Mapping):
            return "dict", [[self.flat(k, place), self.flat(v, str(k))] for k, v in value.items()]
        if isinstance(value, np.ma.MaskedArray):
            return "masked", self.flat([value.data, np.ma.getmaskarray(value)], place)
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return "objects", [list(value.shape), self.flat(list(value.flat), place)]
        if isinstance(value, np.ndarray):
            if self._numbers.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return "array", self._numbers[id(value)]
        if sp.issparse(value):
            rows = value.tocsr()
            parts = [rows.data, rows.indices, rows.indptr, [*map(int, rows.shape)]]
            return "csr_matrix" if sp.isspmatrix(rows) else "csr_array", self.flat(parts)
        if isinstance(value, np.random.RandomState):
            return "random-state", self.flat(value.get_state())
        if saved := self._as_saved(value):
            return self._parts(saved, place)
        if hasattr(value, "__array__"):  # a parameter that was given as a data frame's column
            return self._parts(np.asarray(value), place)
        what = "a function" if callable(value) else f"of type {type(value).__name__}"
        remedy = "Set it to a plain value with set_params"
        if place == "kernel":
            what, remedy = "a callable", "Fit with a built-in or a precomputed kernel"
        raise UnsavableError(
            f"This model cannot be saved: {place!r} is {what}, and a model file holds no code. "
            f"{remedy}, or use pickle."
        )


def restored(flat: Any, array: Callable[[int], Array]) -> Any:
    """Undo `Flattener.flat`, given a function that fetches an array by its number."""
    if isinstance(flat, list):
        return [restored(item, array) for item in flat]
    if not isinstance(flat, dict):
        return flat
    ((kind, content),) = flat.items()
    if kind == "array":
        return array(content)
    if kind in _BUILDERS:
        return _BUILDERS[kind](restored(content, array))
    record = Saved if kind == "saved" else record_class(kind)
    if unknown := content.keys() - _field_names(record):
        raise UnknownKindError(f"{kind}.{min(unknown)}")
    return record(**{key: restored(value, array) for key, value in content.items()})


def _objects(shape: list[int], items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _sparse(kind: str, data: Array, indices: Array, indptr: Array, shape: list[int]) -> Any:
    matrix = _SPARSE[kind]((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)  # compiled code trusts the indices
    return matrix


def _random_state(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    **_BUILT_IN,
    "dict": dict,
    "float": float,
    "range": lambda parts: range(*parts),
    "slice": lambda parts: slice(*parts),
    "scalar": lambda parts: np.array(parts[1], parts[0])[()],
    "masked": lambda parts: np.ma.MaskedArray(*parts),
    "objects": lambda parts: _objects(*parts),
    "csr_matrix": lambda parts: _sparse("csr_matrix", *parts),
    "csr_array": lambda parts: _sparse("csr_array", *parts),
    "random-state": _random_state,
}
