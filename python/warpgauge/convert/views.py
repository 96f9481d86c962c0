"""Operators that only choose or reorder elements. They add a row only where a layout cannot follow
them, or where any framework would have to copy."""

import math
from collections.abc import Sequence

from warpgauge.convert.layout import Shape, coalesce, count, rejoin
from warpgauge.convert.rows import Rows, extent_of
from warpgauge.convert.table import MAX_EDGES, Cells, Layer
from warpgauge.convert.values import Input, Operand, Value, View, new_input, other_axes


def permute(x: Operand, order: Sequence[int]) -> Operand:
    value = x.value.permute(order) if isinstance(x.value, View) else x.value
    return Operand(value, tuple(x.shape[axis] for axis in order))


def transpose(x: Operand, first: int = -2, second: int = -1) -> Operand:
    order = list(range(len(x.shape)))
    if len(order) > 1:
        order[first], order[second] = order[second], order[first]
    return permute(x, order)


def expand(x: Operand, out: Shape) -> Operand:
    return Operand(x.value.expand(out) if isinstance(x.value, View) else x.value, out)


def is_interleaved(view: View) -> bool:
    """Whether it is all of a layer, with rows or channels shuffled among themselves."""
    layer = view.source
    if not isinstance(layer, Layer) or count(view.layout.unbroadcast().modes()) != layer.size:
        return False
    split = view.layout.split_at(layer.width)
    if not split or math.prod(view.shape) != layer.size:
        return False
    is_pure = all(len({mode.stride < layer.width for mode in axis}) < 2 for axis in split.axes)
    return is_pure and any(len(coalesce(axis)) > 1 for axis in split.axes)


def reshape(rows: Rows, x: Operand, out: Shape) -> Operand:
    if not isinstance(view := x.value, View):
        return Operand(x.value, out)
    if not view.layout.reshape(out):
        view = rows.copy(view, [len(x.shape) - 1])
    layout = view.layout.reshape(out)
    assert layout, "a packed array takes any shape"
    view = View(view.source, layout)
    return Operand.of(rows.copy(view, rows.channel_axes(view)) if is_interleaved(view) else view)


def narrow(rows: Rows, x: Operand, axis: int, start: int, length: int, step: int = 1) -> Operand:
    axis %= len(x.shape)
    out = (*x.shape[:axis], length, *x.shape[axis + 1 :])
    if length == 0 or x.value is None or out == x.shape:
        return Operand(x.value if length else None, out)
    view = rows.view_of(x)
    if not view.layout.slice(axis, start, length, step):
        view = rows.copy(view, rows.channel_axes(view))
    layout = view.layout.slice(axis, start, length, step)
    assert layout, "a packed axis takes any slice"
    return Operand.of(View(view.source, layout))


def split(rows: Rows, x: Operand, axis: int, outs: Sequence[Shape]) -> list[Value]:
    """The results may lack the axis, as `unbind`'s do."""
    start, values = 0, []
    for out in outs:
        length = out[axis] if len(out) == len(x.shape) else 1
        values.append(reshape(rows, narrow(rows, x, axis, start, length), out).value)
        start += length
    return values


def repeat(rows: Rows, x: Operand, out: Shape) -> Operand:
    shape = (1,) * (len(out) - len(x.shape)) + x.shape
    apart = reshape(rows, x, tuple(n for size in shape for n in (1, size)))
    pairs = zip(shape, out, strict=True)
    tiled = tuple(n for size, whole in pairs for n in (whole // size, size))
    return reshape(rows, expand(apart, tiled), out)


def shuffle_pixels(rows: Rows, x: Operand, out: Shape) -> View:
    """Depth to space, or space to depth, whichever gives this shape."""
    deep, wide = sorted((x.shape, out), key=lambda shape: shape[-1])
    (c, h, w), side = (wide[-3], *deep[-2:]), wide[-1] // deep[-1]
    if x.shape == deep:
        tiles = permute(reshape(rows, x, (c, side, side, h, w)), (0, 3, 1, 4, 2))
    else:
        tiles = permute(reshape(rows, x, (c, h, side, w, side)), (0, 2, 4, 1, 3))
    return rows.copy(rows.view_of(reshape(rows, tiles, out)), [len(out) - 3])


def concatenate(rows: Rows, parts: Sequence[Operand], axis: int, out: Shape) -> Value:
    axis %= len(out)
    parts = [part for part in parts if part.size]
    if len(parts) == 1 or all(part.value is None for part in parts):
        return parts[0].value
    views = [rows.view_of(part) for part in parts]
    sources = {view.source for view in views}
    if len(sources) == 1 and (layout := rejoin([view.layout for view in views], axis)):
        if len(layout.axes[axis]) == 1 and views[0].layout.offset != layout.offset:
            rows.table.left_out[rows.op] += 1  # a roll
        return View(views[0].source, layout)
    if all(part.is_unread for part in parts):
        rows.table.left_out[rows.op] += 1
        return new_input(out, any(isinstance(s, Input) and s.is_embedding for s in sources))
    read = [view for view, part in zip(views, parts, strict=True) if not part.is_unread]
    channels = rows.channel_axes(read[0])
    is_sequence = math.prod(extent_of(out, other_axes(out, channels))) == out[axis]
    if sum(part.value is not None for part in parts) == 1 and axis not in channels and is_sequence:
        edge, _ = rows.read(read[0], channels)  # class tokens, which are weights
        cells: Cells = {"rows": out[axis], "in": edge.width}
        return View.packed(
            rows.add("pointwise", [edge], (1, out[axis]), edge.width, cells), out, channels
        )
    channels = [axis, *(other for other in channels if other != axis)]
    edges = [rows.read(view, channels)[0] for view in views]
    while True:
        joined, edges = edges[:MAX_EDGES], edges[MAX_EDGES:]
        width = sum(edge.width for edge in joined)
        layer = rows.add("pointwise", joined, joined[0].layer.extent, width, {})
        if not edges:
            return View.packed(layer, out, channels)
        edges.insert(0, layer.whole)


def pad(rows: Rows, x: Operand, borders: Sequence[tuple[int, int]]) -> Value:
    """`borders` has the two ends of each axis. Any kind of padding is timed as zeros."""
    for axis, (near, far) in enumerate(borders):
        x = narrow(rows, x, axis, max(-near, 0), x.shape[axis] + min(near, 0) + min(far, 0))
    borders = [(max(near, 0), max(far, 0)) for near, far in borders]
    out = tuple(size + sum(ends) for size, ends in zip(x.shape, borders, strict=True))
    if out == x.shape:
        return x.value
    view = rows.view_of(x)
    if x.is_unread and len(out) > 1:
        rows.locate(view, [1 if out[1] == x.shape[1] else len(out) - 1])
    channels = rows.channel_axes(view)
    lines = other_axes(out, channels)
    for axis in channels:
        if more := sum(borders[axis]):
            zeros = Operand(None, (*x.shape[:axis], more, *x.shape[axis + 1 :]))
            wider = (*x.shape[:axis], out[axis], *x.shape[axis + 1 :])
            rest = [(0, 0) if i == axis else ends for i, ends in enumerate(borders)]
            return pad(rows, Operand(concatenate(rows, [x, zeros], axis, wider), wider), rest)
    if any(out[axis] > 1 for axis in lines[:-2]) and out[: lines[-1]] != x.shape[: lines[-1]]:
        rows.refuse("padding of over two dimensions")
    edge, _ = rows.read(view, channels, extent_of(x.shape, lines))
    (top, bottom), (left, right) = [(0, 0), *(borders[axis] for axis in lines)][-2:]
    cells: Cells = {"pad_h": top, "pad_w": left, "pad_bottom": bottom, "pad_right": right}
    layer = rows.add("pad", [edge], extent_of(out, lines), edge.width, cells)
    return View.packed(layer, out, channels)
