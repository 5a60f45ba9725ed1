"""Calls transformers for a folder or a hub name, and waits for the hub only while that answers."""

from __future__ import annotations

import concurrent.futures.thread
import contextlib
import logging
import threading
from typing import Any

import filelock  # noqa: F401 (see `_loading`)

from tokendex.concurrency import PerProcess, at_fork, in_daemon_thread

# The hub has this long to say which commit a name means. So has a load of a commit that is already here.
ANSWER_SECONDS = 5
# For a load from a hub that did not say, where there is no snapshot to use; and for a fork.
LONGEST_WAIT_SECONDS = 60
_TOKENIZER_FILES = "tokenizer.json", "tokenizer_config.json"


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
    """huggingface_hub waits minutes for a hub that is silent or says to retry, and has no setting for it."""
    with _loading.lock:
        from huggingface_hub import try_to_load_from_cache
        from transformers import AutoTokenizer

        def load(revision: str | None, **options: bool) -> Any:
            auto: Any = AutoTokenizer
            return auto.from_pretrained(name, revision=revision, trust_remote_code=False, **options)

        try:
            commit = _commit(name, revision)
        except ConnectionError as trouble:
            with contextlib.suppress(Exception):  # There is no snapshot, or only a part of one.
                snapshot = load(revision, local_files_only=True)
                logging.getLogger("tokendex.tokenizers").warning(
                    "The hub %s, so %r is loaded from its local snapshot, which may be out of date. "
                    "Check the network and HF_ENDPOINT, or set HF_HUB_OFFLINE=1 to leave the hub alone.",
                    trouble,
                    name,
                )
                return snapshot
            online = in_daemon_thread(lambda: load(revision))
            if not concurrent.futures.wait([online], LONGEST_WAIT_SECONDS).done:
                raise TimeoutError(f"the hub {trouble}, and there is no local snapshot") from None
            return online.result()
        cached = (try_to_load_from_cache(name, file, revision=commit) for file in _TOKENIZER_FILES)
        is_here = commit is not None and any(isinstance(path, str) for path in cached)
        online = in_daemon_thread(lambda: load(revision))
        if is_here:  # The hub may still balk at any later request.
            with contextlib.suppress(Exception):
                return online.result(ANSWER_SECONDS)
            with contextlib.suppress(Exception):
                return load(commit, local_files_only=True)
        return online.result()


def _commit(name: str, revision: str | None) -> str | None:
    """None for a refusal and in offline mode: transformers knows what to do with both."""
    from huggingface_hub import model_info
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

    try:
        info = in_daemon_thread(lambda: model_info(name, revision=revision)).result(ANSWER_SECONDS)
    except (OfflineModeIsEnabled, HFValidationError):
        return None
    except HfHubHTTPError as error:
        if (status := error.response.status_code) in (408, 429) or status >= 500:
            raise ConnectionError(f"answers {status}") from None
        return None
    except Exception:  # Its HTTP client, and so the class of the error, depends on its release.
        raise ConnectionError("does not answer") from None
    return info.sha
