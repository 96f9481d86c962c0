"""Builds a wheel from the repository's URL, as `pip install git+...` does, and installs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_the_last_commit_installs_with_its_programs(tmp_path):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("WARPGAUGE_BIN_DIR", "MAKEFLAGS")
    }

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+{ROOT.as_uri()}")
    (wheel,) = tmp_path.glob("warpgauge-*-py3-none-linux_*.whl")
    run(*pip, "install", "--no-deps", "--target", "site", wheel)
    environment["PYTHONPATH"] = str(tmp_path / "site")
    for log in ("cublaslt.log", "miopen.txt"):
        sample = ROOT / "tests/import/samples" / log
        assert json.loads(run("site/bin/warpgauge-explain", sample, "--list", "--format", "json"))
    assert "--shape" in run("site/bin/warpgauge-layer-table", "--help")
