"""The file that `tokendex generate` writes, and where a run that wrote it stopped."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokendex.cli.inputs.files import InputError

_START = b'{"row": '  # Of each line that we write.


def resume(path: Path, keys: Mapping[int, str]) -> dict[int, dict[str, Any]]:
    """The answers that the file holds, by row. What must be done again is taken out of it.

    That is a line that was cut off, and a row that gave no text, which the user may have mended since.
    """
    data = path.read_bytes() if path.is_file() else b""
    *lines, last = data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    if _record(last) or not _START.startswith(last[: len(_START)]):
        lines.append(last)
    done, kept = {}, []
    for line in filter(bytes.strip, lines):
        if not (record := _record(line)):
            raise InputError(f"{path} holds something other than answers. Give another --output.")
        if "text" not in record and "error" in record:
            continue
        if keys.get(record["row"]) != record["key"]:
            raise InputError(
                f"Row {record['row']} of {path} answers another prompt, model, output or setting. "
                "Give another --output, or delete that file to begin again."
            )
        done[record["row"]] = record
        kept.append(line + b"\n")
    if (rest := b"".join(kept)) != data:
        temporary = Path(f"{path.resolve()}.{os.getpid()}.tmp")
        temporary.write_bytes(rest)
        temporary.replace(path.resolve())
    return done


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return (
        record
        if isinstance(record, dict) and isinstance(record.get("row"), int) and "key" in record
        else None
    )
