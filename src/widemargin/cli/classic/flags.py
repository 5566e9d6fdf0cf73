"""Command lines as LIBSVM's programs read them: options first, each known by its first letter."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from widemargin.tables.libsvm_text import finite_number, whole_number


class UsageError(ValueError):
    """The command line has the wrong shape; with no message, it only lacks its files."""


class Flag(NamedTuple):
    """`read` turns each of the flag's `n_values` words into a value; with none, it is a switch."""

    read: Callable[[str], Any] = str
    default: Any = None
    n_values: int = 1


def real(word: str) -> float:
    return finite_number(os.fsencode(word).strip())


def whole(word: str) -> int:
    return whole_number(os.fsencode(word).strip())


SWITCH = Flag(default=False, n_values=0)
# As -wLABEL. Its value is each label's weight.
WEIGHT = Flag(real)


@dataclass(frozen=True)
class Options:
    values: dict[str, Any]
    files: list[str]
    weights: dict[int, float] = field(default_factory=dict)

    def __getitem__(self, letter: str) -> Any:
        return self.values[letter]

    def require(self, letter: str, holds: bool, what: str) -> None:
        if not holds:
            raise ValueError(f"-{letter} must be {what}, not {self[letter]:g}.")


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def parse_options(words: Sequence[str], flags: Mapping[str, Flag], n_files: range) -> Options:
    options = Options({letter: flag.default for letter, flag in flags.items()}, list(words))
    rest = options.files
    while rest and _is_option(rest[0]):
        word = rest.pop(0)
        if (flag := flags.get(word[1])) is None:
            raise UsageError(f"Unknown option: {word}")
        if len(rest) < flag.n_values:
            raise UsageError(f"{word} needs a value.")
        try:
            values = [flag.read(rest.pop(0)) for _ in range(flag.n_values)]
            if flag is WEIGHT:
                label = whole(word[2:])
                options.weights[label] = options.weights.get(label, 1.0) * values[0]
            else:
                options.values[word[1]] = values[0] if len(values) == 1 else values or True
        except ValueError as error:
            raise ValueError(f"{word}: {error}.") from None
    if late := next(filter(_is_option, rest), None):
        raise UsageError(f"Options come before the files, but {late} is after {rest[0]}.")
    if len(rest) not in n_files:
        raise UsageError("There are too many files." if len(rest) > n_files[-1] else "")
    return options
