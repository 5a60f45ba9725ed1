"""Check, as a server starts, that it has what a back end hooks into."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable


def require_hooks(server: str, tested: str, hooks: Iterable[str], way_out: str) -> None:
    """Each hook is written `module:Class.method`."""
    for hook in hooks:
        try:
            pkgutil.resolve_name(hook)
        except (ImportError, AttributeError) as error:
            raise RuntimeError(
                f"tokendex cannot be the back end of this {server}, which lacks {hook}. It is tested on "
                f"{server} {tested}. Install that version, or {way_out}."
            ) from error
