"""Downloads a model of the SmolLM2 family and writes it as GGUF, for llama.cpp.

Usage: small-model-convert.py OWNER/MODEL DOWNLOAD_FOLDER OUTPUT

llama.cpp's own converter is in neither its conda-forge package nor its gguf package.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy the weights' bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open

SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
WEIGHTS = "model.safetensors"


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_halves(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Hugging Face rotates each row with one in its head's other half, and llama.cpp with its neighbour."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(path, framework="numpy") as weights:
        for name in weights.offset_keys():
            weight = weights.get_tensor(name).astype(np.float32)
            if name.endswith("q_proj.weight"):
                weight = interleave_halves(weight, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                weight = interleave_halves(weight, config["num_key_value_heads"])
            # llama.cpp wants the norms, which are the only vectors, at full precision.
            stored = weight if weight.ndim == 1 else weight.astype(np.float16)
            writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)


def convert(model: str, folder: Path, output: Path) -> None:
    # Another family would convert without an error, and then split its text wrongly.
    if "SmolLM2" not in model:
        sys.exit(f"{model} is not of the SmolLM2 family")
    for name in [*SETTINGS, WEIGHTS]:
        hf_hub_download(model, name, local_dir=folder)
    config = json.loads((folder / "config.json").read_bytes())

    writer = gguf.GGUFWriter(output, "llama")
    writer.add_name(model)
    add_shape(writer, config)
    add_tokenizer(writer, folder)
    add_weights(writer, config, folder / WEIGHTS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
