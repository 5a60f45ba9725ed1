"""Some templates write a call's id in place of its name. The id then holds the name, in a fixed form."""

import re
from contextlib import suppress

from tokendex.errors import UsageError, excerpt
from tokendex.structures.chat.description import NAME, NUMBER
from tokendex.structures.chat.learn.template import FOLLOWING, IDS, TOOL, Misfit, Template, marked_call
from tokendex.structures.chat.messages import MessageForm
from tokendex.structures.chat.turn import Turn

GIVE_THE_FORM = 'If the id holds the name, give ChatFormat its form, such as call_id="functions.NAME:INDEX"'


def given_id_form(call_id: object) -> str:
    if call_id is None:
        return ""
    if not isinstance(call_id, str) or call_id.count("NAME") != 1:
        cause = f"call_id must hold NAME once; got {excerpt(call_id)}"
        raise UsageError(cause, remedy=GIVE_THE_FORM, lacks="call_id")
    return call_id.replace("NAME", NAME).replace("INDEX", NUMBER)


def shown_id_form(template: Template, form: MessageForm) -> str:
    """What the template makes up for a call or a result that has no id, if that holds the name."""

    def render(id: str) -> str:
        result = {"role": "tool", "content": FOLLOWING, "name": TOOL} | ({"tool_call_id": id} if id else {})
        return template.render([form.message(Turn("", "", [marked_call(id=id)])), result])

    with suppress(Misfit):
        around = render(IDS[0]).split(IDS[0], 2)
        if found := re.match(r"(\S*?)".join(map(re.escape, around)), render("")):
            made = next((each for each in found.groups() if TOOL in each), "")
            return re.sub(r"\d+", NUMBER, made).replace(TOOL, NAME)
    return ""
