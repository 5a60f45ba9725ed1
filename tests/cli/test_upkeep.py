"""`stats`, `list`, `clear`, `prune`, `verify`, `export` and `import`."""

import gc
import os
import random
import zipfile
from pathlib import Path

import pytest

from tests.cache.support import PHONE, TOY, age, entry_files, flip_a_bit, run, snapshot
from tests.cli.support import refusal, save_tokenizer, tokendex
from tokendex import IndexCache, Vocabulary, compile_index
from tokendex.cache import cache
from tokendex.cache.entry import KeyParts, pack_entry, read_entry
from tokendex.index import COMPILER_REVISION, Source

ONE, TWO = "./one/tokenizer.json", "two/tokenizer.json"


def listed(*arguments):
    return {(e["name"], e["tokenizer"]): e for e in tokendex("list", "--json", *arguments).json["entries"]}


def path_of(name, tokenizer):
    return Path("cache/tokendex-v1", listed()[name, tokenizer]["key"])


def endings(folder):
    return sorted(path.suffix for path in Path(folder).glob("*/*.*"))


def test_stats_add_up_across_processes(warmed):
    run(f"for _ in range(3): get_index(PHONE, {ONE!r})")
    report = tokendex("stats", "--json").json
    counts = {"hits": 3, "memory_hits": 2, "disk_hits": 1, "misses": 4, "entries": 4, "vocabularies": 2}
    assert report.items() >= counts.items()
    assert report["seconds_saved"] == listed()["phone", ONE]["compile_seconds"] > 0
    assert report["size"] == sum(path.stat().st_size for path in warmed.glob("*/*.*"))
    assert "3 (memory 2, disk 1, shared 0)" in tokendex("stats").out


def test_list_shows_patterns_and_tokenizers_with_no_tokenizer_at_hand(warmed):
    Path(ONE).unlink()
    age(oldest := path_of("phone", ONE), 100)
    flip_a_bit(path_of("answer", TWO))
    lines = tokendex("list").out.splitlines()
    assert len(lines) == 5
    assert lines[-1].startswith(oldest.name[17:29])
    assert lines[-1].endswith(f"{ONE}  phone: {PHONE}")
    assert sum("damaged" in line for line in lines) == 1


@pytest.mark.parametrize("command", ["stats", "list", "verify", "clear", "prune"])
def test_a_cache_that_does_not_exist_is_empty_and_is_not_created(project, command):
    assert (tokendex(command).status, tokendex(command, "--json").status) == (0, 0)
    assert not (project / "cache").exists()


def test_looking_at_the_cache_is_not_a_use_of_it(warmed):
    before = snapshot(warmed)
    for command in ["stats"], ["list"], ["verify", "--rebuild"], ["export", "bundle"]:
        assert tokendex(*command).status == 0
    assert snapshot(warmed) == before


def test_clear_removes_only_our_own_files(project):
    before = snapshot(project).keys()
    tokendex("warm", "tokendex.toml", "--jobs", 1, "--cache-dir", ".")
    assert tokendex("clear", "--cache-dir", ".", "--json").json["entries"] == 4
    assert snapshot(project).keys() == before


@pytest.mark.parametrize("command", [["clear"], ["prune"], ["verify", "--fix"], ["import", "bundle"]])
def test_a_read_only_cache_is_not_changed(warmed, monkeypatch, command):
    monkeypatch.setenv("TOKENDEX_READ_ONLY", "1")
    assert "TOKENDEX_READ_ONLY" in refusal(*command, status=1)


@pytest.mark.parametrize("way", ["label", "fingerprint", "a copy"])
def test_prune_by_tokenizer_takes_its_vocabulary_too(warmed, way):
    save_tokenizer("copy", "yes")
    names = {
        "label": ONE,
        "fingerprint": listed()["phone", ONE]["fingerprint"],
        "a copy": "copy/tokenizer.json",
    }
    Path(ONE).unlink()
    assert tokendex("prune", "--tokenizer", names[way]).out.startswith("Removed 2 entries")
    assert listed().keys() == {("phone", TWO), ("answer", TWO)}
    assert endings(warmed) == [".alias", ".index", ".index", ".vocabulary"]


def test_prune_by_age_keeps_the_vocabulary_of_what_stays(warmed):
    for path in [path_of("phone", ONE), path_of("phone", TWO), *warmed.glob("*/*.vocabulary")]:
        age(path, 2 * 86400)
    assert tokendex("prune", "--older-than", "3d", "--json").json["files"] == 0
    assert tokendex("prune", "--older-than", "36h", "--tokenizer", TWO, "--json").json["files"] == 1
    assert tokendex("prune", "--older-than", "36h", "--json").json["files"] == 1
    assert listed().keys() == {("answer", ONE), ("answer", TWO)}
    assert tokendex("verify").status == 0


def test_prune_by_size_drops_the_least_recently_used(warmed):
    age(path_of("answer", ONE), 100)
    blocks = sum(-(-path.stat().st_size // 1024) for path in warmed.glob("*/*.*"))
    tokendex("prune", "--max-size", f"{blocks - 1}KiB")
    assert listed().keys() == {("phone", ONE), ("phone", TWO), ("answer", TWO)}
    tokendex("prune", "--max-size", 0)
    assert endings(warmed) == []


def test_prune_applies_no_bound_that_it_was_not_given(warmed, monkeypatch):
    """The cache's owner may have set a larger bound, as an argument that no command can see."""
    monkeypatch.setenv("TOKENDEX_MAX_SIZE", "1k")
    assert tokendex("prune", "--tokenizer", ONE, "--json").json["entries"] == 2
    assert tokendex("prune", "--json").json["entries"] == 0


def test_prune_alone_removes_leftovers_and_no_entry(warmed):
    leftover = warmed / "tokendex-v1/work" / f"{entry_files(warmed)[0].name}.ab12.tmp"
    leftover.touch()
    assert tokendex("prune", "--json").json["files"] == 0
    assert not leftover.exists()


@pytest.mark.parametrize(
    "option",
    [["--older-than", "30"], ["--older-than", ""], ["--max-size", "big"], ["--tokenizer", "./absent"]],
)
def test_prune_refuses_what_it_cannot_read_and_removes_nothing(warmed, option):
    assert option[1] in refusal("prune", *option)
    assert len(entry_files(warmed)) == 4


@pytest.mark.parametrize(
    ("ending", "failures"), [("index", 1), ("alias", 1), ("value", 1), ("vocabulary", 3)]
)
def test_verify_finds_damage_and_fix_removes_it(warmed, ending, failures):
    cache()(abs)(-1)
    assert tokendex("verify").status == 0
    flip_a_bit(damaged := next(warmed.glob(f"*/*.{ending}")))
    done = tokendex("verify", "--json")
    assert (done.status, len(done.json["failed"])) == (1, failures)
    assert tokendex("verify", "--fix").status == 0
    assert not damaged.exists()
    assert tokendex("verify").out == f"Checked {9 - failures} files: all are sound.\n"


def test_only_a_rebuild_finds_a_wrong_index_with_right_checksums(warmed):
    path = path_of("phone", ONE)
    wrong = compile_index("[0-9]+", Vocabulary.from_tokenizer(ONE)).to_bytes()
    path.write_bytes(pack_entry(read_entry(path.name, path.read_bytes()).parts, wrong, 1))
    Path(ONE).unlink()
    assert tokendex("verify").status == 0
    done = tokendex("verify", "--rebuild")
    assert done.status == 1
    assert f"A fresh compile gives another index. It is phone: {PHONE} for {ONE}." in done.out
    assert "1 failed" in done.out


def test_an_entry_that_cannot_be_rebuilt_fails(warmed, monkeypatch):
    monkeypatch.setattr("tokendex.index.source.COMPILER_REVISION", COMPILER_REVISION + 1)
    assert tokendex("verify").status == 0
    done = tokendex("verify", "--rebuild")
    assert (done.status, done.out.count("cannot be rebuilt")) == (1, 4)


def test_a_bundle_carries_a_cache_to_a_machine_with_no_tokenizer(warmed):
    cache()(abs)(-1)
    assert tokendex("export", "bundle").out == "Exported 4 entries to bundle.\n"
    assert tokendex("import", "bundle", "--cache-dir", "far", "--json").json["entries"] == 4
    assert tokendex("verify", "--rebuild", "--cache-dir", "far").status == 0
    assert tokendex("check", "tokendex.toml", "--cache-dir", "far").status == 0
    assert endings("far") == [ending for ending in endings(warmed) if ending != ".value"]
    tokendex("export", "again", "--cache-dir", "far")
    assert Path("again").read_bytes() == Path("bundle").read_bytes()


def test_export_leaves_out_what_is_damaged_and_says_so(warmed):
    flip_a_bit(entry_files(warmed)[0])
    assert "is left out" in refusal("export", "bundle", status=1)
    assert tokendex("import", "bundle", "--cache-dir", "far").out == "Imported 3 entries from bundle.\n"
    assert "Cannot write" in refusal("export", "absent/bundle", status=1)
    assert "no entries" in refusal("export", "bundle", "--cache-dir", "empty", status=1)


def test_import_verifies_and_writes_only_inside_the_cache(warmed, project):
    tokendex("export", "bundle")
    first, second, *_ = entry_files(warmed)
    with zipfile.ZipFile("bundle") as sound, zipfile.ZipFile("altered", "w") as altered:
        for name in sound.namelist():
            altered.writestr(name, sound.read(second.name if name == first.name else name))
        for name in "../../out", str(project / "out"), f"../{first.name}", "usage", f"{'0' * 64}.value":
            altered.writestr(name, first.read_bytes())
    before = snapshot(project).keys()
    done = tokendex("import", "altered", "--cache-dir", "far", "--json")
    assert (done.status, done.json["entries"], len(done.json["failed"])) == (1, 3, 6)
    written = {path for path in snapshot(project).keys() - before if path.is_file()}
    assert {path.parent for path in written} == {project / "far/tokendex-v1"}
    assert tokendex("verify", "--cache-dir", "far").status == 0


def test_no_damage_to_a_bundle_gets_into_the_cache_or_gives_a_traceback(warmed):
    tokendex("export", "bundle")
    sound, rng, statuses = Path("bundle").read_bytes(), random.Random(0), set()
    for _ in range(150):
        Path("damaged").write_bytes(sound[: rng.choice([len(sound)] * 9 + [rng.randrange(1, len(sound))])])
        flip_a_bit(Path("damaged"), rng.randrange(Path("damaged").stat().st_size))
        statuses.add(tokendex("import", "damaged", "--cache-dir", "far").status)
        assert all(
            p.read_bytes() == (warmed / p.relative_to("far")).read_bytes() for p in Path("far").glob("*/*.*")
        )
    assert statuses == {0, 1, 2}


def test_import_fails_on_what_is_no_bundle_and_on_what_does_not_fit(warmed, monkeypatch):
    assert "not made by" in refusal("import", "tokendex.toml")
    assert "No such file" in refusal("import", "absent")
    tokendex("export", "bundle")
    assert "Cannot store" in refusal("import", "bundle", "--cache-dir", "tokendex.toml/in", status=1)
    monkeypatch.setenv("TOKENDEX_MAX_SIZE", "6k")
    done = tokendex("import", "bundle", "--cache-dir", "far")
    assert done.status == 1
    assert "TOKENDEX_MAX_SIZE" in done.err


def test_export_replaces_nothing_but_a_regular_file(warmed):
    os.mkfifo("pipe")
    for target in "pipe", "one", "":
        assert "not a regular file" in refusal("export", target)
    Path("link").symlink_to("bundle.zip")
    assert tokendex("export", "link").status == 0
    assert Path("pipe").is_fifo() and Path("link").is_symlink() and zipfile.is_zipfile("bundle.zip")


def test_export_replaces_an_empty_file_or_a_bundle_and_no_other(warmed):
    with zipfile.ZipFile("photos.zip", "w") as photos:
        photos.writestr("cat.jpg", "a cat")
    for name in "tokendex.toml", "photos.zip":
        before = Path(name).read_bytes()
        assert "is not a bundle" in refusal("export", name)
        assert Path(name).read_bytes() == before
    Path("bundle").touch()
    assert [tokendex("export", "bundle").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("command", ["stats", "list", "verify", "clear", "prune"])
def test_a_file_is_not_taken_for_an_empty_cache(project, command):
    assert "is a file" in refusal(command, "--cache-dir", "tokendex.toml", status=1)


def test_a_size_that_no_float_holds_is_refused(project):
    assert "number of bytes" in refusal("prune", "--max-size", "9" * 400)


@pytest.mark.parametrize("source", [Source("grammar", "a", "{}"), Source("schema", "{}", '{"new":1}')])
def test_an_entry_of_a_later_release_is_listed_and_cannot_be_rebuilt(project, source):
    parts = KeyParts.of(source.key(TOY.fingerprint), TOY)
    payload = compile_index("yes", TOY).to_bytes()
    IndexCache()._tiers.disk.write_entry(parts.name, pack_entry(parts, payload, 0), TOY)
    assert [entry["damaged"] for entry in tokendex("list", "--json").json["entries"]] == [False]
    assert (tokendex("verify").status, tokendex("verify", "--rebuild").status) == (0, 1)


def test_stats_counts_failed_compiles_and_the_time_of_all(warmed):
    refusal("warm", "--tokenizer", "one/tokenizer.json", "--regex", "a(")
    gc.collect()  # A cache writes its counts as it goes.
    report = tokendex("stats", "--json").json
    assert [report[name] for name in ("failed_compiles", "evictions", "store_faults")] == [1, 0, 0]
    assert report["seconds_compiling"] > 0
    assert "failed compiles  1\n" in tokendex("stats").out
