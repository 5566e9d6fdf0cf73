"""A batch of box QPs on one kernel matrix, and its solution."""

from dataclasses import dataclass

from widemargin.native.arrays import Floats, Indices
from widemargin.solvers.driver import Certificate


@dataclass(frozen=True)
class BoxQPs:
    """Independent problems, laid end to end. Each one is

        minimise    coef @ K[rows, rows] @ coef / 2  +  linear @ coef
        subject to  lower <= coef <= upper,  and a fixed sum of `coef` over each group.

    This is the form of Chang and Lin (2011), "LIBSVM", section 4.1, with the signs of the classes
    folded into the variables. A row has one variable or, in regression, two *copies*: the arrays
    have a row for each. With two groups (the nu formulations), the second is the variables whose
    `upper` is 0.
    """

    starts: Indices  # where each problem's stretch begins, and then the end
    rows: Indices
    linear: Floats
    lower: Floats
    upper: Floats
    totals: Floats  # [problem, group]


@dataclass(frozen=True)
class Goal:
    """When a problem counts as solved.

    The KKT violation is the widest gap, within a group, between the gradient of a variable that
    can fall and that of one that can rise. It is to be at most `tol * unit`.
    """

    tol: float
    # The size of a gradient that matters. None is half the gap between the groups' levels: the
    # margin of a nu-SVC.
    unit: float | None = 1.0
    # Go on to the exact optimum where that takes little more.
    exact: bool = False
    max_iter: int | None = None
    shrinking: bool = True


@dataclass(frozen=True)
class BoxSolution:
    coef: Floats  # summed over copies, in the layout of `BoxQPs.rows`
    scores: Floats  # K @ coef, likewise
    levels: Floats  # [problem, group]: the gradient shared by the free variables
    units: Floats  # for each problem, `Goal.unit` as it turned out
    squared_norms: Floats  # coef @ K @ coef
    certificates: list[Certificate]
