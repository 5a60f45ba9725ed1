"""Using the library changes nothing for the rest of the process."""

import asyncio
import contextvars
import gc
import threading

from tests.cache.support import NOTE, PHONE, TOY, run
from tokendex import IndexCache, compile_json_index, index
from tokendex.cache import index_cache


def test_no_request_touches_the_collector_the_switch_interval_or_the_import_system(tmp_path):
    script = """
        import asyncio, builtins, gc, threading

        def state():
            settings = gc.isenabled(), gc.get_threshold(), sys.getswitchinterval(), sys.getrecursionlimit()
            return *settings, builtins.__import__, *sys.meta_path, *sys.path_hooks, *sys.path

        before, changes, cache = state(), set(), IndexCache("cache")

        def watch(frame, event, argument):
            if event == "call" and state() != before:
                changes.add(frame.f_code.co_name)

        sys.addaudithook(lambda event, _: event == "sys.addaudithook" and changes.add(event))
        threading.setprofile(watch), sys.setprofile(watch)
        cache.get_json_index(NOTE, TOY), asyncio.run(cache.aget_grammar_index('root ::= "a"', TOY))
        sys.setprofile(None)
        report([sorted(changes), cache.stats.misses])
    """
    assert run(script, tmp_path) == ([[], 2], [])


def test_a_collector_that_is_turned_off_during_a_compile_stays_off(monkeypatch):
    real = index.compile._translate
    monkeypatch.setattr(index.compile, "_translate", lambda *args: gc.disable() or real(*args))
    try:
        compile_json_index(NOTE, TOY)
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_a_fork_leaves_another_package_s_unfinished_import_as_it_is(tmp_path):
    (tmp_path / "slow.py").write_text("import pathlib, time\npathlib.Path('begun').touch(), time.sleep(600)")
    script = """
        import threading

        threading.Thread(target=__import__, args=["slow"], daemon=True).start()
        wait_for("begun")
        before = sys.modules["slow"], *sys.meta_path
        if os.fork():
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        report((sys.modules.get("slow"), *sys.meta_path) == before)
    """
    assert run(script, tmp_path)[0] is True


def test_an_awaited_request_sees_its_caller_s_context(tmp_path, monkeypatch):
    request, seen, real = contextvars.ContextVar("request"), [], index_cache.compile_source
    monkeypatch.setattr(
        index_cache, "compile_source", lambda *args: seen.append(request.get()) or real(*args)
    )

    async def serve():
        request.set("ours")
        await IndexCache(tmp_path).aget_index(PHONE, TOY)

    asyncio.run(serve())
    assert seen == ["ours"]


def test_awaited_requests_reuse_threads_that_end_with_their_loop(tmp_path, monkeypatch):
    cache, threads, real = IndexCache(tmp_path), set(), index_cache.regex_source
    monkeypatch.setattr(
        index_cache, "regex_source", lambda regex: threads.add(threading.current_thread()) or real(regex)
    )

    async def serve():
        for _ in range(50):
            await cache.aget_index(PHONE, TOY)

    asyncio.run(serve())
    assert len(threads) < 25
    gc.collect()
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()
