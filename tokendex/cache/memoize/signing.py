"""The stored form of a `@cache` value. It is a pickle, so it is loaded only if its signature holds."""

from __future__ import annotations

import contextlib
import hmac
import os
import tempfile

from tokendex.cache.faults import reason, warn_once
from tokendex.cache.filenames import VALUE
from tokendex.cache.settings import belongs_to_another_user, user_directory
from tokendex.errors import FormatError
from tokendex.tokenizers import digest_parts

_MAGIC = b"TDXVALU1"
# The magic, a checksum that `tokendex verify` can check without the secret, and the signature.
_SIGNATURE_AT, _PICKLE_AT = 40, 72
_SECRET_BYTES = 32


def value_name(secret: bytes, key: bytes) -> str:
    """Users with different secrets get different names, so they never overwrite each other."""
    return hmac.digest(secret, b"name" + key, "sha256").hex() + VALUE


def pack_value(secret: bytes, name: str, pickled: bytes) -> bytes:
    signed = _sign(secret, name, pickled) + pickled
    return _MAGIC + digest_parts(name.encode(), signed) + signed


def check_value(name: str, data: bytes) -> None:
    if data[:_SIGNATURE_AT] != _MAGIC + digest_parts(name.encode(), memoryview(data)[_SIGNATURE_AT:]):
        raise FormatError("The value is damaged, or belongs to another key.")


def unpack_value(secret: bytes, name: str, data: bytes) -> memoryview:
    check_value(name, data)
    pickled = memoryview(data)[_PICKLE_AT:]
    if not hmac.compare_digest(data[_SIGNATURE_AT:_PICKLE_AT], _sign(secret, name, pickled)):
        raise FormatError("The value was not signed with this user's secret.")
    return pickled


def _sign(secret: bytes, name: str, pickled: bytes | memoryview) -> bytes:
    signature = hmac.new(secret, _MAGIC + name.encode(), "sha256")
    signature.update(pickled)
    return signature.digest()


def user_secret(cache_root: str) -> bytes | None:
    """`TOKENDEX_SECRET`, or a file that only this user can read, made on first use. None if neither is."""
    if given := os.environ.get("TOKENDEX_SECRET"):
        return os.fsencode(given)
    directory = user_directory("state")
    try:
        if directory is None:
            raise OSError("there is no home directory")
        path = os.path.join(directory, "secret")
        if os.path.realpath(path).startswith(os.path.join(os.path.realpath(cache_root), "")):
            raise OSError(f"{path} would lie inside the cache")
        if not os.path.exists(path):
            _create_secret(path)
        return _read_secret(path)
    except OSError as error:
        warn_once(
            ("secret", directory),
            f"@cache keeps nothing, because it has no secret to sign with: {reason(error)}. "
            "Set TOKENDEX_SECRET.",
        )
        return None


def _create_secret(path: str) -> None:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.write(os.urandom(_SECRET_BYTES))
            file.flush()
            os.fsync(descriptor)
        # Unlike a rename, a link keeps the secret of a process that got there first.
        try:
            with contextlib.suppress(FileExistsError):
                os.link(temporary, path)
        except OSError:  # This file system has no links.
            os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)


def _read_secret(path: str) -> bytes:
    with open(path, "rb") as file:
        if belongs_to_another_user(path) or (os.name == "posix" and os.fstat(file.fileno()).st_mode & 0o077):
            raise OSError(f"other users have access to {path}; remove it")
        secret = file.read()
    if len(secret) < _SECRET_BYTES:
        raise OSError(f"{path} is damaged; remove it")
    return secret
