"""How a model writes a turn, from the end of the generation prompt up to its end-of-turn token.

    turn  = thought? (answer | calls.open list | preamble list)
    list  = call (separator call)* calls.close
    call  = head arguments tail

For Mistral's older models, in `[TOOL_CALLS][{"name": "f", "arguments": {}}, {"name": ...}]`:

    calls.open  [TOOL_CALLS][          head  {"name": "NAME", "arguments":          tail  }
    separator   ,                      calls.close  ]
"""

import re
from collections.abc import Iterator
from itertools import product
from json.encoder import encode_basestring
from typing import Any, Literal, NamedTuple, TypeAlias

# Private-use characters, which stand in a head or a tail for the tool's name, the call's id and its number.
NAME, ID, NUMBER = HOLES = "\ue000", "\ue001", "\ue002"
LINE_FEEDS = ("\n", "\n\n")

Texts: TypeAlias = tuple[str, ...]  # Any one of these. The first is the usual one.
Spelling: TypeAlias = tuple[Texts, ...]  # One of each, in turn.
Style: TypeAlias = str | dict[str, Any]  # As in a structure's `json_schema`.
Reasoning: TypeAlias = bool | Literal["open"]

NO_TEXT: Texts = ("",)
split_at_holes = re.compile(f"([{''.join(HOLES)}])").split


class Span(NamedTuple):
    """What stands around free text."""

    open: Texts = NO_TEXT
    close: Texts = NO_TEXT


class Thought(NamedTuple):
    open: Texts
    close: str
    gaps: Texts = LINE_FEEDS  # One may follow the close.
    skips: Texts = ()  # What a turn writes in place of a thought, such as the close alone.
    yields_to_calls: bool = False  # Calls may follow it with no close.


class Characters(NamedTuple):
    """A run of so many from a regex's class."""

    chars: str
    least: int
    most: int

    @property
    def pattern(self) -> str:
        return f"{self.chars}{{{self.least},{self.most}}}"


DIGITS = Characters("[0-9]", 1, 4)
ANY_ID = Characters("[a-zA-Z0-9_-]", 1, 64)
NINE_CHARACTERS = Characters("[a-zA-Z0-9]", 9, 9)


class Calls(NamedTuple):
    head: Spelling
    tail: Spelling = ()
    open: Texts = NO_TEXT
    close: Texts = NO_TEXT
    separator: str | None = ""  # None where a turn has only one call.
    gaps: Texts = ()  # One may stand before the calls and after them, and between those that stand alone.
    style: Style = "json"
    is_indented: bool = False
    ids: Characters = NINE_CHARACTERS
    id_form: str = ""  # Where the name is a part of the id, the part of the head that is the id.
    not_in_names: str = ""  # A regex. With none, a name is a JSON string's content.
    thinking_head: Spelling = ()  # In place of `head`, where the turn may think.

    @property
    def stand_alone(self) -> bool:
        """Nothing but gaps holds them together."""
        return not self.separator and self.open == self.close == NO_TEXT

    def written(self, name: str) -> str:
        return name if self.not_in_names else encode_basestring(name)[1:-1]


class Description(NamedTuple):
    calls: Calls
    markers: Texts  # Free text holds none of these, so a parser finds only real calls and ends.
    ends: Texts  # The end-of-turn tokens.
    thought: Thought | None
    reasoning: Reasoning = False  # What the generation prompt implies.
    answer: Span = Span()
    preamble: Span | None = None  # Around the text before calls. Its close stands for `calls.open`.
    remark: str = ""  # Opens a message to the user that closes as a thought does. Both may then repeat.
    # Where no marker begins a call: regexes of the starts that an answer never has, and of those that it has
    # only where no call can come.
    like_calls: tuple[str, str] | None = None
    last_tokens: tuple[str, str] | None = None  # The tokens that an answer and a call must end with.

    def excludes(self) -> list[str]:
        """What free text never holds."""
        return [*self.markers, *(end for end in self.ends if not end.startswith(self.markers))]

    def inner_ends(self) -> Texts:
        """Those of the ends after which a turn may also go on, so that they can be no EOS."""
        frames = [
            *self.calls.open,
            *spelt_out(self.calls.head),
            *(self.preamble.close if self.preamble else ()),
        ]
        frames += [self.thought.close] if self.thought else []
        return tuple(end for end in self.ends if any(end in frame for frame in frames))

    def unmarked_heads(self) -> list[str]:
        """The starts of calls that free text could have too."""
        heads = spelt_out((self.calls.open, *self.calls.head))
        return [head for head in heads if not any(marker in head for marker in self.excludes())]


def spelt_out(spelling: Spelling) -> Iterator[str]:
    return map("".join, product(*spelling))
