"""Puts the host-only programs that the package calls into its wheel."""

import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROGRAMS = ("gemm", "conv", "model")


class ProgramsHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        paths = {f"{self.folder.name}/bin/warpgauge-{name}": name for name in PROGRAMS}
        settings = [f"BUILD={self.folder.name}", "CUDA_HOME=none", "CFLAGS_EXTRA=-O1 -g0"]
        subprocess.run(["make", *settings, *paths], cwd=self.root, check=True)
        for path, name in paths.items():
            build_data["force_include"][path] = f"warpgauge/bin/warpgauge-{name}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
