import http.client
import json
from urllib.parse import urlsplit

import pytest

from tests.playground_server import running_playground


@pytest.fixture(scope="session")
def port():
    with running_playground() as address:
        yield urlsplit(address).port


@pytest.fixture(scope="session")
def send(port):
    """Send a request to this session's playground, and return its status and its answer."""

    def send(path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        answer = response.read().decode()
        connection.close()
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(answer) if is_json else answer

    return send
