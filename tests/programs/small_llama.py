"""A LLaMA of one block with random weights, large enough for llama.cpp's usual shaders."""

import gguf
import numpy as np

HEADS = 4


def write_model(path, width=256, blocks=1, vocabulary=320):
    writer, generator = gguf.GGUFWriter(path, "llama"), np.random.default_rng(1)
    writer.add_block_count(blocks)
    writer.add_context_length(512)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(3 * width)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(vocabulary)

    def gains(name):
        writer.add_tensor(f"{name}.weight", generator.uniform(0.5, 1.5, width).astype(np.float32))

    def matrix(name, rows, columns, kind=gguf.GGMLQuantizationType.Q4_0):
        weights = generator.standard_normal((rows, columns), np.float32) / columns**0.5
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(weights, kind), raw_dtype=kind)

    matrix("token_embd", vocabulary, width)
    for block in (f"blk.{each}" for each in range(blocks)):
        gains(f"{block}.attn_norm")
        for part in ("q", "k", "v", "output"):
            matrix(f"{block}.attn_{part}", width, width)
        gains(f"{block}.ffn_norm")
        matrix(f"{block}.ffn_gate", 3 * width, width)
        matrix(f"{block}.ffn_up", 3 * width, width)
        matrix(f"{block}.ffn_down", width, 3 * width)
    gains("output_norm")
    matrix("output", vocabulary, width, gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
