"""What the five kernel estimators share."""

from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import Estimator
from widemargin.estimators.door import like, restored_on_failure, run_of, warn_of
from widemargin.estimators.kernel_rows import checked_kernel_rows, refuses_negatives
from widemargin.estimators.sharded_door import gathered
from widemargin.kernels.given import UserFunction
from widemargin.kernels.numeric import Linear
from widemargin.models.kernel_model import KernelModel
from widemargin.native.arrays import read_only
from widemargin.solvers.driver import Run
from widemargin.training.svm import SvmFit
from widemargin.training.svm_settings import Machine, SvmSettings

_SHARED_DOCS = """
    kernel : str, Kernel or callable, default="rbf"
        "rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "intersection" or "precomputed";
        any kernel of `widemargin.kernels`; or a function that takes two collections of rows and
        returns their kernel matrix.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (n_features * X.var()), with the rows' weights; for "laplacian" and "chi2"
        it is about 1 / their typical distance. "auto" is 1 / n_features. A kernel object takes
        this value only if it has no gamma of its own.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest KKT violation that counts as converged.
    shrinking : bool, default=True
        Set aside, for a while, rows that are unlikely to change.
    cache_size : "auto" or float, default="auto"
        The most megabytes of kernel values to keep. "auto" is a quarter of the available memory,
        up to 2,000. Values are kept only where that is faster than computing them again.
    max_iter : int, default=-1
        The most solver steps for each subproblem; -1 is no limit.
    max_time : float or None, default=None
        Seconds after which the solver stops, with a warning, at the best point so far.
    standardize : bool, default=False
        Scale each column to mean 0 and variance 1 inside the model. Sparse data stays sparse.
    warm_start : bool, default=False
        Start from the last fit, if that had as many rows and classes.
    n_jobs : int or None, default=None
        Threads; None and -1 are all the cores that may be used. It does not change the model.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_
        As in scikit-learn. `support_vectors_` and `coef_` are in the units of `X`.
    gamma_ : float or None
        The value that `gamma` came to, for a kernel that has one.
    margin_ : ndarray of shape (n_subproblems,)
        1 / |w| in the kernel's feature space.
    certificate_ : Certificate
        The dual objective, duality gap, KKT violation and iterations, and whether it converged.
"""


class KernelMachine(Estimator):
    _machine: ClassVar[Machine]
    _family_docs = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__ and "_machine" in vars(cls):
            cls.__doc__ = cleandoc(cls.__doc__) + dedent(cls._family_docs.rstrip() + _SHARED_DOCS)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = refuses_negatives(self.kernel)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A weight of k counts as k copies of its row, and 0 leaves it out."""
        settings = SvmSettings.checked(self._machine, vars(self))
        previous = vars(self).get("_fit") if self.warm_start else None
        run = run_of(self)
        with restored_on_failure(self):
            X = self._checked_rows(X, fitting=True)
            settings = settings.on_columns(getattr(self, "feature_names_in_", None))
            self._adopt(self._train(X, y, sample_weight, settings, run, previous))
        warn_of(self._fit.cautions)
        return self

    def _train(
        self, X: Any, y: Any, weights: Any, settings: SvmSettings, run: Run, previous: SvmFit | None
    ) -> SvmFit:
        raise NotImplementedError

    def _adopt(self, fit: SvmFit) -> None:
        """Set the fitted attributes, after a fit or from a file."""
        expansion = fit.model.expansion
        self._fit, self._expansion = fit, expansion
        self.support_ = expansion.support.astype(np.int32)
        self.support_vectors_ = expansion.vectors
        self.n_support_ = fit.n_support.astype(np.int32)
        self.dual_coef_ = like(expansion.vectors, expansion.dual_coef)
        self.intercept_ = expansion.intercept
        if isinstance(expansion.kernel, Linear) and expansion.scaling is not None:
            self.intercept_ = expansion.hyperplanes[1]
        self.gamma_ = getattr(expansion.kernel, "gamma", None)
        self.shape_fit_ = (fit.n_rows, expansion.n_features)
        self.class_weight_ = fit.class_weight
        self.margin_ = fit.margin
        self.certificate_ = fit.certificate
        self.fit_status_ = int(not fit.certificate.converged)
        is_classifier = len(fit.class_weight) > 0
        self.n_iter_ = fit.iterations.astype(np.int32) if is_classifier else int(fit.iterations[0])

    @property
    def coef_(self) -> Any:
        if not self.__sklearn_is_fitted__() or not isinstance(self._expansion.kernel, Linear):
            raise AttributeError("coef_ is only available after a fit with a linear kernel.")
        return like(self.support_vectors_, read_only(self._expansion.hyperplanes[0]))

    def _checked_rows(self, X: Any, *, fitting: bool) -> Any:
        X = gathered(self, X, is_kernel_machine=True) if fitting else X
        return checked_kernel_rows(self, X, fitting=fitting)

    def _model_and_rows(self, X: Any) -> tuple[KernelModel, Any]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = self._checked_rows(X, fitting=False)
        is_function = isinstance(self._expansion.kernel, UserFunction)
        if sp.issparse(X) and not (is_function or sp.issparse(self.support_vectors_)):
            raise ValueError(
                f"cannot use sparse input in {type(self).__name__!r} trained on dense data; "
                "pass X.toarray(), or fit on sparse data."
            )
        return self._fit.model, X
