"""A child works, whatever another thread of its parent was doing at the fork."""

import pytest

from tests.cache.support import run
from tests.tokenizers import toys

FORK_AT_EACH = """
    import threading

    cache = IndexCache()
    TAG = {"type": "tag", "begin": "<", "content": {"type": "json_schema", "json_schema": NOTE}, "end": ">"}
    RECORD = {"properties": {"a": {"type": "number", "maximum": 5}, "b": {"pattern": "^\\\\p{Lu}"}}}
    requests = {
        "regex": lambda cache: cache.get_index(r"\\w+", TOY),
        "schema": lambda cache: cache.get_json_index(RECORD, TOY),
        "grammar": lambda cache: [
            cache.get_grammar_index('root ::= "a" root?', TOY),
            cache.get_grammar_index('start: "a" /b+/', TOY, "lark"),
        ],
        "structure": lambda cache: cache.get_structure_index({"type": "structural_tag", "format": TAG}, TOY),
    }
    request, seen = requests[os.environ["KIND"]], set()
    paused, resumed = threading.Semaphore(0), threading.Semaphore(0)

    def pause(frame, event, argument):
        code = frame.f_code
        is_import = event == "return" and code.co_name == "<module>"
        is_property = event == "call" and frame.f_back.f_code.co_name == "__get__"
        # One pause in each package, which is then half imported with all that imports it.
        place = frame.f_globals.get("__package__") if is_import else code
        if (is_import or is_property) and place not in seen:
            seen.add(place)
            paused.release(), resumed.acquire()

    def first_request():
        sys.setprofile(pause)
        try:
            request(cache)
        finally:
            sys.setprofile(None)
            done.set(), paused.release()

    done, statuses = threading.Event(), []
    threading.Thread(target=first_request, daemon=True).start()
    while paused.acquire() and not done.is_set():
        if not (child := os.fork()):
            signal.alarm(60)
            request(IndexCache(f"child-{len(statuses)}"))
            os._exit(0)
        statuses.append(os.waitpid(child, 0)[1])
        assert not statuses[-1], statuses
        resumed.release()
    report([len(statuses), cache.stats.misses])
"""


@pytest.mark.parametrize("kind", ["regex", "schema", "grammar", "structure"])
def test_a_fork_within_each_import_and_cached_property_of_a_first_request(folder, tmp_path, kind):
    (forks, misses), errors = run(FORK_AT_EACH, tmp_path, KIND=kind)
    assert forks > 1 and misses
    assert [line for line in errors if "Error" in line] == []


def test_a_half_imported_package_keeps_its_submodules_in_the_child(tmp_path):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow/first.py").write_text("VALUE = object()")
    (tmp_path / "slow/__init__.py").write_text(
        "import __main__\nfrom .first import *\n__main__.pause()\nSAME = first.VALUE is VALUE"
    )
    script = """
        import threading

        parent = os.getpid()

        def pause():
            if os.getpid() == parent:
                Path("paused").touch(), time.sleep(600)

        threading.Thread(target=__import__, args=["slow"], daemon=True).start()
        wait_for("paused")
        if os.fork():
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        signal.alarm(60)
        import slow
        report([slow.SAME, type(slow.__spec__.loader).__name__])
    """
    assert run(script, tmp_path)[0] == [True, "SourceFileLoader"]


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
