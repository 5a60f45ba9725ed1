"""Run a template in transformers' sandbox, which by itself would let one loop for ever."""

import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

_MOST_STEPS = 200_000  # Real templates take a few thousand for the short chats that we give them.
_MOST_CHARACTERS = 100_000


class Excess(Exception):
    """The template went past a limit."""


def rendered(text: str, chat: list[dict[str, Any]], variables: Mapping[str, Any]) -> str:
    from transformers.utils.chat_template_utils import render_jinja_template

    steps = 0

    def count(frame: FrameType, event: str, _: object) -> Any:
        nonlocal steps
        if frame.f_code.co_filename != "<template>":
            return None
        if (steps := steps + 1) > _MOST_STEPS:
            raise Excess(f"It takes more than {_MOST_STEPS:,} steps")
        return count

    tracer = sys.gettrace()  # This thread's alone.
    sys.settrace(count)
    try:
        result: Any = render_jinja_template([chat], chat_template=text, **variables)
    finally:
        sys.settrace(tracer)
    if len(result[0][0]) > _MOST_CHARACTERS:
        raise Excess(f"It writes more than {_MOST_CHARACTERS:,} characters")
    return str(result[0][0])
