"""What Pydantic takes for a URL or a DSN. It parses them as the WHATWG's standard says."""

import re

from tokendex.frontends.schema.pydantic.keywords import (
    ASCII,
    Core,
    Schema,
    all_of,
    any_of,
    either,
    setting,
    type_format,
    whole,
)

_WEB_SCHEMES = ("http", "https", "ws", "wss", "ftp")  # Their hosts are domains, and cannot be empty.
_MOST_BYTES = 4  # Of a character.
_CHAR = r"(?:[\w!$&'()*+,.:;=~\u00a0-\ud7ff-]|%[0-9A-Fa-f]{2})"
_TAIL = f"(?:{_CHAR}|[/?@])*"
# Strict mode takes nothing that the parser would have to mend.
_STRICT = whole(rf"[^:]*:(?://(?:{_CHAR}*@)?[^/?#@]*(?:[/?]{_TAIL})?|/?{_CHAR}{_TAIL})(?:#{_TAIL})?")


def _starts(schemes: list[str]) -> Schema:
    names = [re.sub(r"[^\w-]", r"\\\g<0>", scheme) for scheme in schemes]
    return {"pattern": f"^{either(names)}:"}


def url(schema: Core, config: Core) -> Schema:
    allowed, special = schema.get("allowed_schemes"), [*_WEB_SCHEMES, "file"]
    plural = "s" if schema["type"] == "multi-host-url" else ""
    may_lack_host = not schema.get("host_required") and schema.get("default_port") is None and not plural
    choices = []
    if web := [scheme for scheme in allowed or special if scheme in _WEB_SCHEMES]:
        choices.append(type_format(f"web-url{plural}") | _starts(web))
    if "file" in (allowed or special) and not plural:
        host = {} if may_lack_host else {"pattern": r"^file://(?!(?i:localhost)/)[^/]+/(?![A-Za-z][:|])"}
        choices.append(type_format("file-url") | host)
    others = [scheme for scheme in allowed or () if scheme not in special]
    if others or not allowed:
        starts = _starts(others) if others else {"not": _starts(special)}
        choices.append(type_format(f"url{plural}") | starts)
        if may_lack_host:
            choices.append(type_format("hostless-url") | starts)
        elif schema.get("default_host"):
            choices.append(all_of(type_format("hostless-url") | starts, whole("[^:]*://[^,]*")))
    demands = [any_of(*choices), _STRICT if setting("strict", schema, config) else {}]
    if (most := schema.get("max_length")) is not None:  # It counts bytes.
        demands.append(any_of({**ASCII, "maxLength": most}, {"maxLength": most // _MOST_BYTES}))
    return {"type": "string", **all_of(*demands)}
