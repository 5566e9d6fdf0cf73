"""A vector type for compiled code, so that inner loops are written as plain arithmetic.

A `Vector` fills one or more of the processor's widest registers with floats of one precision.
It takes `+ - * /` and comparisons, with another vector or a number; `a * b + c` becomes one
instruction. A vector of integers takes only `+ - *`. All of the project's LLVM code is here.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
N_REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16
HAS_BYTE_PRODUCTS = ("+avx512vnni" if REGISTER_BYTES == 64 else "+avxvnni") in _FEATURES


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")

    @property
    def llvm_type(self) -> Any:
        if isinstance(self.dtype, types.Integer):
            return self.integers
        element = ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType()
        return ir.VectorType(element, self.count)

    @property
    def integers(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.count)


class Mask(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Mask({count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm_type)


@register_model(Mask)
class _MaskModel(models.PrimitiveModel):
    def __init__(self, manager: Any, mask: Mask) -> None:
        super().__init__(manager, mask, ir.VectorType(ir.IntType(1), mask.count))


def _vector_among(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Vector)), None)


def _vector_of(array: Any, registers: int) -> Vector:
    return Vector(array.dtype, registers * REGISTER_BYTES * 8 // array.dtype.bitwidth)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(value, value, mask)


def _widen(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    """Return `value` as a vector: itself, or a number copied into every lane."""
    if isinstance(given, Vector):
        return value
    number = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(vector.llvm_type(ir.Undefined), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.count)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator that calls `emit(builder, *operands)` with numbers widened."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        operands = [
            value if isinstance(given, Mask) else _widen(context, builder, value, given, vector)
            for value, given in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def _define_operator(symbol: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def result_type(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return Mask(vector.count) if compares and vector is not None else vector

    type_callable(symbol)(lambda context: result_type)
    for operands in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
        lower_builtin(symbol, *operands)(_lanewise(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        if isinstance(a.type.element, ir.IntType):
            return getattr(builder, name.removeprefix("f"))(a, b)
        return getattr(builder, name)(a, b, flags=["contract"])

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _symbol, _name in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    _define_operator(getattr(operator, _symbol), _arithmetic(_name))
    _define_operator(getattr(operator, f"i{_symbol}"), _arithmetic(_name))
for _symbol, _name in [("lt", "<"), ("gt", ">"), ("eq", "==")]:
    _define_operator(getattr(operator, _symbol), _comparison(_name), compares=True)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    return _vector_among(a, b)(a, b), _lanewise(_larger)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where either is NaN."""
    return _vector_among(a, b)(a, b), _lanewise(_smaller)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return _vector_among(a, b)(mask, a, b), _lanewise(ir.IRBuilder.select)


def _add_byte_products(builder: Any, total: Any, signed: Any, unsigned: Any) -> Any:
    register = ir.VectorType(ir.IntType(32), count := REGISTER_BYTES // 4)
    name = f"llvm.x86.avx512.vpdpbusd.{8 * REGISTER_BYTES}"
    kind = ir.FunctionType(register, [register] * 3)
    function, parts = cgutils.get_or_insert_function(builder.module, kind, name), []
    for first in range(0, total.type.count, count):
        own = list(range(first, first + count))
        operands = [_shuffle(builder, value, own) for value in (total, unsigned, signed)]
        parts.append(builder.call(function, operands))
    while len(parts) > 1:
        count *= 2
        both = ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(count)))
        parts = [builder.shuffle_vector(*parts[k : k + 2], both) for k in range(0, len(parts), 2)]
    return parts[0]


@intrinsic
def add_byte_products(typing: Any, total: Any, signed: Any, unsigned: Any) -> Any:
    """Add to each 32-bit lane the inner product of two lanes' four bytes; `HAS_BYTE_PRODUCTS`."""
    return total(total, signed, unsigned), _lanewise(_add_byte_products)


def _reduction(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            low = _shuffle(builder, value, list(range(half)))
            value = emit(builder, low, _shuffle(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda typing, vector: (vector.dtype(vector), generate))


lane_sum = _reduction(ir.IRBuilder.fadd)
lane_max = _reduction(_larger)
lane_min = _reduction(_smaller)


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of the array's items one register holds."""
    count = _vector_of(array, 1).count
    return types.int64(array), lambda *_: ir.IntType(64)(count)


@intrinsic
def lane_numbers(typing: Any, array: Any) -> Any:
    """The vector 0, 1, 2, ... in the array's precision."""
    vector = _vector_of(array, 1)
    return vector(array), lambda *_: vector.llvm_type([float(lane) for lane in range(vector.count)])


@intrinsic(prefer_literal=True)
def filled(typing: Any, array: Any, number: Any, registers: Any) -> Any:
    """A vector of `registers` registers in the array's precision, with `number` in every lane."""
    vector = _vector_of(array, registers.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[1], signature.args[1], vector)

    return vector(array, number, registers), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    floats = signature.return_type.llvm_type
    return builder.load(_address(context, builder, signature, values, floats), align=1, typ=floats)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, offset: Any, registers: Any) -> Any:
    """Read `registers` registers from a contiguous array, with no check of its bounds."""
    return _vector_of(array, registers.literal_value)(array, offset, registers), _load


@intrinsic
def load_like(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Like `load`, for as many registers as `vector` has."""
    return (vector(array, offset, vector), _load) if array.dtype == vector.dtype else None


@intrinsic
def load_as(typing: Any, integers: Any, offset: Any, array: Any) -> Any:
    """Read signed integers into one register of the precision of `array`."""
    vector = _vector_of(array, 1)
    given = Vector(integers.dtype, vector.count).integers

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, given)
        return builder.sitofp(builder.load(address, align=1, typ=given), vector.llvm_type)

    return vector(integers, offset, array), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector into a contiguous array of its precision, with no check of its bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector.llvm_type), 1)
        return context.get_dummy_value()

    return (types.none(array, offset, vector), generate) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring an item of a contiguous array into the cache; any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.IntType(8))
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.none(array, offset), generate


def _exp2_series(degree: int) -> list[float]:
    """Approximate 2**x on [-1/2, 1/2]: two Taylor terms, and the rest through Chebyshev points."""
    from numpy.polynomial import Chebyshev, Polynomial

    taylor = [math.log(2) ** n / math.factorial(n) for n in range(20)]
    rest = Chebyshev.interpolate(Polynomial(taylor[2:]), degree - 2, domain=[-0.5, 0.5])
    return [*taylor[:2], *map(float, rest.convert(kind=Polynomial).coef)]


# By width: bits of mantissa, degree of the series, and the least power. Smaller results
# would breed subnormal numbers, which Intel processors are a hundred times slower on.
_EXP2_SHAPE = {32: (23, 6, -70.0), 64: (52, 11, -600.0)}


@intrinsic
def exp2_of_negative(typing: Any, vector: Any) -> Any:
    """2**x in each lane, for x <= 0: a larger x counts as 0, and the result is never quite 0."""
    mantissa_bits, degree, least_power = _EXP2_SHAPE[vector.dtype.bitwidth]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def constant(number: float) -> Any:
            return vector.llvm_type([number] * vector.count)

        power = _smaller(builder, constant(0.0), _larger(builder, constant(least_power), values[0]))
        # Adding this leaves the nearest integer in the low bits of the sum.
        rounder = constant(1.5 * 2.0**mantissa_bits)
        rounded = builder.fadd(power, rounder)
        fraction = builder.fsub(power, builder.fsub(rounded, rounder))
        *lower_terms, top_term = _exp2_series(degree)
        series = constant(top_term)
        for term in reversed(lower_terms):
            product = builder.fmul(series, fraction, flags=["contract"])
            series = builder.fadd(product, constant(term), flags=["contract"])
        shift = vector.integers([mantissa_bits] * vector.count)
        exponent = builder.shl(builder.bitcast(rounded, vector.integers), shift)
        scaled = builder.add(builder.bitcast(series, vector.integers), exponent)
        return builder.bitcast(scaled, vector.llvm_type)

    return vector(vector), generate


@intrinsic
def store_four(typing: Any, array: Any, offset: Any, numbers: Any) -> Any:
    """Write a tuple of four of the array's items with one instruction."""
    four = Vector(array.dtype, 4).llvm_type

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = four(ir.Undefined)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, values[2])):
            vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
        builder.store(vector, _address(context, builder, signature, values, four), 1)
        return context.get_dummy_value()

    return types.none(array, offset, numbers), generate


@intrinsic
def store_transposed(
    typing: Any, source: Any, first: Any, pitch: Any, target: Any, at: Any, width: Any
) -> Any:
    """Set `target[at + j * width + i] = source[first + i * pitch + j]`, for i and j below 8."""
    eight = Vector(source.dtype, 8).llvm_type

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def address(place: int, line: int) -> Any:
            array, start, step = values[place : place + 3]
            offset = builder.add(start, builder.mul(step, step.type(line)))
            data = context.make_array(signature.args[place])(context, builder, array).data
            return builder.bitcast(builder.gep(data, [offset]), eight.as_pointer())

        lines = [builder.load(address(0, i), align=1, typ=eight) for i in range(8)]
        masks = [
            ir.VectorType(ir.IntType(32), 8)([h + k // 2 + 8 * (k % 2) for k in range(8)])
            for h in (0, 4)
        ]
        for _ in range(3):  # three perfect shuffles make a transposition
            lines = [
                builder.shuffle_vector(lines[i], lines[i + 4], m) for i in range(4) for m in masks
            ]
        for j, line in enumerate(lines):
            builder.store(line, address(3, j), 1)
        return context.get_dummy_value()

    return types.none(source, types.int64, types.int64, target, types.int64, types.int64), generate
