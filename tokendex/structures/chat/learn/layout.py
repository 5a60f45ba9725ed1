"""Where the names, the ids and the arguments stand in a turn, from renderings that differ in one thing.

With the values masked, one call is  before ARGUMENTS after,  and two are  before ARGUMENTS between ARGUMENTS
after.  A call's tail is what `between` and `after` begin with, and its head what `before` and `between` end
with. What is left of the three opens, separates and closes the calls.
"""

import re

from tokendex.structures.chat.description import (
    ANY_ID,
    HOLES,
    ID,
    LINE_FEEDS,
    NAME,
    NINE_CHARACTERS,
    NO_TEXT,
    Calls,
    Description,
    Span,
    Style,
    Texts,
    Thought,
    split_at_holes,
)
from tokendex.structures.chat.learn.ends import answer_end, calls_end
from tokendex.structures.chat.learn.markers import (
    leading_space,
    marker_of,
    markers_in,
    shared_end,
    shared_start,
    trailing_space,
    without_end,
)
from tokendex.structures.chat.learn.styles import ARGUMENTS, with_arguments_masked
from tokendex.structures.chat.learn.template import (
    CONTENT,
    FOLLOWING,
    IDS,
    KEYS,
    THOUGHT,
    TOOL,
    Misfit,
    Template,
    marked_call,
)
from tokendex.structures.chat.learn.thought import Thinking, lead
from tokendex.structures.chat.turn import Turn

_ONE, _TWO = [marked_call()], [marked_call(id=id) for id in IDS]
_NOT_IN_NAMES = r"""[\s<>"'&()[\]{}]"""
_IN_JSON_STRING = re.compile(rf'[{{:]\s*"{NAME}"')


def _texts(*texts: str) -> Texts:
    return tuple(dict.fromkeys(texts))


def _or_none(text: str) -> Texts:
    """A model may leave out what is only white space, and line feeds before a marker."""
    return _texts(text, text.lstrip("\n") if text.strip() else "")


def _has_hole(text: str) -> bool:
    return any(hole in text for hole in HOLES)


def _trigger(start: str) -> str:
    """What free text must lack so that it holds no such start of a call, or "" if that would be mere JSON."""
    literal = split_at_holes(start)[0]
    is_plain = literal.lstrip().startswith(("{", "[")) and not markers_in(literal)
    return "" if is_plain else marker_of(literal)


def _with_inner_ends(form: Description) -> Description:
    """Or else a model that ends its answer with such a token would be made to go on with a call."""
    ends = ("", *form.inner_ends())
    answer = tuple(close + end for end in ends for close in form.answer.close)
    calls = tuple(close + end for end in ends for close in form.calls.close)
    return form._replace(answer=form.answer._replace(close=answer), calls=form.calls._replace(close=calls))


class Layout:
    def __init__(self, template: Template, thinking: Thinking, style: Style) -> None:
        self._template, self._style = template, style
        self._thought, self._reasoning, self._form = thinking

    def description(self) -> Description:
        answer, end, writes_end = self._answer()
        calls, preamble, call_end = self._calls(end, writes_end)
        start, thought = calls.open[0] + calls.head[0][0], self._thought
        has_bare_answer = "" in answer.open
        if preamble is None and has_bare_answer and _trigger(start):
            preamble = Span(close=calls.open)  # Or else a model that writes a word first would lose its call.
        if not self._rendering(Turn("", "", _ONE)).startswith(self._template.prompt):
            self._check_header(answer.open[0], start)
        if thought and _trigger(start) and self._leaves_open(thought):
            thought = thought._replace(yields_to_calls=True)
        markers = [
            _trigger(start) if has_bare_answer or (thought and thought.yields_to_calls) else "",
            _trigger(preamble.close[0] + calls.head[0][0]) if preamble else "",
            marker_of(answer.close[0]),
            *map(marker_of, (thought.open[0], thought.close) if thought else ()),
        ]
        eos = self._template.variables.get("eos_token")
        ends = _texts(*filter(None, [end, call_end, eos if isinstance(eos, str) else ""]))
        words = _texts(*(marker for marker in markers if marker and marker not in ends))
        return _with_inner_ends(Description(calls, words, ends, thought, self._reasoning, answer, preamble))

    def _leaves_open(self, thought: Thought) -> bool:
        """Whether calls follow a thought that has not been closed."""
        bare, prompt = lead(self._rendering(Turn("", "", _ONE))), self._template.prompt
        if self._reasoning == "open" and bare.startswith(prompt) and thought.close not in bare[len(prompt) :]:
            return True
        _, shown, rest = lead(self._rendering(Turn(THOUGHT, "", _ONE))).partition(THOUGHT)
        return bool(shown) and thought.close not in rest

    def _rendering(self, turn: Turn, *following: dict[str, str]) -> str:
        return self._template.turn(self._form, turn, *following)

    def _body(self, turn: Turn) -> str:
        """The turn after its thought, with a call's values masked."""
        body, thought = self._template.beyond_prompt(self._rendering(turn)), self._thought
        if thought and thought.close in lead(body):
            before, close, body = body.partition(thought.close)
            if self._reasoning is True and thought.open[0].strip() not in before:
                self._thought = thought._replace(skips=_texts(*thought.skips, before + close))
        return self._masked(body)

    def _masked(self, text: str) -> str:
        text = with_arguments_masked(text, self._style).replace(TOOL, NAME)
        return re.sub("|".join(IDS), ID, text)

    def _answer(self) -> tuple[Span, str, bool]:
        """With its end token, and whether the template writes that by itself."""
        opening, content, last = self._body(Turn("", CONTENT)).partition(CONTENT)
        if not content:
            raise Misfit("It writes no answer")
        followed = self._rendering(Turn("", CONTENT), {"role": "user", "content": FOLLOWING})
        close, end = answer_end(self._template, last, followed.partition(CONTENT)[2])
        return Span(_or_none(opening), _or_none(close)), end, bool(last.strip())

    def _calls(self, usual_end: str, writes_end: bool) -> tuple[Calls, Span | None, str]:
        one, two = (self._body(Turn("", "", calls)).split(ARGUMENTS) for calls in (_ONE, _TWO))
        if len(one) != 2:
            raise Misfit("It writes a call's arguments more than once")
        result = {"role": "tool", "content": FOLLOWING, "name": TOOL, "tool_call_id": IDS[0]}
        followed = self._masked(self._rendering(Turn("", "", _ONE), result)).partition(ARGUMENTS)[2]
        # A marker that also closes the first of two calls is no end token, unless it is all that does.
        closer = "".join(markers_in(one[1])[-1:])
        writes_end &= len(two) != 3 or closer not in two[1] or closer == one[1].strip()
        before, (after, end) = one[0], calls_end(self._template, one[1], followed, usual_end, writes_end)
        if NAME not in before and self._style != "json":  # Other styles are read by the tool's schema.
            raise Misfit("It writes a tool's name after its arguments")
        opening, spoken = self._preamble(before)
        head, tail, separator, closes = shared_end(before, spoken or before), after, None, NO_TEXT
        if len(two) == 3:
            between, last = two[1], calls_end(self._template, two[2], "", usual_end, writes_end)[0]
            tail = shared_start(between, after, last, numbered=True)
            head = shared_end(head, between[len(tail) :], numbered=True)
            separator = without_end(between[len(tail) :], head)
            closes = _texts(last[len(tail) :], after[len(tail) :])
        opener = without_end(before, head)
        if _has_hole(opener + (separator or "") + "".join(closes)):
            raise Misfit("It writes its first call, or its last, unlike the others")
        calls = self._spaced(Calls(((head,),), ((tail,),), (opener,), closes, separator))
        preamble = None
        if spoken and _trigger(spoken):
            close = without_end(spoken, calls.head[0][0])
            gaps = _texts(*calls.gaps, *filter(None, [leading_space(close)]))
            calls, preamble = calls._replace(gaps=gaps), Span(_or_none(opening), (close.lstrip(),))
        return self._with_values(calls), preamble, end

    def _preamble(self, before: str) -> tuple[str, str]:
        """What stands before content that precedes a call, and between it and the arguments, if it can."""
        rendering = self._rendering(Turn("", CONTENT, _ONE))
        if rendering.replace(CONTENT, THOUGHT) == self._rendering(Turn(THOUGHT, "", _ONE)):
            return "", ""
        opening, _, spoken = self._body(Turn("", CONTENT, _ONE)).partition(ARGUMENTS)[0].partition(CONTENT)
        is_alike = not _has_hole(without_end(before, shared_end(before, spoken)))
        return (opening, spoken) if is_alike else ("", "")

    def _spaced(self, calls: Calls) -> Calls:
        """White space around the calls becomes gaps, since models vary there."""
        (head,), (tail,), (opener,) = calls.head[0], calls.tail[0], calls.open
        separator, closes = calls.separator, calls.close
        gaps = [leading_space(opener), *map(trailing_space, closes)]
        is_tagged = not (first := (opener + head).lstrip()[0]).isalnum() and first not in HOLES
        if is_tagged and not (opener + (separator or "") + "".join(closes)).strip():
            outer, inner = opener + leading_space(head), trailing_space(tail)
            gaps = [
                inner + (separator or "") + leading_space(head),
                outer,
                *(inner + each for each in closes),
            ]
            head, tail, separator = head.lstrip(), tail.rstrip(), separator and ""
        return calls._replace(
            head=((head,),),
            tail=((tail,),) if tail else (),
            open=(opener.lstrip(),),
            close=_texts(*map(str.rstrip, closes)),
            separator=separator,
            gaps=_texts(*filter(None, gaps), *LINE_FEEDS * is_tagged),
        )

    def _with_values(self, calls: Calls) -> Calls:
        call = "".join(texts[0] for texts in (*calls.head, *calls.tail))
        takes_any_id = "call_7" in self._rendering(Turn("", "", [marked_call(id="call_7")]))
        is_escaped = len(_IN_JSON_STRING.findall(call)) == call.count(NAME)
        arguments = re.search(rf"\{{[^{{]*{KEYS[0]}", self._rendering(Turn("", "", _ONE)))
        return calls._replace(
            style=self._style,
            is_indented=self._style == "json" and bool(arguments and "\n" in arguments[0]),
            ids=ANY_ID if takes_any_id else NINE_CHARACTERS,
            id_form=self._form.id_form,
            not_in_names="" if is_escaped else _NOT_IN_NAMES,
        )

    def _check_header(self, answer: str, call: str) -> None:
        """What the prompt has beyond a past turn must be a thought, or the model would begin elsewhere."""
        prompt = self._template.prompt
        beyond = prompt[len(shared_start(prompt, self._rendering(Turn("", "", _ONE)))) :]
        if self._thought and self._thought.close in beyond:
            return
        is_for_answers = self._rendering(Turn("", CONTENT)).startswith(prompt) and self._reasoning != "open"
        if beyond.strip() and (is_for_answers or markers_in(shared_start(answer, call))):
            raise Misfit(f"Its generation prompt ends with {beyond[-60:]!r}, which no call follows")
