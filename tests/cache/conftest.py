import os
import shutil
import socket
import subprocess
import time

import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache directory that does not exist yet. It is the default cache's, here and in child processes."""
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Server:
    password = "hunter2-s3cret"

    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        options = {"bind": "127.0.0.1", "port": self.port, "requirepass": self.password, "save": ""}
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        self.process = subprocess.Popen([program, *arguments], cwd=folder, stdout=subprocess.DEVNULL)

    def wait(self):
        while True:
            assert self.process.poll() is None, "the server did not start"
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except OSError:
                time.sleep(0.01)

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def server(tmp_path):
    """A real Redis or Valkey server on loopback."""
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if program is None:
        why = "Neither valkey-server nor redis-server is installed."
        pytest.fail(why) if os.environ.get("CI") else pytest.skip(why)
    server = Server(program, tmp_path)
    try:
        server.wait()
        yield server
    finally:
        server.stop()
