"""Estimators to and from model files."""

import importlib
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.estimators.imported import ImportedModel
from widemargin.formats.atomic import PathLike
from widemargin.formats.model_file import ModelFileError, newer, read_model, write_model
from widemargin.formats.registry import SCIKIT_LEARN, UnknownKindError
from widemargin.formats.values import Saved, UnsavableError

# What an estimator learns at its door, before `_adopt` sets the rest.
_FROM_THE_DOOR = ("classes_", "n_features_in_", "feature_names_in_")


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator, or a Pipeline of scikit-learn's scalers and one, to a file.

    The file is a zip of JSON and .npy, with no pickle. It replaces an older one only once it is
    complete. A kernel model holds some of its training rows.
    """
    if not isinstance(model, BaseEstimator):
        raise UnsavableError(f"save(model, path) takes a fitted estimator first, not {model!r}.")
    check_is_fitted(model)
    write_model(model, path, as_saved)


def load(path: PathLike) -> Any:
    """Return the estimator in a model file. No code in the file is run."""
    saved = read_model(path).model
    try:
        return revived(saved)
    except UnknownKindError as error:
        raise newer(path, f"holds a {str(error)!r}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"The model file {path} is damaged ({error}).") from error


def _class_named(name: str) -> Any:
    for module, names in SCIKIT_LEARN.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    if name == ImportedModel.__name__:
        return ImportedModel
    kind = getattr(widemargin, name) if name in widemargin.__all__ else None
    return kind if isinstance(kind, type) and issubclass(kind, BaseEstimator) else None


def as_saved(value: Any) -> Saved | None:
    """Take apart an estimator, scaler or splitter."""
    name = type(value).__name__
    if _class_named(name) is not type(value):
        if isinstance(value, BaseEstimator):
            raise UnsavableError(
                f"A {type(value).__module__}.{name} cannot be saved: a model file holds "
                "widemargin's estimators, alone or in a Pipeline with scikit-learn's scalers. "
                "Of a search, save its best_estimator_; for anything else, use pickle."
            )
        return None
    parameters = value.get_params(deep=False) if isinstance(value, BaseEstimator) else {}
    state = {key: item for key, item in vars(value).items() if key not in parameters}
    if "cv" in state and isinstance(state["cv"], type):  # a repeated splitter holds a class
        parameters = {"n_repeats": value.n_repeats, "random_state": value.random_state}
        return Saved(name, parameters | value.cvargs)
    fit = state.get("_fit")
    door = {key: state[key] for key in _FROM_THE_DOOR if key in state}
    remade = {} if fit is None else vars(_assembled(name, parameters, door, fit))
    rest = {key: item for key, item in state.items() if key not in remade}
    rest.pop("_metadata_request", None)
    return Saved(name, parameters, door | rest, fit)


def _assembled(name: str, parameters: dict[str, Any], attributes: dict[str, Any], fit: Any) -> Any:
    kind = _class_named(name)
    if kind is None:
        raise UnknownKindError(name)
    # A splitter is nothing but its attributes.
    value = kind(**parameters) if parameters else kind.__new__(kind)
    if any(callable(getattr(kind, key, None)) for key in attributes):
        raise ValueError("an attribute has the name of a method")
    vars(value).update(attributes)
    if fit is not None:
        value._adopt(fit)
    return value


def revived(value: Any) -> Any:
    """Put together each `Saved` in `value`."""
    if isinstance(value, Saved):
        parameters, attributes = revived(value.parameters), revived(value.attributes)
        return _assembled(value.name, parameters, attributes, value.fit)
    if type(value) in (list, tuple):
        return type(value)(map(revived, value))
    if isinstance(value, dict):
        return {key: revived(item) for key, item in value.items()}
    return value
