import numpy as np
import pytest

from widemargin.native.decimals import LONGEST_REAL, write_real
from widemargin.native.jit import compiled


@compiled
def write_all(values, precision, text):
    at = 0
    for value in values:
        at = write_real(text, at, value, precision)
        text[at] = 32
        at += 1
    return at


@pytest.mark.parametrize("precision", [6, 8, 17])
def test_numbers_are_written_as_printf_does(precision):
    random, tens = np.random.default_rng(0), 10.0 ** np.arange(-320, 309)
    values = np.concatenate(
        [
            random.integers(0, 0x7FEF << 48, 20_000).view(np.float64),
            random.normal(size=20_000),
            random.random(20_000).round(7),
            random.integers(-(10**8), 10**8, 20_000) / 2.0 ** random.integers(0, 30, 20_000),
            random.integers(0, 10**6, 2000) * 1e3 + 500,
            *(tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf), tens * 0.9999995),
            [0.0, -0.0, 5e-324, np.finfo(float).max, -np.finfo(float).tiny],
        ]
    )
    text = np.empty(len(values) * (LONGEST_REAL + 1), np.uint8)
    words = text[: write_all(values, precision, text)].tobytes().decode().split()
    assert words == [f"{value:.{precision}g}" for value in values.tolist()]
