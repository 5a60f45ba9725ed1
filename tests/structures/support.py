"""Short ways to write formats, and a vocabulary of bytes and a few special tokens."""

from tokendex import Vocabulary, compile_structure_index

NAMES = ["<eos>", "<|go|>", "<|stop|>", "[CALLS]"]
EOS, GO, STOP, CALLS, THINK, PAIR = range(256, 262)
TOKENS = [*(bytes([byte]) for byte in range(256)), *map(str.encode, NAMES), b"</think>", b"ab"]
VOCABULARY = Vocabulary(TOKENS, EOS, [GO, STOP, CALLS])
TEXT = {"type": "any_text"}


def structure(format):
    return {"type": "structural_tag", "format": format}


def const(value):
    return {"type": "const_string", "value": value}


def token(name):
    return {"type": "token", "token": name}


def schema(json_schema, **fields):
    return {"type": "json_schema", "json_schema": json_schema, **fields}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def sequence(*elements):
    return {"type": "sequence", "elements": list(elements)}


def triggered(triggers, *tags, **fields):
    return {"type": "triggered_tags", "triggers": triggers, "tags": list(tags), **fields}


def compiled(format, **options):
    return compile_structure_index(structure(format), VOCABULARY, **options)


def ids(text):
    """A text is a string, or a list of strings and token ids."""
    parts = [text] if isinstance(text, str) else text
    return [each for part in parts for each in ([part] if isinstance(part, int) else part.encode())]


def accepts(index, text):
    """Masks and steps must agree on each token."""
    state = index.initial_state
    for each in [*ids(text), EOS]:
        allowed, state = index.allowed_tokens(state).tolist(), index.next_state(state, each)
        assert allowed and (each in allowed) == (state is not None), text
        if state is None:
            return False
    return True


def check(format, accept=(), reject=(), **options):
    index = compiled(format, **options)
    assert [text for text in accept if not accepts(index, text)] == [], "wrongly rejected"
    assert [text for text in reject if accepts(index, text)] == [], "wrongly accepted"
    return index
