"""The entry points. Each reads its command line before it imports anything slow."""

import contextlib
import errno
import importlib
import os
import sys
from collections.abc import Sequence

from widemargin.cli.classic import usage
from widemargin.cli.classic.flags import UsageError, parse_options
from widemargin.cli.startup import prepare_process
from widemargin.tables.libsvm_text import FormatError

# A command's usage, and the module and function that do its work.
_COMMANDS = {
    "svm-train": (usage.SVM_TRAIN, "svm_train", "train"),
    "svm-predict": (usage.SVM_PREDICT, "predict", "predict_libsvm"),
    "svm-scale": (usage.SVM_SCALE, "scale", "scale"),
    "train": (usage.TRAIN, "linear_train", "train"),
    "predict": (usage.PREDICT, "predict", "predict_liblinear"),
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_OUT_OF_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def _failure(message: object, status: int = 1) -> int:
    print(f"ERROR: {message}", file=sys.stderr)
    return status


def run(command: str, words: Sequence[str]) -> int:
    """Do what the original program `command` would, and return its exit status."""
    how, module, function = _COMMANDS[command]
    if "--help" in words:
        print(how.text)
        return 0
    try:
        options = parse_options(words, how.flags, how.n_files)
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(options)
        sys.stdout.flush()
    except UsageError as error:
        print(how.text)
        return _failure(error) if str(error) else 1
    except FormatError as error:
        print(f"Wrong input format at line {error.line}", file=sys.stderr)
        return _failure(error, 255 if command == "svm-scale" and error.opens_badly else 1)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except OSError as error:
        action = "write" if error.errno in _OUT_OF_ROOM else "open"
        return _failure(f"can't {action} {error.filename or 'a file'}: {error.strerror or error}.")
    except (ValueError, MemoryError) as error:
        return _failure(str(error) or "there is not enough memory.")
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _exit_with(command: str) -> None:
    prepare_process()
    status = run(command, sys.argv[1:])
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)  # every file is closed, and taking numba down costs more than a small job


def svm_train() -> None:
    _exit_with("svm-train")


def svm_predict() -> None:
    _exit_with("svm-predict")


def svm_scale() -> None:
    _exit_with("svm-scale")


def train() -> None:
    _exit_with("train")


def predict() -> None:
    _exit_with("predict")
