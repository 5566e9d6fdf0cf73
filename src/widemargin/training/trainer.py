"""Solves subproblems of one fit, sharing the kernel matrix between them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.kernels.cached import LEAST_CACHED_NANOSECONDS, CachedGram, kept
from widemargin.kernels.jobs import Gram
from widemargin.kernels.numeric import Linear
from widemargin.models.expansion import Expansion
from widemargin.native.arrays import Floats, Indices
from widemargin.native.memory import cache_bytes
from widemargin.rows.twins import first_twins
from widemargin.solvers.box_qp.solver import solve
from widemargin.solvers.driver import Certificate, Run
from widemargin.training import svm_problems
from widemargin.training.cautions import Caution, unfinished
from widemargin.training.svm_problems import Answers, Subproblems
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.training_kernel import TrainingKernel

# With fewer rows than this in a subproblem, or more features, the box solver is the faster.
_LEAST_ROWS, _MOST_FEATURES = 1000, 60


def _linear_route_is_faster(X: Any, kernel: Any, parts: Subproblems, settings: SvmSettings) -> bool:
    is_linear = isinstance(kernel, Linear) and kernel.columns is None
    is_plain = settings.machine in ("SVC", "SVR") and settings.C < math.inf
    is_plain &= settings.iteration_limit is None
    is_large = len(parts.rows) >= _LEAST_ROWS * (len(parts.starts) - 1)
    return is_linear and is_plain and is_large and X.shape[1] <= _MOST_FEATURES


class Trainer:
    """`groups` gives one number to rows that are always in the same subproblems."""

    def __init__(
        self,
        X: Any,
        weights: Floats,
        settings: SvmSettings,
        run: Run,
        groups: Indices | None = None,
        kernel: TrainingKernel | None = None,
    ) -> None:
        self._groups = np.zeros(len(weights), np.int64) if groups is None else groups
        self._grams: dict[type, Gram] = {}
        self.kernel = kernel or TrainingKernel(X, weights, settings, run.n_jobs)
        # A search that holds the kernel's arguments puts its own reader of them here.
        self.matrix_in: Callable[[type], Gram] = self.kernel.gram_in
        self._X, self.settings, self.run = X, settings, run
        self._n_used = int(np.count_nonzero(weights))
        self._twins = None
        if (
            self._n_used > svm_problems.SMALL_JOB_ROWS
            and not settings.has_given_kernel
            and X.dtype != object
        ):
            twins = first_twins(X)
            if np.count_nonzero(twins != np.arange(len(twins))) > len(twins) / 100:
                self._twins = twins

    def gram_in(self, dtype: type) -> Gram:
        if dtype not in self._grams:
            gram = self.matrix_in(dtype)
            # A small job asks for most entries only twice.
            is_small = self._n_used <= svm_problems.SMALL_JOB_ROWS
            is_dear = gram.entry_nanoseconds > LEAST_CACHED_NANOSECONDS * (10 if is_small else 1)
            # Most of the work is done in the first precision that is asked for.
            if is_dear and not self._grams:
                n_bytes = cache_bytes(self.settings.cache_size)
                gram = kept(gram, self._groups, n_bytes, self.run.n_jobs)
            self._grams[dtype] = gram
        return self._grams[dtype]

    def uncached_gram_in(self, dtype: type) -> Gram:
        """Return the matrix for products with several sets of coefficients at once."""
        gram = self.gram_in(dtype)
        return gram.uncached if isinstance(gram, CachedGram) else gram

    def expansion(
        self, support: Indices, dual_coef: Floats, intercept: Floats, class_sizes: Indices | None
    ) -> Expansion:
        self._grams.clear()  # makes room
        return self.kernel.expansion(support, dual_coef, intercept, class_sizes)

    def solve(self, parts: Subproblems, earlier_coef: Floats | None) -> Answers:
        qps = svm_problems.box_qps(parts, self.settings)
        goal = svm_problems.goal_for(parts, self.settings, self._n_used)
        if _linear_route_is_faster(self._X, self.kernel.kernel, parts, self.settings):
            # The linear solvers take a tenth of a command's start-up to import.
            from widemargin.training.linear_kernel import LinearRoute

            route = LinearRoute(self._X, self.kernel.scaling, self.settings, self.run)
            solution = route.solve(parts, qps, goal.tol * (goal.unit or 1.0), earlier_coef)
            if all(certificate.converged for certificate in solution.certificates):
                return svm_problems.answers_from(parts, solution, self.settings)
            earlier_coef = solution.coef
        start = (
            None if earlier_coef is None else svm_problems.starting_point(parts, qps, earlier_coef)
        )
        solution = solve(qps, self.gram_in, goal, start, self.run, self._twins)
        return svm_problems.answers_from(parts, solution, self.settings)

    def cautions(self, certificate: Certificate) -> list[Caution]:
        settings = self.settings
        return self.kernel.cautions + unfinished(
            certificate, settings.tol, settings.max_iter, self.run
        )
