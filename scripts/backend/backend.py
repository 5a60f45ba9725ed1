"""The build backend: scikit-build-core, with Zig as the compiler on a machine that has none."""

import tempfile
from pathlib import Path

import toolchain
from scikit_build_core import build as base
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

WITHOUT_CMAKE = {"wheel.cmake": "false"}


def get_requires_for_build_wheel(config_settings=None):
    return base.get_requires_for_build_wheel(config_settings) + toolchain.requirements()


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with tempfile.TemporaryDirectory() as folder:
        tools = {f"cmake.define.{name}": tool for name, tool in toolchain.cmake_tools(Path(folder)).items()}
        return base.build_wheel(wheel_directory, tools | (config_settings or {}), metadata_directory)


def get_requires_for_build_editable(config_settings=None):
    return ["cmake>=3.20", "filelock", "ninja>=1.11", *toolchain.requirements()]


def prepare_metadata_for_build_editable(metadata_directory, config_settings=None):
    return base.prepare_metadata_for_build_wheel(metadata_directory, WITHOUT_CMAKE)


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    """Build the module beside the sources, and install only a path to them. No import hook is involved."""
    toolchain.build_in_place()
    with tempfile.TemporaryDirectory() as folder:
        path_file = Path(folder, "tokendex.pth")
        path_file.write_text(f"{toolchain.ROOT}\n", encoding="utf-8")
        settings = {**WITHOUT_CMAKE, "wheel.packages": str(path_file)}
        return base.build_wheel(wheel_directory, settings, metadata_directory)
