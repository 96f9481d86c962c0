"""Runs a PyTorch module once, and notes the operators that reach its kernels."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from warpgauge.convert.builder import Builder, Window
from warpgauge.convert.table import Table
from warpgauge.convert.values import CausalMask, Input, Operand, Shape, Value
from warpgauge.errors import InputError

# Activations without a kernel of ours are timed as the nearest that has one.
ACTIVATIONS = {
    "relu": "relu", "hardtanh": "relu6", "leaky_relu": "leaky", "_prelu_kernel": "leaky",
    "silu": "silu", "sigmoid": "silu", "hardswish": "silu", "hardsigmoid": "silu", "elu": "silu",
    "mish": "gelu", "gelu": "gelu", "tanh": "gelu",
}  # fmt: skip
COPIES = {"clone", "_unsafe_view", "_to_copy", "unsafe_split", "copy", "repeat", "squeeze", "t",
          "unsqueeze", "transpose", "detach", "as_strided"}  # fmt: skip
# Besides the element-wise operators, these may be left out: they only stream over an activation.
STREAMING = {
    "sum", "amax", "max", "min", "argmax", "var", "any", "all", "cumsum", "linalg_vector_norm",
    "_log_softmax", "masked_fill", "roll", "flip", "channel_shuffle", "native_dropout", "softplus",
}  # fmt: skip
MISSING_LAYERS = {"native_group_norm": "a group norm"}


def tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in tensors(each)]
    return [value] if isinstance(value, torch.Tensor) else []


def count_flops(func: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> int:
    """PyTorch's own formulas, and the like for attention, whose CPU kernel has none."""
    if "scaled_dot_product" in func.__name__:
        q, k, v = args[:3]
        return int(2 * q.shape[:-1].numel() * k.shape[-2] * (q.shape[-1] + v.shape[-1]))
    formula = flop_registry.get(func.overloadpacket)
    return int(formula(*args, **kwargs, out_val=result)) if formula else 0


class Tracer(TorchDispatchMode):
    def __init__(self, builder: Builder, example: Sequence[Any]) -> None:
        super().__init__()
        self.builder = builder
        # By id. An entry keeps its tensor alive, so that the id stays its own.
        self.values: dict[int, tuple[Value, torch.Tensor]] = {
            id(tensor): (Input(tuple(tensor.shape)), tensor) for tensor in tensors(example)
        }

    def operand(self, tensor: torch.Tensor) -> Operand:
        return Operand(self.values.get(id(tensor), (None,))[0], tuple(tensor.shape))

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        op = func.__name__.split(".")[0].rstrip("_")
        operands = [self.operand(tensor) for tensor in tensors([*args, *kwargs.values()])]
        results = tensors(result)
        value: Value
        with self.builder.operator(op, count_flops(func, args, kwargs, result)):
            if not results or op.endswith("_like") or op.startswith("new_"):
                value = None
            elif all(x.is_constant for x in operands):
                masks = [x.value for x in operands if x.value]
                value = CausalMask() if op == "tril" else next(iter(masks), None)
            elif func.is_view or op in COPIES:
                value = self.builder.hand_on(operands)
            else:
                names = (argument.name for argument in func._schema.arguments)
                options = dict(zip(names, args, strict=False)) | kwargs
                value = self.convert(func, op, operands, options, tuple(results[0].shape))
        self.values.update({id(tensor): (value, tensor) for tensor in results})
        return result

    def convert_window(self, op: str, x: Operand, options: dict[str, Any], out: Shape) -> Value:
        if op == "convolution":
            if options["transposed"]:
                self.builder.refuse("a transposed convolution")
            if not self.operand(options["weight"]).is_constant:
                self.builder.refuse("filters that depend on the input")
            geometry = (options[name] for name in ("stride", "padding", "dilation"))
            window = Window(options["weight"].shape[2:], *geometry)
            return self.builder.conv(x, out, window, options["groups"], options["bias"] is not None)
        kind = "maxpool" if "max" in op else "avgpool"
        if "adaptive" in op:
            return self.builder.adaptive_pool(kind, x, out)
        size = options["kernel_size"]
        given = size, options.get("stride") or size, options.get("padding", 0)
        geometry = (n[0] if isinstance(n, list) and len(n) == 1 else n for n in given)
        window = Window(*geometry)._replace(dilation=options.get("dilation", 1))
        return self.builder.slide(kind, x, out, window, {})

    def convert(
        self, func: Any, op: str, operands: list[Operand], options: dict[str, Any], out: Shape
    ) -> Value:
        builder, x = self.builder, operands[0]
        if op == "convolution" or "_pool2d" in op:
            return self.convert_window(op, x, options, out)
        if op in ("mm", "bmm", "addmm", "baddbmm"):
            a, b = operands[-2:]
            if (
                op.endswith("bmm")
                and b.is_constant
                and tensors([*options.values()])[-1].stride(0) == 0
            ):
                b = Operand(None, b.shape[1:])
            has_bias = len(operands) == 3 and x.is_constant
            product = Operand(builder.matmul(a, b, out[-1], has_bias), out)
            return product.value if has_bias or len(operands) == 2 else builder.sum(x, product)
        if "scaled_dot_product" in op:
            is_masked = any(isinstance(each.value, CausalMask) for each in operands)
            is_causal = options.get("is_causal") or is_masked
            return builder.attention(x, operands[1], operands[2], is_causal)
        if op in ("native_layer_norm", "_fused_rms_norm"):
            return builder.norm(x, "rms" if "rms" in op else "layer")
        if op in ("rsqrt", "sqrt"):
            return builder.root(x)
        if op == "mean":
            return builder.mean(x, out, options.get("dim") in ([-1], [len(x.shape) - 1]))
        if op.startswith("upsample"):
            return builder.upsample(x, out)
        if "batch_norm" in op:
            return builder.epilogue(x, {"norm": "batch"})
        if op in ACTIVATIONS:
            return builder.epilogue(x, {"act": ACTIVATIONS[op]})
        if op in ("cat", "stack"):
            return builder.concatenate(operands)
        if op in ("add", "sub") and len(operands) == 2:
            return builder.sum(*operands)
        if op in ("mul", "div") and len(operands) == 2:
            return builder.product(*operands)
        if op in ("_softmax", "_safe_softmax"):
            return builder.softmax(x)
        if op == "constant_pad_nd" or op.startswith(("reflection_pad", "replication_pad")):
            return builder.pad(x)
        if op in ("embedding", "index", "index_select", "gather"):
            return builder.index(x, operands[1:], out)
        if torch.Tag.pointwise in func.tags or op in STREAMING:
            return builder.leave_out(operands)
        builder.refuse(MISSING_LAYERS.get(op, "this operator"))


@contextlib.contextmanager
def observed(module: torch.nn.Module, builder: Builder) -> Iterator[None]:
    """Names rows after submodules, in eval mode and off the fused path of nn.MultiheadAttention."""

    callers: list[str] = []

    def leave(*_: object) -> None:
        builder.name = callers.pop()

    def enter(name: str, part: torch.nn.Module, _: object) -> None:
        callers.append(builder.name)
        builder.name = name or type(part).__name__
        if isinstance(part, torch.nn.RNNBase | torch.nn.RNNCellBase):
            what = f"{type(part).__name__} in '{builder.name}'"
            raise InputError(f"{what}: a layer table cannot express a recurrent layer")

    with contextlib.ExitStack() as stack:
        for name, part in module.named_modules():
            stack.enter_context(part.register_forward_pre_hook(functools.partial(enter, name)))
            stack.enter_context(part.register_forward_hook(leave))
            stack.callback(setattr, part, "training", part.training)
        mha = torch.backends.mha
        stack.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        module.eval()
        yield


def from_torch(module: torch.nn.Module, *example: Any, causal: bool = False) -> Table:
    """The example is a batch of 1. Raises InputError, naming an operator, if no table is right."""
    builder = Builder(causal)
    with observed(module, builder), torch.no_grad(), Tracer(builder, example):
        module(*example)
    return builder.finish()
