"""Downloads SmolLM2 and writes it as the GGUF file that llama-server loads.

usage: model.py DOWNLOAD_FOLDER OUTPUT.gguf

conda-forge's llama.cpp has no converter, and the one upstream needs PyTorch.
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from huggingface_hub import snapshot_download  # type: ignore[import-not-found]

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer*.json", "special_tokens_map.json", "model.safetensors"]
HEADER_LENGTH_BYTES = 8

Config = dict[str, Any]


def describe_network(writer: gguf.GGUFWriter, config: Config) -> None:
    keys = gguf.Keys
    counts = {
        keys.LLM.VOCAB_SIZE: config["vocab_size"],
        keys.LLM.CONTEXT_LENGTH: config["max_position_embeddings"],
        keys.LLM.EMBEDDING_LENGTH: config["hidden_size"],
        keys.LLM.FEED_FORWARD_LENGTH: config["intermediate_size"],
        keys.LLM.BLOCK_COUNT: config["num_hidden_layers"],
        keys.Attention.HEAD_COUNT: config["num_attention_heads"],
        keys.Attention.HEAD_COUNT_KV: config["num_key_value_heads"],
        keys.Rope.DIMENSION_COUNT: config["hidden_size"] // config["num_attention_heads"],
    }
    constants = {
        keys.Attention.LAYERNORM_RMS_EPS: config["rms_norm_eps"],
        keys.Rope.FREQ_BASE: config["rope_theta"],
    }
    for key, count in counts.items():
        writer.add_uint32(key.format(arch=writer.arch), count)
    for key, constant in constants.items():
        writer.add_float32(key.format(arch=writer.arch), constant)


def describe_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for token in tokenizer["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def read_tensors(path: Path) -> Iterator[tuple[str, numpy.ndarray]]:
    """Each tensor as float32. NumPy has no bfloat16, so the safetensors package cannot do this."""
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(HEADER_LENGTH_BYTES), "little")
        header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, and only BF16 can be converted")
        start = HEADER_LENGTH_BYTES + header_bytes + entry["data_offsets"][0]
        packed = numpy.fromfile(path, numpy.uint8, 2 * math.prod(entry["shape"]), offset=start)
        values = gguf.dequantize(packed, gguf.GGMLQuantizationType.BF16)
        yield name, values.reshape(entry["shape"])


def pair_rotary_rows(weights: numpy.ndarray, head_size: int) -> numpy.ndarray:
    """Transformers rotates a head's first half against its second, and llama.cpp neighbours."""
    half = head_size // 2
    order = [
        head + row + side
        for head in range(0, len(weights), head_size)
        for row in range(half)
        for side in (0, half)
    ]
    return weights[order]


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: Config) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    kinds = gguf.GGMLQuantizationType
    for original, weights in read_tensors(folder / "model.safetensors"):
        layer = names[original.removesuffix(".weight")]
        if layer.endswith(("attn_q", "attn_k")):
            weights = pair_rotary_rows(weights, head_size)
        kind = kinds.Q8_0 if weights.ndim == 2 else kinds.F32
        writer.add_tensor(f"{layer}.weight", gguf.quantize(weights, kind), raw_dtype=kind)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    unfinished = output.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(output)


if __name__ == "__main__":
    download, destination = map(Path, sys.argv[1:])
    snapshot_download(REPOSITORY, local_dir=download, allow_patterns=FILES)
    convert(download, destination)
