import numpy as np

from widemargin.solvers.driver import Run
from widemargin.tuning.search import Axis, Space, search


def test_a_dear_path_that_trails_is_dropped_though_it_still_gains():
    class Fake:
        """At gamma 1 the score creeps up for ever; at gamma 4 it peaks well above, at C = 256."""

        is_converged = True

        def __init__(self, gamma, run):
            pass

        def move_to(self, C):
            self.effort = C
            return True

        def held_out(self):
            return ()

    def judge(C, gamma, outputs):
        steps = np.log2(C) / 2
        merit = {1: 0.5 + 0.01 * steps, 4: 0.9 - 0.01 * (steps - 4) ** 2}[gamma]
        return merit + np.array([-0.001, 0.001])

    space = Space(Fake, Axis.around(1.0), Axis.fixed([1, 4]), [(1.0, 1.0), (4.0, 1.0)])
    (trials,), _ = search([space], judge, Run(), "")
    assert max(trial.C for trial in trials if trial.gamma == 1) == 16
    assert max(trial.C for trial in trials if trial.gamma == 4) == 1024
