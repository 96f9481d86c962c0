#!/usr/bin/env python3
"""warpgauge-layer-table, without installing the package."""

import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

if __name__ == "__main__":
    from warpgauge.convert.cli import main

    main()
