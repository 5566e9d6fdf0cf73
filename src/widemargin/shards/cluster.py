"""The Dask cluster in use: finding it, and checking that it can do our work."""

import math
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import product
from typing import Any

from widemargin import __version__

_PATIENCE_SECONDS = 5
# How many parts of each version number must agree, for pickles to mean the same on both sides.
_VERSION_PARTS = {"widemargin": 3, "python": 2, "dask": 3, "distributed": 3, "numpy": 1}


class ClusterError(ValueError):
    """The cluster cannot be reached, or cannot run this version."""


def current_client() -> Any:
    """Return the client that Dask would compute on, or None if it would use this machine."""
    from dask.base import get_scheduler

    owner = getattr(get_scheduler(), "__self__", None)
    distributed = sys.modules.get("distributed")
    return owner if distributed and isinstance(owner, distributed.Client) else None


def _unreachable(address: str) -> ClusterError:
    return ClusterError(
        f"The Dask scheduler at {address} did not answer within {_PATIENCE_SECONDS} seconds. "
        "Check the address, and that `dask scheduler` is running there."
    )


def _asked(client: Any, request: str, **arguments: Any) -> Any:
    if client.status != "running":
        raise ClusterError("The Dask client has lost its scheduler. Connect a new one.")
    try:
        call = getattr(client.scheduler, request)
        return client.sync(call, callback_timeout=_PATIENCE_SECONDS, **arguments)
    except OSError:
        raise _unreachable(client.scheduler.address) from None


def memory_of(client: Any) -> float:
    """Return the sum of the workers' limits, in bytes."""
    workers = _asked(client, "identity", n_workers=-1)["workers"]
    return sum(worker["memory_limit"] or math.inf for worker in workers.values())


def room_on(client: Any) -> float:
    """Return how many bytes of data the workers may hold, and still have room to work."""
    return memory_of(client) / 2


def _compare(place: str, name: str, here: Any, there: Any) -> None:
    n_parts = _VERSION_PARTS[name]
    if str(here).split(".")[:n_parts] != str(there).split(".")[:n_parts]:
        raise ClusterError(
            f"{place} has {f'{name} {there}' if there else f'no {name}'}, but this machine has "
            f"{name} {here}. Install the same version on the scheduler and on every worker, and "
            "start them again."
        )


def check_versions(client: Any) -> None:
    """What is installed is asked first, since that sends no code which might not run there."""
    from distributed.versions import get_versions

    names = {"packages": ["widemargin"]}
    ours, places = get_versions(**names), {"The scheduler": _asked(client, "versions", **names)}
    workers = _asked(client, "broadcast", msg={"op": "versions", **names}, on_error="ignore")
    places |= {f"The worker at {address}": theirs for address, theirs in workers.items()}
    for (place, theirs), name in product(places.items(), _VERSION_PARTS):
        _compare(place, name, ours["packages"][name], theirs["packages"].get(name))
    # A worker that started before an upgrade still runs the old code.
    running = client.run(lambda: import_module("widemargin").__version__, on_error="ignore")
    for address, version in running.items():
        _compare(f"The worker at {address}", "widemargin", __version__, version)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Make the cluster at `address` the one that Dask computes on."""
    try:
        from distributed import CancelledError, Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError:
        raise ClusterError(
            "A cluster needs Dask: install widemargin with its dask extra."
        ) from None

    try:
        with warnings.catch_warnings(action="ignore"):  # versions get a clearer message below
            client = Client(address, timeout=_PATIENCE_SECONDS)
    except OSError:
        raise _unreachable(address) from None
    except ValueError as error:
        raise ClusterError(f"{address!r} is no address like tcp://host:8786 ({error}).") from None
    with client:
        deadline = time.monotonic() + 2 * _PATIENCE_SECONDS
        while not memory_of(client):
            if time.monotonic() > deadline:
                raise ClusterError(f"The scheduler has no workers. Run `dask worker {address}`.")
            time.sleep(0.1)
        check_versions(client)
        try:
            yield client
        except KilledWorker:
            raise ClusterError(
                "Workers died again and again on one part, as happens when they run out of memory. "
                "Raise their --memory-limit, or lower their --nthreads."
            ) from None
        except (CancelledError, CommClosedError, ClosedClientError):
            raise ClusterError(f"The scheduler at {address} was lost. Start it again.") from None
