"""Turns a framework's operators into rows. Each is expressed, named as left out, or refused."""

import collections
import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

from warpgauge.convert.table import MAX_EDGES, Cells, Edge, Layer, Table
from warpgauge.convert.values import (
    CausalMask,
    Input,
    Operand,
    OutputOnly,
    Padded,
    Scores,
    Shape,
    Value,
)
from warpgauge.errors import InputError

Sizes = int | Sequence[int]


class Window(NamedTuple):
    size: Sizes
    stride: Sizes = 1
    pad: Sizes = 0  # on the near side; the output's size settles the rest
    dilation: Sizes = 1


def pair(sizes: Sizes, height: int = 1) -> tuple[int, int]:
    """The height's and the width's; a 1-D layer has only the width's."""
    if isinstance(sizes, int):
        return sizes, sizes
    return (sizes[0] if len(sizes) > 1 else height), sizes[-1]


def equal_padding(side: int, out: int, span: int, stride: int, wanted: int) -> int | None:
    """The padding of both sides, nearest to `wanted`, that gives an output of this size."""
    pads = range(max(wanted - span, 0), wanted + span + 1)
    fitting = (pad for pad in pads if (side + 2 * pad - span) // stride + 1 == out)
    return min(fitting, key=lambda pad: abs(pad - wanted), default=None)


class Builder:
    def __init__(self, is_causal: bool) -> None:
        self.table = Table()
        self.is_causal = is_causal
        self.name = "layer"  # of the module or node that is running
        self.op = ""
        self.open_scores: list[Scores] = []
        self.gates: list[Layer] = []  # activations that a gating row has taken over

    @property
    def place(self) -> str:
        return f"{self.op} in '{self.name}'"

    def refuse(self, what: str) -> NoReturn:
        raise InputError(f"{self.place}: a layer table cannot express {what}")

    @contextlib.contextmanager
    def operator(self, op: str, flops: int) -> Iterator[None]:
        """Holds the rows that are added meanwhile against the framework's count of FLOPs."""
        self.op, first = op, len(self.table.layers)
        yield
        self.table.framework_flops += flops
        self.table.missing_flops[op] += flops - sum(row.flops for row in self.table.layers[first:])

    def finish(self) -> Table:
        for scores in self.open_scores:
            raise InputError(
                f"{scores.place}: a layer table cannot express a GEMM of two activations outside "
                "attention"
            )
        readers = self.table.count_readers()
        self.table.layers = [
            layer for layer in self.table.layers if readers[layer] or layer not in self.gates
        ]
        self.table.fuse()
        self.table.check()
        return self.table

    # ---- Edges ----

    def add(
        self, op: str, inputs: list[Edge], extent: tuple[int, int], width: int, cells: Cells
    ) -> Layer:
        self.table.layers.append(
            Layer({"op": op, "name": self.name, **cells}, extent, width, inputs)
        )
        return self.table.layers[-1]

    def new_input(self, x: Operand, extent: tuple[int, int], width: int, cells: Cells) -> Edge:
        """Only the model's own input may be read in any arrangement."""
        if isinstance(x.value, OutputOnly):
            self.refuse(f"its input, which comes from {x.value.place}")
        if isinstance(x.value, Scores):
            self.refuse(f"a GEMM of two activations outside attention ({x.value.place})")
        if x.layer and not isinstance(x.value, Input):
            self.refuse(
                f"reading {x.layer.width} channels of {x.layer.extent[0]} x {x.layer.extent[1]} "
                f"from '{x.layer.cells['name']}' as {width} of {extent[0]} x {extent[1]}"
            )
        layer = self.add("input", [], extent, width, cells)
        if isinstance(x.value, Input):
            x.value.layer = x.value.layer or layer
        return layer.whole

    def tokens(self, x: Operand, rows: int, width: int) -> Edge:
        cells: Cells = {"rows": rows, "in": width}
        if source := x.layer:
            if source.rows == rows and source.width >= width:
                return Edge(source, width)
            flattens = rows == 1 and source.rows * source.width == width
            if flattens or (source.width == width and (rows == 1 or rows > source.rows)):
                return self.add("pointwise", [source.whole], (1, rows), width, cells).whole
        return self.new_input(x, (1, rows), width, cells)

    def last_axis(self, x: Operand) -> Edge:
        return self.tokens(x, math.prod(x.shape[:-1]), x.shape[-1])

    def image(self, x: Operand) -> Edge:
        if len(x.shape) not in (3, 4):
            self.refuse(f"images of {len(x.shape) - 2} dimensions")
        channels, extent, source = x.shape[1], pair(x.shape[2:]), x.layer
        if source and source.width >= channels:
            is_padded = isinstance(x.value, Padded) and all(map(int.__ge__, extent, source.extent))
            if is_padded or source.extent == extent:
                return Edge(source, channels)
        return self.new_input(x, extent, channels, {"c": channels, "h": extent[0], "w": extent[1]})

    def elements(self, x: Operand) -> Edge | None:
        """For an element-wise operator, to which the order of the axes does not matter."""
        source = x.layer
        if not source or x.size == 0:
            return None
        if x.size == source.rows * source.width:
            return source.whole
        if x.size == source.width and x.shape[-1] == source.width:
            return self.tokens(x, 1, source.width)
        if x.size % source.rows == 0 and x.size < source.rows * source.width:
            return Edge(source, x.size // source.rows)
        if x.shape and x.shape[-1] == source.width and x.size > source.rows * source.width:
            return self.last_axis(x)
        return None

    def as_layer(self, edge: Edge) -> Layer:
        return edge.layer if edge == edge.layer.whole else self.pointwise([edge], {})

    def pointwise(self, edges: list[Edge], cells: Cells) -> Layer:
        width = sum(edge.width for edge in edges)
        return self.add("pointwise", edges, edges[0].layer.extent, width, cells)

    # ---- Operators that have a row ----

    def slide(self, op: str, x: Operand, out: Shape, window: Window, cells: Cells) -> Layer:
        edge = self.image(x)
        extent, out_extent = edge.layer.extent, pair(out[2:])
        size, stride, dilation = pair(window.size), pair(window.stride), pair(window.dilation)
        if op != "conv" and dilation != (1, 1):
            self.refuse("a dilated pool")
        cells = {"c": edge.width, "h": extent[0], "w": extent[1], **cells}
        for i, side in enumerate("hw"):
            wanted = pair(window.pad, 0)[i] + (pair(x.shape[2:])[i] - extent[i]) // 2
            span = (size[i] - 1) * dilation[i] + 1
            pad = equal_padding(extent[i], out_extent[i], span, stride[i], wanted)
            if pad is None or (op != "conv" and pad >= size[i]):
                self.refuse("one-sided padding, or a ceil_mode, that no equal padding matches")
            cells |= {"rs"[i]: size[i], f"stride_{side}": stride[i], f"pad_{side}": pad}
            cells |= {f"dil_{side}": dilation[i]} if op == "conv" else {}
        return self.add(op, [edge], out_extent, out[1], cells)

    def conv(self, x: Operand, out: Shape, window: Window, groups: int, has_bias: bool) -> Layer:
        cells: Cells = {"k": out[1], "groups": groups, "bias": int(has_bias)}
        return self.slide("conv", x, out, window, cells)

    def adaptive_pool(self, op: str, x: Operand, out: Shape) -> Layer:
        sides = list(zip(x.shape[2:], out[2:], strict=True))
        if any(part > whole for whole, part in sides):
            self.refuse("a pool whose output is larger than its input")
        size = [whole - (part - 1) * (whole // part) for whole, part in sides]
        return self.slide(op, x, out, Window(size, [whole // part for whole, part in sides]), {})

    def mean(self, x: Operand, out: Shape, is_last_axis: bool) -> Value:
        """Over all pixels or tokens it is a pool. Otherwise it is likely part of a norm."""
        source = x.layer
        if not source or (x.size, math.prod(out)) != (source.rows * source.width, source.width):
            return self.leave_out([x])
        if source.rows == source.width and is_last_axis:
            return self.leave_out([x])
        image = Operand(source, (1, source.width, *source.extent))
        return self.adaptive_pool("avgpool", image, (1, source.width, 1, 1))

    def upsample(self, x: Operand, out: Shape) -> Layer:
        edge = self.image(x)
        (h, w), (out_h, out_w) = edge.layer.extent, pair(out[2:])
        if out_h % h or out_w % w:
            self.refuse("resizing by other than a whole factor")
        cells: Cells = {"c": edge.width, "h": h, "w": w}
        cells |= {"stride_h": out_h // h, "stride_w": out_w // w}
        return self.add("upsample", [edge], (out_h, out_w), edge.width, cells)

    def norm(self, x: Operand, kind: str) -> Layer:
        edge = self.last_axis(x)
        cells: Cells = {"norm": kind, "rows": edge.layer.rows, "in": edge.width}
        return self.add("norm", [edge], edge.layer.extent, edge.width, cells)

    def root(self, x: Operand) -> Value:
        """The square root of a reduction is taken for an RMS norm that is spelt out."""
        source = x.layer
        if not source and isinstance(x.value, Input) and x.size < math.prod(x.value.shape):
            return self.norm(Operand(x.value, x.value.shape), "rms")
        if not source or x.size >= source.rows * source.width:
            return self.leave_out([x])
        return self.norm(Operand(source, (source.rows, source.width)), "rms")

    def epilogue(self, x: Operand, cells: Cells) -> Value:
        """An activation or a batch norm."""
        if isinstance(x.value, Input) and not x.layer and len(x.shape) > 1:
            edge: Edge | None = self.image(x) if len(x.shape) == 4 else self.last_axis(x)
        else:
            edge = self.elements(x)
        return self.pointwise([edge], cells) if edge else self.leave_out([x])

    def matmul(self, a: Operand, b: Operand, outputs: int, has_bias: bool = False) -> Value:
        if b.is_constant:
            if math.prod(b.shape[:-2]) > 1:
                self.refuse("a batch of different weights, as experts have")
            edge = self.last_axis(a)
            cells: Cells = {"rows": edge.layer.rows, "in": edge.width, "out": outputs}
            cells["bias"] = int(has_bias)
            return self.add("linear", [edge], edge.layer.extent, outputs, cells)
        if a.is_constant:
            self.refuse("a GEMM with the weight on the left, which mixes tokens")
        if not isinstance(scores := a.value, Scores):
            keys = Operand(b.value, (*b.shape[:-2], b.shape[-1], b.shape[-2]))
            self.open_scores.append(Scores(a, keys, self.place))
            return self.open_scores[-1]
        if not scores.has_softmax or scores not in self.open_scores:
            self.refuse("a GEMM of two activations outside attention")
        self.open_scores.remove(scores)
        return self.attention(scores.queries, scores.keys, b, scores.is_causal)

    def attention(self, q: Operand, k: Operand, v: Operand, is_causal: bool) -> Layer:
        heads, kv_heads = math.prod(q.shape[:-2]), math.prod(k.shape[:-2])
        seq, size = q.shape[-2:]
        if k.shape[-2] != seq:
            self.refuse(f"cross-attention, here of {seq} queries to {k.shape[-2]} keys")
        if any(isinstance(x.value, Layer) and x.value.rows > seq for x in (q, k, v)):
            self.refuse(f"attention within windows, here of {seq} tokens")
        if isinstance(k.value, Layer) and k.value is not q.value:
            kv_heads = min(kv_heads, max(k.value.width // size, 1))  # they may have been repeated
        widths = [heads * size, kv_heads * size, kv_heads * size]
        if q.layer and q.layer is k.layer is v.layer and q.layer.width == sum(widths):
            widths = [sum(widths)]
        edges = [self.tokens(x, seq, width) for x, width in zip((q, k, v), widths, strict=False)]
        cells: Cells = {"heads": heads, "kv_heads": kv_heads, "seq": seq, "head_dim": size}
        cells["causal"] = int(is_causal or self.is_causal)
        return self.add("attention", edges, edges[0].layer.extent, heads * size, cells)

    def concatenate(self, parts: list[Operand]) -> Value:
        """Side by side. A class token, or one layer's channels in another order, adds no row."""
        parts = [part for part in parts if part.layer and part.size] or parts
        layers = {part.layer for part in parts}
        source = parts[0].layer
        if not source or len(parts) == 1:
            return self.hand_on(parts)
        if len(layers) == 1 and sum(part.size for part in parts) <= source.rows * source.width:
            return source
        if len({layer.rows for layer in layers if layer}) > 1:
            return OutputOnly(self.place)
        edges = [edge for part in parts if (edge := self.elements(part))]
        if len(edges) < len(parts) or len({edge.layer.rows for edge in edges}) > 1:
            return OutputOnly(self.place)
        while len(edges) > MAX_EDGES:
            edges[:MAX_EDGES] = [self.pointwise(edges[:MAX_EDGES], {}).whole]
        return self.pointwise(edges, {})

    def sum(self, a: Operand, b: Operand) -> Value:
        if not a.layer or not b.layer or a.layer is b.layer:
            return self.leave_out([a, b])
        edges = [edge for x in (a, b) if (edge := self.elements(x))]
        if len(edges) < 2 or edges[0].width != edges[1].width:
            self.refuse("a sum of activations of different widths")
        edges.sort(key=lambda edge: (edge.layer.rows, self.table.layers.index(edge.layer)))
        added, latest = self.as_layer(edges[0]), edges[1]
        if added.rows not in (1, latest.layer.rows):
            self.refuse("a sum of activations of different sizes")
        added = self.tokens(Operand(added, ()), latest.layer.rows, latest.width).layer
        total = self.pointwise([latest], {"residual": "before"})
        total.added = added
        return total

    def product(self, a: Operand, b: Operand) -> Value:
        """Element-wise: the end of an activation or a norm that is spelt out, or a gated MLP."""
        if not a.layer or not b.layer or a.layer is b.layer:
            return self.leave_out([a, b])
        pairs = (a.layer, b.layer, b), (b.layer, a.layer, a)
        for factor, other, _ in pairs:
            is_unary = "act" in factor.cells or factor.cells["op"] == "norm"
            if is_unary and factor.inputs == [other.whole]:
                return factor
        for factor, _, x in pairs:
            is_gate = factor.cells["op"] == "pointwise" and len(factor.inputs) == 1
            if is_gate and "act" in factor.cells and a.size == b.size and (up := self.elements(x)):
                if (up.layer.rows, up.width) != (factor.rows, factor.width):
                    continue
                self.gates.append(factor)
                cells: Cells = {"act": "swiglu"}
                return self.add("pointwise", [*factor.inputs, up], factor.extent, up.width, cells)
        self.refuse(
            "a product of two activations outside a gated MLP, as in squeeze-and-excitation"
        )

    # ---- Operators that have none ----

    def softmax(self, x: Operand) -> Value:
        if isinstance(x.value, Scores):
            x.value.has_softmax = True
        return self.leave_out([x])

    def pad(self, x: Operand) -> Value:
        value = self.leave_out([x])
        return Padded(value) if isinstance(value, Layer) else value

    def index(self, x: Operand, indices: list[Operand], out: Shape) -> Value:
        if any(index.layer and not isinstance(index.value, Input) for index in indices):
            self.refuse("indexing by activations, as in routing to experts")
        return Input(out) if x.is_constant else self.leave_out([x])

    def hand_on(self, operands: list[Operand]) -> Value:
        """The one activation among the operands."""
        values = [x.value for x in operands if not x.is_constant]
        by_kind = collections.defaultdict(list)
        for value in values:
            by_kind[type(value)].append(value)
        layers = {x.layer for x in operands if isinstance(x.value, Layer | Padded)}
        if len(layers) + len(set(by_kind[Scores])) > 1:
            self.refuse("this operator on two activations")
        for scores in by_kind[Scores]:
            assert isinstance(scores, Scores)
            scores.is_causal |= any(isinstance(x.value, CausalMask) for x in operands)
        kinds = (Scores, OutputOnly, Padded, Layer, Input)
        return next((value for kind in kinds for value in by_kind[kind]), None)

    def leave_out(self, operands: list[Operand]) -> Value:
        value = self.hand_on(operands)
        if not isinstance(value, Scores):
            self.table.left_out[self.op] += 1
        return value
