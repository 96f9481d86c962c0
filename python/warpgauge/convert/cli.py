"""Writes a layer table for warpgauge-model from an ONNX file or a PyTorch module.

It refuses a network whose table would be wrong, naming the operator, and names on standard error
the element-wise operators that it leaves out.
"""

import argparse
import contextlib
import importlib
import sys
from typing import NamedTuple

from warpgauge.convert.layout import Shape
from warpgauge.convert.table import Table
from warpgauge.errors import InputError

EXAMPLES = """examples:
  %(prog)s model.onnx >model.csv
  %(prog)s torchvision.models:resnet18 --shape 1,3,224,224 >resnet18.csv
  %(prog)s mine:whisper --meta --shape 1,80,3000 --input decoder_input_ids=1,64:ids >whisper.csv"""


class NamedInput(NamedTuple):
    name: str
    shape: Shape
    has_ids: bool


def shape(text: str) -> Shape:
    sizes = tuple(int(size) for size in text.split(","))
    if min(sizes) < 1:
        raise ValueError
    return sizes


def one_item(shape: Shape, takes_tokens_first: bool = False) -> Shape:
    """A table is for one item, whatever the batch."""
    if shape[0] == 1 or (takes_tokens_first and len(shape) == 3 and shape[1] == 1):
        return shape
    print(f"the first size, {shape[0]}, is taken for the batch, and becomes 1", file=sys.stderr)
    return (1, *shape[1:])


def named_input(text: str) -> NamedInput:
    name, sizes = text.split("=")
    return NamedInput(name, shape(sizes.removesuffix(":ids")), sizes.endswith(":ids"))


def from_factory(flags: argparse.Namespace) -> Table:
    import torch

    from warpgauge.convert.pytorch import from_torch, without_weights

    def zeros(shape: Shape, has_ids: bool) -> torch.Tensor:
        takes_tokens_first = not all(getattr(m, "batch_first", True) for m in module.modules())
        shape = one_item(shape, takes_tokens_first)
        return torch.zeros(shape, dtype=torch.long if has_ids else torch.float)

    if not flags.shape and not flags.input:
        raise InputError("a PyTorch module needs --shape")
    sys.path.insert(0, "")
    package, name = flags.model.split(":", 1)
    factory = getattr(importlib.import_module(package), name)
    with without_weights() if flags.meta else contextlib.nullcontext():
        module = factory()
    example = [zeros(flags.shape, flags.ids)] if flags.shape else []
    named = {each.name: zeros(each.shape, each.has_ids) for each in flags.input}
    return from_torch(module, *example, causal=flags.causal, **named)


def from_file(flags: argparse.Namespace) -> Table:
    from warpgauge.convert.onnx_file import from_onnx

    named = {each.name: one_item(each.shape, takes_tokens_first=True) for each in flags.input}
    given = one_item(flags.shape, takes_tokens_first=True) if flags.shape else None
    return from_onnx(flags.model, given, flags.causal, named)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="FILE.onnx, or PACKAGE:FUNCTION that makes a PyTorch module")
    parser.add_argument("--shape", type=shape, help="the input's, such as 1,3,224,224")
    parser.add_argument("--ids", action="store_true", help="the module's input is token numbers")
    parser.add_argument(
        "--input",
        type=named_input,
        action="append",
        default=[],
        metavar="NAME=SHAPE[:ids]",
        help="a further input, by its name",
    )
    parser.add_argument("--causal", action="store_true", help="all self-attention is causal")
    parser.add_argument("--meta", action="store_true", help="build the module without its weights")
    flags = parser.parse_args(arguments)
    is_factory = ":" in flags.model and not flags.model.endswith(".onnx")
    try:
        with contextlib.redirect_stdout(sys.stderr):  # the user's code may print
            table = from_factory(flags) if is_factory else from_file(flags)
    except Exception as error:  # the frameworks have many kinds, and a user needs only the cause
        parser.exit(2, f"{parser.prog}: {flags.model}: {error}\n")
    table.write(sys.stdout)
