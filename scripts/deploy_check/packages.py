"""Installs each client package as a user would, and gives the command that runs a program on it."""

import shutil
import sys
from pathlib import Path

from .emulator import ROOT, Emulator

PROGRAMS = ROOT / "tests/clients"


def python(aws: Emulator, folder: Path) -> list[str]:
    aws.run(sys.executable, "-m", "venv", str(folder))
    aws.run(str(folder / "bin/pip"), "install", str(ROOT / "clients/python"))
    return [str(folder / "bin/python"), str(PROGRAMS / "signed.py")]


def node(aws: Emulator, folder: Path) -> list[str]:
    package = str(ROOT / "clients/typescript")
    aws.run("npm", "ci", "--no-audit", "--prefix", package)
    aws.run(
        "npm",
        "install",
        "--no-audit",
        "--install-links",
        "--prefix",
        str(folder),
        package,
    )
    return ["node", str(shutil.copy(PROGRAMS / "signed.mjs", folder))]
