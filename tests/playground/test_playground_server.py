"""The server listens on this machine only, refuses what it should, and carries on."""

import re
import signal
import subprocess

import psutil
import pytest

from tests.playground_server import DEMO

SCENE = {"mode": "classes", "points": [[0, 0, 0], [1, 1, 1]]}


@pytest.fixture(autouse=True)
def _still_serving(send):
    yield
    assert send("/api/picture", SCENE)[1]["training"] == 0


def test_it_listens_on_the_loopback_address_only(port):
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_its_own_page_is_answered(name, port, send):
    headers = {"Host": f"{name}:{port}", "Origin": f"http://{name}:{port}"}
    assert send("/api/picture", SCENE, headers)[0] == 200


@pytest.mark.parametrize(("path", "body"), [("/", None), ("/api/picture", SCENE)])
@pytest.mark.parametrize(
    ("header", "value", "message"),
    [
        ("Host", "example.test:{port}", "host names"),
        ("Host", "localhost.example.test", "host names"),
        ("Origin", "http://example.test", "another origin"),
        ("Origin", "http://127.0.0.1:{port}0", "another origin"),
        ("Origin", "null", "another origin"),
    ],
)
def test_strangers_are_refused(path, body, header, value, message, port, send):
    status, answer = send(path, body, {header: value.format(port=port)})
    assert status == 403
    assert message in answer["error"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "truncated"),
        ("{nope", "malformed"),
        (b'{"mode": "\xff"}', "not a scene"),
        ('{"a":' + "[" * 100_000, "not a scene"),
        ("[]", "Expected `object`"),
        (SCENE | {"mode": "other"}, "$.mode"),
        (SCENE | {"C": -1}, "$.C"),
        (SCENE | {"degree": 500}, "$.degree"),
        (SCENE | {"points": [[0, 0, 4]]}, "$.points[0][2]"),
        (SCENE | {"points": [[0, "x", 1]]}, "$.points[0][1]"),
        (SCENE | {"points": [[float("nan"), 0, 1]]}, "malformed"),
        (SCENE | {"points": [[0, 0, 1]] * 2001}, "length <= 2000"),
    ],
    ids=range(12),
)
def test_a_malformed_scene_is_refused(body, message, send):
    status, answer = send("/api/picture", body)
    assert status == 400
    assert message in answer["error"]


def test_an_unknown_slider_or_path_is_refused(send):
    assert send("/api/errors?slider=degree", SCENE)[0] == 400
    assert send("/api/other", SCENE)[0] == send("/static/../server.py")[0] == 404


def test_an_oversized_request_is_refused(send):
    refusal = {"error": "That is too large: the limit is 1 MB."}
    assert send("/api/picture", " " * 2**21) == (413, refusal)
    assert send("/api/table", "", {"Content-Length": str(2**30)})[0] == 413


def test_a_port_in_use_is_a_plain_error(port):
    result = subprocess.run([*DEMO, "--port", str(port)], capture_output=True, text=True)
    assert result.returncode == 2
    assert re.fullmatch(f"Error: Port {port} cannot be used: .*\n", result.stderr)


def test_ctrl_c_stops_it_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A suite that was started in the background ignores SIGINT, and so would its children.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(DEMO, **pipes) as process:
        try:
            assert "http://127.0.0.1:" in process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[1] in ("", "Note: Interrupted.\n")
        finally:
            process.kill()
    assert process.returncode in (0, 130)
