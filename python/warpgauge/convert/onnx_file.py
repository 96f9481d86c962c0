"""Walks an ONNX graph, whose shapes ONNX infers."""

import math
from typing import Any

import onnx

from warpgauge.convert.builder import Builder, Window
from warpgauge.convert.table import Table
from warpgauge.convert.values import Input, Operand, Shape, Value
from warpgauge.errors import InputError

# Sigmoid, Erf and Tanh stand for the activations that exporters spell out around them.
ACTIVATIONS = {
    "Relu": "relu", "Clip": "relu6", "LeakyRelu": "leaky", "PRelu": "leaky", "Sigmoid": "silu",
    "HardSwish": "silu", "HardSigmoid": "silu", "Elu": "silu", "Swish": "silu", "Mish": "gelu",
    "Gelu": "gelu", "Erf": "gelu", "Tanh": "gelu",
}  # fmt: skip
VIEWS = {
    "Cast", "Dropout", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Split", "Squeeze",
    "Transpose", "Unsqueeze",
}  # fmt: skip
# These may be left out: they only stream over an activation.
STREAMING = {
    "Abs", "And", "ArgMax", "CumSum", "Equal", "Exp", "Greater", "IsNaN", "Less", "Log",
    "LogSoftmax", "Max", "Min", "Neg", "Not", "Or", "Pow", "Reciprocal", "ReduceL2", "ReduceMax",
    "ReduceSum", "Softplus", "Tile", "Where", "QuantizeLinear", "DequantizeLinear",
}  # fmt: skip
MISSING_LAYERS = {
    "ConvTranspose": "a transposed convolution",
    "GroupNormalization": "a group norm",
    "InstanceNormalization": "a group norm",
    **dict.fromkeys(("LSTM", "GRU", "RNN"), "a recurrent layer"),
}
SIZE_ONLY = ("Shape", "Size")
WINDOWS = {"Conv": "conv", "MaxPool": "maxpool", "AveragePool": "avgpool"}
GLOBAL_POOLS = {"GlobalAveragePool": "avgpool", "GlobalMaxPool": "maxpool"}


def convert_window(
    builder: Builder, operands: list[Operand], options: dict[str, Any], out: Shape
) -> Value:
    size = options.get("kernel_shape") or operands[1].shape[2:]
    ones = [1] * len(size)
    dilation = options.get("dilations", ones)
    pads = options.get("pads", [0] * len(size))[: len(size)]
    if options.get("auto_pad", b"").startswith(b"SAME"):
        pads = [(side - 1) * step // 2 for side, step in zip(size, dilation, strict=True)]
    window = Window(size, options.get("strides", ones), pads, dilation)
    if builder.op != "Conv":
        return builder.slide(WINDOWS[builder.op], operands[0], out, window, {})
    if not operands[1].is_constant:
        builder.refuse("filters that depend on the input")
    return builder.conv(operands[0], out, window, options.get("group", 1), len(operands) > 2)


def convert_sum(builder: Builder, a: Operand, b: Operand) -> Value:
    """Exporters write a linear layer as a MatMul and an Add."""
    for x, bias in ((a, b), (b, a)):
        is_linear = x.layer and x.layer.cells["op"] == "linear"
        if x.layer and is_linear and bias.is_constant and bias.shape == (x.layer.width,):
            x.layer.cells["bias"] = 1
            return x.value
    return builder.sum(a, b)


def convert(
    builder: Builder, operands: list[Operand], options: dict[str, Any], out: Shape
) -> Value:
    op, x = builder.op, operands[0]
    if op in VIEWS:
        return x.value
    if op in WINDOWS:
        return convert_window(builder, operands, options, out)
    if op in GLOBAL_POOLS:
        return builder.adaptive_pool(GLOBAL_POOLS[op], x, out)
    if op == "ReduceMean":
        return builder.mean(x, out, x.shape[:-1] == out[: len(x.shape) - 1])
    if op in ("Resize", "Upsample"):
        return builder.upsample(x, out)
    if op in ("MatMul", "Gemm"):
        if options.get("transA") or len(operands[1].shape) < 2:
            builder.refuse("a transposed input, or a vector of weights")
        has_bias = len(operands) > 2 and operands[2].is_constant
        product = Operand(builder.matmul(x, operands[1], out[-1], has_bias), out)
        return (
            product.value if has_bias or len(operands) == 2 else builder.sum(operands[2], product)
        )
    if op in ("LayerNormalization", "RMSNormalization"):
        return builder.norm(x, "rms" if op.startswith("RMS") else "layer")
    if op == "Sqrt":
        return builder.root(x)
    if op == "BatchNormalization":
        return builder.epilogue(x, {"norm": "batch"})
    if op in ACTIVATIONS:
        return builder.epilogue(x, {"act": ACTIVATIONS[op]})
    if op == "Gather":
        return builder.index(x, operands[1:], out)
    if op == "Concat":
        return builder.concatenate(operands)
    if op in ("Add", "Sub", "Sum") and len(operands) == 2:
        return convert_sum(builder, *operands)
    if op in ("Mul", "Div"):
        return builder.product(*operands)
    if op == "Softmax":
        return builder.softmax(x)
    if op == "Pad":
        return builder.pad(x)
    if op in STREAMING:
        return builder.leave_out(operands)
    builder.refuse(MISSING_LAYERS.get(op, "this operator"))


def count_flops(op: str, operands: list[Operand], out: Shape) -> int:
    """By the operators' definitions, from the inferred shapes."""
    if op == "Conv":
        return 2 * math.prod(out) * math.prod(operands[1].shape[1:])
    return 2 * math.prod(out) * operands[0].shape[-1] if op in ("MatMul", "Gemm") else 0


def infer_shapes(model: onnx.ModelProto, shape: Shape | None) -> tuple[dict[str, Shape], list[str]]:
    """Of each tensor, at a batch of 1, and the names of the model's inputs."""
    weights = {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}
    inputs = [tensor for tensor in model.graph.input if tensor.name not in weights]
    for tensor in inputs:
        dims = tensor.type.tensor_type.shape.dim
        for i, dim in enumerate(dims):
            if shape and len(shape) == len(dims):
                dim.dim_value = shape[i]
            elif i == 0:
                dim.dim_value = 1
            elif not dim.dim_value:
                raise InputError(f"the size of the input '{tensor.name}' is open; give --shape")
    del model.graph.value_info[:]
    for tensor in model.graph.output:
        tensor.type.tensor_type.ClearField("shape")
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    known = [*graph.input, *graph.value_info, *graph.output]
    sizes = {t.name: tuple(d.dim_value for d in t.type.tensor_type.shape.dim) for t in known}
    return sizes | weights, [tensor.name for tensor in inputs]


def from_onnx(path: str, shape: Shape | None = None, causal: bool = False) -> Table:
    """Raises InputError, naming an operator, if no table is right."""
    model = onnx.load(path, load_external_data=False)
    shapes, inputs = infer_shapes(model, shape)
    builder = Builder(causal)
    values: dict[str, Value] = {name: Input(shapes[name]) for name in inputs}
    for node in model.graph.node:
        op, builder.name = node.op_type, node.name or node.op_type
        operands = [Operand(values.get(name), shapes.get(name, ())) for name in node.input if name]
        has_subgraph = any(each.HasField("g") for each in node.attribute)
        if op in SIZE_ONLY or (all(x.is_constant for x in operands) and not has_subgraph):
            continue
        options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        out = shapes.get(node.output[0], ())
        needs_sizes = op in (*WINDOWS, *GLOBAL_POOLS, "MatMul", "Gemm", "Resize", "Upsample")
        if needs_sizes and not (out and operands[0].shape and all(out + operands[0].shape)):
            raise InputError(
                f"ONNX cannot infer the sizes at '{builder.name}'; export with fixed ones"
            )
        with builder.operator(op, count_flops(op, operands, out)):
            values |= dict.fromkeys(node.output, convert(builder, operands, options, out))
    return builder.finish()
