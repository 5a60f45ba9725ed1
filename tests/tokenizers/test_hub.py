"""A hub of our own, on loopback, that answers, changes its tokenizer, falls silent, and says to retry."""

import hashlib
import http.server
import json
import threading

import pytest

from tests.cache.support import run
from tests.tokenizers import toys


class Hub(http.server.ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.closing = folder, threading.Event()

    def state(self):
        return (self.folder / "state").read_text()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if (state := self.server.state()) == "silent":
            self.server.closing.wait()
            return
        if state.startswith("busy"):  # The status, and the part of the paths that get it.
            _, status, part = state.split()
            state = "second"
            if part in self.path:
                self.send_response(int(status))
                self.send_header("Retry-After", "600")
                self.send_header("Content-Length", "0")
                self.end_headers()
                return
        commit, name = hashlib.sha1(state.encode()).hexdigest(), self.path.partition("?")[0].split("/")[-1]
        files = {path.name: path.read_bytes() for path in (self.server.folder / state).iterdir()}
        if "/resolve/" in self.path:
            body = files.get(name)
        elif "/tree/" in self.path:
            listed = [{"type": "file", "path": path, "size": 1, "oid": commit} for path in files]
            body = None if "templates" in self.path else json.dumps(listed).encode()
        else:
            siblings = [{"rfilename": path} for path in files]
            body = json.dumps({"id": "tests/toy", "sha": commit, "siblings": siblings}).encode()
        self.send_response(404 if body is None else 200)
        self.send_header("X-Repo-Commit", commit)
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path):
    tokenizer = toys.fast()
    tokenizer.save_pretrained(tmp_path / "first")
    tokenizer.add_tokens(["new"])
    tokenizer.save_pretrained(tmp_path / "second")
    with Hub(tmp_path) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{hub.server_port}"
        hub.closing.set()
        hub.shutdown()


@pytest.mark.slow
def test_a_hub_that_answers_decides_and_a_silent_or_busy_one_gives_way_to_the_snapshot(hub, tmp_path):
    script = """
        from tokendex import TokenizerError
        from tokendex.tokenizers.readers import load_name, pretrained

        def size(state, name="tests/toy"):
            Path("state").write_text(state)
            try:
                return len(load_name(name, None).tokenizer)
            except TokenizerError as error:
                return str(error)

        signal.alarm(240)
        pretrained.ANSWER_SECONDS = 60
        sizes = [*map(size, ["first", "second", "busy 429 /", "busy 503 /", "busy 429 /api/"])]
        sizes.append(size("busy 429 /tree/"))
        for path in Path("home").glob("hub/*/snapshots/*/tokenizer_config.json"):
            path.unlink()
        sizes.append(size("second"))
        assert len(list(Path("home").glob("hub/*/snapshots/*/tokenizer_config.json"))) == 1
        pretrained.ANSWER_SECONDS = pretrained.LONGEST_WAIT_SECONDS = 0.5
        sizes.append(size("silent"))
        report([sizes, size("silent", "tests/unseen"), size("busy 503 /", "tests/unseen")])
    """
    places = {"HF_ENDPOINT": hub, "HF_HOME": tmp_path / "home", "HF_HUB_CACHE": None, "HF_HUB_OFFLINE": None}
    (sizes, silent, busy), lines = run(script, tmp_path, HF_TOKEN=None, **places)
    assert sizes == [len(toys.PIECES), *[len(toys.PIECES) + 1] * 7]
    assert "the hub does not answer, and there is no local snapshot" in silent
    assert "the hub answers 503, and there is no local snapshot" in busy
    for cause in "answers 429", "answers 503", "does not answer":
        assert any(f"The hub {cause}, so 'tests/toy' is loaded from its local" in line for line in lines)
