"""A bundle that has lost a file."""

import zipfile

import pytest

from tests.cache.support import entry_files
from tests.cli.support import tokendex


def members(path):
    with zipfile.ZipFile(path) as bundle:
        return bundle.namelist()


def copy_without(lost):
    with zipfile.ZipFile("whole") as whole, zipfile.ZipFile("part", "w") as part:
        for name in whole.namelist():
            if name != lost:
                part.writestr(name, whole.read(name))


@pytest.mark.parametrize(("ending", "entries"), [(".index", 3), (".vocabulary", 2), (".alias", 4)])
def test_the_rest_is_copied_and_the_import_fails(warmed, ending, entries):
    tokendex("export", "whole")
    lost = next(name for name in members("whole") if name.endswith(ending))
    copy_without(lost)
    done = tokendex("import", "part", "--cache-dir", "far", "--json")
    assert (done.status, done.json["entries"], len(entry_files("far"))) == (1, entries, entries)
    assert f"{lost} is left out. It is missing from the bundle." in done.err
