import resource
import sys

import psutil
import pytest

from widemargin.native.memory import _group_limit, cache_bytes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


def test_a_cache_keeps_within_a_limit_on_the_address_space():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, limits[1]))
    try:
        automatic, asked = cache_bytes("auto"), cache_bytes(1e6)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert 2**25 <= automatic <= 2**28 < asked < 2**29


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 500}),
        ("0::/job/step", {"job/memory.max": 500, "job/step/memory.max": "max"}),
        ("3:cpu:/\n2:memory:/host/container", {"memory/memory.limit_in_bytes": 500}),
    ],
)
def test_the_limit_of_a_container_or_a_batch_job_is_found(groups, files, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert _group_limit(tmp_path) == 500
