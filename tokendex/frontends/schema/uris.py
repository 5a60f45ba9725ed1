"""How a reference is resolved against a base, and how documents are named."""

import posixpath
import re
from urllib.parse import unquote, urljoin

_SCHEME = re.compile("[A-Za-z][A-Za-z0-9+.-]*:(//)?")


def is_absolute(uri: str) -> bool:
    return _SCHEME.match(uri) is not None


def is_relative_path(reference: str) -> bool:
    return not is_absolute(reference) and not reference.startswith("/")


def join(base: str, reference: str) -> str:
    scheme = _SCHEME.match(base)
    try:
        if scheme is None or not scheme[1] or is_absolute(reference):
            return urljoin(base, reference)
        # `urljoin` resolves only under the schemes that it knows.
        return scheme[0] + urljoin("http://" + base[scheme.end() :], reference).removeprefix("http://")
    except ValueError:
        return reference


def document_name(reference: str, beside: str = "") -> str:
    """One spelling for the document that a reference names, from within the document `beside`."""
    if is_absolute(reference) or is_absolute(beside):
        return unquote(join(beside, reference))
    # `urljoin` would drop a leading "..".
    return posixpath.normpath(posixpath.join(posixpath.dirname(beside), unquote(reference)))
