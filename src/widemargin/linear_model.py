"""The linear models, under the names that `sklearn.linear_model` gives them."""

from widemargin.estimators.lasso import ElasticNet, Lasso
from widemargin.estimators.linear_svm import LinearSVC, LinearSVR
from widemargin.estimators.logistic import LogisticRegression
from widemargin.estimators.ridge import Ridge, RidgeClassifier

__all__ = [
    "ElasticNet",
    "Lasso",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "Ridge",
    "RidgeClassifier",
]
