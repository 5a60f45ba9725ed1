"""A server's function is wrapped only if it is the one that the patch was written for."""

import pytest

from tokendex.servers.patching import Patches
from tokendex.servers.patching import tested_on as on_version


def patched(step):
    server, patches = type("Server", (), {"name": staticmethod(lambda word: word), "step": step}), Patches()
    patches.wrap(server, name="name")(lambda original, word: original(word) + "!")
    patches.wrap(server, name="step")(lambda original, self, size, *more, **named: original(self, size) + 1)
    return server, patches


def test_a_plug_in_that_is_loaded_twice_patches_once():
    server, patches = patched(lambda self, size, other=None: size)
    patches.apply()
    patches.apply()
    assert (server().step(size=1), server().name("a")) == (2, "a!")


async def awaited(self, size): ...


@pytest.mark.parametrize(
    "step", [lambda self, count: 0, lambda self, other, size: 0, lambda self: 0, awaited]
)
def test_another_signature_names_the_tested_version_and_patches_nothing(step):
    server, patches = patched(step)
    message = r"Server\.step .* tested on Server 1\. .* or stop\."
    with pytest.raises(RuntimeError, match=message), on_version("Server 1", "stop"):
        patches.apply()
    assert server.name("a") == "a"
