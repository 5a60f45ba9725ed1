"""A description, for a person to read."""

from typing import Any

from tokendex.structures.chat.description import ID, NAME, NUMBER, Description, spelt_out

_HOLES = str.maketrans({NAME: "NAME", ID: "ID", NUMBER: "NUMBER"})


def summary(form: Description, sample: str) -> dict[str, Any]:
    calls, thought = form.calls, form.thought
    call = f"{next(spelt_out(calls.head))}ARGUMENTS{next(spelt_out(calls.tail))}".translate(_HOLES)
    between = (calls.gaps[0] if calls.gaps else "") if calls.stand_alone else calls.separator
    listed = "CALL" if calls.separator is None else f"CALL{between}CALL"
    return {
        "reasoning": form.reasoning,
        "thought": thought and f"{thought.open[0]}TEXT{thought.close}",
        "answer": f"{form.answer.open[0]}TEXT{form.answer.close[0]}",
        "calls": f"{calls.open[0]}{listed}{calls.close[0]}",
        "call": call,
        "style": calls.style,
        "end_of_turn": [end for end in form.ends if end not in form.inner_ends()],
        "sample": sample,
    }
