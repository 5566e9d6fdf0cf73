"""The linear models, under the names that `sklearn.linear_model` gives them."""

from widemargin.estimators.classifier_cv import LinearSVCCV, LogisticRegressionCV
from widemargin.estimators.lars import Lars, LassoLars
from widemargin.estimators.lasso import ElasticNet, Lasso
from widemargin.estimators.lasso_cv import ElasticNetCV, LassoCV
from widemargin.estimators.linear_svm import LinearSVC, LinearSVR
from widemargin.estimators.logistic import LogisticRegression
from widemargin.estimators.paths import (
    enet_path,
    lars_path,
    lasso_path,
    logistic_path,
    soft_threshold,
)
from widemargin.estimators.ridge import LinearRegression, Ridge, RidgeClassifier
from widemargin.estimators.ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lars",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LinearRegression",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "enet_path",
    "lars_path",
    "lasso_path",
    "logistic_path",
    "soft_threshold",
]
