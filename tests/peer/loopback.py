"""HTTP servers and clients that never leave 127.0.0.1."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = Any
TIMEOUT = 600


class Failure(Exception):
    """The run proves nothing."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # Otherwise each answer waits 40 ms, which would count against the side that makes more calls.
    disable_nagle_algorithm = True

    def body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status: int, body: bytes = b"", headers: Iterable[tuple[str, str]] = ()) -> None:
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", str(len(body)))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    # The default of 5 drops connections that come together, and the retry takes a second.
    request_queue_size = 1024


def serve(handler: type[Handler]) -> str:
    server = Server(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def connect(url: str) -> HTTPConnection:
    return HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT)


def request(method: str, url: str, headers: dict[str, str], body: bytes | None = None) -> bytes:
    connection = connect(url)
    try:
        connection.request(method, "/" + url.split("/", 3)[3], body, headers)
        response = connection.getresponse()
        answer = response.read()
    finally:
        connection.close()
    if response.status >= 300:
        raise Failure(f"{method} {url}: {response.status} {answer[:500]!r}")
    return answer


def call(method: str, url: str, authorization: str, body: Json = None) -> Json:
    headers = {"Authorization": authorization, "Content-Type": "application/json"}
    return json.loads(request(method, url, headers, None if body is None else json.dumps(body).encode()) or "null")


def wait_for(what: str, is_ready: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not is_ready():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.1)
