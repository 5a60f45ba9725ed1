"""Writes GGUF files from real models, with no torch."""

import json
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

from tests import families

KIND = gguf.TokenType


def smollm2_file(name):
    return Path(hf_hub_download(families.HUB_NAMES["smollm2"], name))


def write_smollm2(path):
    """SmolLM2-135M-Instruct, with its real weights in 8 bits."""
    config = json.loads(smollm2_file("config.json").read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_smollm2_vocabulary(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.deserialize(smollm2_file("model.safetensors").read_bytes())):
        # A bfloat16 is the upper half of a float32.
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        weights = weights.reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head together, and transformers its two halves.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    _finish(writer)


def _add_smollm2_vocabulary(writer, config):
    tokenizer = json.loads(smollm2_file("tokenizer.json").read_bytes())
    vocab = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocab, key=vocab.get))
    writer.add_token_types([KIND.CONTROL if i in special else KIND.NORMAL for i in range(len(vocab))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_unk_token_id(0)
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(smollm2_file("tokenizer_config.json").read_bytes())["chat_template"])


def write_sentencepiece(path, extra=(), template=None):
    """Mistral's SentencePiece vocabulary with no weights. `extra` lists more tokens, each with its kind."""
    model = families.tokenizer("sentencepiece")
    kinds = {KIND.UNKNOWN: model.is_unknown, KIND.CONTROL: model.is_control, KIND.BYTE: model.is_byte}
    tokens = [
        (model.id_to_piece(i), next((kind for kind, holds in kinds.items() if holds(i)), KIND.NORMAL))
        for i in range(len(model))
    ]
    tokens += extra
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([name for name, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_eos_token_id(model.eos_id())
    if template:
        writer.add_chat_template(template)
    _finish(writer)


def _finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_random(path, architecture):
    """One layer of a "llama" or a "mamba", with random weights in single precision and SmolLM2's tokens."""
    config = json.loads(smollm2_file("config.json").read_bytes())
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(1)
    writer.add_context_length(128)
    writer.add_embedding_length(32)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_feed_forward_length(32 * (architecture == "llama"))
    writer.add_head_count(int(architecture == "llama"))
    if architecture == "llama":
        matrices = "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"
        layer = {f"{name}.weight": (32, 32) for name in matrices} | {"ffn_norm.weight": (32,)}
    else:
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(64)
        writer.add_ssm_state_size(8)
        writer.add_ssm_time_step_rank(4)
        layer = {"ssm_in.weight": (128, 32), "ssm_conv1d.weight": (64, 4), "ssm_conv1d.bias": (64,)}
        layer |= {"ssm_x.weight": (20, 64), "ssm_dt.weight": (64, 4), "ssm_dt.bias": (64,)}
        layer |= {"ssm_a": (64, 8), "ssm_d": (64,), "ssm_out.weight": (32, 64)}
    _add_smollm2_vocabulary(writer, config)
    shapes = {f"blk.0.{name}": shape for name, shape in (layer | {"attn_norm.weight": (32,)}).items()}
    shapes |= {"token_embd.weight": (config["vocab_size"], 32), "output_norm.weight": (32,)}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = np.ones(shape) if "norm" in name else random.normal(0, 0.3, shape)
        writer.add_tensor(name, (-abs(weights) if name.endswith("ssm_a") else weights).astype(np.float32))
    _finish(writer)
