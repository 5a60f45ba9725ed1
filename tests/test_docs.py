"""Run the examples of the README and of the manual.

A page's `python` blocks run in order in one process, and its `sh` blocks in bash, in an empty folder. A block
with a `title` is first written to that file. What uses no model runs without torch.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
USES_A_MODEL = re.compile(r"\btorch|pipeline|AutoModel|Generator|tokendex generate")
RUN_ELSEWHERE = {"llama-cpp.md"}  # By scripts/test-llama-cpp, which has that engine.


def torch_if_needed(code):
    hidden = [str(ROOT / "tests/without_torch"), str(ROOT)]
    return {} if USES_A_MODEL.search(code) else {"PYTHONPATH": os.pathsep.join(hidden)}


def program(page):
    lines = ["import os, pathlib, subprocess"]
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            lines.append(f"pathlib.Path({title!r}).parent.mkdir(parents=True, exist_ok=True)")
            lines.append(f"pathlib.Path({title!r}).write_text({code!r}, encoding='utf-8')")
        elif language == "python":
            lines.append(code)
        elif language == "sh":
            command = ["bash", "-euo", "pipefail", "-c", code]
            lines.append(
                f"subprocess.run({command!r}, check=True, env=os.environ | {torch_if_needed(code)!r})"
            )
    return "\n".join(lines) if len(lines) > 1 else None


def run_page(page, folder):
    (folder / "page.py").write_text(program(page), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "TOKENDEX_CACHE_DIR": str(folder / "default-cache")}
    environment |= torch_if_needed(program(page))
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in RUN_ELSEWHERE and program(page)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path):
    run_page(page, tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub("`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []
