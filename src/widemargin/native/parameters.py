"""What each parameter may be, for every estimator and command that has it."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or lies outside its range."""


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    description: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description}, or {other.description}",
        )


def number(description: str, test: Callable[[Any], bool], kind: type = Real) -> Rule:
    # Checking against an abstract class is slow, so the usual types come first.
    kinds = (int, kind) if kind is Integral else (float, int, kind)
    return Rule(lambda value: isinstance(value, kinds) and test(value), description)


def one_of(*names: str) -> Rule:
    listed = ", ".join(map(repr, names))
    return Rule(lambda value: isinstance(value, str) and value in names, f"one of {listed}")


def list_of(rule: Rule) -> Rule:
    def accepts(given: Any) -> bool:
        items = np.asarray(given, object)
        return items.ndim == 1 and len(items) > 0 and all(map(rule.accepts, items))

    return Rule(accepts, f"a list, each item of which is {rule.description}")


NONE = Rule(lambda value: value is None, "None")
FLAG = Rule(lambda value: isinstance(value, bool | np.bool_), "True or False")
POSITIVE = number("a positive, finite number", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a finite number from 0 up", lambda value: 0 <= value < math.inf)
COUNT = number("an integer from 0 up", lambda value: value >= 0, Integral)
POSITIVE_COUNT = number("an integer from 1 up", lambda value: value >= 1, Integral)
SCORING = NONE | Rule(lambda v: isinstance(v, str) or callable(v), "one scorer or its name")

# The parameters that mean the same wherever they appear.
COMMON_RULES = {
    "tol": POSITIVE,
    "class_weight": NONE | one_of("balanced") | Rule(lambda v: isinstance(v, Mapping), "a dict"),
    "standardize": FLAG,
    "warm_start": FLAG,
    "verbose": FLAG | COUNT,
    "n_jobs": NONE | number("an integer other than 0", lambda value: value != 0, Integral),
    "max_time": NONE | number("a positive number of seconds", lambda value: value > 0),
    "random_state": NONE
    | COUNT
    | Rule(lambda v: isinstance(v, np.random.RandomState), "a RandomState"),
}


def seed_of(random_state: Any) -> int | None:
    is_generator = isinstance(random_state, np.random.RandomState)
    return int(random_state.randint(2**31 - 1)) if is_generator else random_state


def check_parameters(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Check those of `values` that have a rule."""
    for name, value in values.items():
        rule = rules.get(name)
        if rule is not None and not rule.accepts(value):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.description}. "
                f"Got {value!r} instead."
            )
