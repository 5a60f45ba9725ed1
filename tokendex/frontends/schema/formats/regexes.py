"""A pattern for the regexes in common use. Groups nest, so no pattern matches all regexes."""

GROUP_DEPTH = 3

_CODE = r"\\x[0-9A-Fa-f]{2}|\\u[0-9A-Ca-c][0-9A-Fa-f]{3}"
_RANGES = (
    r"[01]-[1-9]|[2-4]-[4-9]|[5-9]-9|a-[a-z]|[b-j]-[j-z]|[k-z]-z|A-[A-Z]|[B-J]-[J-Z]|[K-Z]-Z|[ !]-~|а-я|А-Я"
    r"|\\x00-\\x[0-9A-Fa-f]{2}|\\x20-\\x7[EFef]|\\u4[Ee]00-\\u9[Ff][0-9A-Fa-f]{2}"
)
_COUNTS = (
    r"\d{1,4},?|[01],[1-9]|2,[2-9]|3,[3-9]|4,[4-9]|5,[5-9]|6,[6-9]|[78],[89]|\d,[1-9]\d{1,3}|\d\d,[1-9]\d{2,3}"
    r"|1[01],1[1-9]|1[2-5],1[5-9]|1[6-8],1[89]"
) + "".join(rf"|{tens}\d,[{tens + 1}-9]\d" for tens in range(1, 9))


def regexes(*, python: bool, depth: int = GROUP_DEPTH) -> str:
    """Those that Python takes and, unless `python`, ECMA-262 too."""
    escaped = r"[ -/:-@\[-`{-~dDwWsSnrtfv]" if python else r"[dDwWsSnrtfv.*+?^$(){}|/\[\]\\]"
    escape = rf"\\{escaped}|{_CODE}"
    member = rf"[^\\\[\]^&|~-]|[&|~][\w*]|\\-|{_RANGES}|{escape}"
    atoms = [r"[^\\^$*+?(){}|\[\]]", escape, rf"\[\^?-?(?:(?:{member})\^?)+[&|~-]?\]"]
    others = [r"[|^$]", r"\\[bB]"]
    if python:
        others.append(rf"\\[AZ]|\(\?<[=!](?:[\w ,:@#-]|{escape})+\)")
    if depth:
        opener = r"\?(?:[:=!]|[ims]:|P<[A-Za-z_]\w*>)" if python else r"\?:"
        atoms.append(rf"\((?:{opener})?{regexes(python=python, depth=depth - 1)}\)")
    if not python and depth == GROUP_DEPTH:  # ECMA-262 repeats no lookahead.
        others.append(rf"\(\?[=!]{regexes(python=False, depth=0)}\)")
    return rf"(?:(?:{'|'.join(atoms)})(?:(?:[*+?]|\{{(?:{_COUNTS})\}})\??)?|{'|'.join(others)})*"
