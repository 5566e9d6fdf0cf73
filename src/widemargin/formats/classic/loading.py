"""Opening a model of LIBSVM or LIBLINEAR where one of ours would do."""

import contextlib
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from widemargin.formats.atomic import PathLike
from widemargin.formats.values import Saved
from widemargin.tables.libsvm_text import text_pieces

if TYPE_CHECKING:
    from widemargin.models.classic import ClassicModel

_OPENING = re.compile(rb"(?:\s|#[^\r\n]*+)*+(svm_type|solver_type)\s")


@dataclass(frozen=True)
class ImportedFit:
    model: "ClassicModel"


def classic_program(path: PathLike) -> str | None:
    """Return "LIBSVM" or "LIBLINEAR" if the file opens as one of their models does."""
    with contextlib.suppress(ValueError), contextlib.closing(text_pieces(path)) as pieces:
        if opening := _OPENING.match(next(pieces, b"")):
            return "LIBSVM" if opening[1] == b"svm_type" else "LIBLINEAR"
    return None


def read_classic(path: PathLike, program: str) -> Saved:
    from widemargin.formats.classic.liblinear_file import read_liblinear_model
    from widemargin.formats.classic.libsvm_file import read_libsvm_model

    model = (read_libsvm_model if program == "LIBSVM" else read_liblinear_model)(path)
    attributes = {"classes_": model.classes} if model.purpose == "classes" else {}
    return Saved("ImportedModel", {"n_jobs": None}, attributes, ImportedFit(model))
