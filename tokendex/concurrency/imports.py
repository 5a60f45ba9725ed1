"""Lets a forked child import the modules that its parent's other threads were importing.

Those threads do not exist in the child, so it would wait for their modules' locks for ever. A fork cannot
wait for them instead: by then it holds the lock of `logging`, which a module may need as it is imported.
"""

from __future__ import annotations

import copy
import sys
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class _Unfinished:
    """Finds and loads half-run modules. Each runs again in its own namespace, which holds its submodules."""

    def __init__(self) -> None:
        self.modules: dict[str, Any] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        spec: Any = copy.copy(self.modules[name].__spec__)
        spec.loader, spec._uninitialized_submodules = self, []
        return spec  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> Any:
        return self.modules[spec.name]

    def exec_module(self, module: Any) -> None:
        del self.modules[module.__spec__.name]
        module.__spec__.loader = module.__loader__
        module.__loader__.exec_module(module)


_unfinished = _Unfinished()


def reopen_unfinished_imports() -> None:
    locks = sys.modules["_frozen_importlib"]._module_locks  # Python has no public way to these.
    for name, reference in list(locks.items()):
        if (lock := reference()) is None or lock.owner == threading.get_ident():
            continue
        del locks[name]
        if (module := sys.modules.get(name)) is None:
            continue
        parent, _, own_name = name.rpartition(".")
        if getattr(getattr(module, "__spec__", None), "_initializing", False):
            _unfinished.modules[name] = sys.modules.pop(name)
        elif package := sys.modules.get(parent) or _unfinished.modules.get(parent):
            vars(package).setdefault(own_name, module)  # The last step of an import.
    if _unfinished.modules and _unfinished not in sys.meta_path:
        sys.meta_path.insert(0, _unfinished)
