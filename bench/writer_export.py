"""Converts a published Llama for the peers of generation.py.

It writes CTranslate2's model in the folder ctranslate2, and a GGUF file for each type that is
named. It prints the number of weights as JSON.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import ctranslate2
import gguf  # type: ignore[import-not-found]
import torch
import transformers

import worker

ARCHITECTURE = gguf.MODEL_ARCH.LLAMA


def describe(writer: Any, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")  # llama-bench feeds ids.


def write_gguf(model: Any, path: Path, kind: str) -> None:
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    describe(writer, model.config)
    names = gguf.get_tensor_name_map(ARCHITECTURE, model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, and `transformers` the two halves of a head.
            halves = values.reshape(-1, 2, model.config.head_dim // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        theirs = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(theirs, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the model's, at Hugging Face")
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="*", metavar="TYPE", help="such as F16 or Q8_0")
    args = parser.parse_args()

    answers = worker.take_standard_output()
    converter = ctranslate2.converters.TransformersConverter(args.name)
    converter.convert(str(args.folder / "ctranslate2"), quantization="float32")
    model = transformers.AutoModelForCausalLM.from_pretrained(args.name, dtype=torch.float32)
    for kind in args.kinds:
        write_gguf(model, args.folder / f"{kind}.gguf", kind)
    print(json.dumps({"weights": model.num_parameters()}), file=answers, flush=True)


if __name__ == "__main__":
    main()
