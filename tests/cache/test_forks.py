"""A child works, whatever another thread of its parent was doing at the fork."""

import pytest

from tests.cache.support import run
from tests.tokenizers import toys

REQUESTS = """
    import threading

    TAG = {"type": "tag", "begin": "<", "content": {"type": "json_schema", "json_schema": NOTE}, "end": ">"}
    RECORD = {
        "properties": {"a": {"type": "number", "maximum": 5.5}, "b": {"pattern": "^\\\\p{Lu}"}},
        "additionalProperties": {"$ref": "#/properties/%61"},
    }

    def requests(cache):
        cache.get_index(r"\\w+", TOY), cache.get_json_index(RECORD, TOY)
        cache.get_grammar_index('root ::= "a" root?', TOY)
        cache.get_grammar_index('start: "a" /b+/', TOY, "lark")
        cache.get_structure_index({"type": "structural_tag", "format": TAG}, TOY)

    def status_of_child(folder):
        if not (child := os.fork()):
            signal.alarm(60)
            requests(IndexCache(folder))
            os._exit(0)
        return os.waitpid(child, 0)[1]
"""
FORK_WITHIN = """
    event, pauses, seen = os.environ["EVENT"], threading.Semaphore(0), set()
    resumed, done, statuses = threading.Semaphore(0), threading.Event(), []

    def pause(frame, kind, argument):
        code = frame.f_code
        if event == "import" and (kind, code.co_name) == ("return", "<module>") and not seen:
            seen.add(code), pauses.release(), time.sleep(0.2)
        elif event == "property" and kind == "call" and frame.f_back.f_code.co_name == "__get__":
            if code not in seen:
                seen.add(code), pauses.release(), resumed.acquire()

    def first_requests():
        sys.setprofile(pause)
        try:
            requests(IndexCache())
        finally:
            sys.setprofile(None)
            done.set(), pauses.release()

    if event == "property":  # A fork would wait for an import that is paused for good.
        requests(IndexCache("earlier"))
    threading.Thread(target=first_requests, daemon=True).start()
    while pauses.acquire() and not done.is_set() and not any(statuses):
        statuses.append(status_of_child(f"child-{len(statuses)}"))
        resumed.release()
    report(statuses)
"""


@pytest.mark.slow
@pytest.mark.parametrize("event", ["import", "property"])
def test_a_fork_within_an_import_or_a_cached_property_of_a_first_request(folder, tmp_path, event):
    statuses, errors = run(REQUESTS + FORK_WITHIN, tmp_path, EVENT=event)
    assert set(statuses) == {0}
    assert [line for line in errors if "Error" in line] == []


def test_after_a_fork_among_threads_no_request_imports_anything(folder, tmp_path):
    script = """
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    if not os.fork():
        os._exit(0)
    before = set(sys.modules)
    requests(IndexCache())
    report(sorted(set(sys.modules) - before))
    """
    assert run(REQUESTS + script, tmp_path)[0] == []


@pytest.mark.slow
def test_a_fork_waits_for_a_tokenizer_that_is_being_loaded(folder, tmp_path):
    toys.fast().save_pretrained(tmp_path / "tokenizer")
    script = """
        import threading

        threading.Thread(target=get_index, args=("a", "tokenizer")).start()
        wait_until(lambda: "transformers" in sys.modules)
        if not (child := os.fork()):
            signal.alarm(120)
            get_index("b", Path("tokenizer").absolute(), eos_token_ids=1)
            os._exit(0)
        report(os.waitpid(child, 0)[1])
    """
    status, errors = run(script, tmp_path)
    assert (status, [line for line in errors if "Error" in line]) == (0, [])
