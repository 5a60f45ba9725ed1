"""A small real tokenizer, and real architectures with few random weights. A hook can dictate their logits."""

import functools
import json

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 6},
        "job": {"enum": ["nurse", "pilot"]},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
    },
    "required": ["name", "job", "age"],
}
ADA = {"name": "Ada", "job": "nurse", "age": 36}
CORPUS = [
    json.dumps(ADA),
    "user\nassistant\n yes no maybe Ada is a nurse. See http://a.org or https://b.org, note: it is so\n\n",
    "yes",
    "no",
]
TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
# The model may open a thought, unless the template has written an empty one.
MAY_THINK = TEMPLATE + "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
MUST_THINK = TEMPLATE + "<think>\n{# </think> #}"
EOS = 1


@functools.cache
def tokenizer(template=TEMPLATE):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special, alphabet = ["<|turn|>", "<|end|>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator(CORPUS, trainer)
    core.add_tokens(["<think>", "</think>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|end|>", chat_template=template
    )


def encode(text):
    return tokenizer().encode(text)


def chat(text):
    return encode(f"<|turn|>user\n{text}<|end|><|turn|>assistant\n")


_LLAMA = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 256,
    "initializer_range": 0.5,
}
_FACTORS = {"short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "original_max_position_embeddings": 20}
ARCHITECTURES = {
    "llama": ("llama", _LLAMA),
    "gpt2": ("gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 64, "initializer_range": 0.5}),
    "fixed attention mask": (
        "gpt_neo",
        {"hidden_size": 16, "num_layers": 1, "num_heads": 2, "attention_types": [[["global"], 1]]}
        | {"max_position_embeddings": 64, "initializer_range": 0.5},
    ),
    "sliding": ("mistral", _LLAMA | {"sliding_window": 6}),
    "alibi": ("bloom", {"hidden_size": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}),
    "t5": (
        "t5",
        {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0},
    ),
    "recurrent": (
        "mamba",
        {"hidden_size": 16, "num_hidden_layers": 1, "state_size": 4, "initializer_range": 0.5},
    ),
    "hybrid": ("lfm2", _LLAMA | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8}),
    "no cache": ("openai-gpt", {"n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}),
    "longrope": ("llama", _LLAMA | {"rope_scaling": {"rope_type": "longrope", "factor": 12.8, **_FACTORS}}),
}


def random_model(architecture="llama", **changes):
    """Its logits are wider than the vocabulary, as many models' are."""
    name, sizes = ARCHITECTURES[architecture]
    ids = {"vocab_size": len(tokenizer()) + 3, "eos_token_id": EOS, "pad_token_id": EOS, "bos_token_id": 0}
    config = transformers.AutoConfig.for_model(name, **sizes | ids | changes)
    torch.manual_seed(0)
    kind = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    return kind.from_config(config).eval()


def steered(next_logits, **changes):
    """A model whose logits at each position are `next_logits(the tokens up to there)`. It takes one row."""
    model, seen = random_model(num_hidden_layers=1, **changes), []

    def steer(_, args, kwargs, output):
        seen[kwargs["position_ids"][0, 0] :] = kwargs["input_ids"][0].tolist()
        for back in range(output.logits.shape[1]):
            row = output.logits[0, -1 - back].fill_(-30)
            for token, logit in next_logits(seen[: len(seen) - back]).items():
                row[token] = logit

    model.register_forward_hook(steer, with_kwargs=True)
    return model


def scripted(text, start="assistant\n", **changes):
    """A model that writes this text after the last `start`, and an EOS. Its thought may be ended early."""

    def next_logits(ids):
        written = tokenizer().decode(ids).rpartition(start)[2]
        if "</think>" in written and not text.startswith(written):
            written = text[: text.index("</think>")] + written[written.index("</think>") :]
        rest = text.encode()[len(written.rstrip("\ufffd").encode()) + _loose_bytes(ids, written) :]
        return {token: len(piece) for token, piece in _pieces().items() if rest.startswith(piece)} or {EOS: 0}

    return steered(next_logits, **changes)


def _loose_bytes(ids, written):
    """Those of a character that is not whole yet."""
    data = b"".join(_pieces().get(token, b"") for token in ids[-4:])
    return (
        len(data) - max(i for i, byte in enumerate(data) if byte >= 0xC0) if written.endswith("\ufffd") else 0
    )


@functools.cache
def _pieces():
    from tokendex import Vocabulary
    from tokendex.tokenizers import token_table

    return token_table(Vocabulary.from_tokenizer(tokenizer())).texts()


def passes_of(model):
    """A list that gets each pass's token ids from now on."""
    passes = []

    def record(_, args, kwargs):
        passes.append(kwargs.get("decoder_input_ids", kwargs.get("input_ids")).tolist())

    model.register_forward_pre_hook(record, with_kwargs=True)
    return passes


def plain_loop(model, prompt, *processors, **settings):
    """The new tokens of transformers' own `generate`."""
    ids = torch.tensor([prompt], device=model.device)
    output = model.generate(
        ids, attention_mask=torch.ones_like(ids), logits_processor=list(processors), **settings
    )
    return output[0, 1 if model.config.is_encoder_decoder else len(prompt) :].tolist()
