"""What the parsers of both servers share: from a request to a plan, and from a text to a reply."""

import json

import pytest

from tests.servers import support
from tests.servers.support import AMOUNT, tokenizer
from tests.servers.turns import FIND, PAY, TEMPLATE, TOOLS, allows, compiled
from tests.structures.templates import TEMPLATES
from tokendex.errors import TokenizerError, UsageError
from tokendex.servers.turns import Asked, Planner, Reader, check_names

JSON = "json", json.dumps(AMOUNT)
ONLY_THOUGHTS = (
    "{% for m in messages %}[{{ m.role }}]{% if m.reasoning_content %}<mull>{{ m.reasoning_content }}</mull>"
    "{% endif %}{{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
)
FRAMED = TEMPLATES["numbered calls and a framed answer"][1]


@pytest.fixture(scope="module")
def planner():
    return Planner(tokenizer())


def plan_allows(plan, text):
    return allows(("structural_tag", plan.structure), text)


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        (JSON, '{"n": 1}', "{}"),
        (("regex", r"(?P<word>a.)\Z"), "ab", "a\n"),  # In Python's syntax, as without a thought.
        (("choice", '["a+", "b"]'), "a+", "aa"),
        (("grammar", 'root ::= "(" root ")" | "x"'), "((x))", "(x"),
        (("grammar", 'start: "<" /[a-z]+/ ">"'), "<ab>", "<1>"),
        (("structural_tag", json.dumps(support.TAG)), "<f>12</f>", "<f></f>"),
        (("structural_tag", json.dumps(support.OLDER_TAG)), "So <f>1</f>", "<f>2</f>"),
    ],
)
def test_each_kind_of_constraint_holds_after_a_thought_and_without_one(planner, constraint, good, bad):
    plan = planner.plan(Asked(ONLY_THOUGHTS, {}, constraint=constraint))
    for thought in "<mull>Hm.</mull>\n", "":
        assert plan_allows(plan, thought + good) and not plan_allows(plan, thought + bad)
        assert Reader(plan).read(thought + good, True) == (thought[6:9], good, [])


def test_a_framed_answer_keeps_its_frame_and_the_client_gets_none(planner):
    plan = planner.plan(Asked(FRAMED, {}, constraint=JSON))
    assert plan_allows(plan, '<|say|>{"n": 1}<|said|>') and not plan_allows(plan, '{"n": 1}')
    assert Reader(plan).read('<|say|>{"n": 1}<|said|>', True).content == '{"n": 1}'
    with pytest.raises(UsageError, match="begun cannot be constrained"):
        planner.plan(Asked(FRAMED, {}, constraint=JSON, continues=True))


def test_an_answer_holds_no_text_at_which_its_parser_would_end(planner):
    plan = planner.plan(Asked(FRAMED, {}, constraint=("json", '{"type": "string"}')))
    assert plan_allows(plan, '<|say|>"a"<|said|>') and not plan_allows(plan, '<|say|>"a<|said|>"<|said|>')


@pytest.mark.parametrize(
    ("begun", "reasoning"), [("<think>Hm", "open"), ("<think>Hm.</think>So", False), ("So", False)]
)
def test_a_message_that_is_begun_goes_on_in_its_thought_or_after_it(planner, begun, reasoning):
    prompt = tokenizer().encode(f"<think>?<|im_end|>\n<|im_start|>assistant\n{begun}")
    assert planner.plan(Asked(TEMPLATE, {}, prompt, continues=True, tools=TOOLS)).reasoning == reasoning


def test_under_none_a_prompt_that_shows_tools_gets_no_call(planner):
    plan = planner.plan(Asked(TEMPLATE, {}, tools=TOOLS, tool_choice="none"))
    assert plan_allows(plan, "No.") and not plan_allows(plan, FIND) and not plan.tools


def test_a_turn_with_no_tools_on_a_template_with_no_thought_is_left_alone(planner):
    assert planner.plan(Asked(tokenizer().chat_template, {}, constraint=JSON)) is None


def test_an_end_of_turn_that_the_model_does_not_stop_at_becomes_a_stop_token(planner):
    plan = planner.plan(Asked(TEMPLATE.replace("<|im_end|>", "<file_sep>"), {}, tools=TOOLS))
    assert plan.stop_token_ids == tokenizer().encode("<file_sep><|im_end|>")


def test_the_operators_budget_closes_an_answer_and_never_a_call(planner, closing):
    for tools in [], TOOLS:
        structure = planner.plan(Asked(TEMPLATE, {}, constraint=JSON, tools=tools)).structure
        assert (compiled("structural_tag", structure).least_budget is None) == bool(tools)


def test_no_start_of_a_call_is_a_call(planner):
    plan = planner.plan(Asked(TEMPLATE, {}, tools=TOOLS))
    for size in range(len(PAY)):
        _, content, calls = Reader(plan).read(FIND + PAY[:size], True)
        assert ([call.name for call in calls], content) == (["find"], PAY[:size])


def test_the_same_call_never_has_the_same_id(planner):
    plan = planner.plan(Asked(TEMPLATE, {}, tools=TOOLS))
    assert len({call.id for _ in range(2) for call in Reader(plan).read(PAY * 2, True).calls}) == 4


def test_an_id_that_holds_the_name_has_the_operators_form_and_is_kept(planner):
    template = TEMPLATE.replace("call.id | length != 9", "false").replace("call.function.name", "call.id")
    with pytest.raises(TokenizerError, match=r"--default-chat-template-kwargs .*call_id"):
        planner.check(template, {}, with_tools=True)
    plan = planner.plan(Asked(template, {"call_id": "functions.NAME:INDEX"}, tools=TOOLS))
    (call,) = Reader(plan).read(PAY.replace("pay", "functions.pay:3"), True).calls
    assert (call.name, call.id) == ("pay", "functions.pay:3")


def test_only_a_variable_that_the_template_reads_has_it_learnt_again(planner):
    form = planner.format(TEMPLATE, {}, True)
    assert planner.format(TEMPLATE, {"user": "Ada", "tools": [1]}, True) is form
    assert planner.format(TEMPLATE, {"thinking": "open"}, True).reasoning == "open"


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"constraint": ("regex", ".*")}, "only a JSON Schema"),
        ({"tools": [{"name": "a", "parameters": 3}]}, r"tools\[0\]"),
        ({"tool_choice": {"type": "function", "name": "absent"}}, "names none of the tools"),
        ({"template": ONLY_THOUGHTS}, "writes no tool call.* --chat-template"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(planner, asked, message):
    with pytest.raises(UsageError, match=f"^tokendex: .*{message}"):
        planner.plan(Asked(TEMPLATE, {}, tools=TOOLS)._replace(**asked))


def test_a_fault_in_a_schema_has_its_place_in_that_schema(planner):
    bad = {"type": "object", "properties": {"a": {"$ref": "#/absent"}}}
    for fields, tool in [
        ({"tools": [*TOOLS, {"name": "f", "parameters": bad}]}, "In tool 3 of those that may be called: "),
        ({"tools": TOOLS, "constraint": ("json", json.dumps(bad))}, ""),
        ({"constraint": ("json", json.dumps(bad))}, ""),
    ]:
        with pytest.raises(UsageError, match=f"^tokendex: {tool}'.ref' at #/properties/a names"):
            compiled("structural_tag", planner.plan(Asked(TEMPLATE, {}, **fields)).structure)


def test_a_server_does_not_start_on_a_template_that_lacks_what_its_flag_needs(planner):
    planner.check(ONLY_THOUGHTS, {}, with_tools=False)
    with pytest.raises(TokenizerError, match=r"In --tool-call-parser tokendex: .* writes no tool call"):
        planner.check(ONLY_THOUGHTS, {}, with_tools=True)
    with pytest.raises(TokenizerError, match=r"In --reasoning-parser tokendex: .* shows no thought"):
        planner.check(tokenizer().chat_template, {}, with_tools=False)
    with pytest.raises(TokenizerError, match=r"'team' is undefined.* --default-chat-template-kwargs"):
        planner.check("{{ team.name }}" + TEMPLATE, {}, with_tools=True)
    with pytest.raises(UsageError, match="beside the parser 'qwen3'"):
        check_names("tokendex", "qwen3")
