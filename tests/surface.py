"""The public surface of tokendex: each name, what kind of thing it is, and how it is called.

Run as a script, it describes whichever tokendex Python imports. A release's fixture is made from its
checkout, which for 0.1.0 is commit c5a9bfc:

    PYTHONPATH=RELEASE python tests/surface.py > tests/fixtures/surface-VERSION.json
"""

import ast
import importlib
import inspect
import json
import re
import tempfile
from collections import namedtuple

import click

MODULES = [
    "tokendex",
    "tokendex.cache",
    "tokendex.processors",
    "tokendex.processors.vllm",
    "tokendex.structures",
]
SPECIAL_METHODS = {"__call__", "__len__"}
INTERNAL_CONSTRUCTORS = {"tokendex.Answer", "tokendex.Index", "tokendex.Matcher"}


def describe():
    """By dotted name or command, a kind and then the words of a signature: ["function", "a", "*", "b=1"]."""
    from tokendex.cli import main

    surface, samples = {}, _samples()
    for module_name in MODULES:
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if error.name != module_name:
                raise
            continue  # A release may be older than a module.
        surface[module_name] = ["module"]
        for name in module.__all__:
            path, value = f"{module_name}.{name}", getattr(module, name)
            if inspect.isclass(value):
                surface |= _class(path, value) | _members(path, value, samples.get(name, value))
            else:
                surface[path] = _callable("function", value)
    stats = samples["IndexCache"].stats
    surface |= _members("tokendex.IndexCache.stats", type(stats), stats)
    surface["$ tokendex"] = _command(main)
    return surface | {f"$ tokendex {name}": _command(each) for name, each in main.commands.items()}


def _samples():
    """Instances, for the attributes that a class does not show."""
    import tokendex
    from tokendex import processors

    vocabulary = tokendex.Vocabulary([b"1", b""], [1])
    with tempfile.TemporaryDirectory() as folder:
        cache = tokendex.IndexCache(folder)
    errors = [getattr(tokendex, name)("") for name in tokendex.__all__ if name.endswith("Error")]
    samples = [vocabulary, cache, tokendex.compile_index("1", vocabulary), processors.Sampler([]), *errors]
    return {type(sample).__name__: sample for sample in samples}


def _class(path, cls):
    if issubclass(cls, Exception):
        bases = [base.__name__ for base in cls.__mro__[1:-2]]
        signature = _words(cls) if inspect.isfunction(cls.__init__) else ["*args"]
        return {path: ["class", *signature]} | {f"{path} as {base}": ["base"] for base in bases}
    return {path: ["class", *([] if path in INTERNAL_CONSTRUCTORS else _words(cls))]}


def _members(path, cls, sample):
    inherited = {name for base in cls.__mro__ if base.__module__ == "builtins" for name in dir(base)}
    members = {}
    for name in sorted({*dir(sample), *getattr(cls, "__dataclass_fields__", ())} - inherited):
        if name.startswith("_") and name not in SPECIAL_METHODS:
            continue
        member = getattr(cls, name, None)
        if not callable(member):
            members[f"{path}.{name}"] = ["attribute"]
        elif isinstance(inspect.getattr_static(cls, name), classmethod | staticmethod):
            members[f"{path}.{name}"] = _callable("class method", member)
        else:
            kind, _self, *words = _callable("method", member)
            members[f"{path}.{name}"] = [kind, *(words[1:] if words[:1] == ["/"] else words)]
    return members


def _callable(kind, function):
    return [f"async {kind}" if inspect.iscoroutinefunction(function) else kind, *_words(function)]


def _words(function):
    words, previous = [], None
    for each in _signature(function).parameters.values():
        if previous == each.POSITIONAL_ONLY and each.kind != previous:
            words.append("/")
        is_options = each.kind == each.VAR_KEYWORD and "SchemaOptions" in str(each.annotation)
        is_keyword = is_options or each.kind == each.KEYWORD_ONLY
        if is_keyword and not any(word.startswith("*") for word in words):
            words.append("*")
        if is_options:
            from tokendex.frontends.schema.options import DEFAULTS

            words += [f"{name}={default!r}" for name, default in DEFAULTS.items()]
        else:
            words.append(str(each.replace(annotation=each.empty)))
        previous = each.kind
    return [*words, "/"] if previous == inspect.Parameter.POSITIONAL_ONLY else words


def _signature(function):
    if not hasattr(function, "__nb_signature__"):
        return inspect.signature(function)
    # nanobind gives a signature only as text, in the first line of the docstring.
    definition = ast.parse(f"def {function.__doc__.splitlines()[0]}: pass").body[0]
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return inspect.signature(eval(f"lambda {ast.unparse(definition.args)}: None"))


def _command(command):
    """A command is a call too. Its arguments are positional, and its flags are keywords."""
    arguments, flags = [], []
    for each in command.params:
        given = each.to_info_dict()["default"]
        if given is False:  # Versions of click differ in what they report for a flag that is off.
            given = None
        default = "" if each.required else f"={given!r}"
        if isinstance(each, click.Argument):
            arguments.append(f"*{each.name}" if each.nargs == -1 else each.name + default)
        else:
            value = "" if each.is_flag else f" <{each.type.name.split()[0]}>{'...' * each.multiple}"
            flags += [flag + value + default for flag in each.opts + each.secondary_opts]
    starred = [argument for argument in arguments if argument.startswith("*")] or ["*"]
    single = [argument for argument in arguments if argument not in starred]
    return ["command", *single, "/", *starred, *flags]


# `position` is None unless it can be passed by position, and `default` is None where it is required.
Parameter = namedtuple("Parameter", "name position is_keyword default")


def _parameters(words):
    parameters, is_positional = [], True
    for place, word in enumerate(words):
        if word.startswith("*"):
            is_positional = False
        elif word != "/":
            name, _, default = word.partition("=")
            position = len(parameters) if is_positional else None
            parameters.append(Parameter(name, position, "/" not in words[place:], default or None))
    return parameters


def _stars(words):
    return {stars[1] for word in words if (stars := re.match(r"(\*+)\w", word))}


def _changed_calls(released, present):
    """Why some call that fits the released signature would fail now, or mean something else."""
    new = _parameters(present)
    by_name = {each.name: each for each in new if each.is_keyword}
    by_position = {each.position: each for each in new}
    kept = set()
    for old in _parameters(released):
        now = by_name.get(old.name) if old.is_keyword else by_position.get(old.position)
        kept.add(now)
        if now is None:
            yield f"no longer takes {old.name}"
        elif old.position not in (None, now.position):
            yield f"no longer takes {old.name} as argument {old.position + 1}"
        elif old.default not in (None, now.default):
            yield f"no longer has {old.name}={old.default}"
    for added in new:
        if added not in kept and added.default is None:
            yield f"now requires {added.name}"
        elif added not in kept and added.position is not None and "*" in _stars(released):
            yield f"now gives {added.name} what went to its *args"
    for stars in sorted(_stars(released) - _stars(present)):
        yield f"no longer takes {stars}args"


def breaks(released, present):
    """Each way in which a program for the released surface could fail on the present one."""
    found = []
    for name, (kind, *words) in released.items():
        if name not in present:
            found.append(f"{name} is gone")
        elif present[name][0] != kind:
            found.append(f"{name} is no longer of the kind '{kind}'")
        else:
            found += [f"{name} {change}" for change in _changed_calls(words, present[name][1:])]
    return found


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in describe().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
