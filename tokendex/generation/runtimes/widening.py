"""Half precision on an x86 processor that has no instructions for it.

There torch multiplies a matrix by each position in turn, so ten positions cost nearly ten passes. To widen
the weights to single precision, a block at a time, costs about one pass for any number of positions. Torch
also sums in single precision, so the results differ only as they do with the size of a pass.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

_INSTRUCTIONS = {torch.bfloat16: ("avx512_bf16", "amx_bf16"), torch.float16: ("avx512_fp16", "amx_fp16")}
_LEAST_POSITIONS = 4
_BLOCK = 1 << 20  # Weights. So many stay in the processor's cache between their widening and their use.


@functools.cache
def has_native_arithmetic(dtype: torch.dtype) -> bool:
    if not hasattr(torch.cpu, "get_capabilities"):  # An older torch tells no more than this.
        return dtype == torch.bfloat16 and torch.backends.cpu.get_cpu_capability() == "AVX512"
    found = torch.cpu.get_capabilities()
    return any(found.get(name) for name in _INSTRUCTIONS.get(dtype, ()))


def widening(model: Any, positions: int) -> AbstractContextManager[Any]:
    """For one pass. It holds in this thread alone, and changes nothing in the model."""
    if positions >= _LEAST_POSITIONS and is_widened(model.dtype) and model.device.type == "cpu":
        return _Widening()
    return nullcontext()


@functools.cache
def is_widened(dtype: torch.dtype) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and dtype in _INSTRUCTIONS and not has_native_arithmetic(dtype)


class _Widening(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs and _gains(args[0], args[1]):
            return _wide_linear(*args)
        if func is torch.addmm and not kwargs and _gains(args[1], args[2]):  # GPT-2's layers.
            return _wide_linear(args[1], args[2].T, args[0])
        return func(*args, **(kwargs or {}))


def _gains(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    is_ordinary = type(weight) is torch.nn.Parameter and weight.dtype in _INSTRUCTIONS and weight.ndim == 2
    return is_ordinary and inputs.numel() >= _LEAST_POSITIONS * inputs.shape[-1]


def _wide_linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """With the weights on the left, each thread multiplies the rows that it has just widened."""
    positions = inputs.float().flatten(end_dim=-2).T
    rows = max(_BLOCK // weight.shape[1], 64)
    parts = [block.float() @ positions for block in torch.split(weight, rows)]
    product = (parts[0] if len(parts) == 1 else torch.cat(parts)).T
    biased = product if bias is None else product + bias
    return biased.to(inputs.dtype, memory_format=torch.contiguous_format).view(*inputs.shape[:-1], -1)
