"""Convolutions, pools and resizing as rows. Shapes are NCHW, or NCW."""

from collections.abc import Sequence
from typing import NamedTuple

from warpgauge.convert import views
from warpgauge.convert.layout import Shape
from warpgauge.convert.rows import Rows
from warpgauge.convert.table import Cells, Edge
from warpgauge.convert.values import Operand, Value, View

Sizes = int | Sequence[int]


class Window(NamedTuple):
    size: Sizes
    stride: Sizes = 1
    pad: Sizes = 0  # above and on the left; the output's size settles the rest
    dilation: Sizes = 1


def pair(sizes: Sizes, height: int = 1) -> tuple[int, int]:
    """The height's and the width's; a 1-D layer has only the width's."""
    if isinstance(sizes, int):
        return sizes, sizes
    return (sizes[0] if len(sizes) > 1 else height), sizes[-1]


def read_image(rows: Rows, x: Operand) -> tuple[Edge, Cells]:
    if len(x.shape) not in (3, 4):
        rows.refuse(f"images of {len(x.shape) - 2} dimensions")
    if x.shape[0] > 1:
        rows.refuse(f"{x.shape[0]} images in one item")
    h, w = pair(x.shape[2:])
    return rows.read(rows.view_of(x), [1], (h, w))[0], {"c": x.shape[1], "h": h, "w": w}


def add_image(rows: Rows, op: str, edge: Edge, out: Shape, cells: Cells) -> View:
    return View.packed(rows.add(op, [edge], pair(out[2:]), out[1], cells), out, [1])


def slide(rows: Rows, op: str, x: Operand, out: Shape, window: Window, cells: Cells) -> View:
    edge, sizes = read_image(rows, x)
    cells = sizes | cells
    for i, side in enumerate("hw"):
        size, stride, dilation = (
            pair(each)[i] for each in (window.size, window.stride, window.dilation)
        )
        near, span = pair(window.pad, 0)[i], (size - 1) * dilation + 1
        length, out_length = edge.layer.extent[i], pair(out[2:])[i]
        if cells.get("transposed"):
            full = (length - 1) * stride + span
            if not 0 <= out_length - full + 2 * near < stride:
                near = max(full - out_length + 1, 0) // 2
            cells[f"out_pad_{side}"] = extra = out_length - full + 2 * near
            if extra >= stride:
                rows.refuse("a transposed convolution whose output padding is its stride or more")
        else:
            is_equal = (length + 2 * near - span) // stride + 1 == out_length
            far = near if is_equal else max((out_length - 1) * stride + span - length - near, 0)
            cells |= {} if is_equal else {("pad_bottom", "pad_right")[i]: far}
            if op != "conv" and (dilation > 1 or max(near, far) >= size):
                rows.refuse("a dilated pool, or one with windows of padding alone")
        cells |= {"rs"[i]: size, f"stride_{side}": stride, f"pad_{side}": near}
        cells |= {f"dil_{side}": dilation} if op == "conv" else {}
    return add_image(rows, op, edge, out, cells)


def conv(
    rows: Rows,
    operands: Sequence[Operand],
    out: Shape,
    window: Window,
    groups: int,
    transposed: bool,
) -> View:
    """The operands are the input, the filters and perhaps a bias."""
    if any(each.value for each in operands[1:]):
        rows.refuse("filters that depend on the input")
    cells: Cells = {"k": out[1], "groups": groups, "bias": int(len(operands) > 2)}
    return slide(
        rows, "conv", operands[0], out, window, cells | ({"transposed": 1} if transposed else {})
    )


def upsample(rows: Rows, x: Operand, out: Shape) -> Value:
    """By the nearest whole factors, after which the image is padded or cropped to its size."""
    if out[:2] != x.shape[:2]:
        rows.refuse("resizing the channels")
    edge, cells = read_image(rows, x)
    sides = list(zip(x.shape[2:], out[2:], strict=True))
    factors = [max(round(large / small), 1) for small, large in sides]
    near = (*out[:2], *(small * n for (small, _), n in zip(sides, factors, strict=True)))
    cells["stride_h"], cells["stride_w"] = pair(factors)
    image = Operand.of(add_image(rows, "upsample", edge, near, cells))
    return views.pad(rows, image, [(0, size - has) for size, has in zip(out, near, strict=True)])


def resize(rows: Rows, x: Operand, out: Shape, pool: str = "avgpool") -> Value:
    """An interpolation or an adaptive pool."""
    sides = list(zip(x.shape[2:], out[2:], strict=True))
    if any(part > whole for whole, part in sides) or out[:2] != x.shape[:2]:
        return upsample(rows, x, out)
    size = [whole - (part - 1) * (whole // part) for whole, part in sides]
    return slide(rows, pool, x, out, Window(size, [whole // part for whole, part in sides]), {})
