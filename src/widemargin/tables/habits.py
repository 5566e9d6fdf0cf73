"""What is known of how a table's cells are written."""

from dataclasses import dataclass
from functools import cached_property

from widemargin.tables.spelling import DECIMAL

MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat", "\\n")
# Among labels, these are labels.
NO_NUMBER = (
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "missing", "unknown", "n.a."),
    *("0000-00-00", "0000-00-00 00:00:00"),
    *("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
)
# A column with this share of numbers is one of numbers, and its other cells are mistakes.
MOSTLY = 0.8


@dataclass(frozen=True)
class Habits:
    """The user's word settles a notation."""

    delimiter: str = ""  # none for a data frame, a workbook or the like
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "day-first" or "month-first"
    missing: tuple[str, ...] = MISSING
    no_number: tuple[str, ...] = NO_NUMBER
    encoding: str | None = None  # the code page, of text that is not Unicode

    @cached_property
    def marker_numbers(self) -> list[float]:
        return [float(text) for text in self.missing if DECIMAL.fullmatch(text)]
