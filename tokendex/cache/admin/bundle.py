"""A bundle: a cache's entries, vocabularies, partial masks and aliases in one ZIP file."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from tokendex.cache import filenames
from tokendex.cache.admin.audit import Auditor
from tokendex.cache.faults import reason
from tokendex.cache.stores import LAYOUT
from tokendex.cache.stores.files import FileStore
from tokendex.cache.stores.locks import remove_quietly
from tokendex.errors import FormatError

# The member that marks a bundle, and gives its version.
_MARK = "tokendex-bundle"
# The member that names all the others, one on a line, so that a lost one is noticed. Release 0.1 wrote none.
_CONTENTS, _MOST_CONTENTS_BYTES = "tokendex-contents", 1 << 27
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)

Progress = Callable[[list[str]], Iterable[str]]


class Transfer(NamedTuple):
    names: list[str]
    refused: dict[str, str]  # name -> why

    @property
    def entries(self) -> int:
        return sum(name.endswith(filenames.INDEX) for name in self.names)


def export_bundle(store: FileStore, path: str, progress: Progress = iter) -> Transfer:
    """The same files give the same bundle. `@cache` values stay out: they are signed for one user."""
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    names = [file.name for file in store.scan() if not file.name.endswith(filenames.VALUE)]
    try:
        with zipfile.ZipFile(temporary, "x") as bundle:
            _write(bundle, _MARK, LAYOUT.encode())
            transfer = _copy(names, partial(store.get, touch=False), partial(_write, bundle), progress)
            _write(bundle, _CONTENTS, "\n".join(transfer.names).encode())
        os.replace(temporary, path)
    finally:
        remove_quietly(temporary)
    return transfer


def import_bundle(store: FileStore, path: str, progress: Progress = iter) -> Transfer:
    """Raises FormatError if this is no bundle, and OSError if the store cannot be written."""
    with _open(path) as bundle:
        members = {member.filename: member for member in bundle.infolist() if member.filename != _MARK}
        contents = members.pop(_CONTENTS, None)

        def read(name: str) -> bytes | None:
            return _read(bundle, members[name], store.max_size) if name in members else None

        # Only a name of ours is ever written, and such a name has no separator in it.
        names = [
            name for name in members if filenames.is_stored_name(name) and not name.endswith(filenames.VALUE)
        ]
        transfer = _copy(names, read, store.put, progress)
        if contents is not None:
            transfer.refused.update(_lost(bundle, contents))
    transfer.refused.update(
        dict.fromkeys(sorted(members.keys() - names), "This does not belong in a bundle.")
    )
    return transfer


def is_bundle(path: str) -> bool:
    """Whether some release's `export` wrote this file."""
    try:
        with zipfile.ZipFile(path) as bundle:
            return _MARK in bundle.namelist()
    except (OSError, *_ZIP_ERRORS):
        return False


def _lost(bundle: zipfile.ZipFile, contents: zipfile.ZipInfo) -> dict[str, str]:
    try:
        listed = _read(bundle, contents, _MOST_CONTENTS_BYTES).decode(errors="replace").split()
    except (FormatError, OSError) as error:
        return {
            _CONTENTS: f"{reason(error)}. Without it, a lost file goes unnoticed. Export the bundle again."
        }
    lost = sorted(set(listed).difference(bundle.namelist()))
    return dict.fromkeys(lost, "It is missing from the bundle. Export the bundle again.")


def _copy(
    names: list[str],
    read: Callable[[str], bytes | None],
    write: Callable[[str, bytes], None],
    progress: Progress,
) -> Transfer:
    auditor, transfer = Auditor(read, names), Transfer([], {})
    bases = {
        filenames.family(name): filenames.eos_base(name) for name in names if name.endswith(filenames.EOS)
    }

    def place(name: str) -> tuple[object, ...]:
        """A vocabulary goes before all that needs it, so that an interruption leaves no entry without one."""
        own, is_vocabulary = filenames.family(name), name.endswith((filenames.VOCABULARY, filenames.EOS))
        return filenames.family(bases.get(own, own)), own in bases, own, not is_vocabulary, name

    for name in progress(sorted(names, key=place)):
        try:
            if (data := read(name)) is None:
                continue
            auditor.check(name, data)
        except (FormatError, OSError) as error:
            transfer.refused[name] = f"{reason(error)}."
        else:
            write(name, data)
            transfer.names.append(name)
    return transfer


def _open(path: str) -> zipfile.ZipFile:
    bundle = None
    try:
        bundle = zipfile.ZipFile(path)
        layout = _read(bundle, bundle.getinfo(_MARK), 100).decode()
        if layout == LAYOUT:
            return bundle
        problem = f"it has the format {layout!r}, and this release reads {LAYOUT!r}"
    except OSError as error:
        problem = reason(error)
    except (KeyError, FormatError, *_ZIP_ERRORS):
        problem = "it is damaged, or was not made by `tokendex export`"
    if bundle is not None:
        bundle.close()
    raise FormatError(f"Cannot import {path}: {problem}.")


def _write(bundle: zipfile.ZipFile, name: str, data: bytes) -> None:
    member = zipfile.ZipInfo(name)
    member.create_system, member.external_attr = 3, 0o644 << 16
    bundle.writestr(member, data, zipfile.ZIP_DEFLATED)


def _read(bundle: zipfile.ZipFile, member: zipfile.ZipInfo, max_size: int) -> bytes:
    if member.file_size > max_size:
        raise FormatError(f"It takes {member.file_size:,} bytes, and max_size is {max_size:,}.")
    try:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError
        with bundle.open(member) as file:
            return file.read(member.file_size + 1)
    except _ZIP_ERRORS:
        raise FormatError("It is damaged in the bundle.") from None
