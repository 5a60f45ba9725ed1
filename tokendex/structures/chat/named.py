"""The formats that have a name. They also hold what their models write beyond what the templates do."""

from tokendex.structures.chat.description import ID, LINE_FEEDS, NAME, Calls, Description, Span, Thought

_THINK, _MISTRAL_THINK = Thought(("<think>",), "</think>"), Thought(("[THINK]",), "[/THINK]")
# To leave out only the start of an end token, as `<|im_` and `<|eo` do, makes a compile quicker.
_TAGS = ("<tool_call>", "</tool_call>", "<think>", "</think>", "<|im_")
_MISTRAL_MARKERS = ("[TOOL_CALLS]", "[THINK]", "[/THINK]")
_MISTRAL_LIST = ("[TOOL_CALLS][", "[TOOL_CALLS] [")  # SentencePiece puts a space after a special token.
_JSON_MARKS = (" json", " <|constrain|>json", "<|constrain|>json", "")


def _harmony_head(*channels: str) -> tuple[tuple[str, ...], ...]:
    recipient = f" to=functions.{NAME}"
    orders = [(f"{recipient}<|channel|>{each}", f"<|channel|>{each}{recipient}") for each in channels]
    return sum(orders, ()), _JSON_MARKS, ("<|message|>",)


NAMED = {
    "hermes": Description(
        Calls(
            head=((f'<tool_call>\n{{"name": "{NAME}", "arguments": ',),),
            tail=(("}\n</tool_call>",),),
            gaps=LINE_FEEDS,
        ),
        markers=_TAGS,
        ends=("<|im_end|>",),
        thought=_THINK,
        preamble=Span(),
    ),
    "qwen_xml": Description(
        Calls(
            head=((f"<tool_call>\n<function={NAME}>\n",),),
            tail=(("</function>\n</tool_call>",),),
            gaps=LINE_FEEDS,
            style="qwen_xml",
            not_in_names=r"[<>\r\n]",
        ),
        markers=(*_TAGS, "<function="),  # Other parsers take the last for a call even alone.
        ends=("<|im_end|>",),
        thought=_THINK,
        preamble=Span(),
    ),
    "llama3": Description(
        Calls(
            open=tuple(
                f"{tag}{{{kind}" for tag in ("", "<|python_tag|>") for kind in ("", '"type": "function", ')
            ),
            head=((f'"name": "{NAME}", "parameters": ',),),
            tail=(("}",),),
            separator=None,
        ),
        markers=("<|python_tag|>", "<think>", "</think>", "<|eo"),
        ends=("<|eot_id|>", "<|eom_id|>"),
        thought=_THINK,
        # A model that begins a call in any way is led to a valid one.
        like_calls=(
            r'\s*\{.*"(?:parameters|arguments)"\s*:',
            r'\s+\{|\{(?!")|\{"(?:name|type|function|parameters|arguments)"',
        ),
    ),
    "mistral": Description(
        # Only version 11 writes the id.
        Calls(head=((f"[TOOL_CALLS]{NAME}",), ("", f"[CALL_ID]{ID}"), ("[ARGS]",)), not_in_names=r"\["),
        markers=_MISTRAL_MARKERS,
        ends=("</s>",),
        thought=_MISTRAL_THINK,
        preamble=Span(),
    ),
    "mistral_json": Description(
        Calls(
            open=_MISTRAL_LIST,
            head=((f'{{"name": "{NAME}", "arguments": ',),),
            tail=(("", f', "id": "{ID}"'), ("}",)),
            separator=", ",
            close=("]",),
        ),
        markers=_MISTRAL_MARKERS,
        ends=("</s>",),
        thought=_MISTRAL_THINK,
        preamble=Span(close=_MISTRAL_LIST),
    ),
    # A turn is several messages, and its first call ends it. The prompt has the first one's role.
    "harmony": Description(
        Calls(
            head=_harmony_head("commentary"),
            # The models call from both. Where no thought may begin, to begin one must not force a call.
            thinking_head=_harmony_head("commentary", "analysis"),
            separator=None,
            not_in_names=r"[<\s]",
        ),
        markers=("<|start|>", "<|channel|>", "<|message|>", "<|end|>"),
        ends=("<|return|>", "<|call|>"),
        thought=Thought(("<|channel|>analysis<|message|>",), "<|end|><|start|>assistant", gaps=()),
        answer=Span(tuple(f"<|channel|>final{mark}<|message|>" for mark in reversed(_JSON_MARKS))),
        remark="<|channel|>commentary<|message|>",
        # An end that is spelt out would need an EOS after it, which OpenAI's parser refuses.
        last_tokens=("<|return|>", "<|call|>"),
    ),
}
