"""Kernels, for the `kernel=` of any kernel estimator; `kernel(X, Y)` returns the matrix."""

from widemargin.kernels import numeric, strings
from widemargin.kernels.base import Kernel
from widemargin.kernels.checks import KernelCheck, check_kernel
from widemargin.kernels.combined import Multiple, Product, Sum
from widemargin.kernels.numeric import *  # noqa: F403
from widemargin.kernels.strings import *  # noqa: F403

__all__ = ["Kernel", "KernelCheck", "Multiple", "Product", "Sum", "check_kernel"]
__all__ += numeric.__all__
__all__ += strings.__all__
