"""What a user should be told about a fit. Estimators warn of these, and commands print them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from widemargin.rows.moments import Moments
from widemargin.solvers.driver import Certificate, Run

SCALING_ADVICE = "Scale the columns (standardize=True)"


@dataclass(frozen=True)
class Caution:
    kind: Literal["convergence", "scale", "data"]
    message: str


NO_REGION = Caution(
    "data",
    "No margin is left: the rows surround the origin, from which a OneClassSVM sets them apart, so "
    "the scores mean nothing. Use kernel='rbf', or columns that are not centred.",
)


def unfinished(
    certificate: Certificate, tol: float, max_iter: int | None, run: Run
) -> list[Caution]:
    """Say why a fit ended short of its tolerance, if it did, and what would help."""
    if certificate.converged:
        return []
    reasons = {
        # Programs filter scikit-learn's warning by its wording.
        "max_iter": f"Solver terminated early (max_iter={max_iter}).  Consider pre-processing your "
        "data with StandardScaler or MinMaxScaler. Or raise max_iter.",
        "max_time": f"The solver ran out of time (max_time={run.max_time}). Raise max_time, "
        "or fit again with warm_start=True to go on from here.",
        "precision": "The solver reached the limit of float64 precision, as happens when the "
        f"scale of the data is extreme. {SCALING_ADVICE}, regularise more, or raise tol.",
        "stall": "The solver stopped making progress, as happens when the scale of the columns "
        f"differs widely. {SCALING_ADVICE}, or regularise more.",
        "no_margin": "No margin is left to speak of: the classes overlap by more than nu allows, "
        f"so scores mean little. Raise nu, or use SVC. {SCALING_ADVICE} if their scales differ.",
    }
    reached = f" The KKT violation is {certificate.kkt_violation:.3g}, and tol is {tol:.3g}."
    return [Caution("convergence", reasons[certificate.ending] + reached)]


def swamping_column(moments: Moments) -> list[Caution]:
    """Point out a column that all but decides the distances between rows."""
    if len(moments.variance) < 2:
        return []
    column = int(moments.variance.argmax())
    largest = moments.variance[column]
    others = moments.variance.sum() - largest
    if not largest > 20 * others:
        return []
    if not 0 < 100 * np.delete(moments.variance, column).max(initial=0) < largest:
        return []
    column = column if moments.columns is None else moments.columns[column]
    message = (
        f"The column at index {column} holds {largest / (largest + others):.1%} of the variance, "
        f"so the Gaussian kernel all but ignores the others. {SCALING_ADVICE}."
    )
    return [Caution("scale", message)]
