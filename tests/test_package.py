"""The shape of the package: what importing it loads, and what it needs of the platform."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tokendex

PACKAGE = Path(tokendex.__file__).parent
# Python 3.15 writes the second as it is built, and leaves it out of its list.
STANDARD_LIBRARY = {*sys.stdlib_module_names, "_missing_stdlib_info"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def modules_after(code):
    script = f"import sys\nbefore = set(sys.modules)\n{code}\nprint(*set(sys.modules) - before)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.split(".")[0] for name in names} - STANDARD_LIBRARY


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "expected"),
    [("tokendex", set()), ("tokendex.processors", set()), ("tokendex.cli", {"click"})],
)
def test_importing_loads_numpy_and_nothing_else_heavy(module, expected):
    assert modules_after(f"import {module}") - modules_after("import numpy") == {
        "tokendex",
        "xxhash",
        *expected,
    }


@pytest.mark.parametrize("module", ["tokendex", "tokendex.processors", "tokendex.cli"])
def test_importing_loads_no_reader_and_nothing_that_only_one_command_needs(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    lazy = "migrations", "tokenizers.readers", "cache.admin"
    assert [name for name in lazy if f"tokendex.{name}" in loaded] == []


def test_no_module_imports_what_windows_lacks():
    # cache/stores/locks.py has a branch for each platform, and is the one user of fcntl.
    posix_only = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"}
    for path in PACKAGE.rglob("*.py"):
        assert posix_only & set(imports_of(path)) == ({"fcntl"} if path.name == "locks.py" else set()), path
