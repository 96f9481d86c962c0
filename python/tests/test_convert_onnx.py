"""The converter, on ONNX files that are built node by node."""

import csv
import io

import onnx
import pytest
import torch
from onnx import helper

from tables import count_flops_in_c, outline, rows_of
from warpgauge.convert.cli import main
from warpgauge.convert.onnx_file import from_onnx
from warpgauge.errors import InputError


def save_onnx(folder, *nodes, shape=(1, 8, 20, 20)):
    sizes = {"w3": (8, 8, 3, 3), "w1": (8, 8, 1, 1), "matrix": (8, 5), "bias": (5,)}
    weights = [onnx.numpy_helper.from_array(torch.zeros(s).numpy(), n) for n, s in sizes.items()]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "network", [x], [y], weights)
    path = str(folder / "network.onnx")
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def node(op, inputs, output, **options):
    return helper.make_node(op, inputs.split(), [output], **options)


def test_an_onnx_file_becomes_a_table(tmp_path):
    path = save_onnx(
        tmp_path,
        node("Conv", "x w3", "a", strides=[2, 2], pads=[1] * 4),
        node("Sigmoid", "a", "b"),
        node("Mul", "a b", "c"),
        node("Conv", "c w1", "d"),
        node("Add", "d c", "e"),
        node("Relu", "e", "f"),
        node("GlobalAveragePool", "f", "g"),
        node("Flatten", "g", "h"),
        node("MatMul", "h matrix", "i"),
        node("Add", "i bias", "y"),
        shape=("n", 8, "h", "w"),
    )
    with pytest.raises(InputError, match="the size of the input 'x' is open; give --shape"):
        from_onnx(path)
    rows, text = rows_of(from_onnx(path, (1, 8, 16, 16)))
    assert outline(rows) == "input conv+silu conv+relu+before avgpool linear"
    assert [row["bias"] for row in rows] == ["", "0", "0", "", "1"]
    assert count_flops_in_c(text, tmp_path) == 2 * (64 * 64 * 10 + 40)


@pytest.mark.parametrize(
    ("op", "options", "pads", "side"),
    [
        ("Conv", {"strides": [2, 2], "pads": [0, 0, 1, 1]}, "01", "10"),
        ("Conv", {"pads": [2, 2, 1, 1]}, "21", "21"),
        ("Conv", {"strides": [2, 2], "auto_pad": "SAME_UPPER"}, "01", "10"),
        ("MaxPool", {"strides": [2, 2], "pads": [0, 0, 1, 1]}, "01", "10"),
        ("MaxPool", {"strides": [2, 2], "ceil_mode": 1}, "01", "10"),
        ("Conv", {"dilations": [2, 2], "auto_pad": "SAME_UPPER"}, "2", "20"),
    ],
)
def test_onnx_padding_gives_the_outputs_size(op, options, pads, side, tmp_path):
    first = node(op, "x w3" if op == "Conv" else "x", "a", kernel_shape=[3, 3], **options)
    rows, text = rows_of(from_onnx(save_onnx(tmp_path, first, node("Conv", "a w1", "y"))))
    assert (rows[1]["pad_h"] + rows[1].get("pad_bottom", ""), rows[2]["h"]) == (pads, side)
    assert count_flops_in_c(text, tmp_path) > 0


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (node("LRN", "a", "y", size=3), "LRN"),
        (node("Einsum", "a a", "y", equation="nchw,nchw->nc"), "Einsum.*outside attention"),
        (node("NonZero", "a", "y"), "NonZero.*experts"),
    ],
)
def test_onnx_operators_are_refused_by_name(last, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_onnx(save_onnx(tmp_path, node("Conv", "x w1", "a"), last))


@pytest.mark.parametrize(
    ("saved", "given", "target", "message"),
    [
        ((4, 12, 8), None, [4, 12, 8], "export it with a batch of 1"),
        ((4, 12, 8), None, [4, -1, 8], "export it with a batch of 1"),
        ((1, 12, 8), (1, 6, 8), [1, 12, 8], "export it with this input"),
        ((12, 1, 8), None, [-1, 8], "the batch or a sequence; give --shape"),
    ],
)
def test_sizes_that_an_onnx_file_fixes_are_not_changed(saved, given, target, message, tmp_path):
    sizes = node("Constant", "", "sizes", value_ints=target)
    nodes = sizes, node("Reshape", "x sizes", "a"), node("MatMul", "a matrix", "y")
    with pytest.raises(InputError, match=message):
        from_onnx(save_onnx(tmp_path, *nodes, shape=saved), given)


def test_an_onnx_sequence_may_come_before_the_batch(capsys, tmp_path):
    path = save_onnx(tmp_path, node("MatMul", "x matrix", "y"), shape=(12, 1, 8))
    main([path, "--shape", "12,1,8"])
    assert list(csv.DictReader(io.StringIO(capsys.readouterr().out)))[1]["rows"] == "12"
