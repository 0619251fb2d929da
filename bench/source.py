"""An HTTP source behind one link of limited speed, which all its connections share."""

import multiprocessing
import os
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .lab import place

CHUNK_BYTES = 128 << 10


class Source:
    """Serves the lab's directory of sources from a process of its own."""

    def __init__(self) -> None:
        self.bytes_per_second = multiprocessing.Value("d", float("inf"))
        self.sent_bytes = multiprocessing.Value("q", 0)
        self.first_asked = multiprocessing.Value("d", 0.0)
        self._free_at = 0.0
        source = self

        class Handler(RangeHandler):
            link = source

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self._port = server.server_port
            multiprocessing.Process(target=server.serve_forever, daemon=True).start()

    def uri(self, path: Path) -> str:
        return f"http://127.0.0.1:{self._port}/{path.relative_to(place('SOURCE'))}"

    def reset(self, bytes_per_second: float) -> None:
        self.bytes_per_second.value = bytes_per_second
        self.sent_bytes.value = 0
        self.first_asked.value = 0.0

    def carry(self, count: int, asked: float) -> None:
        """Returns once the link could have carried the bytes. Idle time is not made up for."""
        with self.sent_bytes.get_lock():
            self.sent_bytes.value += count
            self.first_asked.value = self.first_asked.value or asked
            due = self._free_at = max(self._free_at, asked) + count / self.bytes_per_second.value
        time.sleep(max(due - time.monotonic(), 0))


class RangeHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    link: Source

    def do_GET(self) -> None:
        asked = time.monotonic()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        with (place("SOURCE") / self.path.lstrip("/")).open("rb") as file:
            status = os.fstat(file.fileno())
            self.send_response_only(HTTPStatus.PARTIAL_CONTENT)
            self.send_header("Content-Range", f"bytes {first}-{last}/{status.st_size}")
            self.send_header("Content-Length", str(last + 1 - first))
            self.send_header("ETag", f'"{status.st_mtime_ns}"')
            self.end_headers()
            for offset in range(first, last + 1, CHUNK_BYTES):
                count = min(CHUNK_BYTES, last + 1 - offset)
                self.link.carry(count, asked)
                self.connection.sendfile(file, offset, count)
