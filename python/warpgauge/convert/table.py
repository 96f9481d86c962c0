"""A layer table: its rows, its FLOPs, and how it is written."""

import collections
import csv
import dataclasses
import re
import sys
from typing import NamedTuple, TextIO

from warpgauge.errors import InputError

COLUMNS = (
    "op", "name", "c", "h", "w", "k", "r", "s", "stride_h", "stride_w", "pad_h", "pad_w", "dil_h",
    "dil_w", "groups", "rows", "in", "out", "heads", "kv_heads", "seq", "head_dim", "causal",
    "norm", "act", "residual", "bias", "input", "add",
)  # fmt: skip
# These are written only if some row has them.
RARE_COLUMNS = (
    "pad_bottom", "pad_right", "transposed", "out_pad_h", "out_pad_w", "kv_seq", "window", "gate",
    "out_h", "dims", "order", "embeddings", "unfused",
)  # fmt: skip
# warpgauge-model's limits.
MAX_LAYERS = 4096
MAX_EDGES = 32
MAX_RANK = 6
MAX_CELL = 2**24
MAX_SIDE = 2**28
FLOPS_TOLERANCE = 0.02

Cells = dict[str, int | str]
Extent = tuple[int, int]


class Edge(NamedTuple):
    """Some or all of a layer's channels."""

    layer: "Layer"
    width: int
    first: int = 0


@dataclasses.dataclass(eq=False)
class Layer:
    """A row, whose output is an image or a sequence (of height 1) with `width` channels."""

    cells: Cells
    extent: Extent
    width: int
    inputs: list[Edge]
    index: int  # in the order of making
    added: "Layer | None" = None

    @property
    def rows(self) -> int:
        return self.extent[0] * self.extent[1]

    @property
    def size(self) -> int:
        return self.rows * self.width

    @property
    def whole(self) -> Edge:
        return Edge(self, self.width)

    @property
    def flops(self) -> int:
        """From the row's own cells. Causal attention counts in full, as frameworks count it."""
        size = {name: cell for name, cell in self.cells.items() if isinstance(cell, int)}
        match self.cells["op"]:
            case "conv":
                taps = size["r"] * size["s"] * size["c"] // size["groups"]
                pixels = size["h"] * size["w"] if "transposed" in size else self.rows
                return 2 * pixels * size["k"] * taps
            case "linear":
                return 2 * size["rows"] * size["in"] * size["out"]
            case "attention":
                keys = size.get("window") or size.get("kv_seq") or size["seq"]
                return 4 * size["heads"] * size["seq"] * keys * size["head_dim"]
        return 0

    def stage(self) -> int:
        """The last that it has of batch norm, residual before, activation and residual after."""
        residual = self.cells.get("residual")
        has = self.cells.get("norm") == "batch", residual == "before", "act" in self.cells
        return 4 if residual == "after" else max((i + 1) * flag for i, flag in enumerate(has))


class Table:
    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.left_out = collections.Counter[str]()
        self.framework_flops = 0
        self.missing_flops = collections.Counter[str]()  # by operator; negative for an excess

    def check(self) -> None:
        moves = ("input", "reshape", "pointwise")
        if all(layer.cells["op"] in moves and not layer.stage() for layer in self.layers):
            raise InputError("the model has no layer that can be timed")
        if abs(self.missing_flops.total()) > FLOPS_TOLERANCE * self.framework_flops:
            operator = max(self.missing_flops, key=lambda name: abs(self.missing_flops[name]))
            raise InputError(
                f"the table would have {sum(layer.flops for layer in self.layers)} FLOPs for the "
                f"model's {self.framework_flops}, chiefly because of {operator}"
            )
        if len(self.layers) > MAX_LAYERS:
            raise InputError(f"its {len(self.layers)} layers are over the limit of {MAX_LAYERS}")
        for layer in self.layers:
            cells = (cell for cell in layer.cells.values() if isinstance(cell, int))
            if max(cells, default=0) > MAX_CELL or max(layer.rows, layer.width) > MAX_SIDE:
                raise InputError(f"'{layer.cells['name']}' is too large for a layer table")

    def count_readers(self) -> collections.Counter[Layer | None]:
        readers = collections.Counter(each.added for each in self.layers)
        readers.update(edge.layer for each in self.layers for edge in each.inputs)
        return readers

    def fuse(self) -> None:
        """Makes each pointwise row part of the row before it, where nothing else reads that."""
        readers = self.count_readers()
        for layer in list(self.layers):
            if layer.cells["op"] != "pointwise" or len(layer.inputs) > 1 or "in" in layer.cells:
                continue
            source, width, _ = layer.inputs[0]
            if layer.added and source.stage() == 3 and not source.added:
                layer.cells["residual"] = "after"
            is_free = readers[source] == 1 and source.cells["op"] != "input"
            clashes = "norm" in layer.cells and "norm" in source.cells
            if is_free and width == source.width and not clashes and source.stage() < layer.stage():
                layer.cells = {**layer.cells, **source.cells}
                layer.inputs, layer.added = source.inputs, layer.added or source.added
                self.layers.remove(source)

    def write(self, stream: TextIO) -> None:
        """Also names, on standard error, the operators that have no row."""
        uses = collections.Counter[str]()
        names: dict[Layer | None, str] = {None: ""}
        rare = [name for name in RARE_COLUMNS if any(name in row.cells for row in self.layers)]
        writer = csv.DictWriter(stream, [*COLUMNS, *rare], lineterminator="\n")
        writer.writeheader()
        for layer in self.layers:
            name = re.sub(r"[^\w.]+", ".", str(layer.cells["name"]), flags=re.ASCII)
            name = "input" if layer.cells["op"] == "input" else name.strip(".")[-80:] or "layer"
            uses[name] += 1
            names[layer] = name if uses[name] == 1 else f"{name}-{uses[name]}"
            edges = (
                names[source] + ("" if width == source.width else f"[{first}:{first + width}]")
                for source, width, first in layer.inputs
            )
            links = {"name": names[layer], "input": " ".join(edges), "add": names[layer.added]}
            writer.writerow({**layer.cells, **links})
        if self.left_out:
            counts = ", ".join(f"{op} ({count})" for op, count in self.left_out.most_common())
            print(f"left out: {counts}", file=sys.stderr)
