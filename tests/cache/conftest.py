import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest
import redis


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache directory that does not exist yet. It is the default cache's, here and in child processes."""
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


_given_ports = set()


def free_port():
    """Never the same one twice, since its server may not have bound it yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            if (port := listener.getsockname()[1]) not in _given_ports:
                _given_ports.add(port)
                return port


class Server:
    """A real Redis or Valkey server on loopback. The lines of its configuration may name its `{port}`."""

    password = "hunter2-s3cret"

    def __init__(self, program, folder, lines, arguments):
        self.port = free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        home = folder / f"server-{self.port}"
        home.mkdir()
        lines = ["bind 127.0.0.1", "port {port}", f"requirepass {self.password}", 'save ""', *lines]
        (home / "conf").write_text("\n".join(lines).format(port=self.port))
        self.process = subprocess.Popen([program, "conf", *arguments], cwd=home, stdout=subprocess.DEVNULL)

    def wait(self):
        while True:
            assert self.process.poll() is None, "the server did not start"
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except OSError:
                time.sleep(0.01)

    def ask(self, *words):
        with redis.Redis.from_url(self.url, protocol=2) as client:
            return client.execute_command(*words)

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start_server(tmp_path):
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if program is None:
        why = "Neither valkey-server nor redis-server is installed."
        pytest.fail(why) if os.environ.get("CI") else pytest.skip(why)
    with contextlib.ExitStack() as servers:

        def start(*lines, arguments=()):
            server = Server(program, tmp_path, lines, arguments)
            servers.callback(server.stop)
            server.wait()
            return server

        yield start


@pytest.fixture
def server(start_server):
    return start_server()
