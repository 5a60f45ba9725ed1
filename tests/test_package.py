"""The shape of the package: what it exports, and what importing it loads."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import tokendex
import tokendex.cache
import tokendex.processors

PACKAGE = Path(tokendex.__file__).parent


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def modules_after(code):
    script = f"import sys\nbefore = set(sys.modules)\n{code}\nprint(*set(sys.modules) - before)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.split(".")[0] for name in names} - set(sys.stdlib_module_names)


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
    lazy = (
        "tokenizers.readers",
        "cache.admin.audit",
        "cache.admin.bundle",
        "cache.admin.explain",
        "cache.prometheus",
    )
    assert [name for name in lazy if f"tokendex.{name}" in loaded] == []


def test_no_module_imports_what_windows_lacks():
    posix_only = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios", "tty"}
    for path in PACKAGE.rglob("*.py"):
        assert not posix_only & set(imports_of(path)), path


def test_the_manual_names_every_public_name():
    """Each is a promise, so none may slip in unnoticed."""
    manual = (PACKAGE.parent / "docs" / "api.md").read_text(encoding="utf-8")
    for module in tokendex, tokendex.cache, tokendex.processors:
        for name in module.__all__:
            value = getattr(module, name)
            is_plain_class = inspect.isclass(value) and not issubclass(value, Exception)
            members = (
                [member for member in dir(value) if not member.startswith("_")] if is_plain_class else []
            )
            assert [each for each in [name, *members] if each not in manual] == [], name
