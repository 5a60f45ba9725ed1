"""The entry points, and what a server that did not ask for tokendex pays for them."""

import os
import pkgutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_each_server_has_an_entry_point():
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["entry-points"]
    assert set(groups) == {"vllm.general_plugins", "sglang.srt.plugins"}
    assert all(callable(pkgutil.resolve_name(group["tokendex"])) for group in groups.values())


@pytest.mark.parametrize("value", ["", "0", "off"])
def test_a_vllm_that_did_not_ask_loads_one_small_module(value):
    code = (
        "import sys; a = {*sys.modules}; import _tokendex_plugins as p; p.vllm(); print(*{*sys.modules} - a)"
    )
    environment = os.environ | {"TOKENDEX_VLLM": value}
    names = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, text=True
    ).split()
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"_tokendex_plugins"}


def test_a_vllm_without_the_hooks_does_not_start(monkeypatch):
    monkeypatch.setenv("TOKENDEX_VLLM", "1")
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(RuntimeError, match=r"tested on vLLM 0\.35\. .* unset TOKENDEX_VLLM"):
        pkgutil.resolve_name("_tokendex_plugins:vllm")()
