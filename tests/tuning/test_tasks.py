import threading
import time

import pytest

from widemargin.solvers.driver import Run
from widemargin.tuning.tasks import spread


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_or_a_failure_stops_the_other_tasks(error):
    both, endings = threading.Barrier(2), []

    def work(item, run):
        both.wait(30)
        if threading.current_thread() is threading.main_thread():
            raise error
        deadline = time.monotonic() + 30
        while not run.is_out_of_time() and time.monotonic() < deadline:
            time.sleep(0.001)
        return endings.append(run.is_out_of_time())

    with pytest.raises(error):
        spread(work, range(5), Run(n_jobs=2), "")
    assert endings == [True]
