"""Runs a PyTorch module once, and notes the operators that reach its kernels."""

import collections
import contextlib
import functools
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.flop_counter import flop_registry
from torch.utils.weak import WeakIdKeyDictionary

from warpgauge.convert import aten
from warpgauge.convert.attention import is_causal_mask
from warpgauge.convert.builder import Builder
from warpgauge.convert.layout import Shape
from warpgauge.convert.table import Table
from warpgauge.convert.values import MAX_CONSTANT, Operand, Scores, Value, new_input
from warpgauge.errors import InputError


class Entry(NamedTuple):
    value: Value
    writes: int  # how many its storage had had


class Write(NamedTuple):
    """An operator that changed an activation in place."""

    place: str
    offset: int
    size: int


def tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def shape_of(tensor: torch.Tensor) -> Shape:
    return tuple(tensor.shape)


def count_flops(func: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> int:
    """PyTorch's own formulas, and the like for attention, whose CPU kernel has none."""
    if "scaled_dot_product" in func.__name__:
        q, k, v = args[:3]
        return int(2 * q.shape[:-1].numel() * k.shape[-2] * (q.shape[-1] + v.shape[-1]))
    formula = flop_registry.get(func.overloadpacket)
    return int(formula(*args, **kwargs, out_val=result)) if formula else 0


def run_on(device: str, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A meta tensor has no values, so it comes to the CPU as zeros."""

    def move(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_meta and device != "meta":
            return torch.zeros(tensor.shape, dtype=tensor.dtype, device=device)
        return tensor.to(device)

    args, kwargs = tree_map_only(torch.Tensor, move, (args, kwargs))
    return func(*args, **kwargs | ({"device": torch.device(device)} if "device" in kwargs else {}))


class Tracer(TorchDispatchMode):
    def __init__(self, builder: Builder, example: Any) -> None:
        super().__init__()
        self.builder = builder
        self.entries: MutableMapping[torch.Tensor, Entry] = WeakIdKeyDictionary()
        self.writes = collections.defaultdict[int, list[Write]](list)  # by storage
        self.module: torch.nn.Module | None = None
        for tensor in tensors(example):
            if tensor.is_floating_point() or tensor.dtype == torch.uint8:
                self.assign(tensor, new_input(shape_of(tensor)))

    def writes_to(self, tensor: torch.Tensor) -> list[Write]:
        return self.writes[tensor.untyped_storage()._cdata]

    def assign(self, tensor: torch.Tensor, value: Value) -> None:
        self.entries[tensor] = Entry(value, len(self.writes_to(tensor)))

    def operand(self, tensor: torch.Tensor) -> Operand:
        """A write through one tensor leaves another that shares its memory with a stale value."""
        entry = self.entries.get(tensor)
        for write in self.writes_to(tensor)[entry.writes :] if entry else []:
            if write.size < tensor.numel() or write.offset == tensor.storage_offset():
                raise InputError(f"{write.place}: a layer table cannot express writing into a view")
        return Operand(entry.value if entry else None, shape_of(tensor))

    def run(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], is_constant: bool) -> Any:
        """Beside weights on the meta device, masks and positions still need their values."""
        given = tensors((args, kwargs))
        has_meta = any(each.is_meta for each in given) or str(kwargs.get("device")) == "meta"
        if func.is_view or not has_meta:
            return func(*args, **kwargs)
        is_small = all(each.numel() <= MAX_CONSTANT for each in given if each.is_meta)
        is_cheap = is_constant and is_small and func.overloadpacket not in flop_registry
        return run_on("cpu" if is_cheap else "meta", func, args, kwargs)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        given = tensors((args, kwargs))
        operands = [self.operand(tensor) for tensor in given]
        result = self.run(func, args, kwargs, all(x.is_unread for x in operands))
        results = tensors(result)
        names = (argument.name for argument in func._schema.arguments)
        call = aten.Call(
            func.__name__.split(".")[0].rstrip("_"),
            operands,
            dict(zip(names, args, strict=False)) | kwargs,
            [shape_of(tensor) for tensor in results],
            is_pointwise=torch.Tag.pointwise in func.tags,
            is_in_batch_norm=isinstance(self.module, torch.nn.modules.batchnorm._BatchNorm),
        )
        if "scaled_dot_product" in call.op or any(isinstance(x.value, Scores) for x in operands):
            masks = (
                t for t, x in zip(given, operands, strict=True) if x.is_unread and not t.is_meta
            )
            call.is_masked = any(is_causal_mask(self.builder, mask) for mask in masks)
        with self.builder.operator(call.op, count_flops(func, args, kwargs, result)):
            if any(isinstance(each, torch.ScriptObject) for each in args) and given:
                self.builder.refuse("packed weights, as quantized layers have")
            if call.op == "_local_scalar_dense" and not operands[0].is_unread:
                if type(result) is int:
                    self.builder.refuse("indexing by activations, as in routing to experts")
                self.builder.table.left_out["branches on an activation"] += 1
            values = aten.convert(self.builder, call) if results else []
        if func._schema.name.endswith("_") and values:
            results[0] = given[0]
            if values[0] != operands[0].value and torch.Tag.inplace_view not in func.tags:
                write = Write(self.builder.place, int(given[0].storage_offset()), given[0].numel())
                self.writes_to(given[0]).append(write)
        for i, tensor in enumerate(results):
            self.assign(tensor, values[i] if i < len(values) else None)
        return result


@contextlib.contextmanager
def observed(module: torch.nn.Module, tracer: Tracer) -> Iterator[None]:
    """Names rows after submodules, in eval mode and off the fused path of nn.MultiheadAttention."""
    builder = tracer.builder
    callers: list[tuple[str, torch.nn.Module | None]] = []

    def leave(*_: object) -> None:
        builder.name, tracer.module = callers.pop()

    def enter(name: str, part: torch.nn.Module, _: object) -> None:
        callers.append((builder.name, tracer.module))
        builder.name, tracer.module = name or type(part).__name__, part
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


@contextlib.contextmanager
def without_weights() -> Iterator[None]:
    """Modules that are made meanwhile have their parameters on the meta device. Buffers, and
    whatever a constructor computes, keep their values."""

    def to_meta(_: object, __: str, weight: torch.nn.Parameter) -> Any:
        return (
            weight
            if weight.is_meta
            else torch.nn.Parameter(weight.to("meta"), weight.requires_grad)
        )

    with torch.nn.modules.module.register_module_parameter_registration_hook(to_meta):
        yield


def count_embedded(module: torch.nn.Module) -> int:
    def weights(*kinds: type[Any]) -> dict[int, int]:
        parts = (part for part in module.modules() if isinstance(part, kinds))
        return {id(part.weight): part.weight.numel() for part in parts}

    shared = weights(torch.nn.Linear)
    embedded = weights(torch.nn.Embedding, torch.nn.EmbeddingBag)
    return sum(size for key, size in embedded.items() if key not in shared)


def from_torch(module: torch.nn.Module, *example: Any, causal: bool = False, **named: Any) -> Table:
    """The example, with any named arguments, is a batch of 1. Raises InputError, naming an
    operator, if no table is right."""
    for first in tensors((example, named))[:1]:
        if first.dim() > 1 and 1 not in first.shape[: 2 if first.dim() == 3 else 1]:
            raise InputError(f"the example is a batch of {first.shape[0]}, and a table is for 1")
    builder = Builder(causal)
    tracer = Tracer(builder, (example, named))
    with observed(module, tracer), torch.no_grad(), tracer:
        module(*example, **named)
    squares = [
        each for each in module.buffers() if each.dim() > 1 and each.shape[-1] == each.shape[-2] > 1
    ]
    if any(row.cells.get("causal") == 0 for row in builder.table.layers):
        builder.table.left_out.update(
            "mask without values; see --causal" for each in squares if each.is_meta
        )
    return builder.finish(count_embedded(module))
