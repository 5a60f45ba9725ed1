"""Every path that applies masks gives the same logits."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.generation.masking_cases import DEVICE, DTYPES, batch, check
from tokendex.generation.masking import device, masked
from tokendex.generation.masks import from_flags

CPU = torch.device("cpu")
SHAPES = [(5000, 5000), (4999, 5120), (5000, 4001), (7, 100)]
ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("size", "width"), SHAPES)
@pytest.mark.filterwarnings("error:tokendex cannot run")
def test_tensors(size, width, dtype):
    check(masked, size, width, dtype)
    check(device.mask_on_device, size, width, dtype, DEVICE)
    check(device.MaskTable(DEVICE, width, device.apply_with_torch).apply, size, width, dtype, DEVICE)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_numpy_arrays(dtype):
    check(lambda logits, masks: torch.from_numpy(masked(logits.numpy(), masks)), 4999, 5120, dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_result_is_not_touched_by_a_later_call(dtype):
    logits, masks, _ = batch(5000, 5000, dtype)
    first = masked(logits, masks)
    kept = first.clone()
    masked(logits + 1, masks[::-1])
    torch.testing.assert_close(first, kept, rtol=0, atol=0, equal_nan=True)


def test_gradients_reach_the_allowed_scores():
    logits = torch.zeros(1, 3, requires_grad=True)
    masked(logits, [from_flags(np.array([True, False, True]))]).exp().sum().backward()
    assert logits.grad.tolist() == [[1, 0, 1]]


def test_logits_on_another_device_stay_there_and_are_never_read():
    logits, masks, _ = batch(100, 100, torch.float16)
    out = masked(logits.to("meta"), masks)  # a meta tensor has no data, so any read would raise
    assert (out.device.type, out.dtype, out.shape) == ("meta", torch.float16, logits.shape)


def test_a_mask_is_uploaded_once():
    logits, masks, _ = batch(5000, 5000, torch.float32)
    table = device.MaskTable(CPU, 5000, device.apply_with_torch)
    table.apply(logits, masks)
    writes = table.words._version
    table.apply(logits, masks[::-1])
    assert 0 < writes == table.words._version


def test_a_small_table_evicts_and_stays_right_across_threads():
    with torch.inference_mode():
        table = device.MaskTable(DEVICE, 5000, device.apply_with_torch, max_bytes=3000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda size: check(table.apply, size, 5000, torch.float32, DEVICE), range(4990, 4998)))
    assert table.words.nbytes <= 3000


def test_a_kernel_that_cannot_run_warns_once_and_plain_torch_takes_over(monkeypatch):
    monkeypatch.setattr(device, "_has_kernel", lambda _: True)  # Triton cannot launch on these CPU tensors
    monkeypatch.setattr(device, "_table", device._table.__wrapped__)
    monkeypatch.setattr(device, "_kernel_failed", threading.Event())
    with pytest.warns(RuntimeWarning, match="cannot run its Triton kernel") as warnings:
        check(device.mask_on_device, 100, 123, torch.float32)
    assert len(warnings) == 1


def interpret(program):
    # Triton reads the variable when it is imported, hence a process of its own.
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    return subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=ROOT, text=True)


@pytest.mark.slow
def test_the_kernel_under_tritons_interpreter():
    program = """
import warnings
import torch
from tests.generation.masking_cases import DTYPES, check
from tokendex.generation.masking import device, kernel

warnings.filterwarnings("error", "tokendex")
device._has_kernel = lambda _: True
device.apply_with_torch = None
for dtype in DTYPES:
    check(device.mask_on_device, 4999, 5120, dtype)
check(device.mask_on_device, 7, 100, torch.float32)
check(device.mask_on_device, 9000, 2 * kernel.BLOCK, torch.float32)
"""
    interpret(program)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("name", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)])
def test_the_kernel_compiles_for_a_real_gpu(name, dtype, monkeypatch, tmp_path):
    """The interpreter accepts Python that the compiler does not. Compiling needs no GPU."""
    import triton
    from triton.backends.compiler import GPUTarget

    from tokendex.generation.masking import kernel

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = kernel.constants(dtype)
    types = [f"*{name}"] * 2 + ["*i32"] * 2 + ["i32"] * 3 + ["constexpr"] * len(constants)
    signature = dict(zip(kernel.mask_kernel.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(kernel.mask_kernel, signature, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=kernel.OPTIONS)
    assert compiled.asm["cubin"].startswith(b"\x7fELF")


@pytest.mark.slow
def test_the_gpu_benchmark_needs_only_torch_and_triton():
    program = """
import runpy, sys
for name in ["cloudpickle", "click", "platformdirs", "tqdm", "transformers", "tokenizers", "xgrammar"]:
    sys.modules[name] = None
sys.argv = ["gpu_masks.py", "--smoke"]
runpy.run_path("benchmarks/gpu_masks.py", run_name="__main__")
"""
    assert "speed-up" in interpret(program)
