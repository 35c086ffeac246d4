"""Serves a folder on loopback, as a web server and as S3 does, after a delay. Prints its URL.

It shares the cores with the loader, so it does as little as it can.

usage: python server.py FOLDER
"""

import contextlib
import re
import socket
import socketserver
import sys
import time
from pathlib import Path
from urllib.parse import unquote

DELAY_SECONDS = 0.03


class Handler(socketserver.StreamRequestHandler):
    server: "Server"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            while line := self.rfile.readline():
                headers = b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b""))
                method, target, _ = line.decode().split()
                time.sleep(DELAY_SECONDS)
                self.answer(method, unquote(target.partition("?")[0]), headers.decode())

    def answer(self, method: str, name: str, headers: str) -> None:
        path = (self.server.root / name.lstrip("/")).resolve()
        if not path.is_file() or not path.is_relative_to(self.server.root):
            self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            return
        found = path.stat()
        start, end, lines = 0, found.st_size, ["HTTP/1.1 200 OK"]
        if wanted := re.search(r"(?i)range: bytes=(\d+)-(\d*)", headers):
            start, end = int(wanted[1]), min(int(wanted[2] or end) + 1, end)
            part = f"Content-Range: bytes {start}-{end - 1}/{found.st_size}"
            lines = ["HTTP/1.1 206 Partial Content", part]
        modified = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(found.st_mtime))
        lines += [f"Content-Length: {end - start}", f'ETag: "{found.st_mtime_ns}"']
        self.wfile.write("\r\n".join([*lines, f"Last-Modified: {modified}", "", ""]).encode())
        if method == "GET" and end > start:
            self.server.sent.append(end - start)
            with path.open("rb") as file:
                self.connection.sendfile(file, start, end - start)


class Server(socketserver.ThreadingTCPServer):
    """`sent` has the length of each answer."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.url = root.resolve(), f"http://127.0.0.1:{self.server_address[1]}"
        self.sent: list[int] = []


if __name__ == "__main__":
    with Server(Path(sys.argv[1])) as server:
        print(server.url, flush=True)
        server.serve_forever()
