"""Support vector machines and regularised linear models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.estimators.auto import AutoClassifier as AutoClassifier
    from widemargin.estimators.auto import AutoRegressor as AutoRegressor
    from widemargin.estimators.exporting import export as export
    from widemargin.estimators.kernel_search import SVCCV as SVCCV
    from widemargin.estimators.kernel_search import SVRCV as SVRCV
    from widemargin.estimators.landmarks import LandmarkClassifier as LandmarkClassifier
    from widemargin.estimators.landmarks import LandmarkFeatures as LandmarkFeatures
    from widemargin.estimators.landmarks import LandmarkRegressor as LandmarkRegressor
    from widemargin.estimators.saving import load as load
    from widemargin.estimators.saving import save as save
    from widemargin.linear_model import ElasticNet as ElasticNet
    from widemargin.linear_model import ElasticNetCV as ElasticNetCV
    from widemargin.linear_model import Lars as Lars
    from widemargin.linear_model import Lasso as Lasso
    from widemargin.linear_model import LassoCV as LassoCV
    from widemargin.linear_model import LassoLars as LassoLars
    from widemargin.linear_model import LinearRegression as LinearRegression
    from widemargin.linear_model import LinearSVC as LinearSVC
    from widemargin.linear_model import LinearSVCCV as LinearSVCCV
    from widemargin.linear_model import LinearSVR as LinearSVR
    from widemargin.linear_model import LogisticRegression as LogisticRegression
    from widemargin.linear_model import LogisticRegressionCV as LogisticRegressionCV
    from widemargin.linear_model import Ridge as Ridge
    from widemargin.linear_model import RidgeClassifier as RidgeClassifier
    from widemargin.linear_model import RidgeCV as RidgeCV
    from widemargin.linear_model import enet_path as enet_path
    from widemargin.linear_model import lars_path as lars_path
    from widemargin.linear_model import lasso_path as lasso_path
    from widemargin.linear_model import logistic_path as logistic_path
    from widemargin.linear_model import soft_threshold as soft_threshold
    from widemargin.solvers.driver import Certificate as Certificate
    from widemargin.svm import SVC as SVC
    from widemargin.svm import SVR as SVR
    from widemargin.svm import NuSVC as NuSVC
    from widemargin.svm import NuSVR as NuSVR
    from widemargin.svm import OneClassSVM as OneClassSVM
    from widemargin.tables.reading import read_table as read_table

__version__ = "0.1.0"

# Names are imported on first use, because scikit-learn and numba take a second to load.
_EXPORTS = {
    "estimators.auto": ["AutoClassifier", "AutoRegressor"],
    "estimators.exporting": ["export"],
    "estimators.kernel_search": ["SVCCV", "SVRCV"],
    "estimators.landmarks": ["LandmarkClassifier", "LandmarkFeatures", "LandmarkRegressor"],
    "estimators.saving": ["load", "save"],
    "linear_model": [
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
    ],
    "solvers.driver": ["Certificate"],
    "svm": ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"],
    "tables.reading": ["read_table"],
}
_SUBMODULES = ["kernels", "linear_model", "plot", "svm"]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
