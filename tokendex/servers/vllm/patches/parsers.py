"""For the parsers. vLLM has a registry for each of the two, and none for a parser that reads both."""

from __future__ import annotations

import asyncio
import contextlib
from typing import Any

from vllm.logger import init_logger
from vllm.parser import ParserManager
from vllm.reasoning import ReasoningParserManager
from vllm.renderers.online_renderer import OnlineRenderer
from vllm.tool_parsers import ToolParserManager

from tokendex.errors import TokendexError, UsageError
from tokendex.servers.announce import announcement
from tokendex.servers.patching import Function, Patches
from tokendex.servers.turns import NAME, check_names
from tokendex.servers.vllm.installed import has_our_drafts
from tokendex.servers.vllm.parser import NamedReasoningParser, NamedToolParser, Templates, TurnParser

patches = Patches()
ToolParserManager.register_module(NAME, module=NamedToolParser)
ReasoningParserManager.register_module(NAME, module=NamedReasoningParser)


@patches.wrap(ParserManager)
def _compose_parser(
    original: Function,
    tool_parser_name: str | None,
    reasoning_parser_name: str | None,
    enable_auto_tools: bool,
    model_name: str | None,
    is_harmony: bool,
    *more: Any,
    **named: Any,
) -> Any:
    """It would hand one parser what the other has left over, where one structure describes the whole turn."""
    names = tool_parser_name, reasoning_parser_name
    if NAME not in names:
        return original(*names, enable_auto_tools, model_name, is_harmony, *more, **named)
    check_names(*names)
    if is_harmony:
        raise UsageError(
            "vLLM writes gpt-oss's prompts with no chat template, so tokendex has none to learn",
            remedy="Leave out the parsers' flags",
        )
    if tool_parser_name and not enable_auto_tools:
        raise UsageError("vLLM ignores --tool-call-parser tokendex", remedy="Add --enable-auto-tool-choice")
    classes = {
        "tool_parser_cls": NamedToolParser if tool_parser_name else None,
        "reasoning_parser_cls": NamedReasoningParser,
    }
    return type(TurnParser.__name__, (TurnParser,), classes)


@patches.wrap(OnlineRenderer, name="__init__")
def start(original: Function, self: Any, *more: Any, **named: Any) -> None:
    """Only it knows the flag --chat-template. It is made once, as a server starts."""
    original(self, *more, **named)
    is_ours = _is_ours(self.parser)
    if is_ours:
        templates = TurnParser.templates = Templates(self)
        variables, with_tools = self.default_chat_template_kwargs, self.parser.tool_parser_cls is not None
        templates.planner.check(templates.of(None, variables, with_tools), variables, with_tools)
    drafts = has_our_drafts(self.renderer.config) and NAME
    init_logger(f"vllm.{NAME}").info(announcement(drafts, named.get("tool_parser"), is_ours and NAME))


@patches.wrap(OnlineRenderer)
async def preprocess_chat(original: Function, self: Any, request: Any, *more: Any, **named: Any) -> Any:
    """It adjusts a request on the event loop, which learning a format for new variables would hold up."""
    if _is_ours(named.get("parser")) and (
        request.chat_template_kwargs or getattr(request, "documents", None)
    ):
        await asyncio.to_thread(_learn, request, self.effective_chat_template_kwargs(request))
    return await original(self, request, *more, **named)


def _learn(request: Any, variables: dict[str, Any]) -> None:
    templates, with_tools = TurnParser.templates, bool(request.tools)
    with contextlib.suppress(TokendexError):  # The request's plan raises it again.
        templates.planner.format(templates.of(request, variables, with_tools), variables, with_tools)


def _is_ours(parser: type | None) -> bool:
    return parser is not None and issubclass(parser, TurnParser)
