"""Downloads a BERT sentence encoder with mean pooling, and writes it as GGUF, for llama.cpp.

Usage: embedding-model-convert.py OWNER/MODEL DOWNLOAD_FOLDER OUTPUT

llama.cpp's own converter is in neither its conda-forge package nor its gguf package.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import hf_hub_download
from safetensors import safe_open

UNUSED_WEIGHTS = ("pooler.", "embeddings.position_ids")


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)

    def respell(token: str) -> str:
        """WordPiece marks the pieces that continue a word, and llama.cpp those that start one."""
        if token in special:
            return token
        return token[2:] if token.startswith("##") else "\N{LOWER ONE EIGHTH BLOCK}" + token

    writer.add_tokenizer_model("bert")
    writer.add_token_list([respell(token) for token in tokens])
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_bos_token_id(ids["[CLS]"])
    writer.add_sep_token_id(ids["[SEP]"])
    writer.add_unk_token_id(ids["[UNK]"])
    writer.add_pad_token_id(ids["[PAD]"])


def convert(model: str, folder: Path, output: Path) -> None:
    def download(name: str) -> Path:
        return Path(hf_hub_download(model, name, local_dir=folder))

    config = json.loads(download("config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "bert")
    writer.add_name(model)
    add_shape(writer, config)
    add_tokenizer(writer, json.loads(download("tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    with safe_open(download("model.safetensors"), framework="numpy") as weights:
        for name in weights.offset_keys():
            if not name.startswith(UNUSED_WEIGHTS):
                writer.add_tensor(names.get_name(name, try_suffixes=[".weight", ".bias"]), weights.get_tensor(name))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
