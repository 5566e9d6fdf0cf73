"""The columns that a linear fit works on, where most are empty, as hashed ones are."""

import math
import mmap
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.used_columns import on_columns, used_columns

# Columns are dropped if there are at least this many, and fewer than this share hold values.
_MANY_COLUMNS, _MOST_USED_SHARE = 10_000, 0.6


class KeptColumns(NamedTuple):
    """Which of `width` columns a fit works on; None is all of them."""

    width: int
    kept: Indices | None = None

    @classmethod
    def of(cls, X: Any) -> "KeptColumns":
        """Leave out the empty columns of CSR or CSC data, if they are many."""
        width = X.shape[1]
        if not sp.issparse(X) or width < max(_MANY_COLUMNS, X.nnz / 10):
            return cls(width)
        used = used_columns(X.indices) if X.format == "csr" else np.diff(X.indptr).nonzero()[0]
        return cls(width, used if 0 < len(used) < _MOST_USED_SHARE * width else None)

    def narrowed(self, X: Any) -> Any:
        """Return the kept columns of an array, or of sparse rows."""
        if self.kept is None:
            return X
        is_csr = sp.issparse(X) and X.format == "csr"
        return on_columns(X, self.kept)[0] if is_csr else X[:, self.kept]

    def widened(self, coef: Floats) -> Floats:
        """Return a copy of `[output, column]`, with zeros for the other columns."""
        whole = np.zeros((len(coef), self.width))
        whole[:, slice(None) if self.kept is None else self.kept] = coef
        return whole

    def widened_path(self, coefs: Floats) -> Floats:
        """Like `widened`, for `[..., column]`. Most of the zeros take no memory."""
        if self.kept is None:
            return coefs
        is_used, shape = coefs.reshape(-1, len(self.kept)).any(axis=0), coefs.shape[:-1]
        # NumPy would ask for huge pages, and so touch them all.
        pages = mmap.mmap(-1, 8 * self.width * math.prod(shape), access=mmap.ACCESS_COPY)
        whole = np.frombuffer(pages).reshape(self.width, *shape)
        whole[self.kept[is_used]] = np.moveaxis(coefs[..., is_used], -1, 0)
        return np.moveaxis(whole, 0, -1)
