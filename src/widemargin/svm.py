"""The support vector machines, under the names that `sklearn.svm` gives them."""

from widemargin.estimators.svc import SVC, NuSVC
from widemargin.estimators.svr import SVR, NuSVR, OneClassSVM

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
