"""What scripts/test-servers runs: start a server, send it each case, restart it, and send them again."""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from cases import ALONE, BATCH, Client
from launch import running


def passes(case, client):
    try:
        print(f"  ok      {case.__name__}: {case(client)!r:.260}\n", end="", flush=True)
    except Exception as error:
        print(f"  FAILED  {case.__name__}: {error!r:.600}\n", end="", flush=True)
        return False
    return True


def serve(server, name, arguments, cache, alone, closes):
    """Whether all passed, and how many look-ups of the batch ended in each way."""
    look_ups, start = cache / f"{name}.jsonl", time.monotonic()
    variables = {"TOKENDEX_CACHE_DIR": str(cache / "cache"), "TOKENDEX_LOG": str(look_ups)}
    if closes:
        variables["TOKENDEX_CLOSE_WITHIN_MAX_TOKENS"] = "1"
    with running(server, arguments, variables, f"build/servers/{server}-{name}.log") as url:
        print(f"{server} {version(server)}, {name}: up in {time.monotonic() - start:.0f} s", flush=True)
        client = Client(server, url, closes)
        with ThreadPoolExecutor(len(BATCH)) as pool:
            results = list(pool.map(passes, BATCH, [client] * len(BATCH)))
        outcomes = [json.loads(line)["outcome"] for line in look_ups.read_text().splitlines()]
        results += [passes(case, client) for case in alone]
    print(f"  {len(outcomes)} look-ups, of which {outcomes.count('miss')} compiled", flush=True)
    return all(results), outcomes


def main(server, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        cold, compiled = serve(server, "start", [], Path(folder), ALONE[server], closes=False)
        warm, found = serve(server, "restart", arguments, Path(folder), [], closes=True)
    passed = cold and warm and "miss" in compiled and bool(found) and "miss" not in found
    print("passed" if passed else "FAILED")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
