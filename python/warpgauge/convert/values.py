"""What a tensor is, as far as the table is concerned."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from warpgauge.convert.layout import Layout, Shape
from warpgauge.convert.table import Layer

MAX_CONSTANT = 2**24  # elements of one whose values are worked out


@dataclasses.dataclass(eq=False)
class Input:
    """The model's input, or an embedding. It gets a row once a layer reads it, which also tells
    where its channels are."""

    shape: Shape
    is_embedding: bool = False
    layer: Layer | None = None
    has_channels_first: bool = False


@dataclasses.dataclass(eq=False)
class Reduction:
    """A mean, sum or maximum over channels. It is part of a norm, unless a layer reads it."""

    of: "View"
    axes: Sequence[int]
    op: str
    pool: str | None  # the row that computes it, if there is one
    is_root: bool = False
    is_used: bool = False


@dataclasses.dataclass(frozen=True)
class View:
    """Elements of an activation. A layer's lie row by row, with the channels last."""

    source: Layer | Input | Reduction
    layout: Layout

    @staticmethod
    def packed(
        source: Layer | Input | Reduction, shape: Shape, channels: Sequence[int] = ()
    ) -> "View":
        """All of it, with the `channels` axes innermost."""
        order = [*other_axes(shape, channels), *channels]
        return View(source, Layout.packed(shape, order))

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    def permute(self, order: Sequence[int]) -> "View":
        return View(self.source, self.layout.permute(order))

    def expand(self, shape: Shape) -> "View":
        return View(self.source, self.layout.expand(shape))

    def unbroadcast(self) -> "View":
        return View(self.source, self.layout.unbroadcast())


@dataclasses.dataclass(eq=False)
class Scores:
    """Queries times keys, on their way through a softmax to a GEMM with values."""

    queries: "Operand"
    keys: "Operand"
    place: str
    has_softmax: bool = False
    is_causal: bool = False
    is_unfused: bool = False  # it is spelt out or has a learnt bias, so its scores take memory


Value = View | Scores | None  # None is a constant: a weight, a mask, or token numbers


class Operand(NamedTuple):
    value: Value
    shape: Shape

    @staticmethod
    def of(view: View) -> "Operand":
        return Operand(view, view.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def source(self) -> Layer | Input | Reduction | None:
        return self.value.source if isinstance(self.value, View) else None

    @property
    def is_unread(self) -> bool:
        """Whether it is a constant, or an input that no layer has read yet."""
        return self.value is None or (isinstance(self.source, Input) and not self.source.layer)


def other_axes(shape: Shape, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(len(shape)) if axis not in axes]


def new_input(shape: Shape, is_embedding: bool = False) -> View:
    return View.packed(Input(shape, is_embedding), shape)
