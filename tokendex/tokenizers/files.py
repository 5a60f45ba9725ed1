"""Tells whether the files of a local tokenizer have changed, without reading them."""

from __future__ import annotations

import os
import time
from stat import S_ISDIR
from typing import NamedTuple

# A model's folder can hold hundreds of these, and none of them decides a token.
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".onnx", ".gguf")
_SECOND = 10**9
# File times move in ticks: up to 16 ms as a rule, and up to 2 s where they are whole seconds.
_TICK = _SECOND // 50
_COARSE_TICK = 2 * _SECOND


class FileState(NamedTuple):
    path: str
    inode: int
    size: int
    modified: int
    changed: int


def eos_files(path: str) -> list[str]:
    """The files beside a tokenizer's file that may name its EOS."""
    folder, name = os.path.split(path)
    names = ("tokenizer_config.json", "special_tokens_map.json") if name == "tokenizer.json" else ()
    return [os.path.join(folder, name) for name in names]


def file_states(path: str) -> list[FileState]:
    """The state of each file that a tokenizer at this path may be loaded from."""
    try:
        paths = [os.path.join(path, name) for name in sorted(os.listdir(path)) if not name.endswith(_WEIGHTS)]
    except OSError:
        paths = [path, *eos_files(path)]
    states = []
    for file in paths:
        try:
            stat = os.stat(file)
        except OSError:
            continue
        if not S_ISDIR(stat.st_mode):
            states.append(FileState(file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return states


def settle(states: list[FileState]) -> bool:
    """Whether any write from now on will change these states.

    A write in the same tick as the last one may not, so wait for the end of a short tick.
    """
    newest = max((max(state.modified, state.changed) for state in states), default=0)
    age = time.time_ns() - newest
    if newest % _SECOND == 0:
        return not 0 <= age < _COARSE_TICK
    if 0 <= age < _TICK:
        time.sleep((_TICK - age) / _SECOND)
    return True
