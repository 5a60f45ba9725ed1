"""Choose a C++ compiler, and build the core of a checkout under build/. The scripts run this file."""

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
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
MODULE = "_core" + sysconfig.get_config_var("EXT_SUFFIX")
ZIG = "ziglang>=0.17.1,<0.18"
ZIG_FLAGS = [
    # By default Zig uses every instruction that this processor has.
    "-mcpu=baseline",
    # Zig compiles its libc++ once for each set of these. So CMake's probes get the module's.
    *("-O3", "-fPIC", "-s"),
    # Zig turns libc++'s checks off in two ways. CMakeLists.txt sets the mode.
    "-U_LIBCPP_HARDENING_MODE",
    "-U_LIBCPP_ASSERTION_SEMANTIC_DEFAULT",
    "-D_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_HARDENING_DEPENDENT",
]

PROBE = """
#include <bit>
#include <span>
#if defined(__clang__) ? __clang_major__ < 16 : __GNUC__ < 11
#error The core needs GCC 11 or Clang 16.
#endif
int main() { return std::popcount(std::span<int>().size()); }
"""


def first_suitable(names: Iterable[str], *flags: str) -> str | None:
    """The first of these compilers that can build and link a C++20 program with these flags."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.cpp").write_text(PROBE)
        for compiler in filter(None, map(shutil.which, names)):
            command = [compiler, "-std=c++20", *flags, "probe.cpp"]
            if subprocess.run(command, cwd=folder, capture_output=True).returncode == 0:
                return compiler
    return None


@functools.cache
def system_compiler() -> str | None:
    if os.name == "nt":
        return None  # CMake finds Visual Studio, which is not on the path. A g++ there would be MinGW's.
    return os.environ.get("CXX") or first_suitable(["c++", "g++", "clang++"])


def sanitizing_compiler() -> str | None:
    names = ["clang++", *(f"clang++-{version}" for version in range(30, 15, -1))]
    return first_suitable(names, "-fsanitize=address,undefined")


def needs_zig() -> bool:
    return os.name == "posix" and system_compiler() is None


def requirements() -> list[str]:
    return [ZIG] if needs_zig() else []


def cmake_tools(folder: Path) -> dict[str, str]:
    """The CMake variables that choose the compiler. Zig's are scripts, which go into the folder."""
    if not needs_zig():
        compiler = system_compiler()
        return {"CMAKE_CXX_COMPILER": compiler} if compiler and not os.environ.get("CXX") else {}
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        install = f"{sys.executable} -m pip install '{ZIG}'"
        sys.exit(f"tokendex needs a C++20 compiler. Set CXX to one, or run: {install}")
    zig = shlex.quote(str(Path(spec.origin).with_name("zig")))

    def script(tool: str, *flags: str) -> str:
        path = folder / f"zig-{tool}"
        path.write_text(f'#!/bin/sh\nexec {zig} {tool} {shlex.join(flags)} "$@"\n')
        path.chmod(0o755)
        return str(path)

    return {
        "CMAKE_CXX_COMPILER": script("c++", *ZIG_FLAGS),
        "CMAKE_AR": script("ar"),
        "CMAKE_RANLIB": script("ranlib"),
    }


def build(name: str, variables: dict[str, str], *targets: str) -> Path:
    """Bring targets in build/NAME up to date. It starts afresh if it was set up in another way."""
    import cmake
    import nanobind
    import ninja

    folder, ninja_program = BUILD / name, str(Path(ninja.BIN_DIR, "ninja"))
    variables = {
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_MAKE_PROGRAM": ninja_program,
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": nanobind.cmake_dir(),
        **variables,
    }
    configure = [str(Path(cmake.CMAKE_BIN_DIR, "cmake")), "-S", str(ROOT), "-B", str(folder), "-G", "Ninja"]
    configure += [f"-D{variable}={value}" for variable, value in variables.items()]
    stamp = folder / "settings.json"
    settings = json.dumps([configure, MODULE, *map(os.environ.get, ["CXX", "CXXFLAGS", "LDFLAGS"])])
    if not stamp.exists() or stamp.read_text() != settings:
        print(f"Building the core in build/{name} ...", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        if subprocess.run(configure, stdout=subprocess.DEVNULL).returncode:
            sys.exit(1)
        stamp.write_text(settings)
    if subprocess.run([ninja_program, "--quiet", "-C", folder, *targets], stdout=sys.stderr).returncode:
        sys.exit(1)
    return folder


def one_at_a_time(name: str):
    from filelock import FileLock

    BUILD.mkdir(exist_ok=True)
    return FileLock(BUILD / f"{name}.lock")


def build_release(target: str) -> Path:
    return build("release", {"CMAKE_BUILD_TYPE": "Release", **cmake_tools(BUILD)}, target)


def build_in_place() -> None:
    """Bring the module in tokendex/ up to date with core/."""
    with one_at_a_time("release"):
        built = build_release("_core") / MODULE
        placed = ROOT / "tokendex" / MODULE
        if not placed.exists() or not filecmp.cmp(built, placed):
            # A rename, since a running process may have the old file mapped.
            os.replace(shutil.copy2(built, placed.with_suffix(".new")), placed)


def build_sanitized(target: str) -> str:
    """Build a target with the sanitizers, and return the compiler."""
    compiler = sanitizing_compiler()
    if compiler is None:
        sys.exit(
            "This needs Clang 16 or newer with its runtimes. On Debian: clang-19 libclang-rt-19-dev llvm-19"
        )
    with one_at_a_time("sanitized"):
        variables = {"CMAKE_CXX_COMPILER": compiler, "TOKENDEX_SANITIZE": "ON", "TOKENDEX_UNITY": "ON"}
        build("sanitized", variables, target)
    return compiler


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["requirements"]:
            print(*requirements())
        case ["release"]:
            build_in_place()
        case ["test-core", *name]:
            with one_at_a_time("release"):
                tests = build_release("test_core") / "test_core"
            sys.exit(subprocess.run([tests, *name]).returncode)
        case ["can-sanitize"]:
            sys.exit(sanitizing_compiler() is None)
        case ["sanitized", target]:
            print(build_sanitized(target))
        case _:
            sys.exit(
                "Usage: toolchain.py requirements | release | test-core | can-sanitize | sanitized TARGET"
            )
