"""Which package may use which, and through what. Imports in functions and under TYPE_CHECKING count."""

import ast
import graphlib
from collections import defaultdict, namedtuple
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = "tokendex"
FRONT_ENDS = [f"frontends.{name}" for name in ("expression", "regex", "schema", "grammar", "tags")]
FOR_OLD_PICKLES = ["automaton", "expression"]  # None may import these.
# It may use any module and any private name. Others import its modules only once they meet old data.
MIGRATIONS = "migrations"
LOADED_APART = [f"{ROOT}.cache.admin"]  # No request needs it, so its package's `__init__.py` leaves it out.
# Each may import only from those before it.
ORDER = [
    *("errors", "concurrency", "_core", "tokenizers", "frontends", *FRONT_ENDS, "index", "cache"),
    *(
        "structures",
        "generation",
        "servers",
        "processors",
        "cli",
        MIGRATIONS,
        *FOR_OLD_PICKLES,
        "__init__",
        "__main__",
    ),
]
# A named tuple's members have an underscore, but are public.
NOT_PRIVATE = set(dir(namedtuple("Empty", "")))


def package_of(module):
    parts = module.split(".")[1:] or ["__init__"]
    return ".".join(parts[:2]) if parts[0] == "frontends" else parts[0]


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NOT_PRIVATE


def literal_argument(node, functions, position):
    """The string at this position, if the node calls one of these functions with one."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in functions:
        for argument in node.args[position : position + 1]:
            if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
                return argument.value
    return None


class Module:
    def __init__(self, path, source):
        self.path = path
        parts = [ROOT, *Path(path).with_suffix("").parts]
        self.folder = ".".join(parts[:-1])
        self.name = ".".join(parts).removesuffix(".__init__")
        self.package = package_of(self.name)
        self.nodes = list(ast.walk(ast.parse(source)))

    def references(self):
        """Each dotted name that it imports, or reaches from what it imports, with the line."""
        bound = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    first = alias.name.partition(".")[0]
                    bound[alias.asname or first] = alias.name if alias.asname else first
                    yield node.lineno, alias.name
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), self.folder)
                for alias in node.names:
                    bound[alias.asname or alias.name] = f"{origin}.{alias.name}"
                    yield node.lineno, f"{origin}.{alias.name}"
            elif name := literal_argument(node, {"import_module", "__import__"}, 0):
                yield node.lineno, resolve_name(name, self.folder)
        inner = {node.value for node in self.nodes if isinstance(node, ast.Attribute)}
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and node not in inner:
                first, _, rest = ast.unparse(node).partition(".")
                if first in bound:
                    yield node.lineno, f"{bound[first]}.{rest}"

    def members_defined(self):
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                if ast.unparse(node.value) in ("self", "cls"):
                    yield node.attr
            elif isinstance(node, ast.ClassDef):
                for statement in node.body:
                    if isinstance(statement, ast.Assign):
                        yield from map(ast.unparse, statement.targets)
                    elif isinstance(statement, ast.AnnAssign):
                        yield ast.unparse(statement.target)
                    elif hasattr(statement, "name"):
                        yield statement.name

    def members_used(self):
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                yield node.lineno, node.attr
            elif name := literal_argument(node, {"getattr", "setattr", "hasattr", "delattr"}, 1):
                yield node.lineno, name


class Layout:
    """Takes each file's source by its path within the package. Each check lists what breaks its rule."""

    def __init__(self, sources):
        self.modules = [Module(path, source) for path, source in sources.items()]
        names = {module.name for module in self.modules} | {ROOT, f"{ROOT}._core"}
        self.uses = []  # The module, the line, the module that it uses, and the names within that one.
        for module in self.modules:
            for line, name in module.references():
                parts = name.split(".")
                if parts[0] == ROOT:
                    size = max(n for n in range(1, len(parts) + 1) if ".".join(parts[:n]) in names)
                    self.uses.append((module, line, ".".join(parts[:size]), parts[size:]))
        self.crossings = [
            use
            for use in self.uses
            if len(ends := {package_of(use[2]), use[0].package}) == 2 and MIGRATIONS not in ends
        ]

    def imports_from_below(self):
        rank = {package: place for place, package in enumerate(ORDER)}
        return [f"{each.path} has no place in ORDER" for each in self.modules if each.package not in rank] + [
            f"{module.path}:{line} uses {target}"
            for module, line, target, _ in self.crossings
            if rank.get(package_of(target), -1) > rank.get(module.package, len(ORDER))
            or package_of(target) in FOR_OLD_PICKLES
        ]

    def imports_past_init(self):
        """A module that an `__init__.py` names in its `__all__` is part of that package's surface."""
        offered = {
            f"{module.name}.{name}"
            for module in self.modules
            for node in module.nodes
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
            for name in ast.literal_eval(node.value)
        }
        return [
            f"{module.path}:{line} uses {target}"
            for module, line, target, _ in self.crossings
            if target not in (ROOT, f"{ROOT}.{package_of(target)}", *offered, *LOADED_APART)
        ]

    def cycle(self):
        graph = defaultdict(set)
        for module, _, target, _ in self.uses:
            graph[module.name] |= {target} - {module.name}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            return error.args[1][::-1]
        return []

    def foreign_private_names(self):
        """Types are not inferred, so a member counts as a package's own if any of its classes has it."""
        owners = defaultdict(set)
        for module in self.modules:
            for name in module.members_defined():
                owners[name].add(module.package)
        found = [(module, line, name) for module, line, _, names in self.crossings for name in names] + [
            (module, line, name)
            for module in self.modules
            for line, name in module.members_used()
            if name in owners and module.package not in {*owners[name], MIGRATIONS}
        ]
        return sorted(
            {f"{module.path}:{line} uses {name}" for module, line, name in found if is_private(name)}
        )


CHECKS = Layout.imports_from_below, Layout.imports_past_init, Layout.cycle, Layout.foreign_private_names


@pytest.fixture(scope="module")
def layout():
    folder = Path(__file__).parents[1] / ROOT
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".pyi"))
    assert paths
    return Layout({path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths})


def test_a_package_imports_only_from_those_above_it(layout):
    assert layout.imports_from_below() == []


def test_a_package_imports_another_only_through_its_init(layout):
    assert layout.imports_past_init() == []


def test_no_modules_import_each_other_in_a_circle(layout):
    assert layout.cycle() == []


def test_no_package_uses_the_private_names_of_another(layout):
    assert layout.foreign_private_names() == []


TOY = {
    "__init__.py": "from tokendex.index import Index",
    "automaton/__init__.py": "",
    "index/__init__.py": "from tokendex.index.index import Index",
    "index/index.py": """
from tokendex import _core
class Index:
    _limit = 1
    _size: int
    def _load(self): self._tables = _core.Tables()
def _replace(): pass
""",
    "cache/__init__.py": "from tokendex.cache import disk",
    "cache/disk.py": "from tokendex.cache import keys",
    "cache/keys.py": "",
    "cli/__init__.py": "",
}


def failing(path, source):
    layout = Layout(TOY | {path: source})
    return [check for check in CHECKS if check(layout)]


@pytest.mark.parametrize(
    "source",
    [
        "from tokendex.index import Index",
        "import tokendex.index\ntokendex.index.Index",
        "from tokendex._core import Tables",
        "parts._replace(name='')",
        "tokenizer._of_another_library",
        "class Key:\n    def _load(self): return self._load",
    ],
)
def test_the_checks_pass_what_the_rules_allow(source):
    assert failing("cache/keys.py", source) == []


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("cache/keys.py", "import tokendex.cli"),
        ("cache/keys.py", "from tokendex import cli"),
        ("cache/keys.py", "from ..cli import main"),
        ("cache/keys.py", "def late():\n    from tokendex.cli import main"),
        ("cache/keys.py", "if TYPE_CHECKING:\n    from tokendex.cli import main"),
        ("cache/keys.py", "importlib.import_module('tokendex.cli')"),
        ("cache/keys.py", "from tokendex import Index"),
        ("__init__.py", "from tokendex.automaton import Limits"),
        ("unlisted/__init__.py", ""),
    ],
)
def test_an_import_from_below_is_found(path, source):
    assert failing(path, source) == [Layout.imports_from_below]


@pytest.mark.parametrize(
    "source",
    [
        "from tokendex.index.index import Index",
        "from tokendex.index import index",
        "import tokendex.index.index",
        "from tokendex import index\nindex.index.Index",
    ],
)
def test_an_import_past_an_init_is_found(source):
    assert failing("cache/keys.py", source) == [Layout.imports_past_init]


@pytest.mark.parametrize(
    "source",
    [
        "from . import disk",
        "from tokendex.cache import IndexCache",
        "def late():\n    from tokendex.cache.disk import Disk",
        "if TYPE_CHECKING:\n    from tokendex.cache.disk import Disk",
    ],
)
def test_a_circle_is_found(source):
    assert failing("cache/keys.py", source) == [Layout.cycle]


@pytest.mark.parametrize(
    "source",
    [
        "index._tables",
        "index._tables = None",
        "index._limit",
        "index._size",
        "get()._load()",
        "getattr(index, '_tables')",
        "from tokendex.index import _helper",
        "from tokendex import index\nindex._helper()",
    ],
)
def test_a_private_name_of_another_package_is_found(source):
    assert failing("cache/keys.py", source) == [Layout.foreign_private_names]
