"""A toy vocabulary, real child processes, and ways to look into a cache's directory."""

import errno
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from tokendex import Vocabulary, compile_index

ROOT = Path(__file__).parents[2]
TOKENS = [*(bytes([byte]) for byte in range(256)), b"<eos>", b"<pad>", b"ab", b"12", b"yes"]
EOS = 256
TOY = Vocabulary(TOKENS, EOS)
PHONE = r"[0-9]{3}-[0-9]{4}"

_PRELUDE = """
import json, os, signal, sys, time
from pathlib import Path
from tokendex import IndexCache, compile_index, get_index
from tests.cache.support import *
"""


def is_right(index, pattern, vocabulary=TOY):
    return index.to_bytes() == compile_index(pattern, vocabulary).to_bytes()


def tiers(stats):
    return stats.memory_hits, stats.disk_hits, stats.shared_hits, stats.misses


def entry_files(folder):
    return sorted(Path(folder).glob("*/*.index"))


def bytes_on_disk(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def snapshot(folder):
    """Enough to tell that nothing was written, not even a time."""
    paths = [Path(folder), *Path(folder).rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def flip_a_bit(path, at=-1):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def wait_for(path):
    deadline = time.monotonic() + 60
    while not os.path.exists(path):
        assert time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.005)


def before_each_compile(action):
    """For a child process: the real compiler runs once `action(pattern)` has returned."""
    from tokendex.cache import entry

    real = entry.compile_source

    def compile_source(source, *args):
        action(source.text)
        return real(source, *args)

    entry.compile_source = compile_source


def environment(**changes):
    """A value of None removes the variable."""
    merged = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": None, **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def start(code, cwd=None, **variables):
    command = [sys.executable, "-c", _PRELUDE + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment(**variables), cwd=cwd, text=True, **pipes)


def finish(process):
    """What a child printed last, read as JSON, and its lines on standard error."""
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return json.loads(out.splitlines()[-1]) if out else None, err.splitlines()


def run(code, cwd=None, **variables):
    return finish(start(code, cwd, **variables))


def report(value):
    print(json.dumps(value), flush=True)


def forbid_locks(code=errno.ENOLCK):
    """For a child process: refuse every lock. By default, as an NFS mount with no lock daemon does."""
    import fcntl

    def flock(*args):
        raise OSError(code, os.strerror(code))

    fcntl.flock = flock


class Trap:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)
