import signal

import pytest
from numba import njit
from numba.extending import overload

import widemargin.native.jit  # noqa: F401


def test_ctrl_c_waits_for_the_compiler_to_finish_its_pass():
    steps = []

    def doubled(value):
        raise NotImplementedError

    @overload(doubled)
    def _(value):
        if not steps:
            signal.raise_signal(signal.SIGINT)
            steps.append("went on")
        return lambda value: 2 * value

    function = njit(lambda value: doubled(value))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            function(1)
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert steps == ["went on"]
    assert function(4) == 8
