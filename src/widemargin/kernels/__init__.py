"""Kernels, for the `kernel=` of any kernel estimator; `kernel(X, Y)` returns the matrix."""

from widemargin.kernels.base import Kernel
from widemargin.kernels.checks import KernelCheck, check_kernel
from widemargin.kernels.combined import Multiple, Product, Sum
from widemargin.kernels.numeric import (
    ChiSquare,
    Gaussian,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Sigmoid,
)
from widemargin.kernels.strings import Spectrum, Subsequence, WeightedDegree

__all__ = [
    "ChiSquare",
    "Gaussian",
    "Intersection",
    "Kernel",
    "KernelCheck",
    "Laplacian",
    "Linear",
    "Multiple",
    "Polynomial",
    "Product",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Sum",
    "WeightedDegree",
    "check_kernel",
]
