"""The linear one-class SVM, as a classifier of the rows against the origin.

It minimises |w|**2 / 2 - nu * n * rho + sum(max(0, rho - w . x)). Take the hinge loss with every
label 1, and one more row, the origin, with label -1 and weight nu * n. With rho = 1 - intercept,
that row costs nu * n * (2 - rho) for as long as rho < 2. So the classifier's w and rho are C times
the ones wanted, for any C small enough; and they are most precise where rho is near 1.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Floats
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Certificate, Run
from widemargin.training.cautions import Caution
from widemargin.training.linear import train_classifier
from widemargin.training.linear_settings import LinearSettings

# Where the origin lies among the rows, w is 0 and no C brings rho near 1.
_MOST_ROUNDS = 4


class OneClassFit(NamedTuple):
    coef: Floats
    rho: float
    certificate: Certificate
    cautions: list[Caution]


def fit_one_class(X: Matrix, nu: float, tol: float) -> OneClassFit:
    n_rows, mass = X.shape[0], nu * X.shape[0]
    rows = sp.csr_matrix((X.data, X.indices, np.append(X.indptr, X.nnz)), (n_rows + 1, X.shape[1]))
    labels, weights = np.append(np.ones(n_rows, np.int64), 0), np.append(np.ones(n_rows), mass)
    # The optimum is no longer than nu times the sum of the rows.
    scores = X @ (X.T @ np.full(n_rows, nu))
    with np.errstate(all="ignore"):
        C, n_rounds = 1 / (np.abs(scores).mean() or 1.0), 0
    if not 0 < C < np.inf:
        raise ValueError("The rows' products are out of float64's range. Scale the data.")
    while True:
        # Most of the classifier's objective is the origin's constant cost.
        settings = LinearSettings("hinge", C, tol=tol / 20)
        fit = train_classifier(rows, labels, np.array([-1, 1]), weights, settings, Run())
        rho, n_rounds = 1 - float(fit.model.intercept[0]), n_rounds + 1
        if rho > 1.8:
            C /= 8
        elif rho < 0.25 and n_rounds < _MOST_ROUNDS:
            C /= max(rho, 0.02)
        else:
            coef = fit.model.coef / C
            certificate = replace(fit.certificate, objective=float(np.square(coef).sum()) / 2)
            return OneClassFit(coef, rho / C, certificate, fit.cautions)
