"""The vocabulary and the patterns that the benchmarks share."""

import functools
import json
from importlib.resources import files
from pathlib import Path

WORKLOAD = Path(__file__).with_name("workload.json")
TEKKEN_FILE = files("mistral_common") / "data" / "tekken_240911.json"
WARM_UP = "[a-z]+ [^,]*, [0-9]+"  # Run first, so that no pattern pays for preparing the vocabulary.


@functools.cache
def tekken():
    """Mistral's tokenizer of 131,072 tokens."""
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    return Tekkenizer.from_file(str(TEKKEN_FILE))


def workload(path=WORKLOAD):
    """Name -> the regex, and the token ids of each of its sample texts."""
    cases = json.loads(Path(path).read_bytes())
    return {
        name: (case["regex"], [tekken().encode(text, bos=False, eos=False) for text in case["samples"]])
        for name, case in cases.items()
    }
