"""Reads converted layer tables, and runs them on the CPU."""

import csv
import io
import os
import subprocess

from warpgauge.programs import host_program


def rows_of(table):
    text = io.StringIO()
    table.write(text)
    return list(csv.DictReader(io.StringIO(text.getvalue()))), text.getvalue()


def outline(rows):
    """Each row's op and what is fused into it."""
    columns = "op", "norm", "gate", "act", "residual"
    return " ".join("+".join(row[name] for name in columns if row.get(name)) for row in rows)


def run_model(folder, tables):
    flags = (
        "--device cpu --dtype fp32 --confirm 0 --format csv --iterations 1 --warmup 0 --cache hot"
    )
    command = [host_program("model"), "--model", tables, *flags.split()]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert ".csv:" not in done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def count_flops_in_c(text, folder):
    (folder / "table.csv").write_text(text)
    return float(run_model(folder, "table.csv")[0]["flops"])
