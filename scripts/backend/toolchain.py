"""Choose a C++ compiler, and build the core of a checkout in place. `scripts/build` runs this file."""

import filecmp
import functools
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ZIG = "ziglang>=0.17.1,<0.18"
MODULE = "_core" + sysconfig.get_config_var("EXT_SUFFIX")

# GCC 11 and Clang 16 are the first with all of the C++20 that the core uses.
PROBE = """
#include <bit>
#include <span>
#if defined(__clang__) ? __clang_major__ < 16 : defined(__GNUC__) && __GNUC__ < 11
#error too old
#endif
int main() { return std::popcount(std::span<int>().size()); }
"""


def compiles(compiler: str, *flags: str) -> bool:
    """Whether this compiler can build and link a C++20 program."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.cpp").write_text(PROBE)
        command = [compiler, "-std=c++20", *flags, "probe.cpp"]
        return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


@functools.cache
def system_compiler() -> str | None:
    """`CXX`, or else the first suitable compiler on the path."""
    if chosen := os.environ.get("CXX"):
        return chosen
    found = filter(None, map(shutil.which, ["c++", "g++", "clang++"]))
    return next(filter(compiles, found), None)


def needs_zig() -> bool:
    # On Windows, CMake finds Visual Studio, which is not on the path.
    return os.name == "posix" and system_compiler() is None


def zig_compiler(folder: Path) -> str:
    """Write a script into the folder that runs Zig as a C++ compiler."""
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        sys.exit(f"tokendex needs a C++20 compiler. Set CXX to one, or run: pip install '{ZIG}'")
    zig = shlex.quote(str(Path(spec.origin).with_name("zig")))
    script = folder / "zig-c++"
    # Zig would otherwise use every instruction that this processor has.
    script.write_text(f'#!/bin/sh\nexec {zig} c++ -mcpu=baseline "$@"\n')
    script.chmod(0o755)
    return str(script)


def run(*command: str | Path) -> None:
    """Run a command, and show its output only if it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(done.stdout)


def configure(folder: Path, compiler: str | None, *options: str) -> None:
    """Set up a build folder, unless it is set up in this way already."""
    import cmake
    import nanobind
    import ninja

    command = [
        str(Path(cmake.CMAKE_BIN_DIR, "cmake")),
        *("-S", str(ROOT), "-B", str(folder), "-G", "Ninja"),
        f"-DCMAKE_MAKE_PROGRAM={Path(ninja.BIN_DIR, 'ninja')}",
        f"-DPython_EXECUTABLE={Path(sys.executable).with_name('python')}",
        f"-Dnanobind_DIR={nanobind.cmake_dir()}",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        *options,
    ]
    stamp, settings = folder / "settings.json", json.dumps([compiler, MODULE, command])
    if not stamp.exists() or stamp.read_text() != settings:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if compiler:
            os.environ["CXX"] = compiler
        run(*command)
        stamp.write_text(settings)


def build_in_place() -> None:
    """Bring `tokendex/_core` up to date with `core/`."""
    build = ROOT / "build"
    build.mkdir(exist_ok=True)
    folder = build / "release"
    configure(folder, zig_compiler(build) if needs_zig() else system_compiler(), "-DCMAKE_BUILD_TYPE=Release")
    import ninja

    if subprocess.run([Path(ninja.BIN_DIR, "ninja"), "--quiet", "-C", folder], stdout=sys.stderr).returncode:
        sys.exit(1)
    built, placed = folder / MODULE, ROOT / "tokendex" / MODULE
    if not placed.exists() or not filecmp.cmp(built, placed):
        # A rename, since a running process may have the old file mapped.
        os.replace(shutil.copy2(built, placed.with_suffix(".new")), placed)


if __name__ == "__main__":
    if sys.argv[1:] == ["requirements"]:
        print(ZIG if needs_zig() else "")
    else:
        build_in_place()
