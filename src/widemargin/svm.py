"""The support vector machines, under the names that `sklearn.svm` gives them."""

from widemargin.estimators.linear_svm import LinearSVC, LinearSVR
from widemargin.estimators.svc import SVC, NuSVC
from widemargin.estimators.svr import SVR, NuSVR, OneClassSVM

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"]
