"""A toy vocabulary, real child processes, and ways to look into a cache's directory."""

import errno
import json
import os
import random
import string
import subprocess
import sys
import textwrap
import time
import zipfile
from itertools import product
from pathlib import Path

import numpy as np

from tokendex import Vocabulary, compile_index
from tokendex.index import tokens_in
from tokendex.tokenizers import token_table

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures/cache"
TOKENS = [*(bytes([byte]) for byte in range(256)), b"<eos>", b"<pad>", b"ab", b"12", b"yes"]
EOS = 256
TOY = Vocabulary(TOKENS, EOS)
PHONE = r"[0-9]{3}-[0-9]{4}"
# Tokens enough that a walk of them all is worth sharing, and two schemas that need the same such walk.
WORDS = ["".join(parts) for parts in product(*[string.ascii_lowercase + string.digits] * 2, ["", '",'])]
NOTE = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
NOTES = {"type": "array", "items": {"type": "string"}, "minItems": 1}

_PRELUDE = """
import json, os, signal, sys, time
from pathlib import Path
from tokendex import IndexCache, compile_index, get_index
from tests.cache.support import *
"""


def is_right(index, pattern, vocabulary=TOY):
    return index.to_bytes() == compile_index(pattern, vocabulary).to_bytes()


def wide():
    """A new object each time, which has learnt nothing."""
    return Vocabulary([*TOKENS, *map(str.encode, WORDS)], EOS)


def learnt(vocabulary):
    return token_table(vocabulary).mask_cache.learnt


def serve(cache, pattern, vocabulary):
    """A request with its generations, for a regex or a schema."""
    get = cache.get_index if isinstance(pattern, str) else cache.get_json_index
    return masks_on_walks(get(pattern, vocabulary))


def masks_on_walks(index):
    """The masks along the same random walks, for any two indexes that agree."""
    rng, masks = random.Random(0), []
    words = np.empty(token_table(index.vocabulary).mask_words, np.int32)
    for _ in range(10):
        matcher = index.matcher()
        for _ in range(40):
            matcher.fill_bitmask(words)
            masks.append(words.tobytes())
            allowed = tokens_in(words)
            assert matcher.advance(rng.choice(allowed[: rng.choice([4, None])]))
    return masks


def unpack(bundle, folder):
    """Lay a bundle's files into a cache's directory, as the release that made them did."""
    with zipfile.ZipFile(FIXTURES / bundle) as files:
        names = [name for name in files.namelist() if name != "tokendex-bundle"]
        files.extractall(Path(folder, "tokendex-v1"), names)


def masks_files(folder):
    return sorted(Path(folder).glob("*/*.pieces"))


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


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.005)


def wait_for(path):
    wait_until(lambda: os.path.exists(path))


def before_each_compile(action):
    """For a child process: the real compiler runs once `action(pattern)` has returned."""
    from tokendex.cache import index_cache

    real = index_cache.compile_source

    def compile_source(source, *args):
        action(source.text)
        return real(source, *args)

    index_cache.compile_source = compile_source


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
