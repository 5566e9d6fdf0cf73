import numpy as np
import pytest
from numba import njit

from widemargin.native import simd

precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@njit
def exp2(powers):
    result = np.empty_like(powers)
    for i in range(0, len(powers), simd.lanes(powers)):
        simd.store(result, i, simd.exp2_of_negative(simd.load(powers, i, 1)))
    return result


@njit
def summary(values):
    vector = simd.load(values, 0, 1)
    largest = simd.lane_max(vector)
    position = simd.lane_min(simd.where(vector == largest, simd.lane_numbers(values), np.inf))
    return simd.lanes(values), simd.lane_sum(2 * vector - 1), position


@precisions
def test_exp2_is_right_to_the_last_bits(dtype):
    powers = np.linspace(-60, 0, 64_000).astype(dtype)
    exact = np.exp2(powers.astype(np.longdouble))
    assert np.abs(exp2(powers) / exact - 1).max() < 2 * np.finfo(dtype).eps


@precisions
def test_exp2_clamps_its_argument_and_keeps_nan(dtype):
    result = exp2(np.resize(np.array([0, 5, -np.inf, -1e30, np.nan], dtype), 16))
    assert result[0] == result[1] == 1
    assert 0 < result[2] == result[3] < 1e-20
    assert np.isnan(result[4])


@precisions
def test_arithmetic_and_reductions(dtype):
    values = np.random.default_rng(0).permutation(16).astype(dtype)
    lanes, total, position = summary(values)
    assert total == (2 * values[:lanes] - 1).sum()
    assert position == values[:lanes].argmax()
