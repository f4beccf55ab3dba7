"""A stand-in for OSRM's failures, which the real server in osrm_server.py will not show."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockOsrm(ThreadingHTTPServer):
    """Serves on a loopback port of its own while it is entered.

    `delay_s` holds each `reply` back, and `drip_s` each 100 bytes of it.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.delay_s, self.drip_s, self.targets = 0, 0, []
        self.reply = 502, b"Bad Gateway"
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has given up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        mock = self.server
        mock.targets.append(self.path)
        mock.closing.wait(mock.delay_s)
        status, body = mock.reply
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=UTF-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        size = 100 if mock.drip_s else len(body)
        for first in range(0, len(body), size):
            self.wfile.write(body[first : first + size])
            mock.closing.wait(mock.drip_s)

    def log_message(self, *_):
        pass
