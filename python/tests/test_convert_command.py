"""The converter's command line."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest
from torch import nn

from tables import outline
from warpgauge.convert.cli import main

ROOT = Path(__file__).parents[2]


def language_model():
    print("loading")
    return nn.Sequential(nn.Embedding(10, 32), nn.Linear(32, 10), nn.LogSoftmax(-1))


@pytest.mark.parametrize("flags", [[], ["--meta"]])
def test_the_command_writes_only_the_table_to_its_output(flags, capsys):
    main([f"{__name__}:language_model", "--shape", "4,7", "--ids", *flags])
    printed = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(printed.out)))
    assert (outline(rows), rows[1]["rows"]) == ("input linear", "7")
    assert printed.err.splitlines() == [
        "loading",
        "the first size, 4, is taken for the batch, and becomes 1",
        "left out: _log_softmax (1)",
    ]


def encoder_layer():
    return nn.TransformerEncoderLayer(16, 2, 32)


def test_a_sequence_that_comes_before_the_batch_keeps_its_length(capsys):
    main([f"{__name__}:encoder_layer", "--shape", "12,1,16"])
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [row["seq"] for row in rows if row["op"] == "attention"] == ["12"]


def test_the_script_names_a_missing_file(tmp_path):
    command = [sys.executable, ROOT / "scripts/layer_table.py", "missing.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "missing.onnx: [Errno 2]" in done.stderr
