"""ONNX's operators, as calls of the builder."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import onnx

from warpgauge.convert import views, windows
from warpgauge.convert.attention import is_causal_mask
from warpgauge.convert.builder import Builder
from warpgauge.convert.layout import Shape
from warpgauge.convert.onnx_graph import Graph
from warpgauge.convert.table import Table
from warpgauge.convert.values import Operand, Scores, Value, new_input
from warpgauge.convert.windows import Window

# An activation without a kernel of ours is timed as the nearest that has one.
ACTIVATIONS = {
    "Relu": "relu", "Clip": "relu6", "LeakyRelu": "leaky", "PRelu": "leaky", "HardSwish": "silu",
    "Elu": "silu", "Selu": "silu", "Swish": "silu", "Mish": "gelu", "Gelu": "gelu", "Erf": "gelu",
    "Sigmoid": "sigmoid", "HardSigmoid": "sigmoid", "Tanh": "tanh",
}  # fmt: skip
RESHAPES = {"Cast", "CastLike", "Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
# Each has the pool that computes it, if there is one.
REDUCTIONS = {
    "ReduceMean": "avgpool", "ReduceSum": "avgpool", "ReduceL2": "avgpool", "ReduceMax": "maxpool",
    "ReduceMin": "maxpool", "ArgMax": None,
}  # fmt: skip
# These may be left out: they only stream over an activation.
STREAMING = {
    "Abs", "And", "Cos", "CumSum", "Equal", "Exp", "Greater", "IsNaN", "Less", "Log", "LogSoftmax",
    "Max", "Min", "Neg", "Not", "Or", "Pow", "Reciprocal", "Sin", "Softplus", "Where",
    "QuantizeLinear", "DequantizeLinear",
}  # fmt: skip
MISSING_LAYERS = {
    **dict.fromkeys(("LSTM", "GRU", "RNN"), "a recurrent layer"),
    **dict.fromkeys(("TopK", "NonZero"), "routing to experts, or other sorting"),
}
POOLS = {"MaxPool": "maxpool", "AveragePool": "avgpool"}
RESIZES = {
    "GlobalAveragePool": "avgpool", "GlobalMaxPool": "maxpool", "Resize": "avgpool",
    "Upsample": "avgpool",
}  # fmt: skip


@dataclasses.dataclass
class Node:
    op: str
    operands: list[Operand]
    options: dict[str, Any]  # its attributes, and by name its inputs whose values are known
    out: Shape


def convert_view(builder: Builder, node: Node) -> Operand | None:
    op, x, options, out = node.op, node.operands[0], node.options, node.out
    if op in RESHAPES:
        return views.reshape(builder, x, out)
    if op == "Transpose":
        return views.permute(x, options.get("perm", range(len(out))[::-1]))
    if op == "Expand":
        return views.expand(x, out)
    if op == "Tile":
        return views.repeat(builder, x, out)
    if op == "Slice":
        steps = options.get("steps", [1] * len(out))
        for axis, start, step in zip(
            options.get("axes", range(len(out))), options["starts"], steps, strict=False
        ):
            first = slice(start, None).indices(x.shape[axis])[0] if step > 0 else 0
            x = views.narrow(builder, x, axis, first, out[axis], abs(step))
        return x
    if op == "Gather" and x.value and node.operands[1].size == 1 and "indices" in options:
        axis = options.get("axis", 0)
        start = int(options["indices"].item()) % x.shape[axis]
        return views.reshape(builder, views.narrow(builder, x, axis, start, 1), out)
    return None


def convert_window(builder: Builder, node: Node) -> Value:
    x, options = node.operands[0], node.options
    size = options.get("kernel_shape") or node.operands[1].shape[2:]
    ones = [1] * len(size)
    stride, dilation = options.get("strides", ones), options.get("dilations", ones)
    pads = options.get("pads", [0] * len(size))[: len(size)]
    transposed = node.op == "ConvTranspose"
    if (kind := options.get("auto_pad", b"")).startswith(b"SAME"):
        whole, part = (node.out, x.shape) if transposed else (x.shape, node.out)
        sides = zip(whole[2:], part[2:], size, stride, dilation, strict=True)
        totals = [max((p - 1) * step + (r - 1) * gap + 1 - h, 0) for h, p, r, step, gap in sides]
        pads = [(total + (kind == b"SAME_LOWER")) // 2 for total in totals]
    window = Window(size, stride, pads, dilation)
    if node.op in POOLS:
        return windows.slide(builder, POOLS[node.op], x, node.out, window, {})
    return windows.conv(
        builder, node.operands, node.out, window, options.get("group", 1), transposed
    )


def convert_gemm(builder: Builder, node: Node) -> Value:
    a, b, *added = node.operands
    a = views.transpose(a) if node.options.get("transA") else a
    b = views.transpose(b) if node.options.get("transB") else b
    has_bias = bool(added) and added[0].is_unread
    product = Operand(builder.matmul(a, b, node.out, has_bias), node.out)
    return builder.sum(added[0], product, node.out) if added and not has_bias else product.value


def einsum_terms(equation: bytes) -> list[str]:
    return equation.decode().replace(" ", "").replace("->", ",").split(",")


def convert_einsum(builder: Builder, node: Node) -> Value:
    """A batch of GEMMs, with one letter each for M and N if it may be part of attention."""
    terms = einsum_terms(node.options["equation"])
    if len(terms) != 3 or len(node.operands) != 2 or any(len(set(t)) < len(t) for t in terms):
        builder.refuse("this equation")
    left, right, result = terms
    sizes = dict(zip(left + right, node.operands[0].shape + node.operands[1].shape, strict=True))
    batch = [letter for letter in result if letter in left and letter in right]
    m, n = ([letter for letter in result if letter not in other] for other in (right, left))
    k = [letter for letter in left if letter not in result]
    if sorted(right) != sorted(batch + k + n):
        builder.refuse("this equation")

    def shape(*groups: list[str]) -> Shape:
        return (
            *(sizes[each] for each in batch),
            *(math.prod(map(sizes.__getitem__, g)) for g in groups),
        )

    def matrices(x: Operand, term: str, down: list[str], across: list[str]) -> Operand:
        order = [term.index(letter) for letter in batch + down + across]
        return views.reshape(builder, views.permute(x, order), shape(down, across))

    a, b = matrices(node.operands[0], left, m, k), matrices(node.operands[1], right, k, n)
    product = Operand(builder.matmul(a, b, shape(m, n)), shape(m, n))
    letters = batch + m + n
    apart = views.reshape(builder, product, tuple(sizes[letter] for letter in letters))
    return views.permute(apart, [letters.index(letter) for letter in result]).value


def convert_norm(builder: Builder, node: Node) -> Value:
    op, x = node.op, node.operands[0]
    if not all(weight.is_unread for weight in node.operands[1:]):
        builder.refuse("a norm whose weights depend on the input")
    if op in ("GroupNormalization", "InstanceNormalization"):
        return builder.group_norm(x, node.options.get("num_groups", x.shape[1]))
    if op == "BatchNormalization":
        return builder.normalise(x, "batch", [1])
    axes = range(node.options.get("axis", -1) % len(x.shape), len(x.shape))
    return builder.normalise(x, "rms" if op.startswith("RMS") else "layer", axes)


def convert(builder: Builder, node: Node) -> Value:
    op, operands, options, out = node.op, node.operands, node.options, node.out
    x = operands[0]
    if view := convert_view(builder, node):
        return view.value
    if op in ("Conv", "ConvTranspose", *POOLS):
        return convert_window(builder, node)
    if op in RESIZES:
        return windows.resize(builder, x, out, RESIZES[op])
    if op in REDUCTIONS:
        axes = [options.get("axis", 0)] if op == "ArgMax" else list(options.get("axes", []))
        value = builder.reduce(x, axes, out, REDUCTIONS[op])
        return builder.root(Operand(value, out)) if op == "ReduceL2" else value
    if op in ("MatMul", "Gemm"):
        return convert_gemm(builder, node)
    if op == "Einsum":
        return convert_einsum(builder, node)
    if op.endswith("Normalization") and op not in ("LpNormalization", "MeanVarianceNormalization"):
        return convert_norm(builder, node)
    if op == "Sqrt":
        return builder.root(x)
    if op in ACTIVATIONS:
        return builder.activation(x, ACTIVATIONS[op])
    if op == "Gather":
        return builder.index(x, operands[1:], out)
    if op == "Concat":
        return views.concatenate(builder, operands, options["axis"], out)
    if op in ("DepthToSpace", "SpaceToDepth"):
        return views.shuffle_pixels(builder, x, out)
    if op in ("Add", "Sub", "Sum") and len(operands) == 2:
        return builder.sum(x, operands[1], out)
    if op in ("Mul", "Div"):
        return builder.product(x, operands[1], out)
    if op == "Softmax":
        return builder.softmax(x)
    if op == "Pad":
        ends, axes = list(options["pads"]), options.get("axes", range(len(out)))
        borders = {axis % len(out): (ends[i], ends[len(axes) + i]) for i, axis in enumerate(axes)}
        return views.pad(builder, x, [borders.get(axis, (0, 0)) for axis in range(len(out))])
    if op in STREAMING:
        return builder.leave_out(operands, out)
    return builder.unknown(operands, out, MISSING_LAYERS.get(op, "this operator"))


def count_flops(node: Node) -> int:
    """By the operators' definitions, from the inferred shapes."""
    shapes = [x.shape for x in node.operands]
    if node.op in ("Conv", "ConvTranspose"):
        return (
            2 * math.prod(node.out if node.op == "Conv" else shapes[0]) * math.prod(shapes[1][1:])
        )
    if node.op == "Einsum" and len(shapes) == 2:
        letters = "".join(einsum_terms(node.options["equation"])[:2])
        return 2 * math.prod(dict(zip(letters, shapes[0] + shapes[1], strict=False)).values())
    if node.op in ("MatMul", "Gemm"):
        return 2 * math.prod(node.out) * shapes[0][0 if node.options.get("transA") else -1]
    return 0


def read_options(graph: Graph, proto: onnx.NodeProto) -> dict[str, Any]:
    options = {each.name: onnx.helper.get_attribute_value(each) for each in proto.attribute}
    formal = graph.schema(proto).inputs
    for parameter, name in zip(formal, proto.input, strict=False):
        if (
            parameter.name in ("starts", "axes", "steps", "pads", "indices")
            and name in graph.arrays
        ):
            array = graph.arrays[name]
            options[parameter.name] = array if parameter.name == "indices" else array.tolist()
    return options


def from_onnx(
    path: str,
    shape: Shape | None = None,
    causal: bool = False,
    named: Mapping[str, Shape] | None = None,
) -> Table:
    """`named` gives inputs' shapes. Raises InputError, naming an operator, if no table is right."""
    model = onnx.load(path, load_external_data=False)
    graph = Graph(model, shape, named or {})
    builder = Builder(causal)
    values: dict[str, Value] = {name: new_input(graph.shape(name)) for name in graph.inputs}
    weights = {each.name for each in model.graph.initializer if len(each.dims) == 2}
    embeddings, shared = set[str](), set[str]()
    for proto in model.graph.node:
        op = builder.op = proto.op_type
        builder.name = proto.name or op
        names = [name for name in proto.input if name]
        operands = [Operand(values.get(name), graph.shape(name)) for name in names]
        if any(each.HasField("g") for each in proto.attribute):
            builder.refuse("control flow")
        graph.infer(proto)
        if op in ("Shape", "Size") or all(x.is_unread for x in operands):
            graph.evaluate(proto)
        if not graph.is_known(proto.output[0]):
            builder.refuse(
                MISSING_LAYERS.get(op, "this operator, whose result's size ONNX cannot infer")
            )
        node = Node(op, operands, read_options(graph, proto), graph.shape(proto.output[0]))
        if op == "Reshape" and operands[0].value:
            if graph.has_fixed_batch and node.out[:1] != (1,):
                builder.refuse("a batch that the file fixes; export it with a batch of 1")
            if math.prod(node.out) != operands[0].size:
                builder.refuse("another size than the file fixes; export it with this input")
        is_lookup = op == "Gather" and names[0] in weights and operands[1].is_unread
        (embeddings if is_lookup else shared).update(weights.intersection(names))
        with builder.operator(op, count_flops(node)):
            if is_lookup:
                values[proto.output[0]] = new_input(node.out, is_embedding=True)
            elif op == "Split":
                outs = [graph.shape(name) for name in proto.output]
                parts = views.split(builder, operands[0], node.options.get("axis", 0), outs)
                values |= zip(proto.output, parts, strict=True)
            elif op not in ("Shape", "Size") and any(x.value for x in operands):
                value = values[proto.output[0]] = convert(builder, node)
                if isinstance(value, Scores):
                    masks = (graph.arrays[name] for name in names if name in graph.arrays)
                    value.is_causal |= any(is_causal_mask(builder, mask) for mask in masks)
    return builder.finish(sum(map(math.prod, map(graph.shape, embeddings - shared))))
