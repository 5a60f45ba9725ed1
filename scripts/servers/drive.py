"""What scripts/test-servers runs: start a server in several ways, and send each its cases."""

import contextlib
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import replies
from cases import ALONE, BATCH, Client
from launch import DRAFTS, NGRAMS, running
from soak import soak
from tool_cases import try_parsers


class Trial:
    def __init__(self, server, arguments, folder):
        self.server, self.arguments, self.folder = server, arguments, folder
        self.failed = []

    def check(self, case, *arguments):
        try:
            print(f"  ok      {case.__name__}: {case(*arguments)!r:.260}\n", end="", flush=True)
        except Exception as error:
            print(f"  FAILED  {case.__name__}: {error!r:.600}\n", end="", flush=True)
            self.failed.append(case.__name__)

    @contextlib.contextmanager
    def client(self, name, arguments=(), closes=False, is_stock=False):
        variables = {
            "TOKENDEX_CACHE_DIR": str(self.folder / "cache"),
            "TOKENDEX_LOG": str(self.folder / f"{name}.jsonl"),
            "TOKENDEX_CLOSE_WITHIN_MAX_TOKENS": str(int(closes)),
        }
        log, start = f"build/servers/{self.server}-{name}.log", time.monotonic()
        with running(self.server, [*arguments, *self.arguments], variables, log, is_stock) as server:
            took = time.monotonic() - start
            print(f"{self.server} {version(self.server)}, {name}: up in {took:.0f} s", flush=True)
            yield Client(server, closes)

    def batch(self, client, name):
        """How each of its look-ups ended."""
        with ThreadPoolExecutor(len(BATCH)) as pool:
            list(pool.map(self.check, BATCH, [client] * len(BATCH)))
        lines = (self.folder / f"{name}.jsonl").read_text().splitlines()
        return [json.loads(line)["outcome"] for line in lines]


def restart_compiles_nothing(before, after):
    assert "miss" in before and after and "miss" not in after, (before, after)
    return (
        f"{before.count('miss')} of {len(before)} look-ups compiled before it, and none of {len(after)} after"
    )


def run(trial):
    timings, texts = {}, {}

    def reply(client, name):
        timings[name] = found = replies.timings(client)
        texts[name] = [text for each in found.values() for text in each.texts] + replies.other_replies(client)

    with trial.client("drafts", DRAFTS[trial.server]) as client:
        before = trial.batch(client, "drafts")
        reply(client, "tokendex with drafts")
        trial.check(replies.tokens_a_pass, timings["tokendex with drafts"])
        for case in *ALONE[trial.server], replies.counted_drafts, soak:
            trial.check(case, client)
    with trial.client("restart", closes=True) as client:
        trial.check(restart_compiles_nothing, before, trial.batch(client, "restart"))
        reply(client, "tokendex")
        trial.check(replies.same_replies, texts["tokendex with drafts"], texts["tokendex"])
    try_parsers(trial)
    with trial.client("stock", is_stock=True) as client:
        timings["XGrammar"] = replies.timings(client)
    with trial.client("ngrams", NGRAMS[trial.server], is_stock=True) as client:
        timings["XGrammar with n-grams"] = replies.timings(client)
    print(replies.table(timings))
    trial.check(replies.speed, timings["tokendex with drafts"], timings["XGrammar"])


def main(server, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        run(trial := Trial(server, arguments, Path(folder)))
    print(f"FAILED: {', '.join(trial.failed)}" if trial.failed else "passed")
    return int(bool(trial.failed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
