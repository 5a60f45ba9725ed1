"""The tokens of GBNF, and its strings and classes."""

import re

from tokendex.frontends.expression import Expr, charsets
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.scanner import Scanner

# llama.cpp lets a string or a class span lines. One that runs into the next rule was left open.
_ONWARD = r"\\.|\n(?![^\n\"]*::=)"
_TOKENS = re.compile(
    rf"""(?:\s|\#.*)*+(?:
    (?P<string>"(?:[^"\\\n]++|{_ONWARD})*+")
    |(?P<head>[\w.-]++(?=(?:\[.{{0,500}}?\])?\s*::=))
    |(?P<name>[\w.-]+)
    |(?P<class>\[(?:[^]\\\n]++|{_ONWARD})*+\])
    |(?P<repeat>[*+?]|\{{\s*+(?:\d++|\d*+\s*+,\s*+(?:-1|\d*+))\s*+\}})
    |(?P<token>!?<[^>\n]+>)
    |(?P<sign>\(=|::=|.)
    |(?P<end>))""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(r"\\(x[\da-fA-F]{1,2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)", re.ASCII)
_CONTROLS = dict(zip("nrtbfav0e", "\n\r\t\b\f\a\v\0\x1b", strict=True))


class GbnfScanner(Scanner):
    def __init__(self, grammar: Grammar) -> None:
        super().__init__(grammar, _TOKENS)

    def string(self, text: str, position: int) -> str:
        return self.whole_characters(self._unescaped(text[1:-1], position + 1), position)

    def character_class(self, text: str, position: int) -> Expr:
        self.grammar.builder.spend(len(text))
        start = 1 + text.startswith("[^")
        members = self._unescaped(text[start:-1], position + start)
        # With each escape as one letter, a dash that is left is one that can make a range.
        dashes = _ESCAPE.sub("e", text[start:-1])
        spans, at = [], 0
        while at < len(members):
            step = 3 if dashes.startswith("-", at + 1, -1) else 1
            first, last = ord(members[at]), ord(members[at + step - 1])
            if first > last:
                self.grammar.fail("A range runs backwards", position, "Put its lower end first, or write \\-")
            spans.append((first, last + 1))
            at += step
        chars = charsets.from_spans(spans)
        return self.grammar.builder.chars(charsets.complement(chars) if start == 2 else chars)

    def _unescaped(self, body: str, position: int) -> str:
        if "\\x" in body:
            for found in _ESCAPE.finditer(body):
                after = body[found.end() : found.end() + 1]
                if found[1][0] == "x" and after and after in "0123456789abcdefABCDEF":
                    self.grammar.note(
                        "A \\x takes two digits, as in llama.cpp, though XGrammar would read on. "
                        "Write \\u or \\U for a higher code point.",
                        position + found.start(),
                    )
        return self.unescaped(body, position, _ESCAPE, self._escape)

    def _escape(self, letter: str, position: int) -> str:
        if letter.isalnum() and letter not in _CONTROLS:
            remedy = "List a class's characters, as in [0-9], or write \\\\ for a backslash"
            self.grammar.fail(f"GBNF has no escape \\{letter}", position, remedy)
        return _CONTROLS.get(letter, letter)
