"""Adds rows to a table, and those that bring a view into the order in which a layer reads it."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import NoReturn

from warpgauge.convert.layout import Layout, Mode, Shape, by_stride, coalesce, count
from warpgauge.convert.table import MAX_RANK, Cells, Edge, Extent, Layer, Table
from warpgauge.convert.values import Input, Operand, Reduction, Scores, View, new_input, other_axes
from warpgauge.errors import InputError


def extent_of(shape: Shape, axes: Sequence[int]) -> Extent:
    sizes = [1, *(shape[axis] for axis in axes)]
    return math.prod(sizes[:-1]), sizes[-1]


class Rows:
    def __init__(self) -> None:
        self.table = Table()
        self.name = "layer"  # of the module or node that is running
        self.op = ""
        self.copies: dict[object, Layer] = {}

    @property
    def place(self) -> str:
        return f"{self.op} in '{self.name}'"

    def refuse(self, what: str) -> NoReturn:
        raise InputError(f"{self.place}: a layer table cannot express {what}")

    @contextlib.contextmanager
    def operator(self, op: str, flops: int) -> Iterator[None]:
        """Checks the rows that are added meanwhile against the framework's count of FLOPs."""
        self.op, first = op, len(self.table.layers)
        yield
        self.table.framework_flops += flops
        self.table.missing_flops[op] += flops - sum(row.flops for row in self.table.layers[first:])

    def add(self, op: str, inputs: list[Edge], extent: Extent, width: int, cells: Cells) -> Layer:
        cells = {"op": op, "name": self.name, **cells}
        self.table.layers.append(Layer(cells, extent, width, inputs, len(self.table.layers)))
        return self.table.layers[-1]

    def add_once(self, op: str, edge: Edge, extent: Extent, width: int, cells: Cells) -> Edge:
        """A view that is read twice is copied once."""
        key = op, edge, *cells.items()
        self.copies[key] = self.copies.get(key) or self.add(op, [edge], extent, width, cells)
        return self.copies[key].whole

    def add_like(self, op: str, edge: Edge, cells: Cells) -> Layer:
        return self.add(op, [edge], edge.layer.extent, edge.width, cells)

    # ---- Sources that have no row yet ----

    def view_of(self, x: Operand) -> View:
        """A constant that a layer reads as its data, such as learnt queries, is an input."""
        if isinstance(x.value, Scores):
            self.refuse(f"a GEMM of two activations outside attention ({x.value.place})")
        return x.value or new_input(x.shape, is_embedding=True)

    def add_input(self, source: Input, channels: list[Mode] | None) -> Layer:
        shape = source.shape or (1,)
        may_be_image = len(shape) in (3, 4) and shape[0] == 1 and not source.is_embedding
        if may_be_image and channels is not None:
            pixels = math.prod(shape[2:])
            reaches = any((mode.size - 1) * mode.stride >= pixels for mode in channels)
            source.has_channels_first = (
                reaches or not channels or (shape[1] == 1 and len(shape) == 4)
            )
        else:
            source.has_channels_first = may_be_image and len(shape) == 4
        axis = 1 if source.has_channels_first else len(shape) - 1
        h, w = extent_of(shape, other_axes(shape, [axis]))
        if source.has_channels_first or (may_be_image and len(shape) == 4):
            return self.add("input", [], (h, w), shape[axis], {"c": shape[axis], "h": h, "w": w})
        return self.add("input", [], (1, h * w), shape[axis], {"rows": h * w, "in": shape[axis]})

    def add_reduction(self, source: Reduction) -> Layer:
        """The pool sees the elements as pixels."""
        if not source.pool:
            self.refuse(f"its input, which comes from {source.op}")
        source.is_used = True
        edge, _ = self.read(source.of, source.axes)
        size = edge.width
        cells: Cells = {"r": 1, "s": size, "stride_h": 1, "stride_w": size}
        line = self.reshape(edge, (1, edge.layer.rows * size), 1)
        return self.add(source.pool, [line], (1, edge.layer.rows), 1, cells)

    def locate(self, view: View, channels: Sequence[int] | None = None) -> tuple[Layer, Layout]:
        """`channels` are the axes that the reader takes for channels, if that matters."""
        source, layout = view.source, view.layout
        if isinstance(source, Layer):
            return source, layout
        if isinstance(source, Reduction):
            self.copies[source] = self.copies.get(source) or self.add_reduction(source)
            return self.copies[source], layout
        layer = source.layer = source.layer or self.add_input(
            source, None if channels is None else layout.modes(channels)
        )
        if not source.has_channels_first:
            return layer, layout

        def moved(offset: int) -> int:
            return offset % layer.rows * layer.width + offset // layer.rows

        split = layout.split_at(layer.rows) or self.refuse("a slice across an image's channels")
        axes = (tuple(Mode(size, moved(stride)) for size, stride in axis) for axis in split.axes)
        return layer, Layout(tuple(axes), moved(split.offset))

    def channel_axes(self, view: View) -> list[int]:
        layer, layout = self.locate(view)
        axes = enumerate(layout.axes)
        found = [i for i, axis in axes if any(0 < mode.stride < layer.width for mode in axis)]
        return found or ([1] if len(view.shape) > 2 and view.shape[1] == 1 else [])

    # ---- Copies ----

    def reshape(self, edge: Edge, extent: Extent, width: int) -> Edge:
        if (edge.layer.extent, edge.width) == (extent, width):
            return edge
        if extent == (1, 1):
            return self.add_once("pointwise", edge, extent, width, {"rows": 1, "in": width})
        cells: Cells = {"out_h": extent[0]}
        if width != edge.width:
            cells["out"] = width
        return self.add_once("reshape", edge, extent, width, cells)

    def crop(self, edge: Edge, rows: Layout) -> Edge:
        """Takes as many rows, in as many lines, as `rows` has. It counts in rows, not elements."""
        total, (height, width) = count(rows.modes()), edge.layer.extent
        if total == 1:
            return self.add_once(
                "pointwise", edge, (1, 1), edge.width, {"rows": 1, "in": edge.width}
            )
        lines = rows.split_at(width)
        down = [mode for mode in lines.modes() if mode.stride >= width] if lines else []
        h, w = count(down), total // count(down)
        if not lines or h > height or w > width:
            edge = self.reshape(edge, (1, edge.layer.rows), edge.width)
            (height, width), (h, w) = edge.layer.extent, (1, total)
        elif len(down) <= 1 and len(lines.modes()) - len(down) == 1:
            steps = (down[0].stride // width if down else 1), lines.modes()[-1].stride
            if (h, w) == (math.ceil(height / steps[0]), math.ceil(width / steps[1])):
                cells: Cells = {"r": 1, "s": 1, "stride_h": steps[0], "stride_w": steps[1]}
                return self.add_once("avgpool", edge, (h, w), edge.width, cells)
        top, left = min(rows.offset // width, height - h), min(rows.offset % width, width - w)
        cells = {"pad_h": top, "pad_w": left, "pad_bottom": height - h - top}
        cells["pad_right"] = width - w - left
        return self.add_once("crop", edge, (h, w), edge.width, cells)

    def cover(self, view: View, channels: Sequence[int] | None = None) -> tuple[Edge, Layout]:
        """An edge that has just the view's elements, in the order of their layer, and where they
        lie in it. Channels that are not neighbours become as many that are."""
        layer, layout = self.locate(view, channels)
        split = layout.split_at(layer.width)
        if not split:
            layer, split = self.reshape(layer.whole, (1, 1), layer.size).layer, layout
        modes = by_stride(mode for mode in split.modes() if mode.stride)
        width = count(mode for mode in modes if mode.stride < layer.width)
        edge = Edge(layer, width, min(split.offset % layer.width, layer.width - width))
        rows = [
            Mode(size, stride // layer.width) for size, stride in modes if stride >= layer.width
        ]
        if count(rows) < layer.rows:
            edge = self.crop(edge, Layout((coalesce(rows),), split.offset // layer.width))
        return edge, split.repack(modes)

    def permute(self, edge: Edge, order: Sequence[Mode]) -> Edge:
        modes = list(coalesce(order))
        dims = by_stride(modes)
        if modes == dims:
            return edge
        if modes[0] == dims[0]:  # left open, so that the table still suits other sizes
            del modes[0], dims[0]
        if len(dims) > MAX_RANK:
            self.refuse(f"a permutation of over {MAX_RANK} dimensions")
        cells: Cells = {
            "dims": " ".join(str(mode.size) for mode in dims),
            "order": " ".join(str(dims.index(mode)) for mode in modes),
        }
        return self.add_once("permute", edge, edge.layer.extent, edge.width, cells)

    def upsample(self, edge: Edge, down: int, across: int) -> Edge:
        extent = edge.layer.extent[0] * down, edge.layer.extent[1] * across
        cells: Cells = {"stride_h": down, "stride_w": across}
        return self.add_once("upsample", edge, extent, edge.width, cells)

    def broadcast(self, view: View, channels: Sequence[int]) -> Edge:
        """Repeats rows by upsampling, and then channels, as if each run of them were a pixel."""
        small = view.unbroadcast()
        rows = other_axes(view.shape, channels)
        (h, w), (small_h, small_w) = extent_of(view.shape, rows), extent_of(small.shape, rows)
        edge, _ = self.read(small, channels, (small_h, small_w))
        if (h, w) != (small_h, small_w):
            edge = self.upsample(edge, h // small_h, w // small_w)
        modes = view.layout.modes(channels)
        for i in reversed(range(len(modes))):
            if not modes[i].stride:
                run, size = count(modes[i + 1 :]), edge.layer.rows * edge.width
                edge = self.upsample(self.reshape(edge, (1, size // run), run), 1, modes[i].size)
        return self.reshape(edge, (h, w), count(modes))

    def read(
        self,
        view: View,
        channels: Sequence[int],
        extent: Extent | None = None,
        *,
        in_any_order: bool = False,
    ) -> tuple[Edge, Layout]:
        """An edge whose channels are these axes and whose rows are the others, and where the view
        lies in it. Weights make up for the order of the channels, so that alone costs no copy."""
        rows = other_axes(view.shape, channels)
        width = math.prod(view.shape[axis] for axis in channels)
        packed = Layout.packed(view.shape, [*rows, *channels])
        if all(mode.stride for mode in view.layout.modes()):
            edge, layout = self.cover(view, channels)
            order = by_stride(layout.modes(rows)) if in_any_order else layout.modes(rows)
            order += by_stride(layout.modes(channels))
            edge = self.permute(edge, order)
            packed = layout.repack(order) if in_any_order else packed
        else:
            edge = self.broadcast(view, channels)
        if width != edge.width:
            extent = extent or (1, edge.layer.rows * edge.width // width)
        return self.reshape(edge, extent or edge.layer.extent, width), packed

    def as_layer(self, edge: Edge) -> Layer:
        return edge.layer if edge == edge.layer.whole else self.add_like("pointwise", edge, {})

    def copy(self, view: View, channels: Sequence[int]) -> View:
        """The same values, packed, with these axes innermost."""
        edge, layout = self.cover(view, channels)
        if not all(mode.stride for mode in layout.modes()):
            return View.packed(self.as_layer(self.broadcast(view, channels)), view.shape, channels)
        edge = self.permute(edge, layout.modes([*other_axes(view.shape, channels), *channels]))
        return View.packed(self.as_layer(edge), view.shape, channels)
