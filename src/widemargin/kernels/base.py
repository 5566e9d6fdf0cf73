"""What every kernel is: a value with parameters, that prepares rows and gives their matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from widemargin.kernels import columns as choice
from widemargin.kernels.jobs import Gram, padded_block_of
from widemargin.native.arrays import Floats, Indices
from widemargin.native.parameters import ParameterError, Rule, check_parameters
from widemargin.rows.matrix import Matrix
from widemargin.rows.moments import Moments, Scaling, column_moments


def block_of(gram: Gram, targets: Indices, sources: Indices) -> Floats:
    """Return `K[targets, sources]`, as a view of a block whose rows are padded."""
    return padded_block_of(gram, targets, sources)[:, : len(sources)]


class Sources(Protocol):
    """Rows that a kernel has prepared, for others to be compared with. Gamma plays no part."""

    @property
    def entry_nanoseconds(self) -> float:
        """The time of a kernel entry in float32."""

    @property
    def row_size(self) -> int:
        """How many numbers are held for each row that is compared with these, beyond its own."""


@dataclass(frozen=True, repr=False)
class Kernel:
    """A similarity between rows. `kernel(X, Y)` is its matrix; `+` and `*` make new kernels."""

    columns: Any = field(default=None, kw_only=True)

    _rules: ClassVar[Mapping[str, Rule]] = {}

    def __post_init__(self) -> None:
        if hasattr(self.columns, "tolist"):
            vars(self)["columns"] = self.columns.tolist()
        check_parameters(type(self).__name__, vars(self), {"columns": choice.RULE, **self._rules})

    def __repr__(self) -> str:
        given = [
            f"{item.name}={getattr(self, item.name)!r}"
            for item in sorted(fields(self), key=lambda item: item.name == "columns")
            if repr(getattr(self, item.name)) != repr(item.default)
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """Return K[i, j] for row i of `X` and row j of `Y`, which defaults to `X`."""
        as_rows = choice.as_table if self.reads_text else choice.as_numbers
        names, other_names = getattr(X, "columns", None), getattr(Y, "columns", None)
        targets = as_rows(self.without_clutter(X))
        sources = targets if Y is None else as_rows(self.without_clutter(Y))
        (n_targets, width), (n_sources, other_width) = targets.shape, sources.shape
        if width != other_width:
            raise ValueError(f"X has {width} columns, but Y has {other_width}.")
        if names is not None and other_names is not None and list(names) != list(other_names):
            raise ValueError("X and Y must have the same column names, in the same order.")
        with np.errstate(all="ignore"):
            kernel = self.numbered(names).fitted(self.moments(sources, np.ones(n_sources)))
            gram = kernel.gram(kernel.prepare(sources), None if Y is None else targets)
            if not gram.noise.max() < np.inf:
                raise ValueError(f"{self!r} overflows on these rows. Scale the columns.")
        return np.ascontiguousarray(block_of(gram, np.arange(n_targets), np.arange(n_sources)))

    def __add__(self, other: Any) -> "Kernel":
        from widemargin.kernels.combined import Sum

        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: Any) -> "Kernel":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for `sum`

    def __mul__(self, other: Any) -> "Kernel":
        from widemargin.kernels.combined import Multiple, Product

        if isinstance(other, Kernel):
            return Product(self, other)
        return Multiple(self, float(other)) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name; with `deep`, those of its parts too, as `part__name`."""
        params = dict(vars(self))
        for name, part in self._parts().items() if deep else ():
            params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change this kernel in place, as scikit-learn expects; a fitted model has its own copy."""
        vars(self).update(vars(self.with_params(**params)))
        return self

    def with_params(self, **params: Any) -> Self:
        """Return a kernel that differs in these parameters."""
        changed = self
        for key in sorted(params, key=len):  # a new part comes before its own parameters
            name, _, rest = key.partition("__")
            if name not in (changed._parts() if rest else vars(self)):
                raise ParameterError(
                    f"Invalid parameter {key!r} for {changed!r}. "
                    f"Its parameters are {', '.join(changed.get_params())}."
                )
            value = params[key]
            if rest:
                value = getattr(changed, name).with_params(**{rest: value})
            changed = changed._with(name, value)
        return changed

    def _with(self, name: str, value: Any) -> Self:
        return replace(self, **{name: value})

    def _parts(self) -> dict[str, "Kernel"]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Kernel)}

    @property
    def has_gamma(self) -> bool:
        """Whether it has one gamma of its own; the parts of a combination may each have theirs."""
        return "gamma" in vars(self)

    @property
    def is_scalable(self) -> bool:
        """Whether standardising applies to it, or to a part. Histograms and text stay raw."""
        return any(part.is_scalable for part in self._parts().values())

    @property
    def needs_histograms(self) -> bool:
        """Whether it, or a part, refuses negative values."""
        return any(part.needs_histograms for part in self._parts().values())

    @property
    def reads_text(self) -> bool:
        """Whether its rows are a table of objects, some of them strings, and not a `Matrix`."""
        return any(part.reads_text for part in self._parts().values())

    @property
    def is_definite(self) -> bool:
        """Whether its matrices are known to be positive semi-definite."""
        return all(part.is_definite for part in self._parts().values())

    def numbered(self, names: Any) -> Self:
        """Return this kernel with the names among its `columns` replaced by their positions."""
        columns = choice.numbered(self.columns, names)
        names = None if names is None else choice.take(np.asarray(names, object), columns)
        parts: Any = {name: part.numbered(names) for name, part in self._parts().items()}
        return replace(self, columns=columns, **parts)

    def without_clutter(self, X: Any) -> Any:
        """Return a data frame with zeros for the text and gaps in columns that are not read."""
        if not (hasattr(X, "isetitem") and (self.columns is not None or self._parts())):
            return X
        X = X.copy(deep=False)
        for unread in self.numbered(X.columns).unread(X.shape[1]):
            column = X.iloc[:, unread]
            if column.dtype.kind not in "biuf" or column.hasnans:
                X.isetitem(unread, 0.0)
        return X

    def unread(self, n_columns: int) -> list[int]:
        """Return the positions of the columns that no part of a numbered kernel reads."""
        positions = np.arange(n_columns)
        return np.setdiff1d(positions, self._read(positions)).tolist()

    def _read(self, positions: Indices) -> Indices:
        own, parts = self._take(positions), self._parts().values()
        return np.concatenate([part._read(own) for part in parts]) if parts else own

    def moments(self, X: Matrix, weights: Floats) -> Moments:
        """Return the moments of all the columns of `X`; zeros for those that hold no numbers."""
        return column_moments(choice.numbers_in(X) if self.reads_text else X, weights)

    def fitted(
        self, moments: Moments, gamma: float | str = "scale", standardize: bool = False
    ) -> Self:
        """Return a copy with a number for each gamma; those left unset take `gamma`."""
        return self._fitted(self._own(moments), gamma, standardize)

    def prepare(self, Y: Matrix, scaling: Scaling | None = None) -> Sources:
        """Prepare rows to be the sources of `gram`."""
        if scaling is not None and self.columns is not None:
            scaling = Scaling(self._take(scaling.mean), self._take(scaling.deviation))
        return self._prepare(self._take(Y), scaling)

    def gram(
        self, sources: Any, X: Matrix | None, dtype: type = np.float64, n_jobs: int | None = None
    ) -> Gram:
        """Return a `fitted` kernel's matrix of `X` (if None, the sources) against the sources."""
        return self._gram(sources, X if X is None else self._take(X), dtype, n_jobs)

    def _take(self, array: Any) -> Any:
        return choice.take(array, self.columns)

    def _own(self, moments: Moments) -> Moments:
        if self.columns is None:
            return moments
        whole = moments.of_every_column()
        return Moments(self._take(whole.mean), self._take(whole.variance))

    # What each kernel defines. These see only the chosen columns.

    def _fitted(self, moments: Moments, gamma: float | str, standardize: bool) -> Self:
        parts: Any = {
            name: part.fitted(moments, gamma, standardize) for name, part in self._parts().items()
        }
        return replace(self, **parts)

    def _prepare(self, Y: Matrix, scaling: Scaling | None) -> Sources:
        raise NotImplementedError

    def _gram(self, sources: Any, X: Matrix | None, dtype: type, n_jobs: int | None) -> Gram:
        raise NotImplementedError
