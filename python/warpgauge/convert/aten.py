"""PyTorch's ATen operators, as calls of the builder."""

import dataclasses
from typing import Any

from warpgauge.convert import views, windows
from warpgauge.convert.builder import Builder
from warpgauge.convert.layout import Shape
from warpgauge.convert.table import Cells
from warpgauge.convert.values import Operand, Scores, Value, new_input
from warpgauge.convert.windows import Window

# An activation without a kernel of ours is timed as the nearest that has one.
ACTIVATIONS = {
    "relu": "relu", "hardtanh": "relu6", "leaky_relu": "leaky", "_prelu_kernel": "leaky",
    "silu": "silu", "hardswish": "silu", "elu": "silu", "celu": "silu", "mish": "gelu",
    "gelu": "gelu", "erf": "gelu", "sigmoid": "sigmoid", "hardsigmoid": "sigmoid", "tanh": "tanh",
}  # fmt: skip
RESHAPES = {
    "view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze", "clone", "_to_copy", "detach",
    "alias", "lift_fresh", "native_dropout",
}  # fmt: skip
EMBEDDINGS = {"embedding", "_embedding_bag", "_embedding_bag_forward_only"}
SPLITS = {"split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes", "unbind"}
# Each has the pool that computes it, if there is one.
REDUCTIONS = {
    "mean": "avgpool", "sum": "avgpool", "amax": "maxpool", "max": "maxpool", "amin": "maxpool",
    "min": "maxpool", "linalg_vector_norm": "avgpool", "var": "avgpool", "std": "avgpool",
    "var_mean": "avgpool", "argmax": None, "any": None, "all": None,
}  # fmt: skip
# Besides the element-wise operators, these may be left out: they only stream over an activation.
STREAMING = {"cumsum", "_log_softmax", "masked_fill", "roll", "flip", "softplus", "fill", "tril"}
MISSING_LAYERS = dict.fromkeys(("topk", "sort", "nonzero"), "routing to experts, or other sorting")


@dataclasses.dataclass
class Call:
    op: str
    operands: list[Operand]
    options: dict[str, Any]  # all that were given, by name
    outs: list[Shape]
    is_pointwise: bool
    is_in_batch_norm: bool
    is_masked: bool = False  # an operand is a causal mask

    @property
    def out(self) -> Shape:
        return self.outs[0]


def convert_view(builder: Builder, call: Call) -> Operand | None:
    op, x, options, out = call.op, call.operands[0], call.options, call.out
    if op in RESHAPES or (op == "as_strided" and out == x.shape):
        return views.reshape(builder, x, out)
    if op == "permute":
        return views.permute(x, options["dims"])
    if op in ("t", "transpose"):
        return views.transpose(x, options.get("dim0", 0), options.get("dim1", 1))
    if op == "expand":
        return views.expand(x, out)
    if op == "repeat":
        return views.repeat(builder, x, out)
    if op == "slice":
        axis, step = options.get("dim", 0), options.get("step", 1)
        start = slice(options.get("start"), None).indices(x.shape[axis])[0]
        return views.narrow(builder, x, axis, start, out[axis], step)
    if op == "select":
        start = options["index"] % x.shape[options["dim"]]
        return views.reshape(builder, views.narrow(builder, x, options["dim"], start, 1), out)
    if op == "channel_shuffle":
        groups = options["groups"]
        apart = views.reshape(builder, x, (out[0], groups, out[1] // groups, *out[2:]))
        return views.reshape(builder, views.transpose(apart, 1, 2), out)
    return None


def convert_window(builder: Builder, call: Call) -> Value:
    op, x, options = call.op, call.operands[0], call.options
    if op == "convolution":
        geometry = (options[name] for name in ("stride", "padding", "dilation"))
        window = Window(call.operands[1].shape[2:], *geometry)
        groups, transposed = options["groups"], options["transposed"]
        return windows.conv(builder, call.operands, call.out, window, groups, transposed)
    kind = "maxpool" if "max" in op else "avgpool"
    if "adaptive" in op or "upsample" in op:
        return windows.resize(builder, x, call.out, kind)
    size = options["kernel_size"]
    given = (
        size,
        options.get("stride") or size,
        options.get("padding", 0),
        options.get("dilation", 1),
    )
    window = Window(*(n[0] if isinstance(n, list) and len(n) == 1 else n for n in given))
    return windows.slide(builder, kind, x, call.out, window, {})


def convert_gemm(builder: Builder, call: Call) -> Value:
    def without_batch(x: Operand, tensor: Any) -> Operand:
        is_shared = x.value is None and len(x.shape) == 3 and tensor.stride(0) == 0
        return Operand(None, x.shape[1:]) if is_shared else x

    given = [value for value in call.options.values() if hasattr(value, "stride")]
    *added, a, b = map(without_batch, call.operands, given)
    has_bias = bool(added) and added[0].is_unread
    product = Operand(builder.matmul(a, b, call.out, has_bias), call.out)
    return builder.sum(added[0], product, call.out) if added and not has_bias else product.value


def convert_norm(builder: Builder, call: Call) -> Value:
    op, x, options = call.op, call.operands[0], call.options
    if not all(weight.is_unread for weight in call.operands[1:]):
        builder.refuse("a norm whose weights depend on the input")
    if op == "native_group_norm":
        return builder.group_norm(x, options["group"])
    if "batch_norm" not in op:
        axes = range(-len(options["normalized_shape"]), 0)
        return builder.normalise(x, "rms" if "rms" in op else "layer", axes)
    if options.get("training") and not call.is_in_batch_norm:  # an instance norm
        return builder.group_norm(x, x.shape[1])
    return builder.normalise(x, "batch", [1])


def convert_pointwise(builder: Builder, call: Call) -> Value:
    op, operands, out = call.op, call.operands, call.out
    if op in ACTIVATIONS:
        return builder.activation(operands[0], ACTIVATIONS[op])
    if op in ("rsqrt", "sqrt") or (op == "pow" and abs(call.options["exponent"]) == 0.5):
        return builder.root(operands[0])
    if op in ("add", "sub", "rsub") and len(operands) == 2:
        return builder.sum(operands[0], operands[1], out)
    if op in ("mul", "div") and len(operands) == 2:
        return builder.product(operands[0], operands[1], out)
    if op == "addcmul":
        product = Operand(builder.product(operands[1], operands[2], out), out)
        return builder.sum(operands[0], product, out)
    return builder.leave_out(operands, out)


def convert_layer(builder: Builder, call: Call) -> Value:
    op, operands, options, out = call.op, call.operands, call.options, call.out
    x = operands[0]
    if view := convert_view(builder, call):
        return view.value
    if op == "convolution" or "_pool2d" in op or "upsample" in op:
        return convert_window(builder, call)
    if op in ("mm", "bmm", "addmm", "baddbmm", "mv"):
        return convert_gemm(builder, call)
    if "scaled_dot_product" in op:
        is_causal = options.get("is_causal") or call.is_masked
        cells: Cells = {"unfused": 1} if builder.leave_out_bias(operands[3:]) else {}
        return builder.attention(x, operands[1], operands[2], is_causal, cells).value
    if op in ("native_layer_norm", "_fused_rms_norm", "native_group_norm") or "batch_norm" in op:
        return convert_norm(builder, call)
    if op == "cat":
        return views.concatenate(builder, operands, options.get("dim", 0), out)
    if op == "stack":
        axis = options.get("dim", 0) % len(out)
        parts = [
            views.reshape(builder, part, (*out[:axis], 1, *out[axis + 1 :])) for part in operands
        ]
        return views.concatenate(builder, parts, axis, out)
    if op == "constant_pad_nd" or op.startswith(("reflection_pad", "replication_pad")):
        ends = [*(options.get("pad") or options["padding"]), *[0] * 2 * len(out)]
        return views.pad(
            builder, x, [(ends[2 * i], ends[2 * i + 1]) for i in reversed(range(len(out)))]
        )
    if op in ("pixel_shuffle", "pixel_unshuffle"):
        return views.shuffle_pixels(builder, x, out)
    if op == "glu":
        value, gate = views.split(builder, x, options.get("dim", -1), [out, out])
        opened = builder.activation(Operand(gate, out), "sigmoid")
        return builder.product(Operand(value, out), Operand(opened, out), out)
    if op in ("_softmax", "_safe_softmax"):
        return builder.softmax(x)
    if op in ("embedding", "index", "index_select", "gather"):
        return builder.index(x, operands[1:], out)
    if op == "copy":
        return (
            views.expand(operands[1], out).value
            if operands[1].value
            else builder.leave_out([x], out)
        )
    if call.is_pointwise or op in STREAMING or op in ACTIVATIONS:
        return convert_pointwise(builder, call)
    return builder.unknown(operands, out, MISSING_LAYERS.get(op, "this operator"))


def convert(builder: Builder, call: Call) -> list[Value]:
    """The values of its first results. Any others are constants."""
    op, operands = call.op, call.operands
    if op in EMBEDDINGS and all(x.is_unread for x in operands):
        return [new_input(call.out, is_embedding=True)]
    if op.endswith("_like") or op.startswith("new_") or all(x.value is None for x in operands):
        return []
    if op in SPLITS:
        return views.split(builder, operands[0], call.options.get("dim", 0), call.outs)
    if op in REDUCTIONS and len(operands) == 1:
        dim = call.options.get("dim")
        axes = [dim] if isinstance(dim, int) else dim or []
        value = builder.reduce(operands[0], axes, call.out, REDUCTIONS[op])
        if op in ("linalg_vector_norm", "std"):
            value = builder.root(Operand(value, call.out))
        return [value] * len(call.outs)
    value = convert_layer(builder, call)
    if isinstance(value, Scores):
        value.is_causal |= call.is_masked
        value.is_unfused |= op == "_softmax"  # PyTorch's own fallback has _safe_softmax
    return [value]
