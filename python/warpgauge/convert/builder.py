"""Turns a framework's operators into rows. Each is expressed, named as left out, or refused."""

import math
from collections.abc import Sequence

from warpgauge.convert import views
from warpgauge.convert.attention import attend
from warpgauge.convert.layout import Shape, coalesce, count
from warpgauge.convert.rows import Rows, extent_of
from warpgauge.convert.table import Cells, Edge, Layer, Table
from warpgauge.convert.values import (
    Input,
    Operand,
    Reduction,
    Scores,
    Value,
    View,
    new_input,
    other_axes,
)
from warpgauge.errors import InputError

# An activation without a kernel of ours is timed as the nearest that has one.
NEAREST = {"sigmoid": "silu", "tanh": "gelu"}


def is_same(a: View, b: View) -> bool:
    def key(view: View) -> object:
        return view.source, view.layout.offset, [coalesce(axis) for axis in view.layout.axes]

    return key(a) == key(b)


def stands_for(a: Value, b: Value) -> bool:
    """Whether an element-wise operator on both is like one on either."""
    if not isinstance(a, View) or not isinstance(b, View):
        return a is b
    return is_same(a, b) or (isinstance(a.source, Reduction) and isinstance(b.source, Reduction))


def distinct(view: View) -> int:
    return count(view.unbroadcast().layout.modes())


class Builder(Rows):
    def __init__(self, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal
        self.open_scores: list[Scores] = []
        self.reductions: list[Reduction] = []
        self.centred: set[View] = set()  # those from which their mean was taken
        self.functions: dict[Layer, str] = {}  # of the rows that are only an activation
        self.gates: set[Layer] = set()  # sigmoids that a product has taken over

    def finish(self, embedded: int) -> Table:
        """`embedded` counts the weights of the embedding tables that no layer shares."""
        for scores in self.open_scores:
            raise InputError(
                f"{scores.place}: a layer table cannot express a GEMM of two activations outside "
                "attention"
            )
        table = self.table
        table.left_out.update(each.op for each in self.reductions if not each.is_used)
        readers = table.count_readers()
        table.layers = [each for each in table.layers if readers[each] or each not in self.gates]
        table.fuse()
        if embedded and table.layers:
            table.layers[0].cells["embeddings"] = math.ceil(embedded / table.layers[0].width)
        table.check()
        return table

    # ---- Norms and activations ----

    def normalise(
        self, x: Operand, kind: str, axes: Sequence[int], cells: Cells | None = None
    ) -> View:
        """`axes` are the channels."""
        axes = [axis % len(x.shape) for axis in axes]
        edge, layout = self.read(self.view_of(x), axes, in_any_order=True)
        op = "pointwise" if kind == "batch" else "norm"
        layer = self.add_like(op, edge, {"norm": kind, **(cells or {})})
        if (
            edge.layer.cells["op"] == "reshape"
            and (heads := edge.layer.inputs[0]).width > edge.width
        ):
            layer = self.reshape(layer.whole, heads.layer.extent, heads.width).layer
        return View(layer, layout)

    def group_norm(self, x: Operand, groups: int) -> View:
        """The second axis has the channels or, as ONNX exporters write it, only their groups."""
        if x.shape[0] > 1:
            self.refuse(f"{x.shape[0]} images in one item")
        edge, layout = self.cover(self.view_of(x), [1])
        if all(0 < mode.stride < edge.width for mode in layout.axes[1]):
            return View(self.add_like("norm", edge, {"norm": "group", "groups": groups}), layout)
        return self.normalise(x, "group", [1], {"groups": groups})

    def activation(self, x: Operand, function: str) -> Value:
        if not isinstance(x.value, View) or (
            isinstance(x.source, Reduction) and function == "relu6"
        ):
            return self.leave_out([x], x.shape)
        edge, layout = self.cover(x.value)
        layer = self.add_like("pointwise", edge, {"act": NEAREST.get(function, function)})
        self.functions[layer] = function
        return View(layer, layout)

    def reduce(self, x: Operand, axes: Sequence[int], out: Shape, pool: str | None) -> Value:
        """Over pixels or tokens it is a pool, if `pool` names one."""
        if not isinstance(x.value, View) or x.size == math.prod(out):
            return views.reshape(self, x, out).value
        axes = sorted(axis % len(x.shape) for axis in axes or range(len(x.shape)))
        if isinstance(x.source, Reduction) or (x.is_unread and axes == [len(x.shape) - 1]):
            return self.defer(x.value, axes, out, pool)
        channels = self.channel_axes(x.value)
        rows = other_axes(x.shape, channels)
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        extent, out_extent = extent_of(x.shape, rows), extent_of(kept, rows)
        if not pool or set(axes) & set(channels) or out_extent[0] not in (1, extent[0]):
            return self.defer(x.value, axes, out, pool)
        cells: Cells = {}
        if out_extent == (1, 1):
            edge, _ = self.read(x.value, channels, in_any_order=True)
        else:
            edge, _ = self.read(x.value, channels, extent)
            r, s = extent[0] // out_extent[0], extent[1] // out_extent[1]
            cells = {"r": r, "s": s, "stride_h": r, "stride_w": s}
        pooled = View.packed(self.add(pool, [edge], out_extent, edge.width, cells), kept, channels)
        return views.reshape(self, Operand.of(pooled), out).value

    def defer(self, view: View, axes: Sequence[int], out: Shape, pool: str | None) -> View:
        self.reductions.append(Reduction(view, axes, self.op, pool))
        return View.packed(self.reductions[-1], out)

    def root(self, x: Operand) -> Value:
        if isinstance(x.source, Reduction):
            x.source.is_root = True
            return x.value
        return self.leave_out([x], x.shape)

    # ---- GEMMs ----

    def linear(self, x: Operand, outputs: int, has_bias: bool) -> Operand:
        edge, _ = self.read(self.view_of(x), [len(x.shape) - 1])
        cells: Cells = {"rows": edge.layer.rows, "in": edge.width, "out": outputs}
        layer = self.add(
            "linear", [edge], edge.layer.extent, outputs, cells | {"bias": int(has_bias)}
        )
        return Operand.of(View.packed(layer, (*x.shape[:-1], outputs)))

    def attention(
        self, q: Operand, k: Operand, v: Operand, is_causal: bool, cells: Cells
    ) -> Operand:
        return attend(
            self, q, k, v, is_causal or (self.is_causal and q.shape[-2] == k.shape[-2]), cells
        )

    def weigh_values(self, weights: Operand, v: Operand) -> Operand:
        scores = weights.value
        assert isinstance(scores, Scores)
        is_whole = weights.shape[-2:] == (scores.queries.shape[-2], scores.keys.shape[-2])
        if not scores.has_softmax or scores not in self.open_scores or not is_whole:
            self.refuse("a GEMM of two activations outside attention")
        self.open_scores.remove(scores)
        cells: Cells = {"unfused": 1} if scores.is_unfused else {}
        return self.attention(scores.queries, scores.keys, v, scores.is_causal, cells)

    def matmul(self, a: Operand, b: Operand, out: Shape, has_bias: bool = False) -> Value:
        """A weight that is the same for a whole batch of GEMMs comes without that axis."""
        is_single = [x.value is None and math.prod(x.shape[:-2]) == 1 for x in (a, b)]
        if isinstance(a.value, Scores):
            result = self.weigh_values(a, b)
        elif isinstance(b.value, Scores):
            result = views.transpose(self.weigh_values(views.transpose(b), views.transpose(a)))
        elif is_single[1]:
            result = self.linear(a, b.shape[-1] if len(b.shape) > 1 else 1, has_bias)
        elif is_single[0]:
            result = views.transpose(self.linear(views.transpose(b), a.shape[-2], has_bias))
        elif b.value is None:
            self.refuse("a batch of different weights, as experts have")
        else:
            self.open_scores.append(Scores(a, views.transpose(b), self.place))
            return self.open_scores[-1]
        return views.reshape(self, result, out).value

    # ---- Two activations, element by element ----

    def align(self, a: View, b: View, is_sum: bool) -> tuple[Edge, Edge, View]:
        """The edges of two views of one shape, of which `a` has more distinct elements, and a view
        of a result that is laid out as the first. The second may have one row or, in a product,
        one channel."""
        if distinct(b) == math.prod(b.shape):
            (first, layout), (second, other) = self.cover(a), self.cover(b)
            if first.width == second.width and is_same(
                View(first.layer, layout), View(first.layer, other)
            ):
                return first, second, View(first.layer, layout)
        channels = self.channel_axes(a)
        first, layout = self.read(a, channels)
        small = b.unbroadcast()
        width = math.prod(small.shape[axis] for axis in channels)
        fits = width == first.width or (width == 1 and not is_sum)
        if fits and distinct(b) // width in (1, first.layer.rows):
            return first, self.read(small, channels)[0], View(first.layer, layout)
        return first, self.read(b, channels)[0], View(first.layer, layout)

    def operands(self, a: Operand, b: Operand, out: Shape) -> tuple[View, View] | None:
        """Both, broadcast, with the larger first; or None if they need no row: one is a constant or
        an embedding, or both are the same elements."""

        def is_fixed(x: Operand) -> bool:
            return x.is_unread and (not isinstance(x.source, Input) or x.source.is_embedding)

        if not isinstance(a.value, View) or not isinstance(b.value, View):
            return None
        first, second = sorted(
            (a.value.expand(out), b.value.expand(out)), key=distinct, reverse=True
        )
        is_left_out = (is_fixed(a) or is_fixed(b)) and not isinstance(second.source, Reduction)
        return None if is_left_out or stands_for(first, second) else (first, second)

    def own_reduction(self, view: View, other: View) -> Reduction | None:
        source = other.source
        if isinstance(source, Reduction) and is_same(source.of, view):
            source.is_used = True
            return source
        return None

    def sum(self, a: Operand, b: Operand, out: Shape) -> Value:
        for x, bias in ((a, b), (b, a)):  # ONNX has a linear layer as a MatMul and an Add
            layer = x.source if isinstance(x.source, Layer) else None
            if layer and layer.cells.get("bias") == 0 and bias == Operand(None, (layer.width,)):
                layer.cells["bias"] = 1
                return x.value
        if not (pair := self.operands(a, b, out)):
            return self.leave_out([a, b], out)
        if self.own_reduction(*pair):
            self.centred.add(pair[0])
            return self.leave_out([Operand.of(pair[0])], out)
        latest, added, result = self.align(*pair, is_sum=True)
        if added.layer.rows == latest.layer.rows and added.layer.index > latest.layer.index:
            latest, added = added, latest
        residual = self.as_layer(added)
        layer = self.add_like("pointwise", latest, {"residual": "before"})
        layer.added = residual
        return View(layer, result.layout)

    def product(self, a: Operand, b: Operand, out: Shape) -> Value:
        """A gate, or the end of an activation or a norm that is spelt out."""
        if not (pair := self.operands(a, b, out)):
            return self.leave_out([a, b], out)
        x = Operand.of(pair[0])
        if reduction := self.own_reduction(*pair):
            kind = "layer" if pair[0] in self.centred else "rms"
            return (
                self.normalise(x, kind, reduction.axes)
                if reduction.is_root
                else self.leave_out([x], out)
            )
        value, gate, result = self.align(*pair, is_sum=False)
        for one, other, factor in ((value, gate, pair[1]), (gate, value, pair[0])):
            if (
                other.layer in self.functions
                and other.layer.inputs == [one]
                and other.layer is factor.source
            ):
                if self.functions.pop(other.layer) == "tanh":
                    other.layer.cells["act"] = "gelu_new"
                return factor
        is_alike = (gate.width, gate.layer.rows) == (value.width, value.layer.rows)
        if is_alike and self.functions.get(value.layer) == "sigmoid":
            value, gate = gate, value
        cells: Cells = {}
        if self.functions.get(gate.layer) == "sigmoid" and gate == gate.layer.whole:
            self.gates.add(gate.layer)
            gate, cells = gate.layer.inputs[0], {"gate": "sigmoid"}
        layer = self.add("mul", [value, gate], value.layer.extent, value.width, cells)
        return View(layer, result.layout)

    # ---- Operators that have no row ----

    def softmax(self, x: Operand) -> Value:
        if isinstance(x.value, Scores):
            x.value.has_softmax = True
        return self.leave_out([x], x.shape)

    def index(self, x: Operand, indices: Sequence[Operand], out: Shape) -> Value:
        """It takes whole rows. Which of them does not matter to the time."""
        if not all(index.is_unread for index in indices):
            self.refuse("indexing by activations, as in routing to experts")
        if x.is_unread:
            return x.value and self.unknown([x], out)
        if out[-1:] != x.shape[-1:] or math.prod(out) > x.size:
            self.refuse("indexing that does not pick some whole rows")
        tokens = views.reshape(self, x, (x.size // out[-1], out[-1]))
        return views.reshape(self, views.narrow(self, tokens, 0, 0, math.prod(out[:-1])), out).value

    def unknown(self, operands: Sequence[Operand], out: Shape, what: str = "this operator") -> View:
        """What prepares an input without weights, before any layer, is no part of the network."""
        if len(operands) > 1 or not operands[0].is_unread:
            self.refuse(what)
        self.table.left_out[self.op] += 1
        source = operands[0].source
        return new_input(out, isinstance(source, Input) and source.is_embedding)

    def leave_out(self, operands: Sequence[Operand], out: Shape) -> Value:
        """An element-wise operator on one activation, which stands for its result."""
        read = [x for x in operands if not x.is_unread]
        active = read or sorted((x for x in operands if x.value), key=lambda x: -x.size)[:1]
        if not active:
            return None
        first, *others = (views.expand(x, out).value for x in active)
        if not all(stands_for(first, other) for other in others):
            self.refuse("this operator on two activations")
        if not read and active[0].size < math.prod(out):
            return self.unknown(active, out)
        if not isinstance(first, Scores) and not isinstance(active[0].source, Reduction):
            self.table.left_out[self.op] += 1
        elif isinstance(first, Scores):
            first.is_unfused |= self.leave_out_bias([x for x in operands if x.is_unread])
        return first

    def leave_out_bias(self, operands: Sequence[Operand]) -> bool:
        """Gives whether what is added to attention's scores is no mask, but differs by head."""
        if not all(x.is_unread for x in operands):
            self.refuse("attention with a bias that a layer computes")
        is_bias = any(len(x.shape) > 2 and x.shape[-3] > 1 and x.shape[-1] > 1 for x in operands)
        self.table.left_out.update(["attention bias"] * is_bias)
        return is_bias
