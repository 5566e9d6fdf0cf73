"""ONNX graphs, built by writing arithmetic on their tensors. Reals are float64."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin import __version__
from widemargin.formats.export.machine import ExportError

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError:
    raise ExportError(
        "Exporting to ONNX needs the onnx package. Install widemargin with its extra, [onnx]."
    ) from None

# Those of ONNX 1.12, from 2022.
_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8
_MOST_BYTES = 2**31 - 2**24  # of a protocol buffer, less room for the nodes


def _element(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(
        np.dtype(object if np.dtype(dtype).kind == "U" else dtype)
    )


def _operator(name: str, is_reversed: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def apply(self: "Tensor", other: Any) -> "Tensor":
        other = other if isinstance(other, Tensor) else np.asarray(other, self.dtype)
        result = self.graph.node(name, *((other, self) if is_reversed else (self, other)))
        return Tensor(self.graph, result.name, bool if name.startswith(_TESTS) else self.dtype)

    return apply


_TESTS = ("Greater", "Less", "Equal")


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: "Graph"
    name: str
    dtype: Any = np.float64

    __array_ufunc__ = None  # so that `array * tensor` comes here
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __matmul__, __pow__ = _operator("MatMul"), _operator("Pow")
    __gt__, __ge__, equals = _operator("Greater"), _operator("GreaterOrEqual"), _operator("Equal")
    at_least, at_most = _operator("Max"), _operator("Min")

    def apply(self, name: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> "Tensor":
        result = self.graph.node(name, self, *inputs, **attributes)
        return Tensor(self.graph, result.name, dtype or self.dtype)

    def cast(self, dtype: Any = np.float64) -> "Tensor":
        return self.apply("Cast", dtype=dtype, to=_element(dtype))

    def take(self, places: Any, axis: int = 1) -> "Tensor":
        places = places if isinstance(places, Tensor) else np.asarray(places, np.int64)
        return self.apply("Gather", places, axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        """A 0 keeps that axis's length."""
        return self.apply("Reshape", np.array(shape, np.int64))

    def sum(self, axis: int = -1, keepdims: bool = True) -> "Tensor":
        return self.apply("ReduceSum", np.array([axis]), keepdims=int(keepdims))

    def argmax(self) -> "Tensor":
        return self.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.apply("Where", if_true, if_false, dtype=np.float64)


def side_by_side(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


@dataclass
class Graph:
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    _nodes: list[Any] = field(default_factory=list)
    _constants: list[Any] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _n_bytes: int = 0

    def _new_name(self, kind: str) -> str:
        return f"widemargin/{kind}_{next(self._numbers)}"  # unlike any column's

    def make_room(self, n_bytes: int) -> None:
        if self._n_bytes + n_bytes > _MOST_BYTES:
            raise ExportError(
                "The model's arrays pass ONNX's limit of 2 GB for a file. Fit a smaller one, with "
                "fewer features or on landmarks."
            )

    def constant(self, value: Any) -> Tensor:
        array, name = np.asarray(value), self._new_name("constant")
        self.make_room(array.nbytes)
        self._n_bytes += array.nbytes
        stored = array.astype(object) if array.dtype.kind == "U" else array
        self._constants.append(numpy_helper.from_array(stored, name))
        return Tensor(self, name, array.dtype)

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        names = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in inputs]
        result = Tensor(self, self._new_name(kind))
        # Older runtimes fail to optimise nodes that have no name.
        self._nodes.append(helper.make_node(kind, names, [result.name], result.name, **attributes))
        return result

    def input(self, name: str, dtype: Any, width: int, meaning: str) -> Tensor:
        shape: list[str | int] = ["rows", width]
        self.inputs.append(helper.make_tensor_value_info(name, _element(dtype), shape, meaning))
        return Tensor(self, name, dtype)

    def output(self, name: str, tensor: Tensor, width: int | None) -> None:
        """With no `width`, the tensor has one axis."""
        while any(name == taken.name for taken in self.inputs):
            name += "_"
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        shape: list[str | int] = ["rows"] if width is None else ["rows", width]
        self.outputs.append(helper.make_tensor_value_info(name, _element(tensor.dtype), shape))

    def in_blocks(self, rows: Tensor, size: int, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """Apply `compute` to at most `size` rows at a time, which bounds its memory."""
        shape = rows.apply("Shape", dtype=np.int64)
        n_rows, width = shape.take([0], 0), shape.take([1], 0)
        n_blocks = ((n_rows + (size - 1)) / size).at_least(1)
        height = ((n_rows + n_blocks - 1) / n_blocks).at_least(1)
        padding = side_by_side([self.constant([0, 0]), n_blocks * height - n_rows, width * 0], 0)
        blocks = rows.apply("Pad", padding).apply(
            "Reshape", side_by_side([n_blocks, height, width], 0)
        )
        outer, self._nodes = self._nodes, []
        block = Tensor(self, self._new_name("block"))
        source, result = (
            [helper.make_tensor_value_info(tensor.name, _element(np.float64), [None, None])]
            for tensor in (block, compute(block))
        )
        body, self._nodes = helper.make_graph(self._nodes, "block", source, result), outer
        results = blocks.apply("Scan", body=body, num_scan_inputs=1).apply("Flatten", axis=2)
        return results.apply("Slice", np.array([0]), n_rows)

    def model(self, name: str, metadata: dict[str, str]) -> onnx.ModelProto:
        domains = {"", *(node.domain for node in self._nodes)}
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self.inputs, self.outputs, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*x) for x in _OPSETS.items() if x[0] in domains],
            producer_name="widemargin",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model
