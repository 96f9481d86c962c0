"""Lays out a training step of the transformer that a Hugging Face config.json describes."""

import collections
import re
from typing import Any

from warpgauge.errors import InputError
from warpgauge.explain.cases import Attention, Case, Gemm
from warpgauge.explain.step import Step, modelled_step

DTYPE = "bf16"
DEFAULT_SEQ = 1024
MAX_SIZE = 2**24
# Model types whose MLP has a gate, besides those whose activation is SiLU or says that it is gated.
GATED = re.compile("gemma|modernbert")
UNSUPPORTED = ("kv_lora_rank", "state_size", "mamba_d_state", "linear_num_key_heads", "depths")


def size(config: dict[str, Any], names: str, default: int | None = None) -> int:
    """The first of the names that the config sets."""
    for name in names.split():
        if (value := config.get(name)) is not None:
            if type(value) is not int or not 0 <= value <= MAX_SIZE:
                raise InputError(f"the config's {name} must be a whole number up to {MAX_SIZE}")
            if value > 0:
                return value
    if default is None:
        raise InputError(f"the config has no {names.split()[0]}; only transformers can be laid out")
    return default


class Layout:
    """Counts the cases of the forward and backward passes."""

    def __init__(self, config: dict[str, Any], batch: int, seq: int) -> None:
        self.config, self.batch, self.seq = config, batch, seq
        self.hidden = size(config, "hidden_size n_embd d_model dim")
        self.calls: collections.Counter[Case] = collections.Counter()

    def linear(self, inputs: int, outputs: int, count: int, rows: int = 0) -> None:
        rows = rows or self.batch * self.seq
        self.calls[Gemm(rows, outputs, inputs, 1, DTYPE, "nt")] += count
        self.calls[Gemm(rows, inputs, outputs, 1, DTYPE, "nn")] += count
        self.calls[Gemm(outputs, inputs, rows, 1, DTYPE, "tn")] += count

    def attention(self, count: int, causal: bool) -> None:
        names = "num_attention_heads n_head n_heads num_heads encoder_attention_heads"
        heads = size(self.config, names)
        default = 1 if self.config.get("multi_query") else heads
        kv_heads = size(self.config, "num_key_value_heads", default)
        head_dim = size(self.config, "head_dim d_kv", max(self.hidden // heads, 1))
        self.linear(self.hidden, heads * head_dim, count)
        self.linear(self.hidden, kv_heads * head_dim, 2 * count)
        self.linear(heads * head_dim, self.hidden, count)
        for pass_ in ("fwd", "bwd"):
            sizes = self.batch, heads, kv_heads, self.seq, self.seq, head_dim
            self.calls[Attention(*sizes, int(causal), pass_, DTYPE)] += count

    def mlp(self, count: int) -> None:
        config = self.config
        names = "intermediate_size n_inner d_ff ffn_dim encoder_ffn_dim hidden_dim ffn_hidden_size"
        inner = size(config, f"moe_intermediate_size {names}", 4 * self.hidden)
        experts = size(config, "num_local_experts num_experts n_routed_experts", 1)
        rows = max(self.batch * self.seq * size(config, "num_experts_per_tok", 1) // experts, 1)
        activation = f"{config.get('hidden_act')} {config.get('feed_forward_proj')}"
        is_gated = re.search("silu|glu|gated", activation) or GATED.match(model_type(config))
        self.linear(self.hidden, inner, count * experts * (2 if is_gated else 1), rows)
        self.linear(inner, self.hidden, count * experts, rows)


def model_type(config: dict[str, Any]) -> str:
    return str(config.get("model_type"))


def default_seq(config: dict[str, Any]) -> int:
    if "patch_size" in config:
        return (size(config, "image_size") // size(config, "patch_size")) ** 2 + 1
    return min(size(config, "max_position_embeddings n_positions", DEFAULT_SEQ), DEFAULT_SEQ)


def read_config(config: dict[str, Any], batch: int, seq: int | None) -> Step:
    architectures = str(config.get("architectures") or "CausalLM")
    has_towers = isinstance(config.get("text_config"), dict)
    config = config["text_config"] if has_towers else config
    for name in UNSUPPORTED:
        if config.get(name):
            raise InputError(f"a model with {name} cannot be laid out; give a trace of its step")
    layout = Layout(config, batch, seq or default_seq(config))
    layers = size(config, "encoder_layers num_hidden_layers n_layer n_layers num_layers")
    if config.get("is_encoder_decoder"):
        decoders = size(config, "decoder_layers num_decoder_layers", layers)
        layout.attention(layers + decoders, causal=False)  # the encoder's, and cross-attention
        layout.attention(decoders, causal=True)
        layout.mlp(layers + decoders)
    else:
        is_encoder = "bert" in model_type(config) or "patch_size" in config
        layout.attention(layers, causal=not is_encoder)
        layout.mlp(layers)
    vocabulary = size(config, "vocab_size", 0)
    if vocabulary and re.search("LM|Generation|PreTraining", architectures):
        layout.linear(layout.hidden, vocabulary, 1)

    step = modelled_step("a Hugging Face config", dict(layout.calls))
    step.batch = batch
    step.size_names[vocabulary] = "vocabulary"
    step.notes.append(
        f"The step trains {'the text model ' if has_towers else ''}on {batch} sequences of "
        f"{layout.seq} tokens in {DTYPE}; --batch and --seq change that."
    )
    return step
