"""The versions of the Unicode tables that a pattern may read. A cache hit needs them, so no table loads.

The scans are cautious: no version is named only where the index is surely the same under all of them.
"""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from functools import cache

from tokendex.frontends.regex.dialects import PYTHON, RUST

# Apart, each is found by its first character, many times faster than both at once.
_UNICODE_ESCAPE, _IGNORE_CASE = re.compile(r"\\[wWdDsSbBpPN]"), re.compile(r"\(\?[a-zA-Z]*i")
_PROPERTY, _UNICODE_FLAG = re.compile(r"\\[pP]"), re.compile(r"\(\?[a-zA-Z]*u")
_WORD_EDGE = re.compile(r"\\[<>]")
_MAY_HAVE_COMMENTS = re.compile(r"\(\?(?:#|[a-zA-Z]*x)")


def regex_tables(pattern: str) -> str:
    if not _may_use_tables(pattern):
        return ""
    return unicodedata.unidata_version + (f", {_release('regex')}" if _has_property(pattern) else "")


def schema_tables(text: str, options: str) -> str:
    """Both are JSON texts. The options may hold a regex for whitespace, and other schemas."""
    both, versions = text + options, []
    flagged = "(?" in both
    if _may_use_tables(options) or (
        (flagged and _UNICODE_FLAG.search(both)) or (PYTHON in both and _may_use_tables(both))
    ):
        versions.append(unicodedata.unidata_version)
    if ("\\" in both and _PROPERTY.search(both)) or (flagged and _IGNORE_CASE.search(both)):
        versions.append(_release("regex"))
    if RUST in both and (_may_use_tables(both) or _WORD_EDGE.search(both)):
        versions.append(_release("pydantic_core"))
    return ", ".join(versions)


def _may_use_tables(pattern: str) -> bool:
    return bool(("\\" in pattern and _UNICODE_ESCAPE.search(pattern)) or _IGNORE_CASE.search(pattern))


def _has_property(pattern: str) -> bool:
    """Never true of a regex that `re` takes, so such a regex has one key in every release of tokendex."""
    if not _PROPERTY.search(pattern.replace("\\\\", "")):
        return False
    if _MAY_HAVE_COMMENTS.search(pattern):
        with suppress(re.error, ValueError, OverflowError, RecursionError, Warning):
            re.compile(pattern)
            return False
    return True


@cache
def _release(package: str) -> str:
    """From its metadata, since `regex.__version__` has not always been the number of its release."""
    from importlib import import_module, metadata, util

    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:  # As in a frozen program.
        return (
            f"{package} {import_module(package).__version__}" if util.find_spec(package) else f"no {package}"
        )
