"""The shapes of an ONNX graph's tensors, and the values of its small constants, node by node.

Exporters compute shapes, slices and masks within the graph, further than ONNX's own inference
follows them.
"""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from warpgauge.convert.layout import Shape
from warpgauge.convert.values import MAX_CONSTANT
from warpgauge.errors import InputError

MAX_SHAPE_DATA = 64  # elements of a constant that may settle a shape


class Graph:
    def __init__(
        self, model: onnx.ModelProto, shape: Shape | None, named: Mapping[str, Shape]
    ) -> None:
        """`shape` is for any input of its rank that `named` lacks."""
        self.model = model
        self.versions = {each.domain: each.version for each in model.opset_import}
        self.types: dict[str, onnx.TypeProto] = {}
        self.arrays: dict[str, Any] = {}
        self.inputs: list[str] = []  # but for token numbers and masks, which are constants
        self.has_fixed_batch = False  # of over 1, which its constants may repeat
        for weight in model.graph.initializer:
            self.types[weight.name] = helper.make_tensor_type_proto(weight.data_type, weight.dims)
            if math.prod(weight.dims) <= MAX_CONSTANT and weight.data_location != weight.EXTERNAL:
                self.arrays[weight.name] = numpy_helper.to_array(weight)
        given = [tensor for tensor in model.graph.input if tensor.name not in self.types]
        for name in named.keys() - {tensor.name for tensor in given}:
            raise InputError(f"the model has no input '{name}'")
        for tensor in given:
            self.add_input(tensor, named.get(tensor.name, shape))

    def add_input(self, tensor: onnx.ValueInfoProto, shape: Shape | None) -> None:
        kind = tensor.type.tensor_type
        saved = tuple(dim.dim_value for dim in kind.shape.dim)
        sizes = tuple(size if i else 1 for i, size in enumerate(saved))
        if shape and len(shape) == len(saved):
            sizes = shape
        elif len(saved) == 3 and saved[0] > saved[1] == 1:
            raise InputError(
                f"the input '{tensor.name}' may start with the batch or a sequence; give --shape"
            )
        self.has_fixed_batch |= saved[:1] > sizes[:1]
        if not all(sizes):
            raise InputError(f"the size of the input '{tensor.name}' is open; give --shape")
        self.types[tensor.name] = helper.make_tensor_type_proto(kind.elem_type, sizes)
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if dtype.kind in "ib":
            self.arrays[tensor.name] = np.ones(sizes, dtype)
        else:
            self.inputs.append(tensor.name)

    def shape(self, name: str) -> Shape:
        return tuple(dim.dim_value for dim in self.types[name].tensor_type.shape.dim)

    def is_known(self, name: str) -> bool:
        kind = self.types[name].tensor_type if name in self.types else None
        return bool(
            kind
            and kind.HasField("shape")
            and all(dim.HasField("dim_value") for dim in kind.shape.dim)
        )

    def schema(self, node: onnx.NodeProto) -> onnx.defs.OpSchema:
        return onnx.defs.get_schema(node.op_type, self.versions.get(node.domain, 1), node.domain)

    def infer(self, node: onnx.NodeProto) -> None:
        """Finds the shapes of its results, if ONNX can."""
        names = [name for name in node.input if name]
        if not onnx.defs.has(node.op_type, node.domain):
            return
        arrays = {name: self.arrays[name] for name in names if name in self.arrays}
        data = {
            n: numpy_helper.from_array(a) for n, a in arrays.items() if a.size <= MAX_SHAPE_DATA
        }
        types = {name: self.types[name] for name in names}
        try:
            self.types |= onnx.shape_inference.infer_node_outputs(
                self.schema(node), node, types, data, opset_imports=list(self.model.opset_import)
            )
        except onnx.shape_inference.InferenceError as error:
            raise InputError(f"{node.op_type} in '{node.name}': {error}") from error

    def evaluate(self, node: onnx.NodeProto) -> None:
        """Works out its results, if it reads only what is known. Weights too large to hold, such as
        an embedding table, leave them unknown."""
        names = [name for name in node.input if name]
        if node.op_type in ("Shape", "Size"):
            arrays = {names[0]: np.broadcast_to(np.float32(0), self.shape(names[0]))}
        elif all(name in self.arrays for name in names):
            arrays = {name: self.arrays[name] for name in names}
        else:
            return
        if self.is_known(node.output[0]) and math.prod(self.shape(node.output[0])) > MAX_CONSTANT:
            return
        results: Any = []
        # The reference implementation lacks some cases, whose values then stay unknown.
        with np.errstate(all="ignore"), contextlib.suppress(ValueError, NotImplementedError):
            results = ReferenceEvaluator(node, opsets=self.versions).run(None, arrays)
        for name, result in zip(node.output, results, strict=False):
            array = self.arrays[name] = np.asarray(result)
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            self.types[name] = helper.make_tensor_type_proto(kind, array.shape)
