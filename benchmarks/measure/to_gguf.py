"""Fetches a SmolLM2 model and writes it as an 8-bit GGUF file: `to_gguf.py REPOSITORY FILE`.

`small_model` runs this in an environment of its own, since the project needs none of its imports.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def convert(repository, path):
    def fetch(name):
        return json.loads(Path(hf_hub_download(repository, name)).read_text(encoding="utf-8"))

    config = fetch("config.json")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(repository)
    add_shape(writer, config)
    add_tokenizer(writer, config, fetch("tokenizer.json"))
    writer.add_chat_template(fetch("tokenizer_config.json")["chat_template"])
    add_weights(writer, config, load_file(hf_hub_download(repository, "model.safetensors")))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def add_tokenizer(writer, config, tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer, config, weights):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, stored in weights.items():
        tensor = stored.astype(np.float32)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs; the checkpoint pairs each head's two halves.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(target, tensor)
        else:
            writer.add_tensor(target, gguf.quantize(tensor, eight_bit), raw_dtype=eight_bit)


if __name__ == "__main__":
    convert(*sys.argv[1:])
