"""The tokens of Lark, and its strings and regexes."""

import re

from tokendex.errors import PatternError
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.lark.definitions import Pattern, Regex
from tokendex.frontends.grammar.scanner import Scanner
from tokendex.frontends.grammar.tree import Node, Text, choice
from tokendex.frontends.regex import parse_terminal

# A line that begins with a bar goes on with the one before.
_TOKENS = re.compile(
    r"""(?:[^\S\n]|(?:\#|//).*|\\\ *\n|\n(?:\s|(?:\#|//).*)*+(?=\|))*+(?:
    (?P<string>"(?:[^"\\\n]++|\\.)*+"i?)
    |(?P<name>[a-zA-Z_](?:\w|-(?!>))*+)
    |(?P<newline>\n(?:\s|(?:\#|//).*)*+)
    |(?P<regex>/(?:[^/\\]++|\\[\s\S])*+/[imslux]*)
    |(?P<repeat>[*+?]|\{\ *+(?:\d++|\d*+\ *+,\ *+\d*+)\ *+\})
    |(?P<number>-?\d+)
    |(?P<token><[^<>\s]+>|<\[[^]\n]*\]>)
    |(?P<directive>%\w+)
    |(?P<sign>->|\.\.|::|.)
    |(?P<end>))""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(r"\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)", re.ASCII)
_ESCAPED = dict(zip('nrtf"\\', '\n\r\t\f"\\', strict=True))


class LarkScanner(Scanner):
    def __init__(self, grammar: Grammar) -> None:
        super().__init__(grammar, _TOKENS)

    def string(self, text: str, position: int) -> Node:
        """Also reads the rest of a range that it begins."""
        value = self._value(text, position)
        if self.skip(".."):
            last = self._value(*self.expect("string", "the range's last character, in quotes"))
            if len(value) != 1 or len(last) != 1 or value > last:
                self.grammar.fail(
                    "A range is malformed", position, 'Write two characters in order, as "a".."z"'
                )
            return self.regex(f"[{re.escape(value)}-{re.escape(last)}]", "", position)
        return self.regex(re.escape(value), "i", position) if text.endswith("i") else Text(value)

    def _value(self, text: str, position: int) -> str:
        body = text[1 : text.rindex('"')]
        return self.whole_characters(self.unescaped(body, position + 1, _ESCAPE, self._escape), position)

    def _escape(self, letter: str, position: int) -> str:
        if letter in "b/":
            self.grammar.note(
                "In a string, \\b and \\/ keep their backslash, as in Lark, though llguidance would read "
                "them as JSON does. Write \\x08 for a backspace, and / for a slash.",
                position,
            )
        return _ESCAPED.get(letter, f"\\{letter}")

    def regex_literal(self, text: str, position: int) -> Node:
        pattern, _, flags = text[1:].rpartition("/")
        if "\n" in pattern and "x" not in flags:
            remedy = "End it with a / on the same line, or give it the flag x"
            self.grammar.fail("A regex is never closed", position, remedy)
        if "l" in flags:
            self.grammar.refuse("The flag l, which names a locale,", position, "Leave it out")
        return self.regex(pattern, flags, position)

    def regex(self, pattern: str, flags: str, position: int) -> Regex:
        try:
            alternatives = parse_terminal(self.grammar.builder, pattern, flags)
        except PatternError as error:
            self.grammar.fail_within("regex", position, error)
        return Regex(choice([Pattern(*each) for each in alternatives]), position)
