"""What `tokendex show` prints for a tokenizer alone: how its model writes a turn."""

import json
from typing import Any

from tokendex.cli import output
from tokendex.cli.inputs.files import InputError
from tokendex.cli.inputs.plan import TokenizerSpec
from tokendex.errors import TokendexError
from tokendex.tokenizers import load_tokenizer

_THINKING = {"open": "the prompt opens a thought", True: "a turn may begin with a thought", False: "none"}


def is_tokenizer_alone(options: dict[str, Any]) -> bool:
    given = {name for name, value in options.items() if value not in (None, ())}
    return given - {"revision"} == {"tokenizer"} and len(options["tokenizer"]) == 1


def show_chat_format(tokenizer: TokenizerSpec, as_json: bool) -> int:
    from tokendex.structures import ChatFormat

    try:
        report = ChatFormat.from_tokenizer(load_tokenizer(tokenizer.name, tokenizer.revision)).summary()
    except TokendexError as error:
        other = "To look inside an index, give a --regex, a --schema, a --grammar or a --structure."
        raise InputError(f"{tokenizer.explain(error)} {other}") from None
    if as_json:
        output.say_json(report)
    else:
        _say(report)
    return output.FINE


def _say(report: dict[str, Any]) -> None:
    style = report["style"]
    output.say_table(
        [
            ("reasoning", _THINKING[report["reasoning"]]),
            *[(part, report[part]) for part in ("thought", "answer", "calls", "call") if report[part]],
            ("arguments", style if isinstance(style, str) else json.dumps(style, ensure_ascii=False)),
            ("end of turn", " or ".join(report["end_of_turn"]) or "the EOS"),
        ]
    )
    output.say("")
    output.say("A sample turn:")
    for line in report["sample"].split("\n"):
        output.say(f"  {line}")
