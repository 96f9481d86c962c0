"""What a tensor is, as far as the table is concerned."""

import dataclasses
import math
from typing import NamedTuple

from warpgauge.convert.table import Layer

Shape = tuple[int, ...]


@dataclasses.dataclass(eq=False)
class Input:
    """The model's input, or its embedding. It gets a row once a layer reads it."""

    shape: Shape
    layer: Layer | None = None


@dataclasses.dataclass
class Padded:
    """A layer's output with a border, which the window that reads it takes as its own padding."""

    layer: Layer


@dataclasses.dataclass(eq=False)
class Scores:
    """Queries times keys, on their way through a softmax to a GEMM with values."""

    queries: "Operand"
    keys: "Operand"
    place: str
    has_softmax: bool = False
    is_causal: bool = False


class CausalMask:
    """A constant that was made from a lower triangle."""


@dataclasses.dataclass
class OutputOnly:
    """Activations in an arrangement that no row can read, such as detection heads end to end."""

    place: str


Value = Layer | Input | Padded | Scores | CausalMask | OutputOnly | None  # None is a constant


class Operand(NamedTuple):
    value: Value
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def layer(self) -> Layer | None:
        if isinstance(self.value, Input | Padded):
            return self.value.layer
        return self.value if isinstance(self.value, Layer) else None

    @property
    def is_constant(self) -> bool:
        return self.value is None or isinstance(self.value, CausalMask)
