"""Start a server on this CPU, watch it, and stop it with all its processes."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

import psutil
from prometheus_client.parser import text_string_to_metric_families

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST = "127.0.0.1"
# In float32, the size of a pass hardly moves the logits, so greedy replies can be compared.
COMMANDS = {
    "vllm": f"""vllm.entrypoints.cli.main serve {MODEL} --enforce-eager --max-model-len 1024 --max-num-seqs 16
        --max-num-batched-tokens 1024 --dtype float32 --enable-auto-tool-choice --tool-call-parser hermes
        --worker-extension-cls vllm_kernels.Extension""",
    "sglang": f"""sglang_on_cpu --model-path {MODEL} --device cpu --attention-backend torch_native
        --context-length 1024 --max-total-tokens 16384 --max-running-requests 16 --dtype float32
        --skip-server-warmup --sleep-on-idle --enable-metrics --tool-call-parser qwen""",
}
OURS = {
    "vllm": ["--logits-processors", "tokendex.processors.vllm:TokendexLogitsProcessor"],
    "sglang": ["--grammar-backend", "tokendex"],
}
STOCK = {
    "vllm": ["--structured-outputs-config.backend", "xgrammar"],
    "sglang": ["--grammar-backend", "xgrammar"],
}
DRAFTS = {
    "vllm": ["--speculative-config", '{"method": "tokendex"}'],
    "sglang": ["--speculative-algorithm", "tokendex"],
}
# As long as ours.
NGRAMS = {
    "vllm": [
        "--speculative-config",
        '{"method": "ngram", "num_speculative_tokens": 8, "prompt_lookup_min": 1, "prompt_lookup_max": 5}',
    ],
    "sglang": ["--speculative-algorithm", "NGRAM", "--speculative-num-draft-tokens", "8"],
}
VARIABLES = {
    "vllm": {
        "TRITON_INTERPRET": "1",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # A single worker then runs in the engine's process.
        "VLLM_HOST_IP": HOST,
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_TARGET_DEVICE": "cpu",
    },
    "sglang": {"SGLANG_HOST_IP": HOST, "SGLANG_NATIVE_MOVE_KV_CACHE": "1", "SGLANG_USE_CPU_ENGINE": "1"},
}
SHARED = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
START_SECONDS = 600


class Running(NamedTuple):
    server: str
    url: str
    pid: int

    def counter(self, name):
        """Its sum over all labels on /metrics."""
        with urllib.request.urlopen(f"{self.url}/metrics", timeout=60) as page:
            families = text_string_to_metric_families(page.read().decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes())

    def mebibytes(self):
        return sum(process.memory_info().rss for process in self._processes()) / 2**20

    def _processes(self):
        first = psutil.Process(self.pid)
        return [first, *first.children(recursive=True)]


@contextlib.contextmanager
def running(server, arguments, variables, log, is_stock=False):
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *COMMANDS[server].split(), "--host", HOST, "--port", str(port)]
    command += [*(STOCK if is_stock else OURS)[server], *arguments]
    environment = (
        os.environ | SHARED | VARIABLES[server] | {"TOKENDEX_VLLM": str(int(not is_stock))} | variables
    )
    environment["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).with_name('cpu') / server}"
    with open(log, "w") as out:
        process = subprocess.Popen(command, env=environment, stdout=out, stderr=out, start_new_session=True)
    try:
        url = f"http://{HOST}:{port}"
        _wait_for(url, process, log)
        yield Running(server, url, process.pid)
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _wait_for(url, process, log):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/v1/models", timeout=5):
            return
        time.sleep(1)
    sys.exit(f"The server did not start. See {log}.")
