import itertools

from numba import njit

from widemargin.native import clock, jit  # noqa: F401 (importing jit wires the clock to numba)


def test_the_clock_stops_for_nested_compilations(monkeypatch):
    ticks = itertools.count(0.0)
    monkeypatch.setattr(clock, "time", type("Ticking", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(clock, "_stopped_for", 0.0)
    double = njit(lambda x: 2 * x)
    before = clock.now()
    assert njit(lambda x: double(x) + 1)(3) == 7
    assert clock.now() - before == 2  # a tick to stop, and one to be read
    assert next(ticks) > 4
