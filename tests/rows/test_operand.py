import numpy as np
import pytest
from numpy.testing import assert_array_equal

from widemargin.native.arrays import read_only
from widemargin.rows.operand import _store_dense


@pytest.mark.parametrize("width", [6, 13, 24])
def test_a_rows_sums_do_not_depend_on_where_it_lies_in_memory(width):
    """The compiler falls back to an unvectorised loop for arrays that lie close together."""
    rng = np.random.default_rng(0)
    for values in map(read_only, rng.random((30, width))):
        memory, (near, far) = rng.random(1000), np.empty((2, 2, 1))
        frame = tuple(memory[: 3 * width].reshape(3, width))
        _store_dense(values, frame, memory[3 * width : 4 * width], near, 0, 1)
        _store_dense(values, frame, memory[-width:], far, 0, 1)
        assert_array_equal(near, far)
