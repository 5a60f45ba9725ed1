"""Start a server on this CPU, and stop it with all its processes."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST = "127.0.0.1"
COMMANDS = {
    "vllm": f"""vllm.entrypoints.cli.main serve {MODEL} --enforce-eager --max-model-len 1024 --max-num-seqs 16
        --max-num-batched-tokens 1024 --enable-auto-tool-choice --tool-call-parser hermes
        --worker-extension-cls vllm_kernels.Extension --kernel-config.enable_jit_warmup false
        --logits-processors tokendex.processors.vllm:TokendexLogitsProcessor""",
    "sglang": f"""sglang.launch_server --model-path {MODEL} --grammar-backend tokendex --device cpu
        --attention-backend torch_native --context-length 1024 --max-total-tokens 16384 --dtype float32
        --skip-server-warmup --tool-call-parser qwen""",
}
VARIABLES = {
    "vllm": {
        "TOKENDEX_VLLM": "1",
        "TRITON_INTERPRET": "1",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_HOST_IP": HOST,
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_TARGET_DEVICE": "cpu",
    },
    "sglang": {
        "SGLANG_HOST_IP": HOST,
        "SGLANG_USE_CPU_ENGINE": "1",
    },
}
SHARED = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
START_SECONDS = 600


@contextlib.contextmanager
def running(server, arguments, variables, log):
    """Gives the URL of its OpenAI API."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        *COMMANDS[server].split(),
        "--host",
        HOST,
        "--port",
        str(port),
        *arguments,
    ]
    environment = os.environ | SHARED | VARIABLES[server] | variables
    environment["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).with_name('cpu') / server}"
    with open(log, "w") as out:
        process = subprocess.Popen(command, env=environment, stdout=out, stderr=out, start_new_session=True)
    try:
        url = f"http://{HOST}:{port}/v1"
        _wait_for(url, process, log)
        yield url
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _wait_for(url, process, log):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/models", timeout=5):
            return
        time.sleep(1)
    sys.exit(f"The server did not start. See {log}.")
