"""The end-of-turn tokens, and what a model writes before them."""

from tokendex.structures.chat.learn.markers import markers_in, shared_start, through_first_marker
from tokendex.structures.chat.learn.template import Template


def answer_end(template: Template, last: str, followed: str) -> tuple[str, str]:
    """What closes an answer, and its end token, from what follows its content as the last message or not."""
    last = _without_prompt(template, last)
    if not last.strip():
        return "", _next_role(followed)
    # After the last message, some templates add the end of the whole text.
    shared = shared_start(last, followed)
    text = (shared if markers_in(shared) else last).rstrip()
    markers = markers_in(text)
    end = markers[-1] if markers and text.endswith(markers[-1]) else text.split()[-1].rpartition(">")[2]
    return text.removesuffix(end), end


def calls_end(template: Template, last: str, followed: str, usual: str, is_written: bool) -> tuple[str, str]:
    """The same for what follows the last call's arguments. `usual` is an answer's end."""
    last = _without_prompt(template, last)
    if usual and usual in last:
        return last.partition(usual)[0], usual
    markers = markers_in(last)
    if is_written and markers and last.rstrip().endswith(markers[-1]) and markers[-1][1] != "/":
        return last.rpartition(markers[-1])[0], markers[-1]
    return last, _next_role(followed.removeprefix(last)) if followed.startswith(last) else ""


def _without_prompt(template: Template, text: str) -> str:
    """Some templates add the generation prompt whether it is asked for or not."""
    prompt = template.prompt
    if not markers_in(prompt) or not text.endswith(prompt):
        return text
    rest, eos = text.removesuffix(prompt), template.variables.get("eos_token")
    return rest if eos and eos in rest else rest + through_first_marker(prompt)


def _next_role(text: str) -> str:
    """Where a template ends no turn, the model stops at the token that begins the next message."""
    return str(next((marker for marker in markers_in(text)[:1] if text.lstrip().startswith(marker)), ""))
