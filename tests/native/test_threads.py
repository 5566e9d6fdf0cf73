import os

import pytest

from widemargin.native.threads import run_parts, run_tasks, thread_count


@pytest.mark.parametrize("nanoseconds", [1, 1e6, 1e9])
def test_every_part_runs_once(nanoseconds):
    seen = []
    run_parts(lambda part, n_parts: seen.append((part, n_parts)), nanoseconds, 3)
    assert sorted(seen) == [(part, len(seen)) for part in range(len(seen))]


def test_nested_tasks_do_not_deadlock():
    seen = []
    run_tasks(lambda i: run_tasks(lambda j: seen.append(8 * i + j), 8, 8), 8, 8)
    assert sorted(seen) == list(range(64))


@pytest.mark.parametrize("failing", [0, 1, 7])
def test_an_error_in_any_task_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda index: 1 / (index - failing), 8, 2)


def test_a_joblib_workers_share_limits_only_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -5, 3)] == [1, 1, 1, 3]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_the_default():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)
