"""Reverse proxies on the loopback: HAProxy, and one that replies as a test tells it to."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Mapping, NamedTuple
from urllib.parse import urlsplit

import pytest

PREFIX = "/reader"

# It serves the server under any one folder. Two folders' names choose a way to fail.
_HAPROXY = """
global
    maxconn 50
listen reader
    mode http
    bind fd@{descriptor}
    retries 0
    timeout connect 1m
    timeout client 1m
    timeout server 1m
    http-request deny deny_status 413 if {{ req.hdr_val(content-length) gt 1000 }}
    http-request redirect location /sign-in if METH_POST {{ path_beg /expired/ }}
    http-request set-timeout server 100ms if METH_POST {{ path_beg /impatient/ }}
    http-request replace-path /[^/]+(/.*) \\1
    server reader {upstream}
"""


@contextmanager
def haproxy(upstream, folder):
    """Give the address of HAProxy, which stands in front of the server `upstream`."""
    program = shutil.which("haproxy", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if not program:
        pytest.skip("haproxy is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config, descriptor = folder / "haproxy.cfg", listener.fileno()
        address = urlsplit(upstream.url).netloc
        config.write_text(_HAPROXY.format(descriptor=descriptor, upstream=address))
        with subprocess.Popen([program, "-db", "-f", config], pass_fds=[descriptor]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str] = {}


def error_page(status):
    body = f"<html><body><h1>{status} Proxy error</h1></body></html>".encode()
    return Reply(status, body, {"Content-Type": "text/html"})


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}{PREFIX}/"
        self.own_replies = {}  # by path, in place of the server's
        self.added_headers = {}
        self.posted = []


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "POST":
            self.server.posted.append(body)
        path = self.path[len(PREFIX) :]
        status, content, headers = self.server.own_replies.get(path) or self._forward(path, body)
        with suppress(ConnectionError):  # the page may have given up
            self.send_response(status)
            for name, value in {"content-length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_GET

    def _forward(self, path, body):
        connection = self.server.upstream.connect()
        try:
            headers = {**self.headers, **self.server.added_headers}
            connection.request(self.command, path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), dict(reply.getheaders()))
        finally:
            connection.close()

    def log_message(self, *_):
        pass


@contextmanager
def proxying(upstream):
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
