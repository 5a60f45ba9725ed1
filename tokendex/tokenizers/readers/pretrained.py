"""Calls transformers for a folder or a hub name, and waits for the hub only while that answers."""

from __future__ import annotations

import concurrent.futures.thread
import contextlib
import logging
import threading
import time
from typing import Any

import filelock  # noqa: F401 (see `_loading`)

from tokendex.concurrency import PerProcess, at_fork, in_daemon_thread

# A load is left alone for this long. Then the hub has this long to answer a question, and so on in turn.
QUIET_SECONDS, ANSWER_SECONDS = 2, 3
# For a silent hub where there is no snapshot to use, and for a fork.
LONGEST_WAIT_SECONDS = 60


class _Loads(PerProcess):
    """A fork waits for these. A child could neither import half of torch again nor free the hub's locks."""

    def _start(self) -> None:
        self.lock = threading.RLock()

    def before_fork(self) -> None:
        self.lock.acquire(timeout=LONGEST_WAIT_SECONDS)

    def after_fork(self) -> None:
        with contextlib.suppress(RuntimeError):  # The wait ran out.
            self.lock.release()


_loading = _Loads()
# A fork runs the latest hook first. So this one comes after those of `logging`, `concurrent.futures` and
# `filelock`, which take locks that a load needs.
at_fork(before=_loading.before_fork, after_in_parent=_loading.after_fork)


def from_folder(path: str) -> Any:
    with _loading.lock:
        from transformers import AutoTokenizer

        auto: Any = AutoTokenizer
        return auto.from_pretrained(path, trust_remote_code=False)


def from_hub(name: str, revision: str | None) -> Any:
    with _loading.lock:
        from transformers import AutoTokenizer

        def load(**options: bool) -> Any:
            auto: Any = AutoTokenizer
            return auto.from_pretrained(name, revision=revision, trust_remote_code=False, **options)

        online, heard = in_daemon_thread(load), time.monotonic()
        while not concurrent.futures.wait([online], QUIET_SECONDS).done:
            if _hub_answers(name, revision) or online.done():
                heard = time.monotonic()
                continue
            with contextlib.suppress(Exception):  # There is no snapshot, or only a part of one.
                snapshot = load(local_files_only=True)
                logging.getLogger("tokendex.tokenizers").warning(
                    "The hub does not answer, so %r is loaded from its local snapshot, which may be out of "
                    "date. Check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to skip the wait.",
                    name,
                )
                return snapshot
            if time.monotonic() - heard > LONGEST_WAIT_SECONDS:
                raise TimeoutError("the hub does not answer, and there is no local snapshot")
        return online.result()


def _hub_answers(name: str, revision: str | None) -> bool:
    """A refusal is an answer too, and so is offline mode: transformers knows what to do with both."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled

    url = hf_hub_url(name, "tokenizer_config.json", revision=revision)
    try:
        in_daemon_thread(lambda: get_hf_file_metadata(url, timeout=ANSWER_SECONDS)).result(ANSWER_SECONDS)
    except Exception as error:
        return isinstance(error, HfHubHTTPError | EntryNotFoundError | OfflineModeIsEnabled)
    return True
