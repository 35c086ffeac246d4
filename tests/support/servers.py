"""Servers on loopback for the tests of remote files."""

import collections
import contextlib
import http.client
import http.server
import threading
from urllib.parse import unquote


class Gateway(http.server.ThreadingHTTPServer):
    """Serves a folder, or passes requests on to a port, and fails as `faults` tells it to.

    Each request takes the next fault: "drop" (no answer), "cut" (half a body), "stall", a status,
    a status with its headers, or None for a proper answer.
    """

    request_queue_size = 128

    def __init__(self, root=None, upstream=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.upstream = root, upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = collections.deque()
        self.serves_ranges = True
        self.protocol = "HTTP/1.0"  # 1.1 keeps connections open
        self.requests = []
        self.sent = 0
        self.barrier = None
        self.closing = threading.Event()

    def handle_error(self, request, client_address):
        pass  # a client that has given up

    @contextlib.contextmanager
    def running(self):
        thread = threading.Thread(target=self.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield self
        finally:
            self.closing.set()
            self.shutdown()
            self.server_close()
            thread.join()


class _Handler(http.server.BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    @property
    def protocol_version(self):
        return self.server.protocol

    def log_message(self, *args):
        pass

    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path))
        try:
            fault = server.faults.popleft()
        except IndexError:
            fault = None
        if server.barrier:
            server.barrier.wait(30)
        if fault == "stall":
            server.closing.wait()
        if fault in ("drop", "stall"):
            return
        status, headers, body = self._forward() if server.upstream else self._read()
        if isinstance(fault, int):
            status, headers, body = fault, {"Content-Length": 0}, b""
        elif isinstance(fault, tuple):
            status, headers, body = fault[0], {"Content-Length": 0, **fault[1]}, b""
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            server.sent += len(body)
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_HEAD = do_GET

    def _forward(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        with contextlib.closing(connection):
            connection.request(self.command, self.path, headers=dict(self.headers))
            reply = connection.getresponse()
            return reply.status, dict(reply.getheaders()), reply.read()

    def _read(self):
        path = self.server.root / unquote(self.path.partition("?")[0]).lstrip("/")
        if not path.is_file():
            return 404, {"Content-Length": 0}, b""
        status, body = 200, path.read_bytes()
        if self.server.serves_ranges and (wanted := self.headers["Range"]):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            status, body = 206 if first < len(body) else 416, body[first : last + 1]
        return status, {"Content-Length": len(body), "ETag": path.stat().st_mtime_ns}, body
