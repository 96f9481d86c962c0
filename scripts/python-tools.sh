#!/usr/bin/env bash
# python-tools.sh REQUIREMENTS: makes .tools/python, with PyTorch's CPU build, for mk/python.mk.
set -euo pipefail
. scripts/tools.sh

! is_on "${NO_INSTALL-}" || die "The Python tools are missing, and NO_INSTALL forbids installing them."
rm -rf "$TOOLS/python"
install_with_micromamba python python=3.11 pip 'pytorch=2.10.0=cpu_generic*' ||
    die "The Python tools need micromamba, and conda-forge."
say "Installing $1 with pip."
quietly "$TOOLS/python/bin/python" -m pip install --no-compile --requirement "$1"
