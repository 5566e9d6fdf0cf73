import contextlib
import os
import resource
from unittest.mock import patch


@contextlib.contextmanager
def full_disk():
    """Let no file of this process, or of one that it starts, grow past 100 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Python would keep a bytecode file that was cut short, and fail on it ever after.
    with (
        patch("sys.dont_write_bytecode", True),
        patch.dict(os.environ, PYTHONDONTWRITEBYTECODE="1"),
    ):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
