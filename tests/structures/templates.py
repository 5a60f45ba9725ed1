"""Small chat templates, one for each way of writing a turn. Most markers are made up."""

import re

from transformers.utils.chat_template_utils import render_jinja_template

from tokendex.structures import ChatFormat, tool_schemas

VARIABLES = {"bos_token": "<s>", "eos_token": "</s>"}
SHORTHANDS = {
    "TEXT": "{{ m.content or '' }}",
    "NAME": "{{ f.name }}",
    "JSON": "{{ f.arguments | tojson }}",
    "RAW": "{{ v if v is string else v | tojson }}",
    "\n": "{{ '\\n' }}",  # Jinja drops a line feed that follows a block.
}


def template(assistant, *, header="<|bot|>", prompt="", macros="", end="<|done|>"):
    """`assistant` writes the message `m`, whose calls are `calls`. The prompt is the header and `prompt`."""
    text = (
        macros + "{{ bos_token }}{{ tools | tojson }}{% for m in messages %}"
        "{% if m.role != 'assistant' %}<|{{ m.role }}|>{{ m.content }}" + end + "{% else %}"
        "{% set calls = m.tool_calls or [] %}" + header + assistant + "{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}" + header + prompt + "{% endif %}"
    )
    return re.sub("|".join(SHORTHANDS), lambda found: SHORTHANDS[found[0]], text)


def each(call, separator="", opening="", closing=""):
    """`call` writes the call `c`, whose function is `f`."""
    return (
        "{% if calls %}" + opening + "{% for c in calls %}{% set f = c.function %}" + call
        + "{% if not loop.last %}" + separator + "{% endif %}{% endfor %}" + closing + "{% endif %}"
    )  # fmt: skip


def members(member, separator=""):
    """`member` writes the key `k` and the value `v`."""
    return (
        "{% for k, v in f.arguments.items() %}" + member
        + "{% if not loop.last %}" + separator + "{% endif %}{% endfor %}"
    )  # fmt: skip


def thought(opening, closing):
    return "{% if m.reasoning_content %}" + opening + "{{ m.reasoning_content }}" + closing + "{% endif %}"


def said(opening, closing):
    return "{% if m.content %}" + opening + TEXT + closing + "{% endif %}"


def by_type(**names):
    """An expression for the name of the type of `v`."""
    tests = {
        "string": "string",
        "boolean": "boolean",
        "null": "none",
        "object": "mapping",
        "number": "number",
    }
    return "".join(f"'{names[kind]}' if v is {test} else " for kind, test in tests.items()) + repr(
        names["array"]
    )


TEXT, DONE = "TEXT", "<|done|>"
OBJECT = '{"name": "NAME", "arguments": JSON}'
TAGGED = each(f"<run>{OBJECT}</run>", "\n")
THINK = thought("<mull>\n", "\n</mull>\n")
ONLY_ONE = "{% if calls | length > 1 %}{{ raise_exception('One call at a time') }}{% endif %}"
KINDS = {kind: kind for kind in ("string", "boolean", "null", "object", "number", "array")}


def quoting(quote):
    macros = (
        "{% macro put(v) %}{% if v is string %}Q{{ v }}Q{% elif v is mapping %}{{ '{' }}"
        "{% for k, x in v | dictsort %}{{ k }}:{{ put(x) }}{{ '' if loop.last else ',' }}{% endfor %}}"
        "{% elif v is iterable %}[{% for x in v %}{{ put(x) }}{{ '' if loop.last else ',' }}{% endfor %}]"
        "{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
    ).replace("Q", quote)
    calls = each("<|use>call:NAME{{ put(f.arguments) }}<use|>")
    end = "{{ '<|result>' if calls else '<|done|>' }}"
    return template(thought("<|aside>thought\n", "\n<aside|>") + calls + TEXT + end, macros=macros)


NESTED_WITH_NAMES = (
    "{% macro put(v) %}{% if v is mapping %}{% for k, x in v.items() %}S<{{ k }}>{{ put(x) }}S</{{ k }}>"
    "{% endfor %}{% elif v is string %}{{ v }}{% elif v is iterable %}{% for x in v %}S<item>{{ put(x) }}"
    "S</item>{% endfor %}{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
).replace("S<", "]<]minimax[>[<")
NESTED_WITH_TYPES = (
    '{% macro put(v) %}type="{{ '
    + by_type(string="raw", boolean="json", null="json", number="json", object="dict", array="list")
    + ' }}">{% if v is mapping %}{% for k, x in v.items() %}'
    '<cofl:value name="{{ k }}" {{ put(x) }}{% endfor %}'
    "{% elif v is iterable and v is not string %}{% for x in v %}<cofl:value {{ put(x) }}{% endfor %}"
    "{% else %}RAW{% endif %}</cofl:value>{% endmacro %}"
)
NEXT = "<|stop|><|bot|>"

# By the style that each must be found to have. A dict's is learnt too.
TEMPLATES = {
    "json in tags": ("json", template(THINK + "TEXT" + TAGGED + "<|done|>")),
    "a thought that a past turn lacks": (
        "json",
        template("TEXT" + TAGGED + "<|done|>", prompt="<mull>\n", macros="{# </mull> #}"),
    ),
    "a thought that is open, or else only closed": (
        "json",
        template(
            "{% if m.reasoning_content %}" + THINK + "{% else %}</mull>{% endif %}TEXT" + TAGGED + "<|done|>",
            prompt="<mull>",
        ),
    ),
    "a thought that the prompt has closed": (
        "json",
        template(THINK + "TEXT" + TAGGED + "<|done|>", prompt="<mull></mull>"),
    ),
    "an open thought that calls need not close": (
        "json",
        template("<mull>" + thought("", "</mull>") + "TEXT" + TAGGED + "<|done|>", prompt="<mull>"),
    ),
    "a thought that holds its calls": (
        "json",
        template(thought("<|inner|>", "{{ '<|outer|>' if m.content }}") + "TEXT" + TAGGED + "<|done|>"),
    ),
    "a thought that words open": (
        "json",
        template(
            thought("", "\n[ANSWER NOW]\n") + "TEXT" + each(OBJECT, ", ", "\n<runs>[", "]</runs>"),
            prompt="My steps:\n",
        ),
    ),
    "a thought that is demanded": (
        "json",
        template(
            "{% if not m.reasoning_content %}{{ raise_exception('Think') }}{% endif %}"
            + THINK
            + "TEXT"
            + TAGGED
            + "<|done|>"
        ),
    ),
    "a bare object": (
        "json",
        template(ONLY_ONE + "{% if not calls %}TEXT{% endif %}" + each(OBJECT) + "<|done|>"),
    ),
    "a list with long ids": (
        "json",
        template(
            "{% for c in calls if c.id | length != 9 %}{{ raise_exception('Nine characters') }}{% endfor %}"
            + "TEXT"
            + each(OBJECT[:-1] + ', "id": "{{ c.id }}"}', ", ", "[RUN][", "]")
            + "{{ eos_token }}"
        ),
    ),
    "numbered calls and a framed answer": (
        "json",
        template(
            "{% if calls %}<|plan|>{{ m.tool_plan }}<|planned|>{% else %}<|say|>TEXT"
            + "<|said|>{% endif %}"
            + each(
                '  {"n": "{{ loop.index0 }}", "tool": "NAME", "with": JSON}',
                ",\n",
                "<|act|>[\n",
                "\n]<|acted|>",
            )
            + "<|done|>"
        ),
    ),
    "a prompt that is always added": (
        "json",
        template(THINK + "TEXT" + TAGGED + "<|done|>")
        .replace("if add_generation_prompt", "if true")
        .replace("<|bot|>", "<|next|><|bot|>"),
    ),
    "indented json": (
        "json",
        template(
            "TEXT"
            + each("```call\n{{ {'tool': f.name, 'input': f.arguments} | tojson(indent=2) }}\n```", "\n")
            + "<|done|>"
        ),
    ),
    "the name after the arguments": (
        "json",
        template("TEXT" + each("<run>{{ f | tojson(sort_keys=true) }}</run>") + "<|done|>"),
    ),
    "the name as a key": (
        "json",
        template("TEXT" + each("{\"NAME{{ '\": ' + f.arguments }}}", ", ", "<|tools|>[", "]<|no_tools|>")),
    ),
    "fenced text arguments and no content": (
        "json",
        template(
            "{% if m.content is none %}"
            + each(
                "<｜call｜>function<｜sep｜>NAME\n```json\n{{ f.arguments }}\n```<｜called｜>",
                "\n",
                "<｜calls｜>",
                "<｜all｜>",
            )
            + "{% endif %}TEXT<|done|>"
        ),
    ),
    "a name with its number": (
        "json",
        template(
            "TEXT"
            + each("<|go|>functions.NAME:{{ loop.index0 }}<|with|>JSON<|gone|>", "", "<|all|>", "<|none|>")
            + "<|done|>"
        ),
    ),
    "an id that holds the name, in a form that it shows": (
        "json",
        template(
            "TEXT"
            + each("<|go|>{{ c.id or 'do.' ~ f.name ~ '#' ~ loop.index0 }}<|with|>JSON<|gone|>")
            + "<|done|>"
        ),
    ),
    "recipients": (
        "json",
        template(
            said("all\n", "{{ '>>>' if calls }}") + each("NAME\n{{ f.arguments }}", ">>>") + "<|done|>",
            header="<|bot|>>>>",
        ),
    ),
    "an end token that also begins a call": (
        "json",
        template("TEXT" + each("<|done|>tool call<|role|>" + OBJECT) + "<|done|>"),
    ),
    "a frame that is there with no content": (
        "json",
        template("{% if calls %}<|py|>TEXT<|no_py|>{% else %}TEXT{% endif %}" + each(OBJECT) + "<|done|>"),
    ),
    "messages that begin with the name": (
        "json",
        template(
            thought("<|thinking|>", NEXT)
            + said("<|text|>", "<|stop|>{{ '<|bot|>' if calls }}")
            + each('NAME<|invoke|>{"name":"NAME","args":JSON}<|stop|>', "<|bot|>")
            + "<|done|>"
        ),
    ),
    "messages with an id before the name": (
        "json",
        template(
            thought("<|think|>", NEXT)
            + said("<|content|>", "<|stop|>{{ '<|bot|>' if calls }}")
            + each("<|one|>{{ c.id }}<|name|>NAME<|args|>JSON<|over|>", "", "<|many|>", "<|wait|>")
        ),
    ),
    "messages with recipients and tags": (
        dict,
        template(
            thought(" to=self<|body|>", "<|more|><|from|>bot")
            + said(" to={{ 'aside' if calls else 'user' }}<|body|>", "{{ '<|more|><|from|>bot' if calls }}")
            + each(
                ' to=NAME<|body|><x:use tool="NAME">\n'
                + members('<x:arg key="{{ k }}">RAW</x:arg>\n')
                + "</x:use>",
                "<|more|><|from|>bot",
            )
            + "<|done|>",
            header="<|from|>bot",
        ),
    ),
    "padded parameters": (
        "qwen_xml",
        template(
            THINK
            + said("", "\n\n")
            + each(
                "<run>\n<function=NAME>\n"
                + members(
                    "<parameter={{ k }}>\n"
                    + "{{ v | tojson if v is mapping or (v is iterable and v is not string) else v }}\n"
                    + "</parameter>\n"
                )
                + "</function>\n</run>",
                "\n",
            )
            + "<|done|>"
        ),
    ),
    "keys and values, and no end token": (
        "glm_xml",
        template(
            THINK
            + "TEXT"
            + each("<run>NAME" + members("<arg_key>{{ k }}</arg_key><arg_value>RAW</arg_value>") + "</run>"),
            end="",
        ),
    ),
    "named parameters": (
        "minimax_xml",
        template(
            "<mull>\n{{ m.reasoning_content }}\n</mull>TEXT"
            + each(
                '<invoke name="NAME">\n'
                + members('<parameter name="{{ k }}">RAW</parameter>\n')
                + "</invoke>\n",
                "",
                "\n<runs>\n",
                "</runs>",
            )
            + "[e~[\n",
            prompt="<mull>\n",
        ),
    ),
    "parameters that say if they are strings": (
        "deepseek_xml",
        template(
            "</mull>TEXT"
            + each(
                '<｜DSML｜invoke name="NAME">\n'
                + members(
                    '<｜DSML｜parameter name="{{ k }}" string="{{ (v is string) | tojson }}">RAW'
                    + "</｜DSML｜parameter>\n"
                )
                + "</｜DSML｜invoke>\n",
                "",
                "\n\n<｜DSML｜calls>\n",
                "</｜DSML｜calls>",
            )
            + "<|done|>",
            prompt="</mull>",
        ),
    ),
    "sections within a message": (
        "kimi_k3_xml",
        template(
            "<|open|>think<|sep|>{{ m.reasoning_content }}<|close|>think<|sep|><|open|>reply<|sep|>"
            + "TEXT<|close|>reply<|sep|>"
            + each(
                '<|open|>call tool="NAME" index="{{ loop.index }}"<|sep|>'
                + members(
                    '<|open|>argument key="{{ k }}" type="{{ '
                    + by_type(**KINDS)
                    + ' }}"<|sep|>RAW<|close|>argument<|sep|>'
                )
                + "<|close|>call<|sep|>",
                "",
                "<|open|>tools<|sep|>",
                "<|close|>tools<|sep|>",
            )
            + "<|close|>message<|sep|><|done|>",
            prompt="<|open|>think<|sep|>",
        ),
    ),
    "nested tags that repeat their keys": (
        "minimax_m3_xml",
        template(
            "{% if m.reasoning_content %}"
            + THINK
            + "{% else %}</mull>{% endif %}TEXT"
            + each(
                ']<]minimax[>[<invoke name="NAME">{{ put(f.arguments) }}]<]minimax[>[</invoke>\n',
                "",
                "]<]minimax[>[<runs>\n",
                "]<]minimax[>[</runs>",
            )
            + "<|done|>",
            macros=NESTED_WITH_NAMES,
        ),
    ),
    "nested tags with types": (
        "cohere_xml",
        template(
            "TEXT"
            + each(
                '<use id="{{ c.id }}" name="NAME">'
                + members('<cofl:value name="{{ k }}" {{ put(v) }}')
                + "</use>",
                "",
                "<uses>",
                "</uses>",
            )
            + "<|done|>",
            macros=NESTED_WITH_TYPES,
        ),
    ),
    "tags of its own, with CDATA": (
        dict,
        template(
            "TEXT"
            + each(
                '<do what="NAME">'
                + members(
                    '<arg name="{{ k }}">{{ "<![CDATA[" + v + "]]>" if "<" in v | string else v }}</arg>'
                )
                + "</do>",
                "\n",
            )
            + "<|done|>"
        ),
    ),
    "tags of its own, with types": (
        dict,
        template(
            "TEXT"
            + each(
                "<do>NAME\n" + members("  <in {{ k }}:{{ " + by_type(**KINDS) + " }}>RAW</in>\n") + "</do>"
            )
            + "<|done|>"
        ),
    ),
    "keys as tags": (
        dict,
        template(
            "TEXT" + each('<do what="NAME">' + members("<{{ k }}>RAW</{{ k }}>") + "</do>") + "<|done|>"
        ),
    ),
    "gemma's quotes": ("gemma", quoting('<|"|>')),
    "quotes of its own": (dict, quoting("<escape>")),
    "python in single quotes": (
        "python",
        template(
            THINK
            + "TEXT"
            + each(
                "NAME("
                + members(
                    '{{ k }}={{ "\'" + v + "\'" if v is string else v | tojson if v is mapping else v }}',
                    ", ",
                )
                + ")",
                ", ",
                "<|calls|>[",
                "]<|called|>",
            )
            + "<|done|>"
        ),
    ),
    "bare python": (
        "python",
        template(
            "TEXT"
            + each("NAME(" + members("{{ k }}={{ v | tojson }}", ", ") + ")", ", ", "[", "]")
            + "<|done|>"
        ),
    ),
}


def learnt(name):
    return ChatFormat.from_template(TEMPLATES[name][1], **VARIABLES)


def rendered(text, tools, messages, **variables):
    given = {"tools": tool_schemas(tools), "chat_template": text, **VARIABLES, **variables}
    return render_jinja_template([[{"role": "user", "content": "Go."}, *messages]], **given)[0][0]
