"""Lets SGLang's wheel for GPUs start on a CPU, where a text model calls little of these packages."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from unittest.mock import MagicMock

ABSENT = "sgl_kernel", "torchvision", "sglang.srt.multimodal.exact_gpu_image_preprocess"


class StandIn(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        import sglang_kernels

        return getattr(sglang_kernels, name, None) or MagicMock(name=name)


class Finder:
    def find_spec(self, name, path, target=None):
        if not name.startswith(ABSENT):
            return None
        # transformers would use them, so it must go on finding them absent. It remembers the answer.
        if sys._getframe(2).f_code.co_name == "find_spec":
            return None
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        from transformers.utils import is_torchvision_available

        is_torchvision_available()
        return StandIn(spec.name)

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, Finder())
